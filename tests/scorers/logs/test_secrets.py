import pytest
from scorers.logs.log_writer import Service, as_table, start_model

from oddflow.core.secrets import is_secret, masked

SECRET = "hunterZ"


def assert_kept_out(table):
    model = start_model(table)
    scored = model.score(table)
    written = [*scored["log_template"].to_pylist(), *scored["anomaly_reason"].to_pylist(), *model.describe()]
    assert scored["is_anomaly"][-1].as_py()
    assert SECRET not in str(written) + flattened(model.state())


def flattened(state):
    if isinstance(state, dict):
        return "".join(map(flattened, state.values()))
    return state.tobytes().decode("latin-1") if hasattr(state, "tobytes") else str(state)


MARKED = [
    "password=%s",
    "password=a;b(%s",
    'PASSWORD = "my %s"',
    "db.passwd: %s",
    "with password '%s'",
    "--password %s",
    "api_key=%s",
    "PGPASSWORD=%s",
    "s3.secret=%s",
    "accessToken=%s",
    "AWS_SECRET_ACCESS_KEY=%s",
    '{"password":"a, %s"}',
    "{'secret': '%s'}",
    "Authorization: Basic %s",
    "sent Bearer %s",
    "postgres://app:%s;x@db/shop",
    "GET /login?user=ann&auth=%s",
]
UNMARKED = ["id %s7", "x" * 5000 + "1 %s", "\nValueError: bad %s\n\tat a.B.c(B.java:1)"]


@pytest.mark.parametrize("spelling", MARKED + UNMARKED, ids=lambda spelling: spelling[:30])
def test_a_secret_reaches_no_template_reason_summary_or_state(spelling):
    service = Service()
    service.log(f"connecting {spelling % SECRET}")
    service.run(1000).log(f"login failed {spelling % SECRET}", "ERROR")
    assert_kept_out(service.table())


def test_nor_does_the_secret_in_a_field():
    record = {"level": "info", "msg": "user logged in", "auth.token": f'a "b" {SECRET}', "_ENV": SECRET}
    assert_kept_out(as_table([record] * 600 + [record | {"level": "error"}]))


@pytest.mark.parametrize(
    "spelling", [*MARKED, r"{\"token\":\"%s\"}", "redis://:%s@db", "amqp://a:b@%s@db/", "pw => '%s'"]
)
def test_a_marked_secret_is_masked_and_the_rest_stays(spelling):
    text = masked(f"login failed {spelling % SECRET} on db-7")
    assert SECRET not in text
    assert text.startswith("login failed ") and text.endswith(" on db-7")
    assert masked(text) == text


@pytest.mark.parametrize(
    "text", ["Failed password for root", "monkey=3 bypass: on", "password= user=ann", "http://db:80/a@b?page=2"]
)
def test_other_text_is_not_masked(text):
    assert masked(text) == text


def test_a_field_is_secret_by_the_last_part_of_its_name():
    assert all(map(is_secret, ["password", "auth.token", "apiKey", "PGPASSWORD", "X-Api-Key", "DBPass"]))
    assert not any(map(is_secret, ["monkey", "tokens_used", "user", "spin", "MONKEY"]))

import pickle
import re

import pytest
from scorers.logs.log_writer import USERS, Service, as_table, incidents, reasons, score, start_model
from scorers.logs.systems import ODD_ORDER, ORDER_LAYOUTS, orders

from oddflow.core.errors import UsageError
from oddflow.core.settings import LogSettings, Settings

START = ["order received", "stock checked", "item reserved"]
UNCHARGED = [*START, "order shipped"]
YOUNG = 3000


def grown_up_reasons(records, settings=None):
    return [reason for row, reason in reasons(score(records, settings)).items() if row > YOUNG]


def described(records, settings=None):
    model = start_model(as_table(records), settings)
    model.score(as_table(records))
    return [line for line in model.describe() if line.startswith("sessions")]


@pytest.mark.parametrize("seed", range(4))
def test_branches_loops_and_other_endings_are_no_fault(seed):
    assert incidents(score(orders(seed=seed)).slice(1000)) == 0


@pytest.mark.parametrize("layout", ORDER_LAYOUTS)
@pytest.mark.parametrize(
    ("steps", "told"),
    [
        (UNCHARGED, r"has no `.*card charged.*` \(([\d,]+) of \1 had it within [\d.]+ (s|lines)\)"),
        ([*START, "card charged", "card charged", "order shipped"], r"has `.*card charged.*` 2 times \(0 of "),
        ([*START, "card charged", "price overridden", "order shipped"], r"took a rare step, `.*price overridden.*` "),
    ],
    ids=["missing", "repeated", "rare"],
)
def test_an_odd_session_is_named_once(layout, steps, told):
    [reason] = grown_up_reasons(orders(layout, steps))
    assert re.search(f"{ODD_ORDER} {told}", reason), reason


def test_a_step_that_no_session_reaches_any_more_is_one_incident():
    scored = score(orders(fault="outage")).slice(YOUNG)
    assert incidents(scored) == 1
    assert all("has no `order shipped" in reason for reason in reasons(scored).values())


def test_sessions_that_stop_coming_are_missed_amid_other_lines():
    assert any(
        reason.startswith("stopped: no `order received") for reason in grown_up_reasons(orders(fault="no orders"))
    )


@pytest.mark.parametrize(
    ("layout", "session"),
    [("json", "trace_id"), ("logfmt", "request_id"), ("header", r"\[(\w+)\]"), ("prefix", r"job-\w+")],
)
def test_the_id_can_be_declared_or_sessions_turned_off(layout, session):
    records = orders(layout, UNCHARGED)
    [reason] = grown_up_reasons(records, Settings(session=session))
    assert f"{ODD_ORDER} has no " in reason
    assert grown_up_reasons(records, Settings(session="none")) == []


def test_a_bad_expression_is_named():
    with pytest.raises(UsageError, match="--session"):
        score(["a line"], Settings(session="(job"))


def test_the_summary_names_the_id():
    assert re.fullmatch(r"sessions: 3,\d+, by `request_id=<\*>`", *described(orders()))


def test_ids_whose_lines_have_no_order_are_no_sessions():
    kinds = [lambda rng, verb=verb: f"user_{rng.randrange(200)} {verb} a page" for verb in ("read", "wrote", "left")]
    service = Service().run(3000, [*kinds, lambda rng: f"job {rng.getrandbits(40)} of {rng.choice(USERS)} is done"])
    assert described(service.table()["log_line"].to_pylist()) == []


def test_nor_are_the_threads_of_a_pool():
    lines = [f"[pool-{row % 16}] {'task done' if row >= 16 else 'thread is starting up'}" for row in range(3000)]
    assert described(lines) == []


def test_only_the_latest_sessions_are_kept():
    table = as_table(orders(fault=UNCHARGED))
    model, sizes, found = start_model(table, Settings(logs=LogSettings(max_sessions=256))), [], []
    for part in (table[:8000], table[8000:]):
        found += reasons(model.score(part)).values()
        sizes.append(len(pickle.dumps(model.scorer.sessions.state())))
    assert sizes[1] < 1.05 * sizes[0]
    assert ODD_ORDER in found[-1]
    assert any(line.endswith("the latest 256 are followed") for line in model.describe())


def test_a_fitted_model_knows_the_steps_and_keeps_no_id():
    yesterday = as_table(orders(seed=1))
    model = start_model(yesterday)
    model.score(yesterday)
    model.scorer.freeze()
    assert yesterday["log_line"][-1].as_py()[-16:].encode() not in pickle.dumps(model.scorer.state())
    [reason] = reasons(model.score(as_table(orders(fault=UNCHARGED)))).values()
    assert f"{ODD_ORDER} has no `card charged" in reason


def test_a_new_error_names_its_session():
    lines = orders(fault=[*START, "card charged", "ledger is corrupt", "order shipped"])
    [reason] = grown_up_reasons([line.replace("INFO ledger", "ERROR ledger") for line in lines])
    assert reason.startswith(f"request_id={ODD_ORDER}: new error (")


@pytest.mark.parametrize("spelling", ["token={}", "api_key=sk_{}", "url=/pay?session={}"])
def test_a_secret_is_never_taken_for_the_id(spelling):
    assert described([line.replace("request_id=", spelling.format("")) for line in orders()]) == []


def test_nor_is_one_that_looks_like_the_id():
    secret = "5ec2e75ec2e75ec2"
    table = as_table([line.replace("INFO", f"INFO token={secret}") for line in orders("header", UNCHARGED)])
    model = start_model(table)
    assert ODD_ORDER in [*reasons(model.score(table)).values()][-1]
    assert secret.encode() not in pickle.dumps(model.scorer.state())

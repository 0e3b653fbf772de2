"""Routes, hosts, services and keys have rates of their own."""

import re

import numpy as np
import pytest
from scorers.logs.log_writer import as_table, reasons, score, start_model
from scorers.logs.systems import BREAK, MEND, moment, services, site

import oddflow
from oddflow.core.settings import Settings

each_form = pytest.mark.parametrize("as_json", [False, True])


def closed_since_the_break(records, **options):
    events = oddflow.score(as_table(records), incidents=True, **options).to_pylist()
    return [each for each in events if each["event"] == "close" and seconds(each["end"]) >= BREAK]


def seconds(time):
    return (np.datetime64(str(time)[:19]) - np.datetime64(moment(0).replace(tzinfo=None), "s")).astype(int)


@each_form
@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_site_is_quiet(as_json, seed):
    assert [row for row in reasons(score(site(as_json=as_json, seed=seed))) if row > 1500] == []


@each_form
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("slow", r"/api/users/<\*>: latency is about (0\.[5-9]\d*|[5-9]\d\d) \(usual "),
        ("errors", r"/api/users/<\*>: burst of errors: \d+% of requests \(usual "),
        ("drop", r"drop: [\d.]+ lines a minute \(usual "),
    ],
)
def test_a_fault_of_a_site_is_named_and_lasts_until_it_is_mended(as_json, fault, reason):
    records = site(as_json=as_json, fault=fault)
    assert any(re.match(reason, found) for found in reasons(score(records)).values())
    [incident] = closed_since_the_break(records)
    assert MEND <= seconds(incident["end"]) < MEND + 500


@each_form
def test_a_client_that_walks_through_unknown_paths_is_one_incident(as_json):
    [incident] = closed_since_the_break(site(as_json=as_json, fault="scan"))
    assert incident["reason"] == "client 203.0.113.9 asked for 30 unknown paths"


@pytest.mark.parametrize(
    ("layout", "key", "summary"),
    [
        ("compose", [], "service"),
        ("logfmt", [], "service (`service`)"),
        ("syslog", [], "host"),
        ("json", [], "service (`container`)"),
        ("json text", [], "service (`container`)"),
        ("tenants", ["tenant"], "key (`tenant`)"),
        ("tenants text", ["tenant"], "key (`tenant`)"),
    ],
)
@pytest.mark.parametrize(("fault", "told"), [("silence", "stopped: "), ("errors", "burst of errors: ")])
def test_the_fault_of_one_source_belongs_to_it(layout, key, summary, fault, told):
    records = services(layout, fault)
    [incident] = closed_since_the_break(records, key=key)
    assert incident["key"] == "billing"
    assert incident["reason"].startswith(f"billing: {told}")
    assert seconds(incident["end"]) >= MEND
    model = start_model(as_table(records), Settings(key=key))
    model.score(as_table(records[:500]))
    assert f"groups: {summary}" in model.describe()


def test_a_line_that_one_key_writes_all_day_is_new_for_another():
    records = [{"level": "info", "msg": "request done", "tenant": f"t{row % 3}"} for row in range(3000)]
    for row in [*range(0, 3000, 30), 2801]:
        records[row] |= {"level": "error", "msg": "quota is used up"}
    assert 2801 not in reasons(score(records))
    assert reasons(score(records, Settings(key=["tenant"])))[2801] == "t2: new error (not seen in 933 of its lines)"


def test_a_key_that_no_line_has_is_named():
    table = as_table(["a line"] * 10)
    model = start_model(table, Settings(key=["tenant"]))
    model.score(table)
    assert "--key had no effect: no line has `tenant`" in model.describe()

import json
import pickle
import random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scorers.logs.log_writer import ROUTINE, Service, as_table, reasons, score, start_model
from scorers.logs.systems import orders, services, site

from oddflow.core.settings import LogSettings, Settings
from oddflow.model.model import Model

SMALL = Settings(logs=LogSettings(max_templates=40))


def random_words(rng):
    return " ".join("".join(rng.choices("ghijklmnopqrstuvwxyz", k=rng.randint(4, 8))) for _ in range(rng.randint(3, 9)))


def eventful(layout):
    """Has every signal, and enough noise to evict templates and drop old wordings."""
    service = Service().run(2000, [*ROUTINE, lambda rng: "heartbeat sent"])
    for message in ("backup finished status FAILED", "request 0a1b2c3d took 98000 ms", "disk on fire"):
        service.log(message, "ERROR")
    service.run(1000).run(500, weights=[50, 1, 1, 1, 1], rate=108).run(5000, [*ROUTINE, random_words])
    return service.table(layout)


def assert_plain(value):
    if isinstance(value, dict):
        for item in value.values():
            assert_plain(item)
    elif isinstance(value, np.ndarray):
        assert not value.dtype.hasobject
    else:
        json.dumps(value)


def in_pieces(table, settings):
    rng, model, parts, done = random.Random(1), start_model(table, settings), [], 0
    while done < len(table):
        parts.append(model.score(table.slice(done, rng.choice([0, 1, 2, 17, 300, 700]))))
        done += len(parts[-1])
        if rng.random() < 0.2:
            state, model = model.state(), Model(settings)
            assert_plain(state["scorer"])
            model.restore(state)
    return pa.concat_tables(parts)


@pytest.mark.parametrize("layout", ["java", "bare", "json"])
def test_cuts_and_restarts_change_nothing(layout):
    table = eventful(layout)
    whole = score(table, SMALL)
    assert {"burst:", "stopped:", "took"} <= {reason.split()[0] for reason in reasons(whole).values()}
    assert in_pieces(table, SMALL).equals(whole)


@pytest.mark.parametrize(
    "records",
    [
        lambda: site(as_json=False, fault="scan"),
        lambda: site(as_json=True, fault="slow"),
        lambda: services("logfmt", fault="silence"),
        lambda: services("syslog", fault="errors"),
        lambda: orders(fault="outage"),
    ],
)
def test_nor_do_they_change_groups_or_sessions(records):
    table = as_table(records())
    whole = score(table)
    assert reasons(whole)
    assert in_pieces(table, Settings()).equals(whole)


def test_json_blocks_may_differ_in_columns_and_types():
    records = [{"msg": "request served well", "took": 20 + row % 9} for row in range(600)]
    later = [{"extra": "a b", "took": 2.5, "msg": "request served well"}, {"took": 3.0}]
    model = start_model(as_table(records))
    parts = [model.score(as_table(block)) for block in (records, later[:1], later[1:])]
    assert pa.concat_tables(parts).equals(score(records + later))


def test_random_words_fill_the_table_and_no_more():
    rng = random.Random(0)
    table = as_table([random_words(rng) for _ in range(30_000)])
    model = start_model(table, SMALL)
    for batch in table.to_batches(1000):
        assert reasons(model.score(pa.table(batch))) == {}
        assert len(model.scorer.templates.texts) <= 2 * 41
    assert any("evicted" in line for line in model.describe())


def test_random_words_leave_the_state_as_large_as_their_first_tenth_did():
    rng, words = (
        np.random.default_rng(0),
        pa.array(random_words(random.Random(n)).split()[0] + "q" for n in range(50_000)),
    )
    model, sizes = start_model(as_table(["a line"])), []
    for _ in range(10):
        lines = pc.binary_join_element_wise(
            *(words.take(picks) for picks in rng.integers(50_000, size=(6, 20_000))), " "
        )
        assert reasons(model.score(pa.table({"log_line": lines}))) == {}
        sizes.append(len(pickle.dumps(model.state())))
    assert model.gauges() == {"templates": 4096}
    assert max(sizes) < 1.2 * sizes[0]


def test_a_fault_is_seen_through_noise_that_fills_the_table():
    service = Service().run(6000, [*ROUTINE[:4], random_words])
    rows = [service.log("disk on fire", "ERROR"), service.log("backup finished status FAILED")]
    assert list(reasons(score(service.table(), SMALL))) == rows


def test_a_scorer_that_stops_learning_flags_what_is_new_every_time():
    yesterday, today = Service(0).run(3000).table(), Service(1)
    model = start_model(yesterday)
    model.score(yesterday)
    model.scorer.freeze()
    rows = []
    for _ in range(30):
        rows += [today.run(50).log("config was reloaded"), today.log("request 0a1b2c3d took 98000 ms")]
    assert list(reasons(model.score(today.table()))) == rows


def test_the_summary_lists_the_commonest_and_the_rarest():
    service = Service().run(1000, weights=[9, 1, 1, 1, 1])
    service.log("disk on fire")
    model = start_model(service.table())
    model.score(service.table())
    summary = model.describe()
    assert next(line for line in summary if line.startswith("commonest")).endswith("backup finished status OK")
    assert "rarest: 1 x api disk on fire" in summary

import random
import re
from datetime import UTC, datetime, timedelta

import pytest
from scorers.logs.log_writer import LAYOUTS, ROUTINE, USERS, Service, address, incidents, reasons, score

SEEDS = range(3)
each_layout = pytest.mark.parametrize("layout", LAYOUTS)
each_seed = pytest.mark.parametrize("seed", SEEDS)
JAVA_TRACE = "\njava.lang.IllegalStateException: pool is closed\n\tat a.b.Pool.take(Pool.java:12)"
PYTHON_TRACE = '\nTraceback (most recent call last):\n  File "a.py", line 3, in run\n    go()\nKeyError: 7'


@each_layout
def test_each_fault_is_flagged_with_its_reason_and_nothing_else(layout):
    faults = {
        "backup finished status FAILED": "status FAILED (was OK ",
        "Failed password for root from 10.1.1.1 port 4022 ssh2": "Failed password (was Accepted ",
        "instance 00ab34cd00ab34cd VM Paused": "VM Paused (was Started ",
        "request 00ab34cd took 98000 ms": "took 98000 ms (usual 20 to 28)",
        "backup finished status OK" + JAVA_TRACE: "java.lang.IllegalStateException",
        "worker gave up" + PYTHON_TRACE: "KeyError",
    }
    for seed in SEEDS[:1]:
        service, expected = Service(seed).run(2500), {}
        for message, reason in faults.items():
            expected[service.log(message)] = reason
            service.run(50)
        found = reasons(score(service.table(layout)))
        assert found.keys() == expected.keys()
        assert all(expected[row] in found[row] for row in found), found


def test_the_reason_counts_the_usual_word():
    lines = ["backup finished status OK"] * 500 + ["backup finished status FAILED"]
    assert reasons(score(lines)) == {500: "status FAILED (was OK 500 of 500 times)"}
    lines = [line.replace("status ", "status=") for line in lines]
    assert reasons(score(lines)) == {500: "status=FAILED (was OK 500 of 500 times)"}


@pytest.mark.parametrize("layout", ["bare", "simple", "rfc3164", "glog", "json"])
@pytest.mark.parametrize("share", [0.003, 0.03, 0.2])
def test_a_line_at_fifty_times_its_rate_is_one_incident(layout, share):
    kinds = [*ROUTINE, lambda rng: f"cache refreshed with {rng.randint(50, 90)} entries"]
    usual = [(1 - share) / 5] * 5
    for seed in SEEDS[:2]:
        service = Service(seed).run(max(3000, int(40 / share)), kinds, [*usual, share])
        start = len(service.events)
        service.run(1500, kinds, [*usual, 50 * share], rate=10 * (1 + 49 * share))
        scored = score(service.run(2000, kinds, [*usual, share]).table(layout))
        found = {row: reason for row, reason in reasons(scored).items() if row >= start}
        assert incidents(scored.slice(start)) == 1, found
        assert any(reason.startswith("burst") for reason in found.values()), found


@pytest.mark.parametrize("kinds", [1, 2, 5])
@pytest.mark.parametrize("rate", [0.03, 1, 100])
def test_so_is_a_flood_that_the_clock_is_too_coarse_or_too_fine_for(kinds, rate):
    for seed in SEEDS:
        service = Service(seed).run(max(500 * kinds, int(90 * rate)), ROUTINE[:kinds], rate=rate)
        service.run(1500, ROUTINE[:kinds], [50, 1, 1, 1, 1][:kinds], rate * (49 + kinds) / kinds)
        end = len(service.events)
        scored = score(service.run(2000, ROUTINE[:kinds], rate=rate).table("rfc3164"))
        bursts = [row for row, reason in reasons(scored).items() if not reason.startswith("size=")]
        assert incidents(scored.take(bursts)) == 1
        assert max(bursts) < end + 60 + 3 * rate


@pytest.mark.parametrize("rate", [30, 300, 1000])
def test_a_busy_log_with_whole_seconds_is_quiet_until_it_floods(rate):
    rng, start = random.Random(rate), datetime(2024, 3, 5, tzinfo=UTC)
    seconds = [rng.randint(rate // 2, rate * 3 // 2) for _ in range(80)]
    lines = []
    for second, count in enumerate([*seconds, 50 * rate, rate, rate, rate]):
        lines += [f"{start + timedelta(seconds=second):%F %T} INFO cache hit"] * count
    scored = score(lines)
    assert min(reasons(scored)) > sum(seconds)
    assert incidents(scored) == 1


def access_log(seed, phases):
    rng, now, lines = random.Random(seed), datetime(2024, 3, 5, 10, tzinfo=UTC), []
    for count, failing in phases:
        for _ in range(count):
            now += timedelta(seconds=rng.expovariate(5))
            status = 500 if rng.random() < failing else rng.choices([200, 304, 404], [90, 8, 2])[0]
            lines.append(
                f"{address(rng)} - {rng.choice(['-', *USERS])} [{now:%d/%b/%Y:%H:%M:%S} +0100] "
                f'"{rng.choice(["GET", "GET", "POST"])} /{rng.choice(USERS)}?page={rng.randrange(9)} HTTP/1.1" '
                f'{status} {int(rng.lognormvariate(8, 1))} "-" "{rng.choice(USERS)} bot (like Gecko)" '
                f"{rng.uniform(0.02, 0.05):.3f}"
            )
    return lines


@each_seed
@pytest.mark.parametrize("failing", [1, 0.5, 0.15])
def test_an_access_log_that_turns_to_500s_is_one_incident(seed, failing):
    scored = score(access_log(seed, [(3000, 0), (600, failing), (1000, 0)]))
    assert incidents(scored) == 1
    assert 3000 <= min(reasons(scored)) < 3040
    assert any("burst of " in reason for reason in reasons(scored).values())


def test_size_and_latency_of_an_access_log_are_judged():
    lines = access_log(0, [(2000, 0)])
    lines[1500] = lines[1500].rpartition(" ")[0] + " 31.250"
    before, _, after = lines[1700].partition(' "-"')
    lines[1700] = before.rpartition(" ")[0] + ' 9000000000 "-"' + after
    found = reasons(score(lines))
    assert found.keys() == {1500, 1700}
    assert found[1500] == "latency=31.250 (usual 0.02 to 0.05)"
    assert found[1700].startswith("bytes=9000000000 (usual ")


def test_fields_of_a_json_log_are_judged():
    records = [
        {"msg": "request served", "level": "info", "http.status": 200, "db.took": 20 + row % 9} for row in range(1000)
    ]
    records[700]["db.took"], records[900]["http.status"] = 98000, 503
    found = reasons(score(records))
    assert found == {700: "db.took=98000 (usual 20 to 28)", 900: "http.status=503 (was 200 in 900 of 900 lines)"}


@pytest.mark.parametrize(
    ("usual", "odd", "reason"),
    [
        (["job ended with exit code 0"], "job ended with exit code 1", "code 1 (was 0 in 600 of 600 lines)"),
        (
            ['::1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 5'],
            None,
            "status=503 (was 200 in 600 of 600 lines)",
        ),
        (
            ["sync of ann done", "sync of bob done"],
            "sync of failed done",
            "of failed (not seen there in 600 such lines)",
        ),
    ],
)
def test_a_reason_names_the_value_that_changed(usual, odd, reason):
    [found] = reasons(score([*usual * (600 // len(usual)), odd or usual[0].replace(" 200 ", " 503 ")])).values()
    assert found.endswith(reason)


def test_a_month_in_words_is_not_news():
    lines = ["report for Sunday, 31 December sent"] * 5000 + ["report for Monday, 1 January sent"]
    assert reasons(score(lines)) == {}


def test_numbers_are_compared_across_units():
    lines = [f"query took {900 + row % 90}ms" for row in range(500)] + ["query took 1.1s", "query took 95 s"]
    assert reasons(score(lines)) == {501: "took 95 s (usual 0.9 to 1.1 s)"}
    assert reasons(score([*lines[:501], "query took 1m0.9s"])) == {501: "took 1m0.9s (usual 0.9 to 1.1 s)"}


def test_a_long_tail_of_rare_lines_stops_being_news():
    rng = random.Random(0)
    tail = [" ".join("".join(rng.choices("ghijklmnop", k=6)) for _ in range(5)) for _ in range(400)]
    lines = tail + [rng.choice(tail) if rng.random() < 0.004 else "queue is empty" for _ in range(200_000)]
    assert len(reasons(score(lines))) < 40


def test_a_line_that_fills_most_of_a_log_without_times_has_no_burst():
    rng = random.Random(0)
    lines = rng.choices(["queue is empty", "job started"], [9, 1], k=300) + ["queue is empty"] * 3000
    assert not any(reason.startswith("burst") for reason in reasons(score(lines)).values())


@each_layout
def test_new_dates_ids_addresses_and_processes_are_not_news(layout):
    def kinds(pid, peer, host, digest):
        return [
            *ROUTINE,
            lambda rng: f"worker {pid} picked up job {rng.getrandbits(48):x} pid={pid} from {peer}",
            lambda rng: f"deployed commit {digest} to {host} trace={digest}",
        ]

    service = Service(start=datetime(2023, 12, 31, 23, 55, tzinfo=UTC))
    service.run(4000, kinds(312, "10.0.0.1", "a.example.com", "3fa9c01b"))
    service.now, service.pid = datetime(2024, 2, 29, 23, 59, tzinfo=UTC), 3_999_999
    service.run(1000, kinds(3_999_999, "fe80::abcd:1", "edge.example.org", "deadbeef"))
    service.now -= timedelta(days=400)
    service.run(1000, kinds(7, "192.168.7.7", "b.example.com", "12345678"))
    assert reasons(score(service.table(layout))) == {}


@each_seed
@pytest.mark.parametrize("layout", ["simple", "rfc3164", "json"])
def test_a_healthy_log_with_routine_trouble_is_quiet(seed, layout):
    service = Service(seed)
    names = ["".join(service.rng.choices("abcdefghijklmnoprstuvw", k=6)) for _ in range(3000)]
    kinds = [*ROUTINE, lambda rng: f"{rng.choice(names)} added {rng.choice(names)} as a friend of {rng.choice(USERS)}"]
    for hour in range(200):
        service.run(service.rng.randrange(200), kinds, rate=6 + 4 * (hour // 50 % 2))
        service.log(f"slow reply from {address(service.rng)}, retrying", "WARN")
        if service.rng.random() < 0.2:
            service.log("connection reset by peer", "ERROR")
    assert len(reasons(score(service.table(layout)))) <= 3


@each_seed
@pytest.mark.parametrize("layout", ["simple", "rfc3164", "bare"])
def test_a_regular_line_that_stops_is_reported_once(seed, layout):
    service = Service(seed)
    for _ in range(60):
        service.log("heartbeat sent")
        service.run(40)
    stopped = len(service.events)
    [(row, reason)] = reasons(score(service.run(3000).table(layout))).items()
    assert stopped < row < stopped + (1000 if layout == "bare" else 400)
    assert reason.startswith("stopped: ") and "heartbeat sent` " in reason


def test_a_heartbeat_is_no_burst_when_the_rest_falls_quiet():
    service = Service()
    for beat in range(400):
        service.now = service.events[0].time + timedelta(seconds=10 * beat) if beat else service.now
        service.log("heartbeat sent", rate=1e6)
        service.run(60 if beat < 100 else 0)
    assert not any(reason.startswith("burst") for reason in reasons(score(service.table())).values())


def test_a_lasting_flood_becomes_normal():
    service = Service().run(3000).run(9000, weights=[50, 1, 1, 1, 1], rate=108)
    scored = score(service.table())
    assert incidents(scored) == 1
    assert max(reasons(scored)) < 5000


def test_a_new_line_is_weighed_by_its_severity():
    scores = []
    for level in ("INFO", "WARN", "ERROR"):
        service = Service().run(600)
        service.log("disk is nearly full", level)
        scores.append(score(service.table())["anomaly_score"][-1].as_py())
    assert scores[0] < scores[1] < 4 < scores[2]


def test_a_flood_of_errors_is_one_incident_even_in_a_young_log():
    service = Service().run(300)
    for _ in range(50):
        service.run(2).log("write to replica failed", "ERROR")
    scored = score(service.table())
    assert incidents(scored) == 1
    assert reasons(scored)[len(scored) - 1] == "burst of this error: 50 of the last 148 lines (before, 0 of 302)"


def test_what_broke_ranks_above_other_errors_without_being_flagged_sooner():
    def scores(message):
        service = Service()
        for _ in range(30):
            service.run(500).log(message, "ERROR")
        scored = score(service.table())
        return scored["anomaly_score"].to_numpy()[500::501], reasons(scored).keys()

    (plain, flagged), (grave, flagged_too) = scores("job has failed"), scores("job has crashed")
    assert (grave > plain).all() and flagged == flagged_too


def test_a_level_that_shifts_within_the_range_of_single_lines_is_one_incident():
    service = Service()
    for factor, lines in ((1, 4000), (20, 1500), (1, 1500)):
        service.run(lines, [lambda rng, factor=factor: f"query took {factor * rng.lognormvariate(3, 1.2):.0f} ms"])
    scored = score(service.table())
    [(row, reason)] = [(row, reason) for row, reason in reasons(scored).items() if "is about" in reason]
    assert 4000 < row < 4200
    assert re.fullmatch(r"time taken is about \d+ ms \(usual \d+ to \d+\) in `api query took <\*>`", reason)

import json

import numpy as np
import pytest
from jobs.diff.loads import build, failed_builds, saved

import oddflow
from oddflow.jobs.diff import lines
from oddflow.jobs.diff.gravity import Gravity, gravity_of


@pytest.fixture
def compare(tmp_path):
    def compare(*logs, **settings):
        *olds, new = (saved(tmp_path / f"{place}.log", log) for place, log in enumerate(logs))
        return oddflow.diff(olds, new, **settings)

    return compare


def service(seed, count, *, failing=0.001, slower=1):
    random = np.random.default_rng(seed)
    kinds = [f"INFO {verb} {noun} done" for verb in ("load", "store") for noun in ("cart", "page")]
    kinds += [f"INFO {' '.join(['once more'] * length)} upon a time" for length in range(1, 12)]
    shares = 1 / np.arange(1, len(kinds) + 1) ** 3
    log = list(random.choice(kinds, count, p=shares / shares.sum()))
    for row in range(0, count, 3):
        status = 503 if random.random() < failing else 200
        log[row] = f"INFO answered with status {status} in {random.lognormal(3, 0.5) * slower:.0f} ms"
    return [f"2027-01-05 10:00:00 {line}" for line in log]


@pytest.mark.parametrize("seed", range(1, 6))
def test_times_colours_downloads_and_order_are_no_change(compare, seed):
    assert compare(build(0), build(seed)).empty


@pytest.mark.parametrize(
    ("new", "change", "said", "shown", "flagged"),
    [
        (build(1, status=137), "value", '"137" was "0"', "exit code 137", True),
        (build(1, leave_out="publishing"), "gone", "line is gone", "publishing", True),
        (build(1, ["ld: cannot find -lz"]), "new", "new failure", "cannot find -lz", True),
        (build(1, ["Merge the spring branch"]), "new", "new line", "spring", False),
        (build(1, ["publishing the package"] * 60), "more", "61 times (was 1)", "publishing", True),
        ([line.replace("14.2.0", "15.1.0") for line in build(1)], "value", '"15.1.0" was "14.2.0"', "15.1.0", False),
        ([line.replace("Failures: 0", "Failures: 2") for line in build(1)], "value", '"2" was "0"', "Failures", True),
        ([line.replace("_7 PASSED", "_7 FAILED") for line in build(1)], "new", "new failure", "case_7", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_change_is_one_entry(compare, new, change, said, shown, flagged):
    (entry,) = compare(build(0), new).itertuples()
    assert (entry.change, entry.is_anomaly) == (change, flagged)
    assert said in entry.anomaly_reason
    assert shown in entry.log_line
    assert entry.log_line == (build(0) if change == "gone" else new)[entry.line - 1]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (["BUILD FAILED", "src/a.c:3:1: error: unknown type name", "error: run with -v for more details"], "src/a.c"),
        (["Traceback (most recent call last):", '  File "a.py", line 1, in f', "    f()", "KeyError: 'x y'"], "KeyErr"),
        (["npm ERR! code E404", "npm ERR! package left-pad not found in the registry"], "left-pad"),
        (["error[E0308]: mismatched types", " --> src/main.rs:4:5", "For more information about this error"], "E0308"),
    ],
)
def test_the_cause_comes_before_the_verdict(compare, failure, cause):
    assert cause in compare(build(0), build(1, failure, status=1, leave_out="publishing"))["log_line"][0]


@pytest.mark.parametrize("tool", failed_builds())
def test_the_cause_of_each_tool_is_among_the_first_three(compare, tool):
    ending, causes = failed_builds()[tool]
    shown = compare(build(0, ["uploading the package"]), build(1, ending, status=1), top=3)["log_line"]
    assert any(line.endswith(cause) for line in shown for cause in causes)


def test_words_of_failure_in_names_and_titles_fail_no_gate(compare):
    quoted = ["HEAD is now at 1a2b3c4 Handle the timeout error", "✓ throws an error on bad input (2 ms)"]
    assert not compare(build(0), build(1, quoted))["is_anomaly"].any()


def test_a_service_that_always_has_some_rare_failure_is_flagged_for_a_frequent_or_a_last_one(compare):
    def with_errors(seed, *errors, at=500):
        log = service(seed, 3000)
        return [*log[:at], *(f"2027-01-05 10:00:00 ERROR {error}" for error in errors), *log[at:]]

    old = with_errors(0, "bad cookie", "the peer hung up", "no such page as that one")
    assert list(compare(old, with_errors(1, "disk is full"), top=1)["is_anomaly"]) == [False]
    for new in (with_errors(1, *["disk is full"] * 9), with_errors(1, "disk is full", at=3000)):
        assert "disk is full" in compare(old, new, only_anomalies=True)["log_line"].item()


def test_the_steps_that_a_failed_build_never_reached_are_one_entry(compare):
    steps = [f"step {' and '.join(['on'] * length)}" for length in range(1, 20)]
    changes = compare(build(0, steps), build(1))
    assert list(changes["change"]) == ["gone"]
    assert "18 more kinds of line" in changes["anomaly_reason"][0]


def test_what_any_good_run_has_is_not_new_and_what_one_lacks_is_not_gone(compare):
    assert compare(
        build(0, ["cache miss, failed to restore"]), build(1, ["warm start"]), build(2, ["warm start"])
    ).empty


def test_logs_of_one_line_and_of_none(compare):
    assert compare(["all is well"], ["all is well"]).empty
    assert list(compare(["exit status 0"], ["exit status 2"])["change"]) == ["value"]
    assert list(compare(["all is well"], [])["change"]) == ["gone"]
    assert list(compare([], ["disk failed"])["change"]) == ["new"]


def test_a_service_is_compared_by_its_shares(compare):
    old = service(0, 9000)
    assert not compare(old, service(1, 2000))["is_anomaly"].any()
    failing = compare(old, service(1, 2000, failing=0.1), only_anomalies=True)
    assert list(failing["change"]) == ["more"]
    assert "503" in failing["log_line"][0]
    slow = compare(old, service(1, 2000, slower=10), only_anomalies=True)
    assert "times longer" in slow["anomaly_reason"].item()
    assert compare(old, service(1, 2000, slower=10), only_anomalies=True, chunk_rows=700).equals(slow)


def test_json_logs_give_the_record_as_written_without_its_secrets(tmp_path):
    records = [{"level": "info", "message": "request served", "bytes": 10 + row} for row in range(50)]
    failure = {"level": "error", "message": "login refused", "password": "hunter2"}
    old = saved(tmp_path / "old.jsonl", map(json.dumps, records))
    (entry,) = oddflow.diff(old, saved(tmp_path / "new.jsonl", map(json.dumps, [*records, failure]))).itertuples()
    assert (entry.line, json.loads(entry.log_line)) == (51, failure | {"password": "***"})


def test_a_model_stands_for_its_log(tmp_path):
    model = oddflow.fit(saved(tmp_path / "good.log", build(0)))
    model.save(path := tmp_path / "good.model")
    bad = saved(tmp_path / "bad.log", build(2, ["ld: cannot find -lz"], status=2, leave_out="publishing"))
    for old in (path, model, model):
        assert oddflow.diff(old, saved(tmp_path / "next.log", build(1))).empty
        shown = " ".join(oddflow.diff(old, bad, only_anomalies=True)["log_line"])
        assert all(words in shown for words in ("-lz", "exit code 2", "publishing"))


def test_past_the_cap_a_failure_is_still_found_and_the_rest_is_counted(compare, monkeypatch):
    monkeypatch.setattr(lines, "_MOST_WORDINGS", 2)
    with pytest.warns(UserWarning, match="lines not compared"):
        assert "-lz" in compare(build(0), build(0, ["ld: cannot find -lz"]))["log_line"][0]


@pytest.mark.parametrize(
    ("line", "gravity"),
    [
        ("Found 0 errors, no failures", Gravity.ORDINARY),
        ("cc -Werror -c src/error.c", Gravity.ORDINARY),
        ("\tat org.junit.Assert.fail(Assert.java:88)", Gravity.ORDINARY),
        ("warning: could not find a cache", Gravity.WARNING),
        ("10:00:00 FAIL src/cart.test.js", Gravity.FAILURE),
        ("3 failed, 40 passed", Gravity.FAILURE),
        ("Downloading failed: connection reset", Gravity.FAILURE),
        ("Receiving objects:  45% (450/1000), 1.2 MiB | 2 MiB/s", Gravity.PROGRESS),
    ],
)
def test_gravity(line, gravity):
    assert gravity_of(line, 0, False) == gravity

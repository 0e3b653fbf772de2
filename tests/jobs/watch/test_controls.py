"""Rules and dismissals that reach a running `watch`."""

import signal

from jobs.watch.watching import append, readings, records
from support import run

USUAL = ("feed.jsonl", "-o", "out.jsonl", "--state", "state", "--sensitivity", 0.01)


def flagged(path):
    return [record["id"] for record in records(path) if record["is_anomaly"]]


def test_rules_are_reloaded_and_a_replay_has_those_of_its_time(watch, tmp_path):
    config, out = tmp_path / "rules.toml", tmp_path / "out.jsonl"
    arguments = *USUAL, "--config", config, "--checkpoint-seconds", 1000

    def feed_a_spike(number):
        append(tmp_path / "feed.jsonl", readings(1000, 1000 * number))
        watcher.wait_for_lines(out, 1000 * number + 1000)

    config.write_text("")
    watcher = watch(*arguments)
    feed_a_spike(0)
    for number, (rule, answer) in enumerate([('column = "volts"', "rules reloaded"), ('match = "("', "rules stay")], 1):
        config.write_text(f"[[mute]]\n{rule}")
        watcher.process.send_signal(signal.SIGHUP)
        watcher.wait_for_log(answer)
        feed_a_spike(number)
    watcher.kill()
    before = out.read_bytes()
    out.write_bytes(before[: before.index(b'{"id":1500')])  # As a power cut may leave it.
    config.write_text('[[mute]]\ncolumn = "amps"')
    watcher = watch(*arguments)
    feed_a_spike(3)
    assert "rule mute column=amps: 0 records" in watcher.stop()
    assert out.read_bytes().startswith(before)
    assert flagged(out) == [700, 3700]


def test_an_incident_is_dismissed_while_it_runs_and_stays_so(watch, tmp_path):
    out = tmp_path / "out.jsonl"
    append(tmp_path / "feed.jsonl", readings(1000))
    watcher = watch(*USUAL, "--checkpoint-seconds", 1000)
    watcher.wait_for_lines(out, 1000)
    answer = run("dismiss", 1, "--state", "state", cwd=tmp_path)
    assert "dismissed incident 1" in answer.stdout + answer.stderr
    watcher.kill()
    append(tmp_path / "feed.jsonl", [*readings(1000, 1000), '{"id":2000,"volts":90000,"amps":5}\n'])
    watcher = watch(*USUAL)
    watcher.wait_for_lines(out, 2001)
    assert "dismissals: 1, which matched 1 records" in watcher.stop()
    assert flagged(out) == [700, 2000]


def test_a_muted_silence_is_reported_when_the_rule_goes(watch, tmp_path):
    config, out = tmp_path / "rules.toml", tmp_path / "out.txt"
    config.write_text('[[mute]]\nkind = "silent"\nfrom = 2020-01-01T00:00:00')
    watcher = watch("absent.log", "--incidents", "-o", out, "--silence-seconds", 0.001, "--config", config)
    watcher.wait_for_log("waiting for")
    config.write_text("")
    watcher.process.send_signal(signal.SIGHUP)
    watcher.wait_for_lines(out, 1)
    log = watcher.stop()
    assert log.index("rules reloaded") < log.index("silent: no records")
    assert "silence opened" in out.read_text()

"""`oddflow dismiss` and `oddflow inspect` on the state of a batch job."""

import json

from jobs.watch.watching import sensor_readings
from support import run


def test_dismiss_inspect_and_undo(tmp_path):
    def flagged(day):
        (tmp_path / f"{day}.jsonl").write_text("".join(sensor_readings(1000, 1000 * day)))
        done = run("score", f"{day}.jsonl", "--key", "device", "--state", "state", "--only-anomalies", cwd=tmp_path)
        return [json.loads(line)["id"] for line in done.stdout.splitlines()]

    assert flagged(0) == [700]
    assert "no incident 2; the latest is 1" in run("dismiss", 1, 2, "--state", "state", cwd=tmp_path, status=1).stderr
    assert "dismissed incident 1, volts=900" in run("dismiss", 1, "--state", "state", cwd=tmp_path).stderr
    assert flagged(1) == []
    found = json.loads(run("inspect", "state", "--json", cwd=tmp_path).stdout)
    assert [(each["incident"], each["key"], each["matched"]) for each in found["dismissals"]] == [(1, "pump-0", 1)]
    assert {"column": "volts", "taken for": "number"} in found["roles"]
    assert found["positions"] == [{"input": "1.jsonl", "offset": (tmp_path / "1.jsonl").stat().st_size, "line": 1001}]
    assert "volts=900" not in run("inspect", "state", "--key", "pump-1", cwd=tmp_path).stdout
    run("dismiss", 1, "--undo", "--state", "state", cwd=tmp_path)
    assert flagged(2) == [2700]


def test_a_folder_without_state_is_named(tmp_path):
    assert "holds no state of oddflow" in run("inspect", tmp_path, status=1).stderr

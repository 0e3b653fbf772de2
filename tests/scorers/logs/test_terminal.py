import pytest
from scorers.logs.log_writer import Service

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks import terminal
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.settings import Settings
from oddflow.model.model import Model
from oddflow.run.loop import Loop


def shown(folder, chunk_rows=None, ranked=False):
    service = Service().run(3000)
    for took in (98000, 970_000, 9_600_000):
        service.log(f"request 0a1b2c3d took {took} ms")
        service.log("disk \x1b[31mon\x1b[0m fire\x1b]0;title\x07", "ERROR")
    log = service.write(folder / "app.log", "python-default")
    blocks = Inputs([str(log)], format=None, chunk_rows=chunk_rows, rejects=Rejects(None))
    encoder = terminal.TextEncoder(colour=False, width=None, ranked=ranked, inputs=[log])
    parts = [encoder.encode(part.block, part.verdicts) for part in Loop(Model(Settings())).over(blocks)]
    return b"".join([*parts, encoder.finish()]).decode()


def without_scores(text):
    return [" ".join(line.split()[2 * line.startswith("!") :]) for line in text.splitlines()]


def test_a_repeated_alert_is_shown_once_with_its_count(tmp_path):
    assert without_scores(shown(tmp_path)) == [
        "line 3001 took 98000 ms (usual 20 to 28) x3 to line 3005",
        "INFO:root:request 0a1b2c3d took 98000 ms",
        "line 3002 new error (not seen in 3,001 lines) x2 to line 3004",
        r"ERROR:root:disk on fire\x1b]0;title\x07",
    ]


def test_repeats_that_come_later_are_counted_at_the_end(tmp_path):
    assert without_scores(shown(tmp_path, chunk_rows=3002))[4:] == [
        "x3 line 3001 to line 3005 took 98000 ms (usual 20 to 28)",
        "x2 line 3002 to line 3004 new error (not seen in 3,001 lines)",
    ]


@pytest.mark.parametrize("ranked", [False, True])
def test_old_alerts_and_ranked_ones_are_shown_again(tmp_path, monkeypatch, ranked):
    if not ranked:
        monkeypatch.setattr(terminal, "_FOLD_SECONDS", -1)
    assert "took 970000 ms (usual 20 to 28)" in shown(tmp_path, 3002, ranked)

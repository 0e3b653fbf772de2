from jobs.watch.watching import FEEDS
from support import run


def test_nothing_is_left_to_compile():
    assert "compiled: logs" in run("compile").stderr
    for _, lines, options in FEEDS.values():
        assert "compiling" not in run("score", "-", "--only-anomalies", *options, input="".join(lines(3000))).stderr

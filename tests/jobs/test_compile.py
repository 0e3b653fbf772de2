import pytest
from jobs.watch.watching import FEEDS
from support import run


@pytest.mark.parametrize("kind", FEEDS)
def test_nothing_is_left_to_compile(kind, compiled):
    _, lines, options = FEEDS[kind]
    assert "compiling" not in run("score", "-", "--only-anomalies", *options, input="".join(lines(3000))).stderr


@pytest.fixture(scope="module")
def compiled():
    assert "compiled: logs" in run("compile").stderr

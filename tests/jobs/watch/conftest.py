import pytest
from jobs.watch.watching import Watcher


@pytest.fixture
def watch(tmp_path):
    """Starts `oddflow watch` in the test's folder. None outlives its test."""
    started = []

    def start(*arguments, **options):
        started.append(Watcher(tmp_path, f"watch-{len(started)}", arguments, options))
        return started[-1]

    yield start
    for watcher in started:
        with watcher.process:  # Closes its pipes.
            watcher.process.kill()

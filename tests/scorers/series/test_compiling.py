"""What the process that helps a first run compiles."""

from scorers.series.feeds import feed, noise

import oddflow
from oddflow.scorers.series.compiling import compile_last_kernels
from oddflow.scorers.series.judge import judge


def test_it_compiles_the_very_kernel_that_scoring_needs():
    oddflow.score(feed(noise(0)))
    needed = list(judge.signatures)
    compile_last_kernels()
    assert needed and judge.signatures == needed

"""What the process that helps a first run compiles."""

import pyarrow as pa

import oddflow
from oddflow.scorers.logs import matching, novelty, steps
from oddflow.scorers.logs.compiling import compile_last_kernels


def test_it_compiles_the_very_kernels_that_scoring_needs():
    oddflow.score(pa.table({"log_line": [f"INFO job={number} done" for number in range(300)]}), session="job")
    kernels = matching.match_lines, novelty._judge_lines, steps.judge_steps
    needed = [list(kernel.signatures) for kernel in kernels]
    compile_last_kernels()
    assert all(needed)
    assert [kernel.signatures for kernel in kernels] == needed

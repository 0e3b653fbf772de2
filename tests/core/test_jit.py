import math
import os
import subprocess
import sys

import numpy as np
import pytest

from oddflow.core import jit

SOURCE = """
import sys
from oddflow.core import jit

@jit.kernel
def answer():
    return ANSWER

ANSWER = {}
if sys.argv[1:]:
    def full_disk(*_):
        raise OSError(28, "No space left on device")
    jit.IndexDataCacheFile._save_data = full_disk
print(answer())
"""


def test_a_failed_write_leaves_no_stale_kernel_in_use(tmp_path):
    def answer(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return int(subprocess.check_output([sys.executable, script, *arguments], env=environment))

    (script := tmp_path / "script.py").write_text(SOURCE.format(1))
    assert answer() == 1
    script.write_text(SOURCE.format(22))
    assert (answer("full"), answer()) == (22, 22)


@jit.kernel
def extremes(one, other, found):
    found[0], found[1] = min(one, other), max(one, other)


@jit.kernel
def calls_a_kernel(found):
    extremes(1.0, 2.0, found)


@pytest.mark.parametrize("pair", [(1, 2.5), (3.0, -1), (math.nan, 1.0), (1.0, math.nan)])
def test_min_and_max_are_pythons(pair):
    extremes(*pair, found := np.empty(2))
    np.testing.assert_array_equal(found, [min(*pair), max(*pair)])


def test_a_kernel_cannot_call_another():
    with pytest.raises(TypeError, match="only Python can call it"):
        calls_a_kernel(np.empty(2))

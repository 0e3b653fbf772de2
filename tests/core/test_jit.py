import os
import subprocess
import sys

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

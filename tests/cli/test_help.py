import os
import subprocess
import sys

import pytest
from support import run

from oddflow.cli.app import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"oddflow {command}" in run(command, "--help").stdout.partition("Example:")[2]


def test_help_loads_no_heavy_library():
    code = "import sys, oddflow.cli; print({'numpy', 'pyarrow', 'numba'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_version_and_completion():
    assert run("--version").stdout.startswith("oddflow 0.")
    asking = {"_ODDFLOW_COMPLETE": "complete_bash", "COMP_WORDS": "oddflow score --only", "COMP_CWORD": "2"}
    assert run(env=os.environ | asking).stdout.split() == ["--only-anomalies"]


def test_a_plain_run_on_a_log_loads_neither_pydantic_nor_a_detector(tmp_path):
    (log := tmp_path / "app.log").write_text("".join(f"INFO request {number} done\n" for number in range(300)))
    imports = run("score", log, "--key", "host", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "logs.scorer" in imports and "pydantic" not in imports and "tables.ensemble" not in imports

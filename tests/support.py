"""What tests of every part share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from oddflow.core.settings import load_settings
from oddflow.model.model import Model

ROOT = Path(__file__).parent.parent
ODDFLOW = str(Path(sys.executable).with_name("oddflow"))


def run(*arguments, status=0, **options):
    """Run the installed command to its end. It must exit with `status`, and never with a traceback."""
    done = subprocess.run([ODDFLOW, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def started_model(table, **settings):
    model = Model(load_settings(flags=settings))
    model.warm_up.add(table)
    model.start()
    return model


def score_table(table, rows=None, **settings):
    """Return the verdicts on a table or a dict of columns, fed to a new model `rows` at a time."""
    table = pa.table(table)
    model, rows = started_model(table, **settings), rows or len(table)
    return pa.concat_tables(model.score(table.slice(start, rows)) for start in range(0, len(table), rows))


def program(name):
    """Return the path of a program that a test needs. Without it the test is skipped, except in CI."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
    if not path:
        (pytest.fail if os.environ.get("ODDFLOW_REQUIRE_SERVERS") else pytest.skip)(f"{name} is not installed")
    return path

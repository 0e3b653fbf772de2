"""The command line: parse options, call the library. Heavy modules are imported by the command that needs them."""

import sys

from oddflow.cli.app import app_for
from oddflow.cli.process import run_to_exit


def main() -> None:
    run_to_exit(app_for(sys.argv[1:]))

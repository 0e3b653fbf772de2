"""Run every benchmark. `--only WORD` picks cases, and `--scale 0.1` makes them smaller."""

import importlib
from pathlib import Path

from harness import main

if __name__ == "__main__":
    names = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness"})
    modules = [importlib.import_module(name) for name in names]
    main(*(module.run for module in modules if hasattr(module, "run")))

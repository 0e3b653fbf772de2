VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: demo test lint types bench clean

.venv/installed: pyproject.toml | $(BIN)/oddflow
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(BIN)/oddflow:
	@$(PYTHON) -c "" 2>/dev/null || { echo "oddflow needs Python $(VERSION), and $(PYTHON) is not installed." \
		"Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .

demo: $(BIN)/oddflow
	@$(BIN)/python examples/demo.py

# The tests start the command hundreds of times, and Python may have been told to keep no bytecode.
test: lint types
	$(BIN)/python -m compileall -q stream connectors
	$(BIN)/pytest -q -n 3

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and import-linter cannot follow a package that is made of two folders, so they read a copy laid out as installed.
types: .venv/installed
	rm -rf build/typing && mkdir -p build/typing
	cp -pR stream build/typing/oddflow && cp -pR connectors build/typing/oddflow/connectors
	$(BIN)/mypy -p oddflow
	PYTHONPATH=build/typing $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python benchmarks/run.py

clean:
	rm -rf .venv build *.egg-info

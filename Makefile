PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST ?= build/oldest

.PHONY: demo test installed gpu-check oldest lint reference

demo: $(VENV)/.installed
	$(BIN)/automl-gym demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

installed: $(VENV)/.installed-dev
	$(BIN)/pytest -q tests/installed.py

gpu-check: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.gpu_check

# The tests, with each direct dependency at its lower bound. TESTS=tests/runs picks some.
oldest: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable '.[dev]'
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest -q $(TESTS)

reference:
	$(PYTHON) docs/write_reference.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed

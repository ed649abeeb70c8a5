PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARL ?= build/benchmarl
OLDEST ?= build/oldest

.PHONY: demo test installed benchmarl gpu-check oldest lint reference

demo: $(VENV)/.installed
	$(BIN)/automl-gym demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

installed: $(VENV)/.installed-dev
	$(BIN)/pytest -q tests/installed.py

# BenchMARL pins an older TorchRL, so it gets an environment of its own, which borrows every other package.
benchmarl: $(VENV)/.installed-dev
	$(BIN)/python -m venv $(BENCHMARL)
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> $$($(BENCHMARL)/bin/python -c 'import site; print(site.getsitepackages()[0])')/borrowed.pth
	$(BENCHMARL)/bin/pip install --quiet --editable '.[benchmarl]'
	$(BENCHMARL)/bin/pip install --quiet --no-deps 'benchmarl>=1.5'
	OMP_NUM_THREADS=1 $(BENCHMARL)/bin/python -m pytest -q tests/in_benchmarl.py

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

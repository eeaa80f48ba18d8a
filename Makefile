PYTHON ?= python3
BIN := .venv/bin
TORCH ?= torch
JOBS ?= auto

# A file's tests stay on one worker and share its fixtures. tests/conftest.py orders the files.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 8 \
	--dist loadfile --no-loadscope-reorder

.PHONY: demo test test-live lint docs bytecode node-tools peers

demo: .venv/installed
	$(BIN)/gatewright demo

test: .venv/installed-dev node-tools bytecode
	$(PYTEST)

# Every test, with those that download and run real models and other tools.
test-live: .venv/installed-live node-tools peers bytecode
	REQUIRE_LIVE=1 $(PYTEST)

# Where PYTHONDONTWRITEBYTECODE is set, every process that a test starts would compile these anew.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q src benchmarks tests/specimens

# tsc, pyright, vitest and jest. Without npm, the tests that run them are skipped.
node-tools: $(if $(shell command -v npm),tests/node/node_modules/.package-lock.json)

tests/node/node_modules/.package-lock.json: tests/node/package.json
	npm install --prefix tests/node --no-package-lock --no-audit --no-fund --loglevel error
	touch $@

# Tools whose pins clash with ours or each other's, each as in tests/peers/NAME.txt.
peers: .venv/peers/current/installed .venv/peers/earlier/installed .venv/peers/verl/installed

.venv/peers/%/installed: tests/peers/%.txt | .venv/installed
	$(PYTHON) -m venv $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) $(ALONE) -r $< \
		|| $(@D)/bin/pip install --quiet $(ALONE) -r $<
	touch $@

.venv/peers/verl/installed: ALONE := --no-deps

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate_commands.py > docs/commands.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[code,dask,dev]"
	touch $@

.venv/installed-live: .venv/installed-dev
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[local,live]"
	touch $@

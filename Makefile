PYTHON ?= python3
BIN := .venv/bin
TORCH ?= torch

.PHONY: demo test test-live lint

demo: .venv/installed
	$(BIN)/gatewright demo

test: .venv/installed-dev
	$(BIN)/pytest

# Every test, with those that download and run real models.
test-live: .venv/installed-live
	REQUIRE_LIVE=1 $(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/installed-live: .venv/installed-dev
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[local,live]"
	touch $@

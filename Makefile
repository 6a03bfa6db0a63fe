PYTHON ?= python3
BIN := .venv/bin

FORECAST ?= ../shared/forecast

.PHONY: demo test quick lint generate bench backtest differential

demo: .venv/installed
	$(BIN)/whyqueued demo

test: lint
	$(BIN)/pytest -q -n 2 --dist loadfile

quick: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not live and not slow'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TRACES names a folder holding Alibaba's cluster-trace-gpu-v2023; without it that part is skipped.
bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(if $(TRACES),--traces "$(TRACES)") $(ARGS)

# FORECAST names the folder with the job traces and their baselines.
backtest: .venv/installed-dev
	$(BIN)/python -m tests.backtest "$(FORECAST)" $(ARGS)

# Rewrites the chart's schema and RBAC rules from the code.
generate: .venv/installed-dev
	$(BIN)/python -m tests.deploy.generate

differential: .venv/installed-dev
	$(BIN)/python -m tests.differential $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/installed

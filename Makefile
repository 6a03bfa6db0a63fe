PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench differential

demo: .venv/installed
	$(BIN)/whyqueued demo

test: lint
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TRACES names a folder holding Alibaba's cluster-trace-gpu-v2023; without it that part is skipped.
bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(if $(TRACES),--traces "$(TRACES)") $(ARGS)

differential: .venv/installed-dev
	$(BIN)/python -m tests.differential

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/installed

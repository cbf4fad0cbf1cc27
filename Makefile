PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint gpu-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu-check: install
	$(BIN)/pytest -k cuda
	$(BIN)/python benchmarks/training_speed.py --device cuda

PYTHON ?= python3
BIN := .venv/bin

.PHONY: install train test test-full lint format

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

train: install
	$(BIN)/pixelenv train a3c --minutes 2

test: install
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test-full: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package pixelenv

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

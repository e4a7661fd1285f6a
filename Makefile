PYTHON ?= python3
BIN := .venv/bin

.PHONY: install train test test-full test-models lint format

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

train: install
	$(BIN)/pixelenv train a3c --minutes 2

test: install
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test-full: install
	$(BIN)/pytest

# spandrel needs torchvision, which may need another release of torch, so it gets its own environment.
test-models:
	$(PYTHON) -m venv .venv-models
	.venv-models/bin/pip install --quiet --editable ".[models,lpips]" hypothesis pytest
	.venv-models/bin/pytest tests/actions/test_spandrel.py tests/task/test_lpips.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package pixelenv

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

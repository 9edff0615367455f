PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-gpu lint

demo: .venv/installed
	$(BIN)/shiftlearn fit --model UASD --data Digits

test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal

test-slow: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m slow

test-gpu: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 8 -m gpu

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

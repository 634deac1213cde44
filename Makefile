PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
ON_A_SCREEN := xvfb-run -a -s "-screen 0 1600x1000x24"

.PHONY: demo test lint host

demo: .venv/core
	$(BIN)/taskdenoise demo demo

test: .venv/test
	$(ON_A_SCREEN) $(BIN)/pytest -q $(ARGS)

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

host: .venv/test
	$(BIN)/python -m Testing.host $(ARGS)

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "$(TORCH)" -e .
	touch $@

.venv/test: .venv/core Testing/system-packages.sh
	sh Testing/system-packages.sh
	$(BIN)/pip install -q "$(TORCH)" -e ".[test]"
	touch $@

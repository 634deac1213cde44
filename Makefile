PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
INSTALL := $(BIN)/pip install -q "$(TORCH)"
ON_A_SCREEN := xvfb-run -a -s "-screen 0 1600x1000x24"

.PHONY: demo test lint host

demo: .venv/core
	$(BIN)/taskdenoise demo demo

test: .venv/test .venv/system
	$(ON_A_SCREEN) $(BIN)/pytest -q $(ARGS)

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

host: .venv/test .venv/system
	$(BIN)/python -m Testing.host $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e .
	touch $@

.venv/test: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e ".[test]"
	touch $@

.venv/system: Testing/system-packages.sh | $(BIN)/pip
	sh Testing/system-packages.sh
	touch $@

PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
INSTALL := $(BIN)/pip install -q "$(TORCH)"
# Each half of the tests gets its own screen, since they move the mouse.
ON_A_SCREEN = --tx "popen//python=xvfb-run -a -n $(1) -s '-screen 0 1600x1000x24' $(BIN)/python"
WINDOWS := .venv/windows
WINDOWS_TESTS ?= $(addprefix Testing/,cli ct evaluation io mri windows worker) $(wildcard Testing/test_*.py)

.PHONY: demo test test-slicer test-windows lint host

demo: .venv/core
	$(BIN)/taskdenoise demo demo

test: .venv/test .venv/system
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --ignore Testing/application \
		--dist loadfile $(call ON_A_SCREEN,100) $(call ON_A_SCREEN,200) $(ARGS)

test-slicer: .venv/test .venv/system
	@test -x "$(SLICER)" || { echo "Name Slicer's launcher: make test-slicer SLICER=/path/to/Slicer" >&2; exit 1; }
	SLICER="$(SLICER)" $(BIN)/pytest -q Testing/application $(ARGS)

test-windows: $(WINDOWS)/ready
	sh Testing/windows/python.sh $(WINDOWS) -m pytest -q $(WINDOWS_TESTS) $(ARGS)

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

$(WINDOWS)/ready: pyproject.toml Testing/windows/install.sh Testing/windows/sitecustomize.py | $(BIN)/pip
	$(BIN)/pip install -q uv
	sh Testing/windows/install.sh $(WINDOWS) $(BIN)/uv "$(TORCH)"
	touch $@

PYTHON ?= python3
# Slicer's own version. The variable lets pyenv find it, and means nothing elsewhere.
SLICER_PYTHON ?= PYENV_VERSION=3.12 python3.12
TORCH ?= torch
BIN := .venv/bin
SLICER_BIN := .venv/slicer/bin
# Triton is a gigabyte, and only torch.compile needs it.
INSTALL := $(BIN)/uv pip install -q --excludes .venv/unused "$(TORCH)" --python
# These run with Slicer's Python, NumPy and SciPy. The rest run beside them, with the latest of each.
IN_SLICER := $(addprefix Testing/,panels scene packaging worker test_one_pipeline.py test_released.py)
# The panels' worker lowers its own priority, and would starve beside other work.
AFTER_THE_WORKER := nice -n 10
WINDOWS := .venv/windows
WINDOWS_TESTS ?= $(addprefix Testing/,cli ct evaluation io mri windows worker) $(wildcard Testing/test_*.py)

.PHONY: demo test test-core test-panels test-slicer test-windows lint host

demo: .venv/core
	$(BIN)/taskdenoise demo demo

test:
	$(MAKE) -j2 --output-sync test-core test-panels

# The tests start many processes, and without cached bytecode each takes twice as long to load torch.
unexport PYTHONDONTWRITEBYTECODE
test-core test-panels: export OMP_WAIT_POLICY = passive
test-core test-panels: export OPENBLAS_NUM_THREADS = 1

test-core: .venv/test .venv/system
	$(AFTER_THE_WORKER) $(BIN)/pytest -q $(addprefix --ignore=,Testing/application $(IN_SLICER)) $(ARGS)

test-panels: .venv/slicer/ready .venv/system
	xvfb-run -a -s '-screen 0 1600x1000x24' $(SLICER_BIN)/pytest -q $(IN_SLICER) $(ARGS)

test-slicer: .venv/slicer/ready .venv/system
	@test -x "$(SLICER)" || { echo "Name Slicer's launcher: make test-slicer SLICER=/path/to/Slicer" >&2; exit 1; }
	SLICER="$(SLICER)" $(SLICER_BIN)/pytest -q Testing/application $(ARGS)

test-windows: $(WINDOWS)/ready
	sh Testing/windows/python.sh $(WINDOWS) -m pytest -q $(WINDOWS_TESTS) $(ARGS)

# mypy reads Slicer's packages. With the latest ones it takes four times as long.
lint: .venv/test .venv/slicer/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(AFTER_THE_WORKER) $(BIN)/mypy --python-executable $(SLICER_BIN)/python

host: .venv/slicer/ready .venv/system
	$(SLICER_BIN)/python -m Testing.host $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	echo triton > .venv/unused
	$(BIN)/pip install -q uv

.venv/core: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python -e .
	touch $@

.venv/test: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python -e ".[test]"
	touch $@

.venv/slicer/ready: pyproject.toml | $(BIN)/uv
	$(SLICER_PYTHON) -m venv .venv/slicer
	$(INSTALL) $(SLICER_BIN)/python -e ".[test,test-panels]"
	touch $@

.venv/system: Testing/system-packages.sh | $(BIN)/uv
	sh Testing/system-packages.sh
	touch $@

$(WINDOWS)/ready: pyproject.toml Testing/windows/install.sh Testing/windows/sitecustomize.py | $(BIN)/uv
	sh Testing/windows/install.sh $(WINDOWS) $(BIN)/uv "$(TORCH)"
	touch $@

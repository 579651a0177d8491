PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TARGETS ?= numpy numba
JOBS ?= auto

.PHONY: test slow demo lint format conformance bench

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n $(JOBS)

slow: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n $(JOBS) -m slow

demo: $(VENV)/.has-native
	$(BIN)/python examples/heated_rod.py

# mypy finds a package by its folder's name, so rules/ is linked under the name it installs as.
lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing
	ln -sfn ../../rules build/typing/adcompiler_rules
	$(BIN)/mypy

format: $(VENV)/.has-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

conformance: $(addprefix conformance-,$(TARGETS))

conformance-%: $(VENV)/.has-native
	$(BIN)/python tests/conformance/run.py semantics programs --target $* \
		--refusals tests/conformance/refusals.txt

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/bench.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the project with the extra that the file is named after.
.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

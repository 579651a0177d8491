PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TARGETS ?= numpy numba
JOBS ?= auto

.PHONY: test slow exhaustive examples demo lint format docs conformance conformance-quick frameworks second generated coverage bench

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n $(JOBS)

slow: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n $(JOBS) -m 'slow and not exhaustive'

# The slow tests that would take CI past its time.
exhaustive: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n $(JOBS) -m exhaustive

examples: $(VENV)/.has-examples
	$(BIN)/python -m pytest -q -n $(JOBS) -m examples tests/examples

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

# The manual, as a site in build/site. A broken link or a page left out of mkdocs.yml fails it.
docs: $(VENV)/.has-docs
	$(BIN)/python -m mkdocs build --strict

# Each target and group runs on its own, the longest first, so that `make --jobs` can share them out.
conformance: $(foreach group,programs packages semantics everyday faults,$(TARGETS:%=conformance-%-$(group)))

# Large published packages, and the libraries that modellers use. The first has its own requirements.
frameworks: $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement tests/conformance/frameworks/requirements.txt
	$(BIN)/python tests/conformance/run.py frameworks libraries

# The part for which CI has time. Most of the rest is spent in Numba's compiler.
conformance-quick: $(addprefix conformance-,numpy-programs numpy-packages numpy-semantics numpy-everyday numba-faults numpy-faults)

conformance-%: $(VENV)/.has-packages
	$(BIN)/python tests/conformance/run.py $(word 2,$(subst -, ,$*)) --target $(word 1,$(subst -, ,$*))

# Hessian-vector products of every case. The slow suite has a part of this.
second: $(VENV)/.has-packages
	$(BIN)/python tests/conformance/run.py semantics programs packages --second

# Up to an hour. A run that is interrupted resumes from its journal.
generated: $(VENV)/.has-test
	$(BIN)/python tests/generated/campaign.py --count 5000 --journal build/interpreted.jsonl
	$(BIN)/python tests/generated/campaign.py --count 300 --jit --journal build/compiled.jsonl

coverage: $(VENV)/.has-test
	$(BIN)/python -m adcompiler.cli.coverage > docs/reference/coverage.md

bench: $(VENV)/.has-bench
	mkdir -p build/bench
	$(BIN)/python benchmarks/bench.py --json build/bench/headline.json $(ARGS)
	$(BIN)/python benchmarks/bench.py fields --json build/bench/fields.json $(ARGS)
	$(BIN)/python benchmarks/chart.py build/bench/headline.json -o docs/reference/performance.svg
	$(BIN)/python benchmarks/cached_start.py
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/growth.py

$(VENV)/.has-packages: tests/conformance/packages/requirements.txt $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the project with the extra that the file is named after.
.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

-include tests/device/gpu.mk
-include tests/adoption/adoption.mk

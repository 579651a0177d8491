# The CuPy target against the real package, which the other tests never see.
CHECK_VENV ?= build/cupy-check
GPU_PACKAGES ?= build/gpu-packages
# The fixtures of the other tests need packages that a machine with a GPU may lack.
DEVICE_TESTS = tests/device/in_parallel.py --confcutdir tests/device tests/device

.PHONY: check-cupy check-cupy-all test-gpu bench-gpu gpu-wheels require-gpu gpu-packages

# These need g++ and no GPU. They keep an environment of their own.
check-cupy: $(CHECK_VENV)/.ready
	ADCOMPILER_TEST_DEVICE=emulator $(CHECK_VENV)/bin/python $(DEVICE_TESTS) $(ARGS)

check-cupy-all: $(CHECK_VENV)/.ready
	ADCOMPILER_TEST_DEVICE=emulator $(CHECK_VENV)/bin/python $(DEVICE_TESTS) -m '' $(ARGS)

$(CHECK_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(CHECK_VENV)
	$(CHECK_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--editable '.[cuda-check]'
	touch $@

# These use $(PYTHON) as it is, with its CuPy, SciPy, pytest and any peers, and install nothing into it.
WITH_PACKAGES = PYTHONPATH=$(abspath $(GPU_PACKAGES))$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON)

test-gpu: require-gpu
	ADCOMPILER_TEST_DEVICE=gpu $(WITH_PACKAGES) $(DEVICE_TESTS) -m '' $(ARGS)

bench-gpu: require-gpu
	$(WITH_PACKAGES) benchmarks/bench_gpu.py $(ARGS)

require-gpu: gpu-packages
	@$(WITH_PACKAGES) -c "import adcompiler.targets as t; t.require_runnable('cupy')" \
		|| { echo "No GPU. Nothing was run."; exit 1; }

# The project is linked. gast and astor come from WHEELS=DIR, or else from the index if they are missing.
gpu-packages:
	@mkdir -p $(GPU_PACKAGES)
	@ln -sfn $(CURDIR)/adcompiler $(GPU_PACKAGES)/adcompiler
	@ln -sfn $(CURDIR)/rules $(GPU_PACKAGES)/adcompiler_rules
	@for wheel in $(if $(WHEELS),$(wildcard $(WHEELS)/gast-*.whl $(WHEELS)/astor-*.whl)); do \
		$(PYTHON) -m zipfile --extract $$wheel $(GPU_PACKAGES); done
	@$(WITH_PACKAGES) -c "import astor, gast" 2>/dev/null \
		|| $(PYTHON) -m pip install --quiet --no-deps --target $(GPU_PACKAGES) gast astor

# Run where there is a network. Both wheels are pure Python.
gpu-wheels:
	@test -n "$(WHEELS)" || { echo "name a folder: make gpu-wheels WHEELS=DIR"; exit 2; }
	$(PYTHON) -m pip download --quiet --no-deps --dest $(WHEELS) gast astor

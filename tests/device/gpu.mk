# The CuPy target against the real package. These keep environments of their own, so that the other
# tests never see CuPy. With WHEELS=DIR they install from that folder alone, with no network.
CHECK_VENV ?= build/cupy-check
GPU_VENV ?= build/gpu
CUPY ?= cupy-cuda13x[ctk]==14.2.0
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check \
	$(if $(WHEELS),--no-index --find-links $(WHEELS))

.PHONY: check-cupy test-gpu bench-gpu gpu-wheels require-gpu

check-cupy: $(CHECK_VENV)/.ready
	$(CHECK_VENV)/bin/python -m pytest -q -n $(JOBS) tests/device/check_real_cupy.py

test-gpu: require-gpu
	ADCOMPILER_TEST_GPU=1 $(GPU_VENV)/bin/python -m pytest -q -m '' tests/device $(ARGS)

bench-gpu: require-gpu
	$(GPU_VENV)/bin/python benchmarks/bench_gpu.py $(ARGS)

# Run where there is a network, with the Python and the platform of the machine that has the GPU.
gpu-wheels:
	@test -n "$(WHEELS)" || { echo "name a folder: make gpu-wheels WHEELS=DIR"; exit 2; }
	$(PYTHON) -m pip wheel --quiet --wheel-dir $(WHEELS) '.[test]' '$(CUPY)' 'setuptools>=68' wheel $(PEERS)

# The driver is looked for first, so that a machine without one installs nothing.
require-gpu:
	@$(PYTHON) -c "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0" 2>/dev/null \
		|| { echo "No GPU: the CUDA driver is missing or finds no device. Nothing was run."; exit 1; }
	@$(MAKE) --no-print-directory $(GPU_VENV)/.ready
	@$(GPU_VENV)/bin/python -c "from adcompiler import targets; targets.require_runnable('cupy')"

$(CHECK_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(CHECK_VENV)
	$(CHECK_VENV)/bin/python $(PIP_INSTALL) --editable '.[cuda-check]'
	touch $@

# It sees the system's packages, so that an installed PyTorch or JAX is timed too.
$(GPU_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv --system-site-packages $(GPU_VENV)
	$(GPU_VENV)/bin/python $(PIP_INSTALL) --editable '.[test]' '$(CUPY)' $(PEERS)
	touch $@

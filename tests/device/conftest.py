"""Most of these tests need the real CuPy, and are skipped unless ADCOMPILER_TEST_DEVICE is set.

It is ``emulator`` for ``make check-cupy``, and ``gpu`` for ``make test-gpu``.
"""

import os

import emulator
import pytest
from moving import DEVICE, ON_GPU


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """``in_parallel.py`` gives each process its share, as ``k/n``."""
    own, count = map(int, os.environ.get("ADCOMPILER_TEST_SHARE", "0/1").split("/"))
    items[:] = items[own::count]


@pytest.fixture(scope="session")
def cupy_module():
    if DEVICE is None:
        pytest.skip("it needs CuPy: run make check-cupy")
    if not ON_GPU:
        emulator.install()
    import cupy

    return cupy


@pytest.fixture
def cp(cupy_module):
    emulator.hazards.clear()
    yield cupy_module
    assert emulator.hazards == []


@pytest.fixture
def with_nvrtc(cp, monkeypatch):
    """Within the test, CUDA's own compiler must accept each kernel of adcompiler's too."""
    monkeypatch.setattr(
        emulator.settings, "also_nvrtc", r"void (fused|stencil|guarded|eliminate|band)"
    )


@pytest.fixture
def recording(cp):
    """A context manager that gives all that its block asks of the device."""
    if ON_GPU:
        pytest.skip("only the emulator counts")
    return emulator.recording

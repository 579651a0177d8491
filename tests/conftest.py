import os

import pytest
from projects import project  # noqa: F401  (a fixture)

import adcompiler.api  # noqa: F401  (tests of the parts need what it registers)
from adcompiler.dynamic.core import exposure

# Tests, and the processes that they start, leave the user's cache of native code alone.
os.environ["ADCOMPILER_CACHE"] = "off"
# A failure of the compiler must fail a test, and not just make its code slower.
os.environ["ADCOMPILER_STRICT"] = "1"


@pytest.fixture
def interpreted(monkeypatch):
    """Run kernels as plain Python, which is quick to start and checks every index."""
    numba = pytest.importorskip("numba")
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)


@pytest.fixture(autouse=True, scope="module")
def new_census():
    """One test that leads to pytest's own objects would otherwise slow all the later ones."""
    exposure._latest.clear()

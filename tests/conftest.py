import os

import pytest
from projects import project  # noqa: F401  (a fixture)

import adcompiler.api  # noqa: F401  (tests of the parts need what it registers)
from adcompiler.dynamic.core import census, exposure

# Tests, and the processes that they start, leave the user's cache of native code alone.
os.environ["ADCOMPILER_CACHE"] = "off"
# A failure of the compiler must fail a test, and not just make its code slower.
os.environ["ADCOMPILER_STRICT"] = "1"


@pytest.fixture
def interpreted(monkeypatch):
    """Run kernels as plain Python, which is quick to start and checks every index."""
    numba = pytest.importorskip("numba")
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)


@pytest.fixture(autouse=True, scope="session")
def census_without_pytest():
    """A rewritten ``assert`` leads to every collected test, which each refresh would then visit."""
    is_left_out, runner = census._is_left_out, (pytest.Config, pytest.Collector, pytest.Item)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            census, "_is_left_out", lambda x: is_left_out(x) or issubclass(type(x), runner)
        )
        yield


@pytest.fixture(autouse=True, scope="module")
def new_census():
    """One test that uses a large package would otherwise slow all the later ones."""
    exposure._latest.clear()

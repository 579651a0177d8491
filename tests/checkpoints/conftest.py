import pytest


@pytest.fixture
def interpreted(monkeypatch):
    """Run kernels as plain Python, which is quick to start and checks every index."""
    numba = pytest.importorskip("numba")
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)

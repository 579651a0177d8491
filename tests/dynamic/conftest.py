import pytest

from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED


@pytest.fixture
def regions_run(monkeypatch):
    """The name of each region that runs, in order."""
    names, run = [], regions.Region.run

    def spy(self, *args, **kwargs):
        result = run(self, *args, **kwargs)
        names.append(self.program.function.name)
        return result

    monkeypatch.setattr(regions.Region, "run", spy)
    return names


@pytest.fixture
def ledger_alone(monkeypatch):
    """Every region is one operation."""
    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)

import importlib.util
import sys
import textwrap

import pytest

from adcompiler.dynamic.core import exposure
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


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives a module with that source, which an installer seems to have put in place."""
    monkeypatch.setattr(exposure, "_latest", [])  # Its census must not outlast the test.

    def load(source):
        file = tmp_path / "site-packages" / "published.py"
        file.parent.mkdir()
        file.write_text(textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location("published", file)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "published", module)
        spec.loader.exec_module(module)
        return module

    return load

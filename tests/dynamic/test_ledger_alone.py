"""The language cases again, with no typed region larger than one operation."""

import runpy
import sys
from functools import partial
from pathlib import Path

import pytest

from adcompiler.errors import UntypableError
from adcompiler.runtime import dispatch

CONFORMANCE = Path(__file__).parent.parent / "conformance"
RUNNER = runpy.run_path(str(CONFORMANCE / "run.py"))


@pytest.mark.usefixtures("ledger_alone")
@pytest.mark.parametrize("file", sorted(CONFORMANCE.glob("semantics/*.py")), ids=lambda x: x.stem)
def test_cases_pass(file, monkeypatch):
    monkeypatch.setattr(dispatch, "find", lambda *_: UntypableError("typed code is switched off"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    check = partial(RUNNER["check"], target="numpy")
    verdicts = {
        label: RUNNER["verdict"](build, check) for label, build in RUNNER["collect"]([file])
    }
    assert verdicts == dict.fromkeys(verdicts, ("pass", None)) != {}

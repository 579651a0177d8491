"""The language cases again, with no typed region larger than one operation."""

import sys
from functools import partial
from pathlib import Path

import pytest
import run as runner

from adcompiler.errors import UntypableError
from adcompiler.runtime import dispatch

CONFORMANCE = Path(__file__).parent.parent / "conformance"


@pytest.mark.usefixtures("ledger_alone")
@pytest.mark.parametrize("file", sorted(CONFORMANCE.glob("semantics/*.py")), ids=lambda x: x.stem)
def test_cases_pass(file, monkeypatch):
    monkeypatch.setattr(dispatch, "find", lambda *_: UntypableError("typed code is switched off"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    check = partial(runner.check, target="numpy")
    cases = runner.collect([file])
    verdicts = {label: runner.verdict(build, check) for label, build in cases}
    refused = runner.REFUSED.read_text().splitlines()
    routes = {label: runner.Route(label in refused, is_typed=False) for label in verdicts}
    assert verdicts == {label: ("pass", route) for label, route in routes.items()} != {}

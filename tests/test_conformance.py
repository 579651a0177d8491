"""The quick part of the conformance suite. ``make conformance`` runs all of it."""

import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parent / "conformance" / "run.py"


def run(*arguments):
    command = [sys.executable, RUNNER, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize(
    "selection",
    [
        "semantics/founding.py",
        "programs/control.py -k parametric_equaliser",
        "programs/finance.py -k american_binomial",
    ],
)
def test_cases_pass(selection, target):
    result = run(*selection.split(), "--target", target, "-v")
    assert result.returncode == 0, result.stdout + result.stderr


CASES = """
import numpy as np

def no_rule(x):
    return np.kaiser(3, x).sum()

def case_refused():
    return dict(f=no_rule, args=(1.5,))

def case_wrong():
    return dict(f=lambda x: x * x, args=(1.5,), expect=(4.0,))
"""


@pytest.mark.parametrize(
    ("case", "listed", "status"),
    [("refused", "refused", 0), ("refused", "wrong", 1), ("wrong", "wrong", 1)],
)
def test_the_list_excuses_only_the_refusals_it_names(tmp_path, case, listed, status):
    (tmp_path / "cases.py").write_text(CASES)
    (tmp_path / "list.txt").write_text(f"{tmp_path.name}/cases::{listed}  # a reason\n")
    result = run(tmp_path / "cases.py", "-k", f"::{case}", "--refusals", tmp_path / "list.txt")
    assert result.returncode == status, result.stdout + result.stderr
    assert "0 crash" in result.stdout

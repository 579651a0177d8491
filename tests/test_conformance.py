"""The quick part of the conformance suite. ``make conformance`` runs all of it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parent / "conformance" / "run.py"


def run(*arguments, runner=RUNNER):
    command = [sys.executable, runner, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "selection",
    [
        "semantics/founding.py",
        "programs/control.py -k parametric_equaliser",
        "programs/finance.py -k american_binomial",
    ],
)
def test_cases_pass(selection):
    result = run(*selection.split(), "-v")
    assert result.returncode == 0, result.stdout + result.stderr


CASES = """
import numpy as np

def no_rule(x):
    return np.frombuffer(np.array([x]).tobytes())[0]

def case_refused():
    return dict(f=no_rule, args=(1.5,))

def case_unlisted():
    return dict(f=no_rule, args=(1.5,), may_refuse=True)

def case_wrong():
    return dict(f=lambda x: x * x, args=(1.5,), expect=(4.0,))
"""


@pytest.mark.parametrize(
    ("case", "count"), [("refused", "1 refused"), ("unlisted", "1 refused"), ("wrong", "1 WRONG")]
)
def test_a_refusal_or_a_wrong_answer_fails_the_run(tmp_path, case, count):
    (tmp_path / "cases.py").write_text(CASES)
    result = run(tmp_path / "cases.py", "-k", f"::{case}")
    assert result.returncode == 1, result.stdout + result.stderr
    assert count in result.stdout


SWITCHED = """
import os, queue

def case_square():
    def through_a_queue(x):
        mailbox = queue.SimpleQueue()
        mailbox.put(x)
        return x * mailbox.get()

    return dict(f=through_a_queue if os.environ["DYNAMIC"] else lambda x: x * x, args=(1.5,))
"""


def test_a_case_that_was_typed_must_stay_so(tmp_path, monkeypatch):
    runner = shutil.copy(RUNNER, tmp_path)
    for name, text in {"cases.py": SWITCHED, "refused.txt": "", "typed.txt": ""}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("DYNAMIC", "")
    assert run("cases.py", "--record", runner=runner).returncode == 0
    assert (tmp_path / "typed.txt").read_text().endswith("/cases::square\n")
    monkeypatch.setenv("DYNAMIC", "yes")
    result = run("cases.py", runner=runner)
    assert result.returncode == 1 and "1 untyped" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "selection",
    [
        *(f"semantics/{name}.py" for name in ("founding", "aliasing", "mutation", "objects")),
        "programs/structures.py -k membrane",
    ],
)
def test_second_derivatives_of_cases(selection):
    result = run(*selection.split(), "--second", "-v")
    assert result.returncode == 0, result.stdout + result.stderr


FLAT_SLOPE = """
import adcompiler as ad

def square(x):
    return x * x

ad.vjp_rule(square)(lambda x: (square(x), lambda d: (2 * ad.stop_gradient(x) * d,)))

def case_flat():
    return dict(f=square, args=(1.5,))
"""


def test_a_wrong_second_derivative_fails_the_run(tmp_path):
    (tmp_path / "cases.py").write_text(FLAT_SLOPE)
    assert "1 WRONG" in run(tmp_path / "cases.py", "--second").stdout

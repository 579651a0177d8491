"""Walk the libraries' own lists of names, so that a new release cannot leave a gap unnoticed."""

import cmath
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rule_examples import EXAMPLES

import adcompiler as ad
from adcompiler.cli import coverage
from adcompiler.cli.catalogue import NUMPY, SCIPY, catalogue
from adcompiler_rules.kinds import Elementwise, Marker
from adcompiler_rules.registry import key_of, lookup
from adcompiler_rules.unsupported import reason_for

# isnat takes only dates, which typed code does not hold.
UFUNCS = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and f is not np.isnat}
ROOT = Path(__file__).parents[2]
SOLVERS = "integrate", "sparse.linalg", "optimize"
STEPS = {"ceil", "floor", "floor_divide", "rint", "spacing", "trunc"}


@pytest.mark.parametrize("library", [math, cmath])
def test_every_math_function_has_a_rule(library):
    public = {name: f for name, f in vars(library).items() if callable(f) and name[0] != "_"}
    assert [name for name, function in public.items() if lookup(function) is None] == []


def test_every_ufunc_has_a_rule():
    assert [name for name, ufunc in UFUNCS.items() if lookup(ufunc) is None] == []


def test_only_step_functions_give_floats_and_count_as_constant():
    give_floats = [name for name, f in UFUNCS.items() if any(t.endswith("d") for t in f.types)]
    assert {name for name in give_floats if isinstance(lookup(UFUNCS[name]), Marker)} == STEPS


def test_a_ufunc_has_a_partial_for_each_argument():
    for name, ufunc in UFUNCS.items():
        if isinstance(rule := lookup(ufunc), Elementwise):
            assert len(rule.partials) == ufunc.nin, name


@pytest.fixture(scope="module")
def numpy():
    return list(catalogue(NUMPY))


@pytest.fixture(scope="module")
def scipy():
    return list(catalogue(SCIPY))


def test_every_public_name_of_numpy_is_accounted_for(numpy):
    assert [entry.name for entry in numpy if entry.result == "unknown"] == []


def test_every_differentiable_function_has_an_example_on_floats(numpy, scipy):
    named = {f for x in EXAMPLES if x.maps_floats_to_floats for f in x.functions}
    claimed = [entry for entry in numpy + scipy if entry.result == "differentiable"]
    missing = [entry.name for entry in claimed if key_of(entry.function) not in named]
    # Solvers take callbacks, and have tests of their own.
    solvers = "".join(file.read_text() for file in ROOT.glob("tests/solvers/*.py"))
    tested = {f"scipy.{x}.{name}" for x in SOLVERS for name in re.findall(r"\w+", solvers)}
    assert [name for name in missing if name not in tested] == []


def test_nearly_all_of_numpy_and_much_of_scipy_is_differentiable(numpy, scipy):
    covered = coverage.count(numpy, "differentiable")
    assert covered >= 0.95 * (covered + coverage.count(numpy, "unsupported"))
    assert coverage.count(scipy, "differentiable") >= 150


def test_an_unsupported_function_has_its_reason_and_no_rule(numpy):
    for entry in numpy:
        if entry.result == "unsupported":
            assert reason_for(entry.function) == entry.how and lookup(entry.function) is None


def test_the_page_is_current():
    """`make coverage` writes it."""
    written = (ROOT / "docs/reference/coverage.md").read_text(encoding="utf-8")
    # A process of its own, since what other tests have marked is in this one's registry.
    command = [sys.executable, "-m", "adcompiler.cli.coverage"]
    current = subprocess.check_output(command, encoding="utf-8")
    if written.splitlines()[2] != current.splitlines()[2]:
        pytest.skip("the page describes other releases of NumPy and SciPy")
    assert written == current


def test_the_reason_reaches_the_refusal():
    with pytest.raises(ad.CompileError, match=reason_for(np.ndarray.resize)):
        ad.grad(lambda x: (2 * x).resize(3, refcheck=False) or x[0])(np.ones(2))

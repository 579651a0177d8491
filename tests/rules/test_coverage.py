"""Walk the libraries' own lists of names, so that a new release cannot leave a gap unnoticed."""

import cmath
import math

import numpy as np
import pytest

from adcompiler_rules.kinds import Elementwise, Marker
from adcompiler_rules.registry import lookup

# isnat takes only dates, which typed code does not hold.
UFUNCS = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and f is not np.isnat}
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

"""The one test of every rule, on the examples of ``examples/``."""

import contextlib
from collections import Counter

import numpy as np
import pytest
from rule_checks import (
    applies,
    as_integers,
    check_first_order,
    check_second_order,
    check_type,
    check_value_or_error,
    compiled_value,
    differentiated_value,
    emptied,
    load,
    made_complex,
    strided_single,
)
from rule_examples import EXAMPLES, RULES, is_float

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings(
    "ignore::numpy.exceptions.ComplexWarning", "ignore::numpy.exceptions.RankWarning"
)


def each(examples):
    marks = [[pytest.mark.slow] * bool(x.exceptions & {"slow", "repetitive"}) for x in examples]
    cases = [
        pytest.param(x, marks=m, id=f"{x.file}:{x}") for x, m in zip(examples, marks, strict=True)
    ]
    return pytest.mark.parametrize("example", cases)


def without(exception, examples):
    return [example for example in examples if exception not in example.exceptions]


def sampled(examples):
    """For the costly checks, the first two examples that name each set of functions."""
    seen = Counter()
    for example in examples:
        functions = frozenset(filter(callable, example.functions))
        seen[example.file, functions] += 1
        if seen[example.file, functions] <= 2 or functions.isdisjoint(RULES):
            yield example


def refusal_allowed(allowed):
    return contextlib.suppress(*[ad.CompileError] * allowed)


def converted(example, convert):
    return tuple(convert(x) if is_float(x) else x for x in example.args)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


def is_private(function):
    """A function that examples reach through the public one that calls it."""
    private = "adcompiler_rules.", "scipy.spatial.transform._rotation_cy"
    module = str(getattr(function, "__module__", ""))
    return module.startswith(private) or getattr(function, "__name__", None) == "_as_int"


def test_every_rule_has_an_example():
    named = {function for example in EXAMPLES for function in example.functions}
    assert [f for f in RULES if f not in named and not is_private(f)] == []


@each(EXAMPLES)
def test_rule(example, folder):
    module = load(example, folder)
    if "dynamic" not in example.exceptions:
        check_type(module.f, example.args)
    if "narrowing" in example.exceptions:
        check_first_order(module.f, example.args, tolerance=1e-2, step=0.5)
        return
    check_first_order(module.f, example.args, tolerance=1e-6)


DISTINCT = without("repetitive", without("narrowing", EXAMPLES))
SMOOTH = [example for example in DISTINCT if example.maps_floats_to_floats]


@pytest.mark.slow
@each(list(sampled(SMOOTH)))
def test_second_derivatives(example, folder):
    with refusal_allowed("first_order" in example.exceptions):
        check_second_order(load(example, folder).loss, example.args)


@pytest.mark.slow
@pytest.mark.exhaustive
@each(list(sampled(SMOOTH)))
def test_rule_in_single_precision_and_on_complex_numbers(example, folder):
    f = load(example, folder).f
    variants = (strided_single, 2e-3, "double"), (made_complex, 1e-6, "never_complex")
    for convert, tolerance, exception in variants:
        args = converted(example, convert)
        if exception in example.exceptions or not applies(f, args):
            continue
        may_refuse = convert is made_complex and "real" in example.exceptions
        if not may_refuse and "dynamic" not in example.exceptions:
            check_type(f, args)
        with refusal_allowed(may_refuse):
            check_first_order(f, args, tolerance)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@each([x for x in without("odd_when_empty", SMOOTH) if any(np.ndim(arg) for arg in x.args)])
@pytest.mark.exhaustive
def test_rule_on_empty_arrays(example, folder):
    check_value_or_error(load(example, folder).f, converted(example, emptied), differentiated_value)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@each([x for x in without("odd_on_integers", without("dynamic", DISTINCT)) if x.names_a_composite])
@pytest.mark.exhaustive
def test_composite_matches_its_function_on_integers(example, folder):
    """A composite replaces the call even where nothing is differentiated."""
    check_value_or_error(load(example, folder).f, converted(example, as_integers), compiled_value)

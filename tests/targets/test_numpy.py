"""The NumPy target, on IR built by hand so that each test pins one choice of the printer."""

import gc
import inspect
import linecache
import math
import operator
import sys
import warnings
from fractions import Fraction

import numpy as np
import pytest

from adcompiler import targets
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Block, Const, Function, Var
from adcompiler.ir.types import BOOL, FLOAT, INT, Array, Opaque
from adcompiler.ir.verify import verify
from adcompiler_rules.primitives import select

VECTOR = Array(np.dtype(float), 1, True)


def start(**types):
    params = [Var(type_, name) for name, type_ in types.items()]
    return Builder(Block(params)), *params


def finish(builder, *results, **options):
    builder.block.results = list(results)
    module = targets.build([verify(Function("f", builder.block))], "numpy", **options)
    return module.functions[0], module.source


def test_an_unknown_target_lists_the_known_ones():
    with pytest.raises(ValueError, match="'numpy' or 'numba'"):
        targets.require("fortran")


def test_numba_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match=r"adcompiler\[native\]"):
        targets.require("numba")


def test_carried_values_are_updated_in_place_and_swapped_at_once():
    builder, a, b, n = start(a=FLOAT, b=FLOAT, n=INT)
    x, y, total = Var(FLOAT, "a"), Var(FLOAT, "b"), Var(FLOAT, "total")
    with builder.inside(Block([Var(INT), x, y, total])) as body:
        body.results = [TRUE, y, x, builder.map(operator.add, total, x)]
    f, source = finish(builder, *builder.loop([ZERO, n, ONE], [a, b, Const(0.0)], body))
    assert f(1.0, 10.0, 3) == (10.0, 1.0, 12.0)
    assert "for _ in range(n):\n        total += a\n        a, b = b, a\n" in source


def test_a_value_that_outlives_a_loop_keeps_a_name_of_its_own():
    builder, x = start(x=FLOAT)
    carried = Var(FLOAT, "x")
    with builder.inside(Block([Var(INT), carried])) as body:
        body.results = [TRUE, builder.map(operator.mul, carried, x)]
    f, _ = finish(builder, x, *builder.loop([ZERO, Const(2), ONE], [x], body))
    assert f(3.0) == (3.0, 27.0)


def test_a_loop_that_tests_first_is_a_while():
    builder, x = start(x=FLOAT)
    carried = Var(FLOAT, "x")
    with builder.inside(Block([Var(INT), carried])) as body:
        is_small = builder.map(operator.lt, carried, Const(5.0))
        with builder.inside(Block()) as then:
            then.results = [TRUE, builder.map(operator.mul, carried, Const(2.0))]
        body.results = builder.branch(
            is_small, then, Block(results=[FALSE, carried]), [BOOL, FLOAT]
        )
    f, source = finish(builder, *builder.loop([ZERO, NONE, ONE], [x], body), unpack=True)
    assert f(1.0) == 8.0
    assert "while x < 5.0:\n        x *= 2.0\n" in source


def test_names_avoid_what_the_module_needs():
    builder, first, second, third = start(np=VECTOR, len=VECTOR, max=INT)
    count = builder.extent(builder.shape_of(second), 0)
    f, _ = finish(builder, builder.map(np.sin, first), count, defaults={third: 3})
    assert str(inspect.signature(f)) == "(np_2, len_2, max=3)"
    assert f(np.zeros(1), np.ones(4)) == ([0.0], 4)


def test_a_read_is_not_moved_past_a_write():
    builder, a = start(a=VECTOR)
    old = builder.index(a, (ZERO,))
    builder.store(a, (ZERO,), Const(5.0))
    f, _ = finish(builder, builder.map(operator.add, old, Const(1.0)), unpack=True)
    assert f(np.ones(1)) == 2.0


def test_an_arm_of_select_still_raises_when_it_is_not_chosen():
    builder, x = start(x=FLOAT)
    quotient = builder.map(operator.truediv, Const(1.0), x)
    f, _ = finish(builder, builder.map(select, builder.map(bool, x), quotient, x))
    with pytest.raises(ZeroDivisionError):
        f(0.0)


def test_updates_print_as_augmented_assignments_and_repeated_indices_all_count():
    builder, a, k = start(a=VECTOR, k=Array(np.dtype(int), 2, True))
    key = (ops.Slice(ONE),)
    builder.store(a, key, builder.map(operator.mul, builder.index(a, key), Const(2.0)))
    builder.accumulate(a, (k,), Const(1.0), subtract=True)
    f, source = finish(builder, a, unpack=True)
    assert f(np.ones(3), np.array([[0, 2], [2, 2]])).tolist() == [0.0, 2.0, -1.0]
    assert "a[1:] *= 2.0" in source


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (operator.truediv, (1.0, 0.0), math.inf),
        (operator.pow, (0.0, -1.0), math.inf),
        (operator.pow, (-1.0, 0.5), math.nan),
        (math.log, (0.0,), -math.inf),
        (math.gamma, (0.0,), math.nan),
    ],
)
def test_derivative_arithmetic_neither_raises_nor_warns(function, args, expected):
    builder, *params = start(**{f"x{k}": FLOAT for k in range(len(args))})
    builder.derivative = True
    f, _ = finish(builder, builder.map(function, *params), unpack=True)
    with warnings.catch_warnings(action="error"):
        result = f(*args)
    assert type(result) is float
    np.testing.assert_equal(result, expected)


def test_with_strict_errors_the_users_arithmetic_warns_between_derivative_lines():
    builder, a = start(a=VECTOR)
    results = []
    for builder.derivative, name in (True, "d_x"), (False, "y"), (True, "d_y"):
        results.append(builder.bind(builder.map(np.log, a), name))
    f, _ = finish(builder, *results, strict_errors=True)
    with pytest.warns(RuntimeWarning) as caught:
        f(np.zeros(1))
    assert len(caught) == 1


def test_library_objects_are_imported_and_others_are_bound():
    third = Fraction(1, 3)
    constants = [
        math.erf,
        np.add.at,
        ValueError,
        np.float32(-0.0),
        np.dtype("f4"),
        -math.inf,
        third,
    ]
    builder, *_ = start()
    builder.block.results = [builder.value(ops.Pack([], constants), Opaque())]
    module = targets.build([Function("f", builder.block)], "numpy", unpack=True)
    assert module.bound == {"fraction": third}
    assert repr(module.functions[0]()) == repr(constants)


def test_a_long_chain_is_broken_into_statements():
    builder, x = start(x=FLOAT)
    for _ in range(2000):
        x = builder.map(operator.add, x, Const(1.0))
    f, source = finish(builder, x, unpack=True)
    assert f(0.0) == 2000.0
    assert max(map(len, source.splitlines())) < 100


def test_source_is_visible_while_a_function_lives():
    builder, x = start(x=FLOAT)
    f, source = finish(builder, x)
    gc.collect()
    filename = f.__code__.co_filename
    assert inspect.getsource(f) in source
    del f
    gc.collect()
    assert filename not in linecache.cache

"""What users are told when they, or the compiler, cannot go on."""

import importlib.util
import math
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

import adcompiler as ad


def inner(x):
    return special.struve(1.0, x)


def outer(x):
    if x[0] < 0:
        return x[1]
    return np.sum(inner(x) * x)


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_a_call_with_no_rule_is_refused_only_where_it_is_reached(target):
    assert ad.grad(outer, target=target)(np.array([-1.0, 2.0])).tolist() == [0.0, 1.0]
    for attempt in (
        ad.grad(outer, target=target),
        lambda x: ad.jvp(outer, (x,), (x,), target=target),
    ):
        with pytest.raises(ad.CompileError) as refusal:
            attempt(np.ones(2))
        message = str(refusal.value)
        assert f"test_errors.py:{inner.__code__.co_firstlineno + 1}" in message
        assert "    return special.struve(1.0, x)\n           ^^^^^^^^^^^^^^^^^^^^^^\n" in message
        assert f"test_errors.py:{outer.__code__.co_firstlineno + 3}" in message
        assert "struve has no derivative rule" in message
        assert "vjp_rule" in message and "non_differentiable" in message


def test_a_call_with_no_rule_is_fine_on_constants():
    assert ad.grad(lambda x, c: x * inner(c))(1.0, 2.0) == inner(2.0)


def test_a_function_with_no_source_is_refused():
    hidden = eval("lambda x: x * x")
    with pytest.raises(ad.CompileError, match="source"):
        ad.grad(hidden)(1.0)
    with pytest.raises(ad.CompileError, match=r"test_errors\.py:\d+(.|\n)*x \+ hidden\(x\)"):
        ad.grad(lambda x: x + hidden(x))(1.0)


@pytest.mark.parametrize("argument", [3, np.arange(3), (1, "a")])
def test_an_argument_with_no_float(argument):
    with pytest.raises(TypeError, match="pass a float"):
        ad.grad(lambda x: np.sum(x) * 1.0)(argument)


@pytest.mark.parametrize(
    "f", [lambda x: x, lambda x: (x[0], x[1]), lambda x: None, lambda x: 1j * x[0]]
)
def test_a_value_that_is_no_real_scalar(f):
    with pytest.raises(TypeError, match="real scalar.*np.sum"):
        ad.grad(f)(np.ones(2))


def test_wrong_options():
    with pytest.raises(TypeError, match="not both"):
        ad.grad(inner, 0, argnames="x")
    with pytest.raises(TypeError, match="argument 3"):
        ad.grad(inner, 3)(1.0)
    with pytest.raises(TypeError, match="pair"):
        ad.grad(np.sin, has_aux=True)(1.0)
    with pytest.raises(ValueError, match="unknown target"):
        ad.grad(inner, target="fortran")


def test_wrong_seeds():
    with pytest.raises(TypeError, match="one for each"):
        ad.jvp(np.sin, (1.0,), ())
    with pytest.raises(ValueError, match="shape"):
        ad.jvp(np.sin, (np.ones(3),), (np.ones(1),))
    with pytest.raises(ValueError, match="shape"):
        ad.vjp(np.sin, np.ones(3))[1](1.0)


def test_missing_numba_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"adcompiler\[native\]"):
        ad.grad(inner, target="numba")


def failing(x, n):
    total = 0.0
    for i in range(n):
        x[i] *= 2.0
        total += math.log(x[i])
    return total


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize(("second", "error", "line"), [(-1.0, ValueError, 4), (1.0, IndexError, 3)])
def test_the_users_own_exception_keeps_its_type_line_and_effects(target, second, error, line):
    x, derivative = np.array([1.0, second]), ad.grad(failing, target=target)
    with pytest.raises(error) as raised:
        derivative(x, 3)
    last = traceback.extract_tb(raised.value.__traceback__)[-1]
    assert (last.filename, last.lineno) == (__file__, failing.__code__.co_firstlineno + line)
    assert x.tolist() == [2.0, 2 * second]
    assert derivative(np.array([1.0, 4.0]), 2).tolist() == [1.0, 0.25]


def test_derivative_arithmetic_neither_raises_nor_warns():
    with np.errstate(all="raise"):
        assert ad.grad(lambda x: math.sqrt(x) + x**0.5)(0.0) == math.inf
        assert ad.jvp(np.sqrt, (np.zeros(1),), (np.ones(1),))[1][0] == math.inf
        with pytest.raises(FloatingPointError):
            ad.grad(lambda x: np.sum(np.log(x)))(np.zeros(1))
        with pytest.raises(FloatingPointError):
            ad.jvp(np.log, (np.zeros(1),), (np.ones(1),))


def counting(state, x):
    for _ in range(3):
        state.steps += 1
        state.level *= x
        math.log(2 - state.steps)
    return state.level


@pytest.mark.parametrize("f", [counting, lambda state, x: counting(state, x) + len({1})])
def test_an_exception_leaves_objects_as_a_plain_call_would(f):
    state = SimpleNamespace(steps=0, level=1.0)
    with pytest.raises(ValueError):
        ad.grad(f, 1)(state, 2.0)
    assert (state.steps, state.level) == (2, 4.0)


@pytest.mark.parametrize("x", [3, np.arange(3)])
def test_a_jvp_in_integers_alone_is_no_silent_zero(x):
    with pytest.raises(TypeError, match="holds no float"):
        ad.jvp(lambda x: x**2.0, (x,), (x,))
    assert not np.any(ad.jvp(lambda x: x**2.0, (x,), (x * 0,))[1])


def test_a_frame_for_the_users_line_starts_where_the_function_does():
    def beyond(x):
        y = x + 1.0
        return y[5]

    with pytest.raises(IndexError) as raised:
        ad.grad(beyond)(np.ones(2))
    frame = raised.traceback[-1].frame.raw
    assert frame.f_code.co_qualname.endswith("beyond")
    assert frame.f_code.co_firstlineno == beyond.__code__.co_firstlineno
    assert raised.traceback[-1].relline == 2

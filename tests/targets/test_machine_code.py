"""Loops that should be vectorised are, with no test at run time that could leave them scalar."""

import gc

import numpy as np
import pytest
from differences import slope_along

import adcompiler as ad

numba = pytest.importorskip("numba")
features = pytest.importorskip("llvmlite.binding").get_host_cpu_features()
pytestmark = [
    pytest.mark.skipif(numba.version_info.short != (0, 68), reason="Numba lowers the kernels"),
    pytest.mark.skipif(not features.get("avx2"), reason="narrow vectors may not repay"),
]


def llvm_of(f, *args):
    """The optimized text of the gradient's kernels, once that is seen to be right."""
    gradient, direction = ad.grad(f, target="numba"), np.cos(args[0])
    expected = slope_along(lambda x: f(x, *args[1:]), args[0], direction)
    assert np.vdot(gradient(*args), direction) == pytest.approx(expected, rel=1e-6)
    kernels = [x for x in gc.get_objects() if issubclass(type(x), numba.core.dispatcher.Dispatcher)]
    own = [x for x in kernels if x.__name__.startswith(f.__name__)]
    (text, *others) = [text for x in own for text in x.inspect_llvm().values()]
    return "\n".join([text, *others])


def test_a_loop_down_a_column_does_not_bet_on_its_stride():
    def down_columns(start, shocks):
        for step in range(shocks.shape[1]):
            start = start * np.exp(0.1 * shocks[:, step])
        return start.sum()

    text = llvm_of(down_columns, np.ones(40), np.linspace(-1, 1, 800).reshape(40, 20))
    assert "x double>" in text
    assert "ident.check" not in text


def test_a_long_loop_is_known_to_be_independent():
    def many_terms(x):
        a = np.sin(x) * x + x**2 / (1.0 + x**2) - 0.3 * np.cos(x) * (x - 1.0) * (x + 2.0)
        b = a * a * (1.0 - a) + np.exp(-a) * x / (2.0 + a * a) - (a - x) * (a + x) * 0.2
        c = np.tanh(b) * a + b * b * x / (3.0 + b * b) - (b - a) * (b - x) * (a - x) * 0.1
        return np.sum(a * b * c + (c - 1.0) * (c + b) / (4.0 + c * c))

    text = llvm_of(many_terms, np.linspace(0.1, 1, 50))
    assert "llvm.loop.parallel_accesses" in text
    assert "memcheck" not in text


def test_a_maximum_is_a_reduction_and_axes_are_permuted_in_place():
    def largest_of_each(x):
        stack = x.transpose(0, 2, 1) @ x
        return np.sum(np.exp(np.sin(stack).max(axis=2)) * stack.sum(axis=1) ** 2)

    text = llvm_of(largest_of_each, np.random.default_rng(0).random((2, 3, 20)))
    assert "llvm.vector.reduce.fmaximum" in text
    assert "unicode" not in text  # Numba's own transpose brings in the formatting of an error.

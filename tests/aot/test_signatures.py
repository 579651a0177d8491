"""Types from signatures and annotations, and the checks that they become."""

import numpy as np
import pytest
from comparing import assert_agrees, assert_same
from numpy.typing import NDArray

import adcompiler as ad

X, M = np.array([0.3, -1.2, 0.8]), np.arange(6.0).reshape(2, 3) / 5

CLASSES = """
    from dataclasses import dataclass
    from typing import NamedTuple

    class Point(NamedTuple):
        x: float
        y: float

    @dataclass
    class Layer:
        w: np.ndarray
        origin: Point
        count: int

    def f(a):
        return {}
"""


@pytest.mark.parametrize(
    "kind, body, good, bad",
    [
        ("float", "a * a", "0.5", ["X", "'1'", "1j", "np.float32(1)"]),
        ("f32", "a * a", "np.float32(0.5)", ["np.float64(1)", "X"]),
        ("complex", "abs(a) ** 2", "1 + 2j", ["X"]),
        ("f64[:]", "a @ a", "M[:, 0]", ["M", "0.5", "X.astype('f4')", "[1.0]", "np.ma.array(X)"]),
        ("f32[:, :]", "np.sum(a.ravel() ** 2)", "M.astype('f4').T", ["M"]),
        ("f32[...]", "np.sum(a * a)", "M.astype('f4')", ["M"]),
        (
            "tuple[f64[:], int, float]",
            "a[0][a[1]] * a[2]",
            "(X, 1, 2.0)",
            ["(X, 1)", "(X, 1.0, 2.0)", "[X, 1, 2.0]"],
        ),
        ("list[float]", "sum(x * x for x in a)", "[1.0, 2.0, 3.0]", ["(1.0,)", "[X]"]),
        (
            "list[tuple[f64[:], int]]",
            "sum(x[k] ** 2 for x, k in a)",
            "[(X, 0), (2 * X, 2)]",
            ["[(X,)]", "[(M, 0)]"],
        ),
        ("list[float, f64[:]]", "a[0] * a[1][0]", "[2.0, X]", ["[2.0]"]),
        (
            "dict[str, f64[:]]",
            "a['w'] @ a['b']",
            "{'b': X, 'unread': X, 'w': 2 * X}",
            ["{'w': X}", "{'w': X, 'b': M}"],
        ),
        (
            "dict(w=f64[:], kind='cubic')",
            "np.sum(a['w'] ** len(a['kind']))",
            "{'w': X, 'kind': 'cubic'}",
            ["{'w': X, 'kind': 'even'}"],
        ),
        ("Point", "a.x * a.y", "Point(2.0, 3.0)", ["(2.0, 3.0)", "Point(X, 3.0)"]),
        (
            "Layer",
            "np.sum(a.w ** a.count) * a.origin.y",
            "Layer(M, Point(1.0, 2.0), 2)",
            ["Point(1.0, 2.0)"],
        ),
        (
            "Layer(w=f64[:, :])",
            "np.trace(a.w) * a.origin.x",
            "Layer(M, Point(1.0, 2.0), 2)",
            ["Layer(X, Point(1.0, 2.0), 2)"],
        ),
    ],
)
def test_each_kind_of_type(project, kind, body, good, bad):
    compiled, model = project.compile(CLASSES.format(body), "--signature", f"f({kind})")
    assert "adcompiler" not in project.result.err
    scope = {**vars(model), "X": X, "M": M}
    argument = eval(good, scope)
    assert_same(compiled.f_grad(argument), ad.grad(model.f)(argument), 1e-6)
    if "32" not in kind:
        assert_agrees(compiled, model.f, (argument,))
    for text in bad:
        with pytest.raises(TypeError):
            compiled.f_grad(eval(text, scope))


@pytest.mark.parametrize(
    "kind, body, argument",
    [
        ("dict[str, float]", "sum(x * x for x in a.values())", {"p": 1.0, "q": 2.0}),
        ("tuple[float, ...]", "sum(x * x for x in a)", (1.0, 2.0)),
        ("list[list[float]]", "sum(row[0] ** 2 for row in a)", [[1.0, 2.0], [3.0]]),
    ],
)
def test_code_that_needs_more_than_the_type_says_is_dynamic(project, kind, body, argument):
    compiled, model = project.compile(CLASSES.format(body), "--signature", f"f({kind})")
    assert "f is dynamic" in project.result.err
    assert_agrees(compiled, model.f, (argument,))
    with pytest.raises(TypeError):
        compiled.f_grad(X)


def test_defaults_give_types_and_what_cannot_vary_is_checked(project):
    text = """
        def f(x, scale=1, flag=False, kind="sum", axis=0, weights=None):
            y = np.sum(x * x, axis=axis) * scale if kind == "sum" and weights is None else x
            return np.sum(-y if flag else y)
    """
    compiled, model = project.compile(text)
    for args in (M,), (M, 0.5, True):
        assert_agrees(compiled, model.f, args)
    for change in {"kind": "max"}, {"axis": 1}, {"weights": X}:
        with pytest.raises(TypeError, match="compile again"):
            compiled.f_grad(M, **change)


def test_a_signature_can_fix_a_value(project):
    text = "def f(x, axis): return np.sum(np.cumsum(x, axis=axis) ** 2)"
    compiled, model = project.compile(text, "--signature", "f(f64[:, :], axis=-1)")
    assert project.result.err == ""
    assert_agrees(compiled, model.f, (M, -1))
    with pytest.raises(TypeError, match="axis must be -1"):
        compiled.f_grad(M, 0)


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_an_array_that_is_written_may_have_any_layout(project, target):
    text = "def f(x):\n    x[1:] *= x[:-1].copy()\n    return np.sum(x * x)"
    compiled, model = project.compile(text, "--signature", "f(f64[:])", "--target", target)
    mine, theirs = np.arange(1.0, 7.0), np.arange(1.0, 7.0)
    assert_same(compiled.f_grad(mine[::2]), ad.grad(model.f)(theirs[::2]))
    assert_same(mine, theirs)


def annotated(x: NDArray[np.float32], grid: "f64[:, :]", pair: tuple[float, int]):  # noqa: F821
    return np.sum(x) * np.trace(grid) * pair[0] ** pair[1]


@pytest.mark.parametrize("mode", ["grad", "vjp", "jvp"])
def test_source_with_no_examples_reads_annotations(mode):
    namespace = {}
    exec(ad.source(annotated, mode=mode), namespace)
    args = np.ones((2, 2), np.float32), np.eye(3), (2.0, 2)
    call = {
        "grad": lambda f, x: f(*x)[0, 0] * 4,
        "vjp": lambda f, x: f(*x)[1](1.0)[0].sum(),
        "jvp": lambda f, x: f(x, (x[0], None, None))[1],
    }[mode]
    assert call(namespace[f"annotated_{mode}"], args) == 48.0
    with pytest.raises(TypeError, match="float32"):
        call(namespace[f"annotated_{mode}"], (X, *args[1:]))


def test_a_derivative_with_no_examples_keeps_its_options():
    derivative, namespace = ad.value_and_grad(annotated, argnames="pair"), {}
    exec(derivative.source(), namespace)
    found = namespace["annotated_value_and_grad"](np.ones(1, np.float32), np.eye(3), (2.0, 2))
    assert found == (12.0, (12.0, None))
    assert derivative.explain().dynamic == []


def test_native_code_asks_for_a_signature():
    with pytest.raises(ad.CompileError, match="(?s)rank of x.*--signature"):
        ad.grad(lambda x: x * x, target="numba").source()

"""Kernels against the NumPy target. They run as plain Python, where a stray index is an error."""

import ast
import math
import re
import warnings

import numpy as np
import pytest
from random_programs import random_program

import adcompiler as ad
from adcompiler.ir import ops

native = pytest.importorskip("adcompiler.targets.native")
pytestmark = pytest.mark.usefixtures("interpreted")


def kernel_of(f, *args):
    """The syntax of the one kernel for the gradient of ``f``."""
    tree = ast.parse(ad.grad(f, target="numba").source(*args))
    (kernel,) = (x for x in tree.body if getattr(x, "name", "").endswith("_kernel"))
    return kernel


def arrays_made(kernel):
    called = [ast.unparse(x.func) for x in ast.walk(kernel) if isinstance(x, ast.Call)]
    return called.count("np.empty") + called.count("borrow")


def outcome(mode, f, args, target):
    if mode == "grad":
        value, gradients = ad.value_and_grad(f, (0, 1, 2, 3, 4), target=target)(*args)
        return value, *gradients
    if mode == "jvp":
        return ad.jvp(f, args, (*map(np.cos, args[:5]), None, None), target=target)
    value, pullback = ad.vjp(f, *args, target=target)
    return value, *pullback(2.0)[:5], *pullback(1.0)[:5]


@pytest.mark.parametrize("seed", [*range(8), 24, 41])
def test_random_programs_agree_with_numpy(seed, launches, monkeypatch):
    if seed in (3, 4, 5):  # Their short axes are unrolled.
        monkeypatch.setattr("adcompiler.targets.native.variants._FEWEST_ELEMENTS", 0)
    f, arguments = random_program(seed)
    mode, ours, theirs = ("grad", "jvp", "vjp")[seed % 3], arguments(), arguments()
    found, expected = outcome(mode, f, ours, "numba"), outcome(mode, f, theirs, "numpy")
    for a, b in zip((*found, *ours), (*expected, *theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-9)
    assert any(launches)


def test_a_chain_and_its_adjoint_need_no_temporaries():
    def valley(x):
        bend = x[1:] - x[:-1] ** 2
        return np.sum(100.0 * bend**2 + (1.0 - x[:-1]) ** 2)

    assert arrays_made(kernel_of(valley, np.ones(5))) == 2  # the gradient, and one strip


def test_a_temporary_between_reductions_shrinks_to_one_row():
    def spread(a):
        scaled = np.exp(a)
        return np.sum(np.sin(scaled / np.sum(scaled, axis=1, keepdims=True)))

    kernel = kernel_of(spread, np.ones((3, 4)))
    assert sum(isinstance(statement, ast.For) for statement in kernel.body) == 1


def test_an_outer_product_is_not_stored():
    def twice(a, x):
        return np.sum(np.sin(a @ np.sin(a @ x)))

    source = ast.unparse(kernel_of(twice, np.ones((3, 3)), np.ones(3)))
    assert len(set(re.findall(r"(\w+)\[\w+, \w+\] \+?= ", source))) == 1  # the gradient


def orbit(start, turn, steps):
    place, speed = start
    for _ in range(steps):
        speed = speed - 1e-3 * (turn @ turn.T @ place) / np.sqrt(place @ place)
        place = place + 1e-3 * speed if place[0] > 0.9 else place - speed**2
    return np.sum(place * speed)


def test_tiny_arrays_are_scalars_and_other_extents_still_run(launches, monkeypatch):
    fitted, compiled = [], native._compiled
    monkeypatch.setattr(native, "_compiled", lambda *x: fitted.append(x[0]) or compiled(*x))
    ours, theirs = (ad.grad(orbit, (0, 1), target=x) for x in ("numba", "numpy"))
    for size, steps in (3, 150), (2, 5), (3, 5):
        args = np.linspace(1.0, -0.5, 2 * size).reshape(2, -1), np.eye(size) + 0.1, steps
        for found, expected in zip(ours(*args), theirs(*args), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    assert launches == [True] * 3
    (kernel,) = fitted
    inside = [x for op in kernel.function.body.ops for body in op.blocks for x in body.walk()]
    assert not any(isinstance(op, (ops.Loop, ops.Allocate)) for op in inside)


def test_a_tiny_array_that_is_written_keeps_its_identity():
    def f(x, steps):
        first = np.array([x, 1.0])
        current = first
        for _ in range(steps):
            current = current * x
        first[0] = 5.0 * x
        return np.sum(current)

    assert [ad.grad(f, target="numba")(2.0, steps) for steps in (0, 1)] == [5.0, 5.0]
    assert ad.grad(f, target="numba")(3.0, 1) == 7.0


def test_native_loops_of_elementary_functions_raise_as_python_does(launches):
    def f(x, k):
        return sum(math.log(v) * np.exp(k * v) for v in x)

    derivative, x = ad.value_and_grad(f, (0, 1), target="numba"), np.linspace(0.1, 2.0, 500)
    assert "np.log(" in derivative.source(x, 0.3)
    assert derivative(x, 0.3)[1][1] == pytest.approx(np.sum(np.log(x) * x * np.exp(0.3 * x)))
    assert launches == [True]
    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(ValueError, match="domain|positive"),
    ):
        derivative(x - 1.0, 0.3)


def test_checks_of_affine_indices_leave_the_loops():
    def sweep(u, n):
        for i in range(1, n):
            for j in range(1, n):
                u[i, j] += u[i - 1, j] + u[i, j + 1]
        return u[1, 1]

    loops = [x for x in kernel_of(sweep, np.ones((4, 4)), 3).body if isinstance(x, ast.For)]
    assert loops
    assert not any(isinstance(x, ast.Return) for loop in loops for x in ast.walk(loop))


def triangular(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            total += x[i + 1] * x[j] * x[i - 1]
        total += np.sum(x[:i][1:] ** 2) + np.sum(np.sin(x[i : i + 3]))
    return total


def growing(x):
    items = x[:1]
    for i in range(1, len(x)):
        items = np.concatenate([np.sin(items), items[-1:] * x[i]])
    return np.sum(items**2)


def strided(x):
    total = 0.0
    for i in range(0, len(x) - 1, 2):
        total += x[i] * x[i + 1] * np.sum(x[i::3] ** 2) * np.prod(x[::-2])
    return total


def searching(x):
    knots = np.cumsum(np.abs(x))
    total = 0.0
    for side in range(2):
        wanted = knots[::-1] + 0.01 * side
        total += np.sum(x[np.searchsorted(knots, wanted) - 1] * wanted)
        total += x[np.searchsorted(knots, knots[2], side="right")] ** 2
    return total


def factorizing(x):
    total, a = 0.0, np.outer(x, x) + np.eye(len(x))
    for _ in range(2):
        b = np.linalg.solve(a[::-1], x)
        total += np.sum(np.linalg.inv(a) @ b) + np.linalg.det(a[::-1])
        a = a + np.outer(b, b)
    return total


def masking(x):
    grid = np.outer(x, x)
    for level in range(2):
        high = grid > level
        grid[high] = np.sin(grid[high])
        grid[x < 0, 1:] *= np.sum(x[x > level])
        grid[:, x > 5.0] = 0.0
    return np.sum(grid**2)


def listing(x):
    history = [1.0]
    for value in x:
        history.append(history[-1] * value + history[len(history) // 2])
        history[0] += value
    return history.pop() * history[0]


def converging(x):
    level = 3.0
    while (level := level * x[0] ** 2) > 0.01:
        x[1] += level * x[2]
    return x[1] * level


@pytest.mark.parametrize(
    "f", [triangular, growing, strided, searching, factorizing, masking, listing, converging]
)
def test_edge_cases_need_no_help_from_numpy(f, launches):
    x = np.array([0.7, -0.4, 1.3, 0.9, -1.1, 0.5, 0.2])
    found = ad.value_and_grad(f, target="numba")(x.copy())
    expected = ad.value_and_grad(f)(x.copy())
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-10)
    assert launches
    assert all(launches)


def test_axes_of_extent_one_broadcast_at_run_time(launches):
    def f(a, b):
        return np.sum(np.sin(a * b + a) * np.cos(b))

    gradient = ad.grad(f, (0, 1), target="numba")
    for shapes in [(3, 4), (3, 4)], [(3, 1), (3, 4)], [(3, 1), (1, 4)], [(0, 4), (1, 4)]:
        args = [np.linspace(0.1, 1.0, m * n).reshape(m, n) for m, n in shapes]
        for found, expected in zip(gradient(*args), ad.grad(f, (0, 1))(*args), strict=True):
            np.testing.assert_allclose(found, expected, strict=True)
    assert launches == [True] * 4


def test_tapes_pass_between_kernels_around_python_code(launches):
    def f(x):
        total = 0.0
        for _ in range(3):
            print("pass")
            for value in x:
                total = np.sin(total) * value + np.sum(np.tanh(x * total))
        return total

    x = np.linspace(0.1, 1.0, 5)
    np.testing.assert_allclose(ad.grad(f, target="numba")(x), ad.grad(f)(x))
    assert launches == [True] * 4  # three forward, and one for the whole reverse sweep


def test_a_tape_survives_a_kernel_that_gives_up_half_way(launches):
    def f(x, counts):
        total = 0.0
        for count in counts:
            print(count)
            for value in x:
                total = np.sin(total) * value + np.sum(np.tanh(x[:count] * x * total))
        return total

    x, counts = np.linspace(0.1, 1.0, 5), np.array([5, 1, 5])
    np.testing.assert_allclose(ad.grad(f, target="numba")(x, counts), ad.grad(f)(x, counts))
    assert launches[:2] == [True, False]


@pytest.mark.parametrize("n", [2, 3, 514, 515, 1100])
def test_the_adjoint_of_a_stencil_is_added_in_strips(n, launches):
    def bending(x):
        return np.sum(np.sin(x[2:] - 2.0 * x[1:-1] + x[:-2] ** 2) ** 2)

    x, native = np.cos(np.arange(n)), ad.value_and_grad(bending, target="numba")
    for found, expected in zip(native(x), ad.value_and_grad(bending)(x), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-13)
    assert all(launches) and "for start in range(0, " in native.source(x)

"""Recursion whose depth depends on values is typed, as functions that call themselves."""

import logging
import math
import sys
import traceback
from dataclasses import dataclass

import numpy as np
import pytest
from differences import slopes
from typed_checks import V, X, check_right, check_typed

import adcompiler as ad


def refined(f, a, b, tolerance):
    middle = (a + b) / 2
    coarse, fine = (f(a) + f(b)) / 2, f(middle)
    if abs(coarse - fine) * (b - a) < tolerance:
        return (b - a) * (coarse + 2 * fine) / 3
    return refined(f, a, middle, tolerance / 2) + refined(f, middle, b, tolerance / 2)


def quadrature(x):
    return refined(lambda t: math.exp(x[1] * t) * math.sin(x[0] * t), x[4], x[3], 1e-3)


def option(spot, up, strike, steps):
    if steps == 0:
        return max(spot - strike, 0.0)
    return (option(spot * up, up, strike, steps - 1) + option(spot / up, up, strike, steps - 1)) / 2


def binomial_tree(x):
    return option(x[0], x[3], 2 * x[2], 8) ** 2


def transformed(x):
    if len(x) == 1:
        return x + 0j
    even, odd = transformed(x[::2]), transformed(x[1::2])
    turned = np.exp(-2j * np.pi * np.arange(len(odd)) / len(x)) * odd
    return np.concatenate([even + turned, even - turned])


def fourier(x):
    return np.sum(np.abs(transformed(x[:4])) ** 3)


def ping(x, scale):
    return x if x < 0.1 else math.sin(pong(0.9 * x, scale))


def pong(x, scale):
    return scale * x if x < 0.2 else x + ping(x / 2, scale) * pong(x / 3, scale)


def mutual(x):
    return sum(ping(k * x[3], x[1]) * pong(x[0], k * x[2]) for k in range(1, 4))


def subdivide(heights, low, high, roughness):
    if high - low > 1:
        middle = (low + high) // 2
        heights[middle] = roughness * math.sin(heights[low] + heights[high])
        subdivide(heights, low, middle, 0.9 * roughness)
        subdivide(heights, middle, high, roughness)
        heights[middle] *= heights[low]


def writes_an_array(x):
    heights = np.concatenate([x, x, x])
    subdivide(heights, 0, len(heights) - 1, x[2])
    return heights @ heights


def coarsened(u):
    if len(u) < 3:
        return np.sin(u)
    correction = coarsened(u[::2])
    correction *= u[::2]  # The callee's derivative needs what it returned.
    mixed = np.cos(u)
    mixed[::2] += correction
    return np.exp(mixed)


def writes_a_result(x):
    return np.sum(coarsened(np.concatenate([x, x])))


def assigns_outer_variables(x):
    total, calls = 0.0, 0

    def visit(size):
        nonlocal total, calls
        total, calls = total + size * x[1], calls + 1
        if size > 0.1:
            visit(size / 2)
            total *= x[0]
            visit(size / 3)

    visit(x[3])
    return total * calls


def split(size, pieces):
    if size < 0.2:
        pieces.append(size * size)
        return [size]
    return split(size / 2, pieces) + [math.sin(size)] + split(size / 3, pieces)


def lists(x):
    pieces = []
    sizes = split(x[3] + x[0] ** 2, pieces)
    return sum(k * size for k, size in enumerate(sizes)) * sum(pieces)


@dataclass
class Point:
    x: float
    y: float


def bent(a, b, *, limit=0.3):
    if math.hypot(a.x - b.x, a.y - b.y) < limit:
        return Point(a.x * b.y, a.y), 1
    middle = Point((a.x + b.x) / 2 + 0.1 * (a.y - b.y), (a.y + b.y) / 2)
    (first, m), (second, n) = bent(a, middle), bent(b=b, a=middle, limit=limit)
    return Point(first.x + second.x, first.y * second.y), m + n


def records(x):
    point, count = bent(Point(x[0], x[1]), Point(x[4], x[3]))
    return count * point.x + point.y


def determinant(matrix):
    if len(matrix) == 1:
        return matrix[0, 0]
    minors = (determinant(np.delete(matrix[1:], k, axis=1)) for k in range(len(matrix)))
    return sum((-1) ** k * matrix[0, k] * minor for k, minor in enumerate(minors))


def in_a_loop(x):
    return determinant(np.sin(np.outer(x[:3], x[2:]) + 1))


def make_closure(rate):
    def decayed(size):
        return size if size < 0.1 else rate * math.sin(decayed(size / 2)) + size

    return decayed


DECAYED = make_closure(0.8)


def outside_closure(x):
    return DECAYED(x[3]) * x[0]


def inner_derivative(x):
    def descended(y):
        return y if y < 0.2 else x[0] * descended(y - ad.grad(lambda t: t**3 + t)(y) / 9)

    return descended(x[3])


def checkpointed(x):
    return ad.checkpoint(quadrature)(x * x) * x[0]


def costly(f):
    return pytest.param(f, marks=[pytest.mark.slow, pytest.mark.exhaustive])


PROGRAMS = [
    *(quadrature, fourier, writes_an_array, writes_a_result, lists, assigns_outer_variables),
    *(records, outside_closure, inner_derivative),
    *map(costly, (binomial_tree, mutual, in_a_loop, checkpointed)),
]


@pytest.mark.parametrize("f", PROGRAMS)
def test_typed_and_right(f):
    check_typed(f)
    assert "_reverse(" in ad.grad(f).source(X)


@pytest.mark.parametrize("f", [costly(mutual), costly(writes_an_array), writes_a_result])
def test_second_derivatives_in_reverse_and_in_batches(f):
    expected = slopes(ad.grad(f), X)
    np.testing.assert_allclose(ad.hessian(f)(X), expected, rtol=1e-5, atol=1e-6)
    twice = ad.grad(lambda x: ad.grad(f)(x) @ V)
    assert twice.explain(X).dynamic == []
    np.testing.assert_allclose(twice(X), expected @ V, rtol=1e-5, atol=1e-6)


def test_a_pullback_can_be_called_again():
    _, pullback = ad.vjp(writes_an_array, X)
    for weight in 1.0, 2.0:
        np.testing.assert_allclose(pullback(weight)[0], weight * slopes(writes_an_array, X), 1e-6)


def test_a_sparse_jacobian_follows_the_path_taken():
    def ends(x):
        return x[:2] * x[-1] if len(x) < 3 or x[0] < 0 else ends(x[1:]) + x[0]

    jacobian = ad.jacobian(ends, sparse=True)
    for x in X, np.abs(X), X:
        np.testing.assert_allclose(jacobian(x).toarray(), slopes(ends, x), atol=1e-8)
    assert jacobian(X).nnz == 6


@pytest.mark.parametrize("f", [writes_a_result, costly(in_a_loop)])
def test_between_kernels(f, interpreted):
    check_right(f, "numba")


def test_other_depths_and_lengths_do_not_compile_again(caplog):
    derivative = ad.grad(option)
    derivative(1.0, 1.1, 0.9, 7)
    with caplog.at_level(logging.INFO, "adcompiler"):
        assert derivative(1.0, 1.1, 0.9, 0) == 1.0
        assert derivative(1.0, 2.0, 0.0, 9) == pytest.approx(1.25**9)
    assert not caplog.records


def test_an_exception_shows_each_level():
    def root(x):
        return math.sqrt(x) if x < 0 else root(x - 1)

    with pytest.raises(ValueError) as caught:
        ad.grad(root)(2.5)
    frames = traceback.extract_tb(caught.tb)
    assert [x.name.rpartition(".")[2] for x in frames if x.filename == __file__][1:] == ["root"] * 4


def test_as_deep_as_a_plain_call():
    def nested(x, depth):
        return x if depth == 0 else x + nested(x, depth - 1)

    depth = sys.getrecursionlimit()
    while True:
        try:
            nested(0.5, depth)
            break
        except RecursionError:
            depth -= 1
    assert ad.grad(nested)(0.5, depth) == depth + 1


def grows_while_walked(x):
    sizes = [x[3], x[0]]

    def visit(level):
        if level > 0.5:
            return sum(size * visit(level / 2) for size in sizes)
        if len(sizes) < 5:
            sizes.append(level)
        return level

    return visit(x[3])


def changes_its_argument(x):
    def shrunk(point):
        point.x /= 2
        return point.y if point.x < 0.1 else point.x * shrunk(Point(point.x, point.y * x[1]))

    point = Point(x[3], x[0])
    return shrunk(point) * point.x


def ignores_a_call(x):
    found = np.zeros(1)

    def visit(size):
        found[0] = size
        if size > 0.1:
            with ad.ignore():
                visit(size / 2)

    visit(x[3])
    return found[0] + x[0]


def differentiates_itself(x):
    def f(y):
        return y**3 if y < 0.8 else y * ad.grad(f)(y / 2)

    return f(x[3])


@pytest.mark.parametrize("f", [grows_while_walked, changes_its_argument, differentiates_itself])
def test_what_a_function_cannot_hold_is_still_right(f):
    check_right(f)


def test_an_ignored_call_of_itself_is_a_constant():
    assert list(ad.grad(ignores_a_call)(X)) == [1, 0, 0, 0, 0]


def test_a_compiled_module_needs_no_compiler(project):
    text = """
        def halves(x, k):
            return k * x[0] if len(x) == 1 else math.hypot(halves(x[::2], k), halves(x[1::2], k))
    """
    compiled, _ = project.compile(text, "--signature", "halves(f64[:], float)")
    assert "import adcompiler" not in (project.folder / "out.py").read_text("utf-8")
    np.testing.assert_allclose(compiled.halves_grad(X, 1.0), X / np.linalg.norm(X))

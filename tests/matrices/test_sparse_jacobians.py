"""``sparse=True``: patterns, colours, and what makes a pattern stale."""

import math

import numpy as np
import pytest
from differences import slopes
from matrix_programs import PROGRAMS, X, dynamically, sparse_product, stencil
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import adcompiler as ad
from adcompiler.matrices import patterns
from adcompiler.matrices.colouring import colours_of

ROUTES = [pytest.param(lambda f: f, id="typed"), pytest.param(dynamically, id="dynamic")]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("f", PROGRAMS)
def test_against_differences(f, route):
    found = ad.jacobian(route(f), sparse=True)(X)
    assert isinstance(found, sparse.csr_array)
    assert_allclose(found.toarray(), slopes(f, X).reshape(-1, len(X)), atol=1e-7)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(("f", "count"), [(stencil, 14), (sparse_product, 16)])
def test_the_pattern_is_exact_even_where_entries_are_zero(f, count, mode, route):
    x = np.zeros(6)
    found = ad.jacobian(route(f), sparse=True, mode=mode)(x)
    assert found.nnz == count
    assert_allclose(found.toarray(), slopes(f, x), atol=1e-7)


def branches(x, places):
    return x * x[::-1] if x[0] > 0 else x * np.roll(x, 1)


def sorts(x, places):
    return np.sort(x) ** 2


def masks(x, places):
    return x[x > 0][:2] ** 2


def gathers(x, places):
    return x[places] ** 2


def gathers_through_a_buffer(x, places):
    buffer = np.zeros(2, int)
    buffer[:] = places
    return x[buffer] ** 2


def gathers_through_rows(x, places):
    rows = [(x[k] ** 2, int(x[k] > 0)) for k in range(len(x))]
    return np.array([value * x[place] for value, place in rows])


def selects(x, places):
    return np.where(x > 0, np.roll(x, 1), x**2)


@pytest.mark.parametrize(
    "f", [branches, sorts, masks, gathers, gathers_through_a_buffer, gathers_through_rows, selects]
)
def test_a_pattern_is_never_stale(f):
    jacobian, places = ad.jacobian(f, sparse=True), np.array([0, 1])
    for x in X, -X, X, np.append(X, 0.2):
        assert_allclose(jacobian(x, places).toarray(), ad.jacobian(f)(x, places))
        places += 1  # In place.


def handles(x):
    try:
        first = math.log(x[0])
    except ValueError:
        first = x[1] * x[2]
    r = x**2
    r[0], r[-1] = first, np.sum(x)
    return r


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
def test_a_pattern_is_not_reused_when_a_handler_runs(mode):
    jacobian, x = ad.jacobian(handles, sparse=True, mode=mode), np.arange(1.0, 7.0)
    for x[0] in 1.0, -1.0, 2.0:
        assert_allclose(jacobian(x).toarray(), ad.jacobian(handles)(x))


def test_a_steady_pattern_is_found_once(monkeypatch):
    def validated(x):
        if np.any(x > 9):
            raise ValueError
        return np.maximum(stencil(x), 0.0)

    jacobian = ad.jacobian(validated, sparse=True)
    jacobian(X).indices[:] = 0  # The caller owns what it gets.
    monkeypatch.delattr(patterns, "of_typed")
    assert_allclose(jacobian(-X).toarray(), slopes(validated, -X), atol=1e-7)


def test_a_pattern_is_kept_when_a_tape_holds_indices_beside_floats(monkeypatch):
    def lagrangian(x, weights):
        defects = [np.sin(x[k : k + 2]) * x[k + 2] for k in range(len(x) - 2)]
        return weights @ np.concatenate(defects)

    hessian, weights = ad.hessian(lagrangian, sparse=True), np.arange(8.0)
    hessian(X, weights)
    monkeypatch.delattr(patterns, "of_typed")
    assert_allclose(hessian(-X, -weights).toarray(), ad.hessian(lagrangian)(-X, -weights))


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_a_large_hessian(target):
    x = np.cos(np.arange(50_000.0))
    hessian = ad.hessian(optimize.rosen, sparse=True, target=target)(x)
    assert hessian.nnz == 3 * len(x) - 2
    assert_allclose(hessian @ np.sin(x), optimize.rosen_hess_prod(x, np.sin(x)), atol=1e-9)


@pytest.mark.parametrize("route", ROUTES)
def test_the_sparsity_is_that_of_every_result(route):
    hessian = ad.hessian(lambda x, w: w @ route(stencil)(x) ** 2, sparse=True)
    pattern = hessian.sparsity(np.zeros(6), np.zeros_like(stencil(X)))
    found = hessian(X, stencil(X))
    assert isinstance(pattern, sparse.csr_array) and pattern.dtype == bool and pattern.data.all()
    assert pattern.indices.tolist() == found.indices.tolist()
    assert pattern.indptr.tolist() == found.indptr.tolist()


def test_the_sparsity_of_several_arguments():
    jacobian = ad.jacobian(lambda a, b: (a * b[::-1], "aux"), (0, 1), sparse=True, has_aux=True)
    in_a, in_b = jacobian.sparsity(np.zeros(3), np.zeros(3))
    assert in_a.indices.tolist() == [0, 1, 2] and in_b.indices.tolist() == [2, 1, 0]
    with pytest.raises(TypeError, match="sparse=True"):
        ad.jacobian(stencil).sparsity(X)


def test_a_dense_row_is_taken_in_reverse():
    def constrained(x):
        return np.append(x[1:] * x[:-1], np.sum(x**2))

    x = np.cos(np.arange(100_000.0))
    assert_allclose(ad.jacobian(constrained, sparse=True)(x)[[-1]].toarray()[0], 2 * x)


def test_what_is_not_sparse_is_refused():
    with pytest.raises(ad.CompileError, match="not sparse"):
        ad.jacobian(lambda x: x * x.sum(), sparse=True)(np.ones(10**6))


def test_one_matrix_for_each_argument():
    def f(p, q):
        return p["a"] * q + p["b"]

    d_p, d_q = ad.jacobian(f, (0, 1), sparse=True)({"a": X, "b": 2.0}, 2 * X)
    assert_allclose(d_p.toarray(), np.c_[np.diag(2 * X), np.ones(6)])
    assert_allclose(d_q.toarray(), np.diag(X))


@pytest.mark.parametrize("density", [0.0, 0.02, 0.3])
def test_no_row_has_a_colour_twice(density):
    pattern = sparse.random_array((90, 70), density=density, format="csr", rng=0)
    colours = colours_of(pattern)
    for row in np.split(pattern.indices, pattern.indptr[1:-1]):
        assert len(set(colours[row])) == len(row)


def test_a_five_point_stencil_takes_few_colours():
    line = sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(30, 30))
    assert colours_of(sparse.csr_array(sparse.kronsum(line, line))).max() < 8

"""SciPy's functions that take more on the device than a change of name, beyond their examples."""

import numpy as np
import pytest
from moving import assert_same, to_device
from scipy import interpolate, linalg, signal, sparse, special
from scipy.spatial import distance

import adcompiler as ad

RNG = np.random.default_rng(0)
MATRIX = sparse.csr_matrix(np.array([[2.0, 0, 1, 0], [0, 0, 0, 0], [-1, 0.5, 0, 4]]))


def agrees(f, *args):
    everything = tuple(range(len(args)))
    derivative = ad.value_and_grad(f, everything)
    assert_same(derivative(*to_device(args)), derivative(*args))


def through(matrix, x, rows):
    return np.sum(np.sin(matrix @ x)) + np.sum((rows @ matrix) ** 2) + np.sum(matrix * x)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("is_typed", [True, False])
def test_products_with_a_sparse_matrix_on_the_device(cp, layout, is_typed):
    import cupyx.scipy.sparse

    matrix = getattr(cupyx.scipy.sparse, f"{layout}_matrix")(host := MATRIX.asformat(layout))
    args, derivative = (RNG.normal(size=4), RNG.normal(size=(2, 3))), ad.grad(through, (1, 2))
    assert derivative.explain(matrix, *to_device(args)).dynamic == []
    call = derivative if is_typed else derivative.call_dynamically
    assert_same(call(matrix, *to_device(args)), derivative(host, *args))


def test_the_entries_of_a_sparse_matrix_are_differentiated(cp):
    import cupyx.scipy.sparse

    def f(values, matrix, x):
        matrix.data = values**2
        return np.sum(np.sin(matrix @ x))

    args = RNG.normal(size=5), MATRIX.copy(), RNG.normal(size=4)
    moved = cp.asarray(args[0]), cupyx.scipy.sparse.csr_matrix(MATRIX), cp.asarray(args[2])
    assert_same(ad.grad(f)(*moved), ad.grad(f)(*args))


@pytest.mark.parametrize(
    "build", [sparse.csr_array, sparse.diags, lambda x: interpolate.CubicSpline([0, 1], x)]
)
def test_an_object_that_scipy_builds_on_the_host_is_refused(cp, build):
    with pytest.raises(ad.CompileError, match="derivative only for arrays on the host"):
        ad.grad(lambda x: np.sum(build(x).data))(cp.ones(2))


def test_pivots_of_a_system_of_any_size(cp):
    def f(a, b):
        return np.sum(np.sin(linalg.lu_solve(linalg.lu_factor(a), b)))

    for n in 1, 2, 7, 13:
        agrees(f, RNG.normal(size=(n, n)), RNG.normal(size=n))


def test_condensed_distances_of_any_number_of_points(cp):
    def f(points):
        condensed = distance.pdist(points)
        return np.sum(np.sin(condensed * np.arange(len(condensed))))

    for n in 1, 2, 3, 9:
        agrees(f, RNG.normal(size=(n, 2)))


def test_slopes_at_the_edges_of_their_domains(cp):
    def f(x, phi, m):
        return np.sum(special.lpmv(0, 4, x)) + np.sum(special.ellipkinc(phi, m))

    phi, m = np.array([1e-4, 1.57, 1.0, -9.0]), np.array([0.5, 1 - 1e-9, -1e6, 0.0])
    agrees(f, np.array([-1.0, -0.999999, 0.0, 1.0]), phi, m)


def test_a_filter_that_resamples_by_rates_with_a_common_factor(cp):
    def f(h, x):
        return np.sum(np.sin(signal.upfirdn(h, x, 4, 6)))

    args = RNG.normal(size=9), RNG.normal(size=8)
    ad.check_grads(f, args)
    agrees(f, *args)

"""The ends of tables, tails of sums, ties in folds, and zeros that libraries drop."""

import math
import queue

import numpy as np
import pytest
from scipy import interpolate, ndimage, sparse, special
from scipy.spatial import distance

import adcompiler as ad

INF, NAN = np.inf, np.nan
KNOTS = np.arange(4.0)
VALUES = np.array([1.0, 3.0, 2.0, 7.0])
COLUMNS = np.stack([VALUES, -VALUES], axis=1)


def both_modes(f, x, target=None):
    """The gradient, which forward mode must match."""
    gradient = ad.grad(f, target=target)(x)
    units = np.eye(len(x)) if np.ndim(x) else [1.0]
    slopes = [ad.jvp(f, (x,), (unit,), target=target)[1] for unit in units]
    np.testing.assert_allclose(slopes, np.ravel(gradient), rtol=1e-12, equal_nan=False)
    return gradient


# Tables

LINES = {
    "interp": lambda x: np.interp(x, KNOTS, VALUES),
    "interp with fills": lambda x: np.interp(x, KNOTS, VALUES, NAN, NAN),
    "interp1d": lambda x: interpolate.interp1d(KNOTS, VALUES)(x),
    "interp1d of columns": lambda x: interpolate.interp1d(KNOTS, COLUMNS, axis=0)(x)[0],
    "interp1d as a spline": lambda x: interpolate.interp1d(KNOTS, VALUES, "slinear")(x),
    "grid": lambda x: interpolate.RegularGridInterpolator([KNOTS], VALUES)([x])[0],
    "B-spline": lambda x: interpolate.make_interp_spline(KNOTS, VALUES, 1)(x, extrapolate=False),
    "splev": lambda x: interpolate.splev(x, interpolate.splrep(KNOTS, VALUES, k=1), ext=3),
    "surface": lambda x: interpolate.RectBivariateSpline(KNOTS, [0, 1], COLUMNS, kx=1, ky=1)(x, 0),
    "image": lambda x: ndimage.map_coordinates(VALUES, [[x]], order=1),
    "image with edges": lambda x: ndimage.map_coordinates(VALUES, [[x]], order=1, mode="nearest"),
    "quantile": lambda x: np.quantile([3.0, 1.0, 9.0, 4.0], x / 3),
}


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_the_ends_of_a_table_have_the_slope_from_inside(line):
    slopes = [both_modes(lambda x: np.sum(line(x)), end) for end in (0.0, 3.0)]
    np.testing.assert_allclose(slopes, [2, 5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_interp_has_numpys_value_beside_what_is_not_finite(target):
    def f(x, xp, fp):
        return np.interp(x, xp, fp)

    x = np.array([-INF, NAN, INF, *np.arange(-1, 4.5, 0.5)])
    tables = [(KNOTS, [-INF, 3, 2, INF]), (KNOTS, [INF, INF, 2, NAN]), (KNOTS, [1, NAN, 2, 7])]
    for table in *tables, ([-INF, 1, 2, INF], VALUES), ([0, 1, 3, 3], VALUES):
        xp, fp = np.array(table, float)
        np.testing.assert_array_equal(ad.vjp(f, x, xp, fp, target=target)[0], f(x, xp, fp))


def test_a_knot_beside_what_is_not_finite_has_the_slope_of_its_other_side():
    def f(x):
        return np.sum(np.interp(x[:2], KNOTS, np.array([-INF, x[2], 2.0, NAN])))

    np.testing.assert_array_equal(both_modes(f, np.array([1.0, 2.0, 3.0])), [-1, -1, 1])


# Tails


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_a_long_array_keeps_the_tails_of_tanh(target, dtype, tolerance):
    x = np.append(np.linspace(-40, 40, 999), 800).astype(dtype)
    expected = np.append(1 / np.cosh(x[:-1].astype(float)) ** 2, 0)
    gradient = ad.grad(lambda x: np.sum(np.tanh(x)), target=target)(x)
    np.testing.assert_allclose(gradient, expected, rtol=tolerance)
    np.testing.assert_allclose(ad.jvp(np.tanh, (x,), (x**0,))[1], expected, rtol=tolerance)


def test_the_slope_of_a_likely_class_does_not_cancel():
    x, tail = np.array([60.3, 0.3]), math.exp(-60)
    for f in (lambda x: special.softmax(x)[0]), (lambda x: special.log_softmax(x)[0]):
        np.testing.assert_allclose(both_modes(f, x), [tail, -tail], rtol=1e-12)


def test_an_exponent_that_is_known_late_may_have_either_sign():
    def f(x):
        return np.sum(np.log((1 + np.exp(-x)) ** np.array([-1.0, 0.5, 0.0])))

    np.testing.assert_allclose(both_modes(f, np.full(3, -600.0)), [1, -0.5, 0])


# A function, the logarithm of a point, and the power of its argument that it falls with there.
POWER_LAWS = {
    "k1": (special.k1, -400.0, -1),
    "y1": (special.y1, -400.0, -1),
    "kv": (lambda x: special.kv(-2.5, x), -250.0, -2.5),
    "psi": (special.psi, -400.0, -1),
    "exprel": (lambda x: special.exprel(-x), 400.0, -1),
    "erfcx": (special.erfcx, 400.0, -1),
    "dawsn": (special.dawsn, 400.0, -1),
    "i0e": (special.i0e, 600.0, -0.5),
}


@pytest.mark.parametrize(("f", "point", "power"), POWER_LAWS.values(), ids=POWER_LAWS)
def test_a_power_law_has_its_exponent_where_the_slope_is_out_of_range(f, point, power):
    assert both_modes(lambda t: np.log(np.abs(f(np.exp(t)))), point) == pytest.approx(power)


# Smooth functions whose definitions pass through a kink

U = np.array([0.1, 0.7, 0.3])
HIDDEN_KINKS = {
    "minkowski": lambda x: distance.minkowski(x, np.array([0.1, 2.0, 1.0]), 2.0),
    "cosine": lambda x: distance.cosine(x, 7 * U),
    "corrcoef": lambda x: np.corrcoef(x, 7 * U)[0, 1],
    "dist": lambda x: math.dist(x, (0.1, 0.7, 1.0)),
}


@pytest.mark.parametrize("f", HIDDEN_KINKS.values(), ids=HIDDEN_KINKS)
def test_curvature_is_that_of_points_nearby(f):
    hessian = ad.hessian(f)
    np.testing.assert_allclose(hessian(U), hessian(U + [1e-6, -2e-6, 0]), atol=1e-3)


@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_second_derivative_of_a_bessel_function_at_zero(target):
    curvature = ad.hessian(lambda x: np.i0(2 * x - 1) * 1.0, target=target)(0.5)
    np.testing.assert_allclose(curvature, 2.0)


# Folds


def greatest_at(x):
    y = x[:1].copy()
    np.maximum.at(y, np.zeros(len(x) - 1, int), x[1:])
    return y[0]


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.maximum.accumulate(x)[-1],
        lambda x: -np.minimum.reduceat(-x, [0])[0],
        lambda x: np.fmax.reduce(x),
        greatest_at,
    ],
)
def test_ties_in_a_fold_get_equal_shares(f):
    x = np.array([2.0, 1.0, 2.0, -INF, 2.0, 2.0, 2.0])
    np.testing.assert_allclose(both_modes(f, x), (x == 2) / 5)


def test_a_reduction_in_which_numpy_skips_terms_is_refused():
    def f(x):
        return np.power.reduce(x)

    x = np.array([2.0, 3.0, 2.0])
    if f(x) == 64:
        np.testing.assert_allclose(ad.grad(f)(x), [192, 128 * math.log(2), 192 * math.log(2)])
    else:
        with pytest.raises(ad.CompileError, match="skips terms"):
            ad.grad(f)(x)


# Slopes that do not exist

REFUSED = {
    "poly1d": lambda p: np.poly1d(p)(2.0),
    "poly1d of zeros": lambda p: np.poly1d(p * [1, 0])(2.0),
    "polymul": lambda p: np.polyval(np.polymul(p, [2.0, 3.0]), 2.0),
    "polydiv": lambda p: np.polyval(np.polydiv(np.append(1.0, p), [1.0, 0.0, 0.0])[1], 2.0),
    "trim_zeros": lambda p: np.sum(np.trim_zeros(p)),
    "polyadd": lambda p: np.sum(np.polynomial.polynomial.polyadd(p[::-1], 1)),
    "a product of series": lambda p: (np.polynomial.Chebyshev(p[::-1]) ** 2)(0.5),
    "trimcoef": lambda p: np.sum(np.polynomial.polyutils.trimcoef(p[::-1])),
    "the order of iv at a negative argument": lambda p: special.iv(p[0], -p[1]),
}


@pytest.mark.slow
@pytest.mark.parametrize("f", REFUSED.values(), ids=REFUSED)
def test_a_slope_that_has_no_place_is_refused(f):
    p = np.array([0.0, 1.0])
    for differentiate in ad.grad(f), lambda p: ad.jvp(f, (p,), (p + 1,)):
        with pytest.raises(ad.CompileError, match=r"test_edges\.py:\d+"):
            differentiate(p)


@pytest.mark.parametrize("operator", [ad.grad, ad.jacobian, ad.hessian])
def test_a_zero_that_varies_may_not_be_dropped(operator):
    with pytest.raises(ad.CompileError, match="a zero is dropped"):
        operator(lambda p: np.poly1d(p)(2.0) ** 2)(np.array([0.0, 1.0]))


def test_a_zero_that_cannot_vary_may_be_dropped():
    def f(p):
        return np.polyval(p, np.poly1d([p[0], 0.0]))(2.0)

    np.testing.assert_allclose(both_modes(f, np.array([3.0, 1.0])), [12, 1])


@pytest.mark.parametrize("kind", [sparse.lil_array, sparse.dok_array])
def test_an_entry_that_scipy_drops_has_a_slope_and_is_not_counted(kind):
    def f(x):
        matrix = kind((2, 2))
        matrix[0, 0], matrix[1, 0] = x[0], x[1]
        return matrix.sum() * matrix.nnz + 10 * matrix.tocsr().sum() * (2 * matrix).tocsr().nnz

    np.testing.assert_array_equal(both_modes(f, np.array([0.0, 3.0])), [11, 11])


def test_a_slope_that_is_refused_late_in_a_dynamic_loop_names_its_line():
    def f(order, mailbox):
        total = 0.0
        for x in [1.0] * 40 + [-1.0]:
            mailbox.put(x)
            total += special.iv(order, mailbox.get())
        return total

    with pytest.raises(ad.CompileError, match=r"total \+= special\.iv"):
        ad.grad(f)(1.0, queue.SimpleQueue())

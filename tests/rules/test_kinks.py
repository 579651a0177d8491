"""The conventions at kinks and singular points, extreme inputs, and calls that rules decline."""

import ast
import math

import numpy as np
import pytest
from differences import slopes
from scipy import special

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF = np.inf
LOPSIDED = [[4.0, 7.0], [0.0, 9.0]]

# The function, the point, and the gradient of the sum of its result.
EXACT = {
    "abs": (lambda x: np.abs(x) + abs(x[1]) + math.fabs(x[1]), [-2, 0, 3], [-1, 0, 1]),
    "abs of complex": (lambda z: np.abs(z), [0j, 3 + 4j], [0, 0.6 + 0.8j]),
    "norm": (lambda x: np.linalg.norm(x), [0, 0], [0, 0]),
    "norm of rows": (lambda x: np.linalg.norm(x, axis=1), [[0, 0], [3, 4]], [[0, 0], [0.6, 0.8]]),
    "hypot": (lambda x: np.hypot(x[0], x[1]) + math.hypot(x[0], x[1]), [0, 0], [0, 0]),
    "std of equal values": (lambda x: np.std(x), [2, 2], [0, 0]),
    "maximum": (lambda x: np.maximum(x, 1.0), [0, 1, 2], [0, 0.5, 1]),
    "minimum": (lambda x: np.minimum(1.0, x), [0, 1, 2], [1, 0.5, 0]),
    "fmax": (lambda x: np.fmax(x, np.array([np.nan, 1.0, 3.0])), [0, 1, 2], [1, 0.5, 0]),
    "max": (lambda x: np.max(x), [3, 1, 3], [0.5, 0, 0.5]),
    "min": (lambda x: x.min(axis=1), [[1, 1], [2, 0]], [[0.5, 0.5], [0, 1]]),
    "built-in max": (lambda x: max(x[0], x[1]), [1, 1], [1, 0]),
    "built-in min": (lambda x: min(x[1], x[0]), [1, 1], [0, 1]),
    "unique": (lambda x: np.unique(x), [2, 1, 2, 1], [1, 1, 0, 0]),
    "clip": (lambda x: np.clip(x, 0.0, 1.0), [-1, 0, 1, 2], [0, 1, 1, 0]),
    "clip's bound": (lambda x: np.clip(1.0, x, None), [0, 1, 2], [0, 0, 1]),
    "where": (lambda x: np.where(x > 0, np.sqrt(x), x), [-1, 0, 4], [1, 1, 0.25]),
    "unused output": (lambda x: np.log(x)[1], [0, 2], [0, 0.5]),
    "zero times infinite slope": (lambda x: np.cos(np.sqrt(x)), [0], [0]),
    "infinite slope times zero": (lambda x: np.sqrt(x * x), [0], [0]),
    "zero in a matrix product": (lambda x: (np.array([[INF], [2.0]]) @ x)[1], [1], [2]),
    "powers at zero": (lambda x: x**0 + x**1 + x**2 + x ** np.arange(1), [0], [1]),
    "power of zero": (lambda x: 0.0**x, [2], [0]),
    "prod with a zero": (lambda x: np.prod(x), [2, 0, 3], [0, 6, 0]),
    "prod with two zeros": (lambda x: np.prod(x), [0, 2, 0], [0, 0, 0]),
    "cumprod with zeros": (lambda x: np.cumprod(x), [2, 0, 3, 0, 5], [1, 8, 0, 0, 0]),
    "cumprod that underflows": (lambda x: np.cumprod(x)[1] * 1e200, [1e-200, 1e-200], [1, 1]),
    "cumprod of a tiny factor and a zero": (
        lambda x: np.cumprod(x)[1] * 1e200,
        [1e-200, 0],
        [0, 1],
    ),
    "cumprod along an axis": (lambda x: np.cumprod(x, 0), [[0, 2], [3, 0]], [[4, 1], [0, 2]]),
    "a mask that hides a pole": (
        lambda x: np.divide(1, x, out=0 * x, where=x != 0),
        [0, 2],
        [0, -0.25],
    ),
    "a tie with initial": (lambda x: np.max(x, initial=2.0), [1, 2], [0, 0.5]),
    "zero in a convolution": (lambda x: np.convolve(x, [1.0, INF])[0], [1, 2], [1, 0]),
    "repeated eigenvalues of any matrix": (
        lambda a: np.linalg.eigvals(a).real,
        np.eye(2),
        np.eye(2),
    ),
    "a simple eigenvalue beside a defective one": (
        lambda a: np.linalg.eigvals(a).real.max(),
        [[0, 1, 0], [0, 0, 0], [0, 0, 2]],
        np.diag([0, 0, 1]),
    ),
    "phases that cancel": (
        lambda a: np.abs(np.linalg.eigh(a + 0j)[1][1, 1]),
        np.diag([1, 2]),
        np.zeros((2, 2)),
    ),
    "a root at zero": (lambda p: np.roots(p), [1, -2, 0], [-2, -1, 0]),
    "a constant zero that is trimmed": (lambda x: np.polymul([0, x[0]], [2, 3]), [1], [5]),
    "det of a singular matrix": (lambda a: np.linalg.det(a), [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
    "repeated reads": (lambda x: np.take(x, [0, 0, 1]), [1, 2], [2, 1]),
    "cholesky": (lambda a: np.linalg.cholesky(a), LOPSIDED, [[1 / 4, 0], [1 / 2, 1 / 6]]),
    "eigh": (lambda a: np.linalg.eigh(a, "L")[0] ** 2, LOPSIDED, [[8, 0], [0, 18]]),
    "repeated eigenvalues": (lambda a: np.linalg.eigh(a)[0], np.eye(2), np.eye(2)),
    "complex argument": (lambda z: (z * z).real, [1 + 2j], [2 - 4j]),
    "steps": (lambda x: np.floor(x) + np.round(x) + np.sign(x) + int(x[0]), [1.5], [0]),
    "a step written over a value": (lambda x: np.round(x, 0, y := 2 * x) + y + x, [1.25], [1]),
    "conversions": (lambda x: float(x[0]) + x.item() + math.sqrt(x[0]), [4], [2.25]),
    "logaddexp": (lambda x: np.logaddexp(x, 1e300), [-INF, 1e300, INF], [0, 0.5, 1]),
    "logsumexp": (lambda x: special.logsumexp(x), [1e3, -INF, 1e3, -1e3], [0.5, 0, 0.5, 0]),
    "saturation": (lambda x: np.tanh(x) + special.expit(x), [-800, 800], [0, 0]),
    "far tail of log_ndtr": (lambda x: special.log_ndtr(x) / 1e9, [-1e9], [1]),
    "arcsinh": (lambda x: np.arcsinh(x) * 1e200, [1e200], [1]),
    "arctan2": (lambda x: np.arctan2(x[0], x[1]) * 1e200, [1e200, 1e200], [0.5, -0.5]),
    "sinc": (lambda x: np.sinc(x), [0], [0]),
    "xlogy": (lambda x: special.xlogy(0.0, x), [0], [0]),
    "infinite slope of math": (lambda x: math.sqrt(x[0]), [0], [INF]),
}


def as_point(values):
    return np.asarray(values) * 1.0


@pytest.mark.parametrize(("f", "point", "expected"), EXACT.values(), ids=EXACT)
def test_both_modes_follow_the_convention(f, point, expected):
    def total(x):
        return np.sum(f(x))

    x, expected = as_point(point), np.asarray(expected)
    np.testing.assert_allclose(ad.grad(total)(x), expected, atol=1e-12, equal_nan=False)
    for index in np.ndindex(x.shape):
        tangent = np.zeros_like(x)
        tangent[index] = 1
        assert ad.jvp(total, (x,), (tangent,))[1] == pytest.approx(expected[index].real, abs=1e-12)


def hessian(f, x):
    gradient = ad.grad(f)
    return np.array([ad.jvp(gradient, (x,), (v,))[1] for v in np.eye(len(x))])


@pytest.mark.parametrize("middle", [0.0, 1e-14, 2e-3, 0.5])
def test_second_derivatives_of_products_are_exact_near_zero(middle):
    x = np.array([0.7, middle, 0.3])
    of_all = np.array([[0, 0.3, middle], [0.3, 0, 0.7], [middle, 0.7, 0]])
    of_first_two = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(hessian(np.prod, x), of_all, atol=1e-12)
    running = hessian(lambda x: np.sum(np.cumprod(x)), x)
    np.testing.assert_allclose(running, of_all + of_first_two, atol=1e-12)


def test_third_derivative_of_a_running_product_of_zeros():
    def slope(x):
        return ad.grad(lambda x: np.cumprod(x)[-1])(x)[0]

    np.testing.assert_array_equal(hessian(slope, np.zeros(3)), [[0, 0, 0], [0, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("scan", [np.cumsum, np.cumprod])
def test_the_gradient_of_a_scan_has_no_loop(scan):
    tree = ast.parse(ad.source(lambda x: np.sum(scan(x) ** 2), np.zeros(5), mode="grad"))
    assert not any(isinstance(node, ast.While | ast.For) for node in ast.walk(tree))


@pytest.mark.filterwarnings("error")
def test_places_that_where_leaves_out_raise_nothing():
    def f(x):
        return np.sum(np.log(x, out=np.zeros(2), where=x > 0))

    with np.errstate(all="raise"):
        np.testing.assert_array_equal(ad.grad(f)(np.array([0.0, 2.0])), [0, 0.5])


def test_second_derivative_of_a_square_survives_a_zero_cotangent():
    assert hessian(lambda x: np.sum(np.sin(x) ** 2), np.zeros(1)) == 2


DECLINED = {
    "an unknown keyword": lambda x: np.add(x, x, signature="dd->d"),
    "a mask for outer": lambda x: np.add.outer(x, x, out=np.eye(2), where=x > 2),
    "a parameter with no partial": lambda x: special.eval_legendre(x, 0.5),
    "the greater of two complex numbers": lambda x: np.maximum(x + 1j, 2).real,
    "elements that are all trimmed": lambda x: np.trim_zeros(x - x),
    "a rank that depends on extents, after a write": lambda x: np.cov(np.abs(x, out=x)[None]),
}


@pytest.mark.parametrize("f", DECLINED.values(), ids=DECLINED)
def test_what_a_rule_does_not_cover_is_refused(f):
    with pytest.raises(ad.CompileError, match=r"test_kinks\.py:\d+"):
        ad.grad(lambda x: np.sum(f(x)))(np.array([1.25, 2.5]))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.average(x.reshape(2, 3), (1, 0), np.arange(6.0).reshape(3, 2)),
        lambda x: np.var(x + 1j * x[::-1], dtype=float),
        lambda x: np.gradient(x, edge_order=0)[0],
    ],
)
def test_rare_arguments_mean_what_they_do_in_numpy(f):
    x = np.array([0.3, 0.8, 0.5, 0.9, 0.2, 0.6])
    value, gradient = ad.value_and_grad(f)(x)
    assert value == pytest.approx(f(x))
    np.testing.assert_allclose(gradient, slopes(f, x, 1e-3), atol=1e-9)

"""SciPy's rules where finite differences say nothing: extremes, kinks and singular points."""

import numpy as np
import pytest
from scipy import linalg, ndimage, signal, special
from scipy.sparse.linalg import minres
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

import adcompiler as ad

# A function, its arguments, the place of the one that varies, and the derivative by mpmath.
EXTREMES = [
    ("expit", (50.0,), 0, 1.928749847964e-22),
    ("log_ndtr", (-10000.0,), 0, 10000.0001),
    ("erfcx", (1000000.0,), 0, -5.641895835469e-13),
    ("dawsn", (1000000.0,), 0, -5.000000000008e-13),
    ("exprel", (0.0,), 0, 0.5),
    ("boxcox", (2.0, 0.0), 1, 0.2402265069591),
    ("rgamma", (-3.0,), 0, -6),
    ("binom", (2.0, 5.0), 0, 0.03333333333333),
    ("poch", (0.0, 3.0), 0, 2),
    ("betaln", (1000000000000.0, 0.5), 0, -5.000000000001e-13),
    ("zeta", (-20.5,), 0, 300.5779229707),
    ("zeta", (1.001, 0.5), 0, -999998.6455713),
    ("gammainc", (0.001, 1e-30), 0, -63.96662757973),
    ("gammainc", (10000.0, 9900.0), 0, -0.002423753368326),
    ("gammaincc", (3.0, 150.0), 0, 3.349485147689e-61),
    ("betainc", (1000.0, 0.5, 0.999), 0, -0.0002075796534302),
    ("betainc", (0.01, 30.0, 0.5), 1, 4.511755041618e-13),
    ("stdtr", (1000000.0, -2.0), 0, -1.349775445108e-13),
    ("stdtr", (3.0, -1e30), 0, -7.51664535146e-89),
    ("kv", (0.3, 1e-08), 0, 7221.478602761),
    ("ive", (100.0, 500.0), 0, -1.649015277517e-07),
    ("jv", (200.0, 100.0), 0, -2.719040987828e-41),
    ("jv", (-2.0, 300.0), 0, 0.05056288487237),
    ("yv", (30.0, 0.01), 0, -2.623896873688e100),
    ("hyp0f1", (2.5, -900.0), 0, -0.001716693604593),
    ("hyp1f1", (1.5, 3.0, -900.0), 0, -0.0005649545511294),
    ("hyp1f1", (-2.0, 3.0, 5.0), 0, -0.559032565129),
    ("hyperu", (0.01, 7.5, 0.001), 1, 7.975429801083e20),
    ("hyp2f1", (1.2, 0.7, 2.5, 0.99), 2, -1.387882755079),
    ("hyp2f1", (1.2, 0.7, 2.5, -40.0), 1, -0.3804165639855),
    ("j1", (0.0,), 0, 0.5),
    ("i1e", (10000.0,), 0, -1.994486985285e-07),
    ("ellipk", (0.0,), 0, 0.3926990816987),
    ("ellipkinc", (7.0, 0.0), 1, 1.626174080538),
    ("elliprd", (1.0, 1.0, 1.0), 0, -0.3),
    ("expi", (712.0,), 0, 2.318414698299e306),
    ("rel_entr", (1e200, 1e-200), 0, 922.0340371976),
    ("voigt_profile", (1.0, 1e-06, 2.0), 1, -1.018591635793e-08),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "args", "place", "expected"), EXTREMES)
def test_special_function_at_an_extreme(name, args, place, expected):
    assert ad.grad(getattr(special, name), place)(*args) == pytest.approx(expected, rel=1e-9, abs=0)


def test_shape_derivatives_vanish_at_the_ends_of_the_support():
    gamma = ad.grad(lambda a, x: np.sum(special.gammainc(a, x)), (0, 1))
    d_a, d_x = gamma(2.5, np.array([0.0, np.inf]))
    assert (d_a, *d_x) == (0, 0, 0)
    beta = ad.grad(lambda a, b: np.sum(special.betainc(a, b, np.array([0.0, 1.0]))), (0, 1))
    assert beta(2.0, 0.5) == (0, 0)


def test_shape_derivative_of_a_long_array_matches_that_of_its_elements():
    x = np.linspace(0.1, 9, 5000)
    whole = ad.grad(lambda a: np.sum(special.gammainc(a, x)))(np.full(5000, 3.0))
    single = ad.grad(special.gammainc)
    np.testing.assert_allclose(whole[::999], [single(3.0, at) for at in x[::999]], rtol=1e-13)


@pytest.mark.parametrize(
    "f",
    [
        lambda s: special.jv(s, 1j).real,
        lambda s: special.hyp1f1(-40 * s, 2.0, 60.0),
        lambda s: special.hyp2f1(s, 1.0, 2.0, 1.5),
        lambda s: linalg.schur(s * np.eye(2))[0][0, 0],
        lambda s: np.sum(linalg.logm(np.diag([-s, 1.0])).real),
        lambda s: minres(np.eye(2), np.full(2, s), shift=s - 0.7)[0][0],
    ],
)
def test_what_has_no_rule_is_refused(f):
    with pytest.raises(ad.CompileError):
        ad.grad(f)(0.7)


@pytest.mark.parametrize("order", "CF")
def test_overwrite_b_leaves_in_b_what_scipy_does(order):
    def f(band, b):
        x = linalg.solveh_banded(band.copy(), b, overwrite_ab=True, overwrite_b=True)
        b *= 2
        return np.sum(x * b)

    def on_copy(band, b):
        return f(band, b.copy(order=order))

    args = np.array([[0, 1, 0.5], [3, 4, 5]]), np.arange(6.0).reshape(3, 2)
    assert ad.value_and_grad(on_copy)(*args)[0] == pytest.approx(on_copy(*args))
    ad.check_grads(on_copy, args)


def test_a_constant_that_a_solver_overwrites_keeps_its_earlier_value_in_the_gradient():
    def f(x):
        weights = np.array([2.0, 6.0])
        total = np.sum(weights * x)
        linalg.solve_triangular(2 * np.eye(2), weights, overwrite_b=True)
        return total

    np.testing.assert_array_equal(ad.grad(f)(np.ones(2)), [2, 6])


def test_polar_factor_and_square_root_are_smooth_at_the_identity():
    weights = np.arange(9.0).reshape(3, 3)
    turned = ad.grad(lambda a: np.sum(weights * linalg.polar(a)[0]))(np.eye(3))
    np.testing.assert_allclose(turned, (weights - weights.T) / 2, atol=1e-14)
    rooted = ad.grad(lambda a: np.sum(weights * linalg.sqrtm(a)))(np.eye(3))
    np.testing.assert_allclose(rooted, weights / 2, atol=1e-14)


def test_a_solve_factorizes_once():
    solve = ad.grad(lambda a, b: np.sum(linalg.solve(a, b)), (0, 1))
    source = solve.source(np.eye(3), np.ones(3))
    assert source.count("= lu_factors(") == 1
    assert "np.linalg.solve" not in source


def test_coincident_points_do_not_pull_and_close_ones_pull_exactly():
    points = np.array([[1e3, 0.0], [1e3, 0.0], [0.0, 0.0], [3e-14, 4e-14]])
    weights = np.array([1.0, 0, 0, 0, 0, 1])
    gradient = ad.grad(lambda x: weights @ distance.pdist(x))(points)
    np.testing.assert_allclose(gradient, [[0, 0], [0, 0], [-0.6, -0.8], [0.6, 0.8]], rtol=1e-14)


@pytest.mark.slow
def test_a_rotation_vector_has_its_curvature_at_zero():
    gradient = ad.grad(lambda r: Rotation.from_rotvec(r).apply([1.0, 0, 0])[0])
    _, curvature = ad.jvp(gradient, (np.zeros(3),), (np.ones(3),))
    np.testing.assert_allclose(curvature, [0, -1, -1], atol=1e-15)


@pytest.mark.parametrize("mode", ["reflect", "constant", "nearest", "mirror", "wrap"])
def test_a_kernel_longer_than_the_signal_folds_back_more_than_once(mode):
    weights = np.cos(np.arange(12.0))
    _, pullback = ad.vjp(lambda x: ndimage.correlate1d(x, weights, mode=mode), np.ones(3))
    matrix = ndimage.correlate1d(np.eye(3), weights, 0, mode=mode)
    np.testing.assert_allclose([pullback(row)[0] for row in np.eye(3)], matrix, atol=1e-14)


def test_a_filter_run_in_blocks_has_the_gradient_of_one_run():
    x = np.sin(np.arange(12.0))

    def in_blocks(b, a):
        state, total = np.zeros(3), 0.0
        for block in x.reshape(6, 2):
            y, state = signal.lfilter(b, a, block, zi=state)
            total += y @ y
        return total

    args = np.array([0.5, 0.2]), np.array([1.2, -0.3, 0.2, 0.1])
    whole = ad.grad(lambda b, a: np.sum(signal.lfilter(b, a, x) ** 2), (0, 1))(*args)
    for got, expected in zip(ad.grad(in_blocks, (0, 1))(*args), whole, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12)

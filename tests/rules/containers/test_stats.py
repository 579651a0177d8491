"""The distributions of scipy.stats."""

import warnings

import numpy as np
import pytest
from container_checks import check, is_typed, weighted
from scipy import stats

import adcompiler as ad
from adcompiler_rules.scipy.stats import univariate
from adcompiler_rules.scipy.stats.family import FAMILIES, Family

SHAPES = {
    **dict.fromkeys("norm cauchy laplace logistic gumbel_r gumbel_l expon rayleigh".split(), ()),
    **dict.fromkeys("halfnorm halfcauchy uniform".split(), ()),
    **dict.fromkeys("t weibull_min pareto gamma chi2 invgamma vonmises poisson".split(), (3.3,)),
    **dict.fromkeys("lognorm skewnorm invgauss bernoulli geom".split(), (0.6,)),
    **dict.fromkeys(["genextreme", "genpareto"], (-0.2,)),
    **{"f": (3.5, 7.0), "beta": (2.5, 1.7), "truncnorm": (-0.4, 1.8), "nbinom": (2.5, 0.4)},
    **{"binom": (7, 0.4), "betabinom": (7, 1.5, 2.5)},
}
POINTS = np.array([-np.inf, -3.0, -0.5, 0.0, 0.3, 0.5, 1.0, 1.7, 2.0, 7.0, 9.0, np.inf, np.nan])
SHARES = np.array([-0.1, 0.0, 1e-3, 0.3, 0.5, 0.9, 1.0, 1.1, np.nan])
MOMENTS = "mean", "var", "entropy"


def is_discrete(name):
    return isinstance(getattr(stats, name), stats.rv_discrete)


def methods_of(name):
    """Those that the family has a formula for."""
    family = type(FAMILIES[type(getattr(stats, name))])
    groups = {"logpdf": "logpdf pdf", "cdf": "cdf sf logcdf logsf", "ppf": "ppf isf"}
    groups |= {moment: moment for moment in MOMENTS}
    written = [x for x in groups if getattr(family, x) is not getattr(Family, x)]
    methods = " ".join(groups[x] for x in written)
    return (methods.replace("pdf", "pmf") if is_discrete(name) else methods).split()


def test_every_family_is_tested():
    assert {type(getattr(stats, name)) for name in SHAPES} == set(FAMILIES)


@pytest.mark.parametrize("name", SHAPES)
def test_values_are_scipys_at_the_edges_and_for_bad_parameters(name):
    distribution, good = getattr(stats, name), SHAPES[name]
    placings = [{}, {"loc": 1}] if is_discrete(name) else [{}, {"loc": -1, "scale": 2.0}]
    placings += [] if is_discrete(name) else [{"scale": 0.0}, {"scale": -1.0}]
    variants = [good, *([(-1.0, *good[1:]), (np.nan, *good[1:])] if good else [])]
    for method in methods_of(name):
        rule = getattr(univariate, method, None) or univariate.TAILS[method]
        points = [] if method in MOMENTS else [SHARES if method in ("ppf", "isf") else POINTS]
        if "pdf" in method or "pmf" in method:  # SciPy's value at infinity is an accident.
            points = [POINTS[~np.isinf(POINTS)]]
        if name == "skewnorm" and method in ("logcdf", "logsf"):
            points = [POINTS[np.abs(POINTS) < 3]]
        # SciPy's discrete logcdf gives 0 above the support even for bad parameters.
        for shapes in variants[:1] if is_discrete(name) and method == "logcdf" else variants:
            for placing in placings:
                with warnings.catch_warnings(action="ignore"):
                    expected = getattr(distribution, method)(*points, *shapes, **placing)
                    found = rule(distribution, *points, *shapes, **placing)
                message = f"{method} {shapes} {placing}"
                np.testing.assert_allclose(found, expected, 1e-9, 1e-13, err_msg=message)


def sum_of_methods(name):
    distribution, shapes = getattr(stats, name), SHAPES[name]
    fixed = [x for x in shapes if isinstance(x, int)]
    free = [x for x in shapes if isinstance(x, float)]
    calls = [(getattr(distribution, method), method) for method in methods_of(name)]
    calls = tuple((f, 0 if x in MOMENTS else 1 + (x in ("ppf", "isf"))) for f, x in calls)
    if name in ("cauchy", "halfcauchy"):
        calls = tuple(call for call in calls if call[1])
    counts = np.array([0, 0] if name == "bernoulli" else [1, 4])

    def discrete(*free):
        return sum(weighted(f(*[(), (counts,)][kind], *fixed, *free)) for f, kind in calls)

    def continuous(x, q, loc, scale, *free):
        points = (), (x,), (q,)
        return sum(weighted(f(*points[kind], *free, loc, scale=scale)) for f, kind in calls)

    if is_discrete(name):
        return discrete, free
    x = 0.2 + 1.3 * distribution.ppf([0.2, 0.7], *shapes)
    return continuous, [x, np.array([0.3, 0.8]), 0.2, 1.3, *free]


QUICK = "genextreme", "poisson"


@pytest.mark.parametrize(
    "name",
    [
        x if x in QUICK else pytest.param(x, marks=[pytest.mark.slow, pytest.mark.exhaustive])
        for x in SHAPES
    ],
)
def test_derivatives_in_every_parameter(name):
    f, args = sum_of_methods(name)
    check(f, *args)


def test_common_calls_are_typed():
    data = np.array([0.3, 1.4, 2.2])

    def loss(mu, sigma):
        prior = stats.gamma(2.0, scale=sigma).logpdf(mu) + stats.poisson.logpmf(3, mu)
        joint = stats.multivariate_normal.logpdf(data, cov=sigma * np.eye(3) + 0.1)
        return np.sum(stats.norm.logpdf(data, mu, sigma)) + prior + joint

    assert is_typed(loss, 0.7, 1.2)
    check(loss, 0.7, 1.2, order=2)


@pytest.mark.filterwarnings("error")
def test_points_outside_the_support_neither_warn_nor_spoil_the_gradient():
    ends = np.array([-1.0, 0.0, 0.8, np.inf])

    def f(s, scale):
        return weighted(stats.lognorm.cdf(ends, s, scale=scale) + stats.lognorm.pdf(ends[:3], s)[2])

    check(f, 0.5, 1.2)


@pytest.mark.parametrize("name", ["genextreme", "genpareto"])
def test_a_shape_of_zero_has_its_slope(name):
    distribution = getattr(stats, name)
    check(lambda c: weighted(distribution.logpdf([0.4, 2.0], c)) + distribution.ppf(0.9, c), 0.0)


@pytest.mark.parametrize(
    ("f", "edge", "slopes"),
    [
        (lambda mu: stats.poisson.pmf([0, 1, 2], mu), 0.0, [-1, 1, 0]),
        (lambda p: stats.binom.pmf([0, 1, 1000], 2000, p), 0.0, [-2000, 2000, 0]),
        (lambda p: stats.binom.pmf([1, 2, 3], 3, p), 1.0, [0, -3, 3]),
        (lambda p: stats.nbinom.pmf([0, 1, 2], 2, p), 1.0, [2, -2, 0]),
        (lambda p: stats.geom.pmf([1, 2, 3], p), 1.0, [1, -1, 0]),
        (lambda p: stats.geom.cdf([0, 1, 2], p), 1.0, [0, 1, 0]),
        (lambda p: stats.multinomial.pmf([[0, 3], [1, 2], [2, 1]], 3, [p, 1 - p]), 0.0, [-3, 3, 0]),
    ],
)
def test_a_mass_of_zero_has_its_slope(f, edge, slopes):
    value, pullback = ad.vjp(f, edge)
    np.testing.assert_allclose(value, f(edge), atol=1e-13)
    np.testing.assert_allclose([pullback(row)[0] for row in np.eye(3)], slopes, 1e-9, 1e-13)
    np.testing.assert_allclose(ad.jvp(f, (edge,), (1.0,))[1], slopes, 1e-9, 1e-13)


def test_the_entropy_of_students_distribution_tends_to_the_normal_one():
    value, slope = ad.value_and_grad(lambda scale: stats.t.entropy(np.inf, 0, scale))(2.0)
    assert (value, slope) == pytest.approx((stats.norm.entropy(0, 2.0), 0.5))


def test_other_distributions_use_their_own_formulas():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x, power):
            return (power + 1) * x**power

    ramp = Ramp(a=0.0, b=1.0)

    def f(x, c):
        return weighted(ramp.pdf(x, c, scale=2.0)) + stats.gompertz.logpdf(x[0], c=c)

    check(f, np.array([0.5, 1.5, 2.5, -1.0]), 1.4)


def test_draws_follow_location_and_scale():
    def f(loc, scale):
        rng = np.random.default_rng(1)
        frozen = stats.t(5, loc, scale).rvs(3, random_state=rng)
        return weighted(frozen) + stats.norm.rvs(loc, scale, random_state=rng) + rng.random()

    check(f, 0.3, 1.4)


def test_seeding_a_frozen_distribution_leaves_the_shared_one_alone():
    def f(loc):
        frozen = stats.norm(loc)
        frozen.random_state = 3
        return frozen.rvs() ** 2

    before = stats.norm.random_state
    check(f, 0.5)
    assert stats.norm.random_state is before


def test_a_wrong_call_raises_as_scipy_does():
    with pytest.raises(TypeError):
        ad.grad(lambda x: stats.gamma.logpdf(x))(1.0)


POINTS_2D = np.random.default_rng(0).normal(size=(4, 2))


@pytest.mark.parametrize("points", [POINTS_2D, POINTS_2D[:1], POINTS_2D[0]])
def test_distributions_of_vectors(points):
    def f(mean, cov, df):
        normal = stats.multivariate_normal(mean, cov)
        value = normal.logpdf(points) + stats.multivariate_t.logpdf(points, mean, cov, df)
        assert np.shape(value) == (() if points.size == 2 else (4,))
        return weighted(value) + normal.entropy()

    check(f, np.array([0.1, -0.2]), np.eye(2), 4.0)


def test_a_singular_covariance_raises_unless_it_is_allowed():
    def f(s, allow):
        return stats.multivariate_normal.logpdf(
            [1, 1], cov=s * np.ones((2, 2)), allow_singular=allow
        )

    with pytest.raises(np.linalg.LinAlgError):
        ad.grad(f)(1.0, False)
    check(lambda s: f(s, True), 1.0)


@pytest.mark.slow
def test_a_density_follows_its_subspace():
    def f(root, mean, z):
        cov, points = root @ root.T, mean + z @ root.T
        normal = stats.multivariate_normal(mean, cov, allow_singular=True)
        student = stats.multivariate_t.logpdf(points, mean, cov, 3)
        return weighted(normal.logpdf(points) + student) + normal.entropy() + normal.pdf(mean + 1)

    check(f, np.eye(3)[:, :2], np.array([0.1, 0.2, 0.3]), POINTS_2D, order=2)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_correlation_and_regression(alternative):
    def f(x, y):
        r, line = stats.pearsonr(x, y), stats.linregress(x, y, alternative=alternative)
        return weighted([*line, line.intercept_stderr, r.statistic, r[1], r.correlation])

    check(f, *POINTS_2D.T)


@pytest.mark.slow
@pytest.mark.parametrize(
    "statistic",
    [
        lambda x: stats.gaussian_kde(x)([0.3, 1.0]),
        lambda x: stats.gmean(x**2, weights=[1, 2, 3, 4]),
        lambda x: stats.moment(x, 3),
        lambda x: stats.iqr(x),
        lambda x: stats.multivariate_normal.rvs(x[:2], np.diag(x[2:] ** 2), random_state=1),
    ],
)
def test_what_is_followed_through_scipys_own_code(statistic):
    check(lambda x: weighted(statistic(x)), POINTS_2D[:, 0])

"""Draws whose shape is differentiated."""

import numpy as np
import pytest
from scipy import stats

import adcompiler as ad

DRAWS = {
    "gamma": (lambda rng, a: rng.gamma(a, 2.0, 4), lambda a: stats.gamma(a, scale=2.0)),
    "beta": (lambda rng, a: rng.beta(a, [0.5, 3 * a]), lambda a: stats.beta(a, [0.5, 3 * a])),
    "chisquare": (lambda rng, a: rng.chisquare(df=a), stats.chi2),
    "standard_t": (lambda rng, a: rng.standard_t(a, size=3), stats.t),
    "f": (lambda rng, a: rng.f(4, a, 3), lambda a: stats.f(4, a)),
    "power": (lambda rng, a: rng.power(a, 2), stats.powerlaw),
    "weibull": (lambda rng, a: rng.weibull(a, 2), stats.weibull_min),
    "rvs": (lambda rng, a: stats.invgamma.rvs(a, size=3, random_state=rng), stats.invgamma),
}
CASES = [pytest.param(x, marks=[] if x == "gamma" else pytest.mark.slow) for x in DRAWS]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("name", CASES)
def test_a_draw_keeps_its_quantile(name, make):
    (draw, family), plain, rng = DRAWS[name], make(0), make(0)
    drawn = draw(plain, 2.5)
    above, below = (family(2.5 + h).ppf(family(2.5).cdf(drawn)) for h in (1e-5, -1e-5))
    value, slope = ad.value_and_grad(lambda a: np.sum(draw(rng, a)))(2.5)
    assert (value, rng.random()) == (np.sum(drawn), plain.random())
    assert slope == pytest.approx(np.sum(above - below) / 2e-5, rel=1e-6)


@pytest.mark.slow
def test_the_mean_of_dirichlet_draws_has_the_slope_of_the_expected_value():
    def mean(alpha):
        return np.mean(np.random.default_rng(0).dirichlet(alpha, 20000)[:, 0])

    alpha = np.array([0.5, 2.0, 1.5])
    value, slope = ad.value_and_grad(mean)(alpha)
    assert value == pytest.approx(mean(alpha), rel=1e-13)
    np.testing.assert_allclose(slope, ([4.0, 0.0, 0.0] - alpha[0]) / 16, rtol=0.03)

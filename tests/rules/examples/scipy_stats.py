"""``scipy.stats``. Every family and its edges are checked in ``tests/rules/containers``."""

import numpy as np
from scipy import stats

NAMESPACE = {
    "stats": stats,
    "kde": stats.gaussian_kde([[0, 1, 0.5, 2], [1, 0, 0.7, 0.2]]),
    "counts": np.array([0, 1, 3]),
}
EXAMPLES = """
stats.norm.logpdf(z, y, s); stats.norm.pdf(z, loc=x); stats.norm.cdf(s, t, r); stats.norm.ppf(y, s)
stats.gamma.logcdf(y, s, scale=t); stats.weibull_min.sf(y, s); stats.lognorm.logsf(y, s)
stats.logistic.isf(y, s, t); stats.uniform.support(s, np.float64(2)); stats.beta.mean(s, y)
stats.expon.std(s, t)
stats.gamma.var(y, scale=s); stats.t.entropy(y, scale=s); stats.norm.freeze(s, t).logpdf(y)
stats.poisson.logpmf(counts, s); stats.binom.pmf(counts, 4, s); stats.geom.cdf(counts, s)
stats.nbinom.sf(counts, s, t); stats.geom.logsf(counts, s); stats.poisson.logcdf(counts, y)
stats.multivariate_normal.logpdf(u, y, M); stats.multivariate_normal.pdf(u, z[0], y)
stats.multivariate_normal.entropy(y, M); stats.multivariate_t.logpdf(u, y, M, s)
stats.multivariate_t.pdf(y, shape=M, df=3)
stats.multinomial.logpmf(counts, 4, y / y.sum(dtype=float))
stats.multinomial.pmf(counts, 4, y / y.sum(dtype=float))
stats.dirichlet.logpdf([0.5, 0.25, 0.25], y); stats.dirichlet.pdf(y[:2].astype(float) / 2, z[1])
stats.zscore(A, 1, 1); stats.skew(A, 1, False); stats.kurtosis(A, None, False, False); stats.sem(A)
stats.variation(z, 1); stats.gmean(y); stats.entropy(y); stats.entropy(z, y, 2, 1)
kde.logpdf(z); kde.evaluate(z)
"""

# One density of each family, by the shapes that it takes.
for shapes, names in {
    "": "cauchy laplace logistic gumbel_r gumbel_l expon rayleigh halfnorm halfcauchy uniform",
    "s, ": "t skewnorm vonmises weibull_min lognorm gamma chi2 invgamma invgauss",
    "t, ": "genextreme genpareto",
    "t / 2, 1 + s, ": "f beta truncnorm",
    "s, -2, ": "pareto",
}.items():
    EXAMPLES += "".join(f"stats.{name}.logpdf(y, {shapes}scale=1 + r)\n" for name in names.split())
EXAMPLES += """
stats.bernoulli.logpmf(1, s); stats.binom.logpmf(counts, 4, s); stats.betabinom.logpmf(1, 4, s, t)
stats.nbinom.logpmf(counts, s, t); stats.geom.logpmf(2, s); stats.pearsonr(v, w)[0]
stats.linregress(v, w)[0]
"""
EXCEPTIONS = {
    "real": "",
    "repetitive": r"^(?!stats.(norm.logpdf|poisson.logpmf|multivariate_normal.logpdf|zscore))",
    "dynamic": "kde|pearsonr|linregress",
    "odd_when_empty": "multi|dirichlet",
    "odd_on_integers": "multi|dirichlet",
}

"""Sample the posterior of a regression with Hamiltonian Monte Carlo.

The log density is written with `scipy.stats`, and the sampler calls its gradient 20,000 times. With
these priors the posterior is known exactly, which checks the draws. Pass a file name to draw both.
"""

import sys

import numpy as np
from scipy import stats

import adcompiler as ad

NAMES = "intercept", "slope", "variance"


def log_posterior(theta, x, y):
    """Up to a constant, for priors that are flat in the coefficients and in log sigma."""
    intercept, slope, log_sigma = theta
    return stats.norm.logpdf(y, intercept + slope * x, np.exp(log_sigma)).sum()


def sample(density_and_gradient, theta, rng, draws=2000, leaps=10):
    density, gradient = density_and_gradient(theta)
    chain, accepted = np.empty((draws, len(theta))), 0
    for i in range(draws):
        step = rng.uniform(0.01, 0.03)
        momentum = rng.standard_normal(len(theta))
        q, p, force = theta, momentum, gradient
        for _ in range(leaps):
            p = p + step / 2 * force
            q = q + step * p
            proposed, force = density_and_gradient(q)
            p = p + step / 2 * force
        if np.log(rng.random()) < proposed - density - (p @ p - momentum @ momentum) / 2:
            theta, density, gradient = q, proposed, force
            accepted += 1
        chain[i] = theta
    return chain, accepted / draws


def exact_marginals(x, y):
    line, freedom = stats.linregress(x, y), len(x) - 2
    squares = np.sum((y - line.intercept - line.slope * x) ** 2)
    return (
        stats.t(freedom, line.intercept, line.intercept_stderr),
        stats.t(freedom, line.slope, line.stderr),
        stats.invgamma(freedom / 2, scale=squares / 2),
    )


def plot(path, samples, marginals):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for panel, name, draws, exact in zip(panels, NAMES, samples, marginals, strict=True):
        _, edges, _ = panel.hist(draws, 35, density=True, label="draws")
        panel.plot(edges, exact.pdf(edges), label="exact")
        panel.set(xlabel=name, yticks=[])
    panels[-1].legend()
    figure.savefig(path)


def main():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    y = rng.normal(1.0 + 2.0 * x, 0.6)

    derivative = ad.value_and_grad(log_posterior)
    chain, acceptance = sample(lambda theta: derivative(theta, x, y), np.zeros(3), rng)
    intercepts, slopes, log_sigmas = chain[100:].T
    samples, marginals = (intercepts, slopes, np.exp(2 * log_sigmas)), exact_marginals(x, y)

    print(f"Accepted {acceptance:.0%} of the proposals.")
    assert acceptance > 0.95  # A wrong gradient leaves the draws right, and shows only here.
    for name, draws, exact in zip(NAMES, samples, marginals, strict=True):
        found, known = (f"{d.mean():.3f} ± {d.std():.3f}" for d in (draws, exact))
        print(f"  {name:10}{found}   (exactly {known})")
        assert stats.kstest(draws, exact.cdf).statistic < 0.05

    if len(sys.argv) > 1:
        plot(sys.argv[1], samples, marginals)


if __name__ == "__main__":
    main()

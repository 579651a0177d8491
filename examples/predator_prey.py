"""Calibrate an ODE model: four rates of a predator and its prey, from noisy counts of both.

The model calls SciPy's `solve_ivp` as usual. Its Jacobian drives `least_squares`, and then gives
the standard errors. Pass a file name to draw the fit.
"""

import sys

import numpy as np
from scipy import integrate, optimize

import adcompiler as ad

NAMES = "birth", "predation", "conversion", "death"
START, NOISE = [10.0, 4.0], 0.05


def growth(t, populations, birth, predation, conversion, death):
    prey, predators = populations
    return [prey * (birth - predation * predators), predators * (conversion * prey - death)]


def simulate(rates, years):
    run = integrate.solve_ivp(
        growth, (0.0, years[-1]), START, t_eval=years, args=tuple(rates), rtol=1e-8, atol=1e-8
    )
    return run.y


def residuals(rates, years, counts):
    return np.log(simulate(rates, years) / counts).ravel() / NOISE


def plot(path, years, counts, guess, fitted):
    import matplotlib.pyplot as plt

    t = np.linspace(0.0, years[-1], 300)
    for i, species in enumerate(["prey", "predators"]):
        plt.plot(years, counts[i], f"C{i}o", label=f"{species}, counted")
        plt.plot(t, simulate(guess, t)[i], f"C{i}:", label="first guess")
        plt.plot(t, simulate(fitted, t)[i], f"C{i}-", label="fit")
    plt.gca().set(xlabel="Year", ylabel="Population", ylim=(0, 20))
    plt.legend(ncols=2, loc="upper center")
    plt.savefig(path)


def main():
    truth, guess = np.array([1.1, 0.4, 0.1, 0.5]), np.array([1.0, 0.3, 0.12, 0.6])
    years = np.linspace(0.5, 15.0, 30)
    counts = simulate(truth, years) * np.random.default_rng(0).lognormal(0.0, NOISE, (2, 30))

    fit = optimize.least_squares(residuals, guess, ad.jacobian(residuals), args=(years, counts))
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac)))

    print(f"Fitted with {fit.njev} Jacobians:")
    for name, rate, error, true in zip(NAMES, fit.x, errors, truth, strict=True):
        print(f"  {name:11}{rate:.4f} ± {error:.4f}   (true value {true})")
    assert np.all(np.abs(fit.x - truth) < 3 * errors)

    differences = optimize.approx_fprime(fit.x, residuals, 1e-7, years, counts)
    gap = np.abs(fit.jac - differences).max() / np.abs(differences).max()
    print(f"The Jacobian is within {gap:.0e} of finite differences.")
    assert gap < 1e-4

    if len(sys.argv) > 1:
        plot(sys.argv[1], years, counts, guess, fit.x)


if __name__ == "__main__":
    main()

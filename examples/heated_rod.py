"""Recover how well a rod conducts heat along its length, from a few noisy thermometers.

The simulation is ordinary NumPy, with a loop and writes into arrays. adcompiler turns it into the
source of its gradient, which SciPy's optimiser then uses.
"""

import importlib.util
import timeit
from functools import partial

import numpy as np
from scipy import optimize

import adcompiler as ad

CELLS, STEPS, NOISE = 24, 400, 1e-3


def simulate(conductivity, heating):
    """The temperature of every second cell over time. The right end is held at zero."""
    u = np.zeros(len(conductivity) + 1)
    readings = np.zeros((len(heating), len(u) // 2))
    for t in range(len(heating)):
        u[0] = heating[t]
        flux = conductivity * (u[1:] - u[:-1])
        u[1:-1] += flux[1:] - flux[:-1]
        readings[t] = u[1::2]
    return readings


def misfit(conductivity, heating, measured):
    error = simulate(conductivity, heating) - measured
    roughness = np.diff(conductivity)
    return np.sum(error**2) + 0.01 * np.sum(roughness**2)


def milliseconds(function, *args):
    function(*args)  # The first call compiles.
    return 1e3 * min(timeit.repeat(partial(function, *args), number=5, repeat=5)) / 5


def main():
    truth = 0.3 + 0.12 * np.sin(np.linspace(0.0, 2.0 * np.pi, CELLS))
    heating = 1.0 + np.sin(np.arange(STEPS) / 20.0)
    measured = simulate(truth, heating)
    measured += np.random.default_rng(0).normal(0.0, NOISE, measured.shape)
    guess, data = np.full(CELLS, 0.25), (heating, measured)

    derivative = ad.value_and_grad(misfit)
    print(derivative.source(guess, *data))

    stable = [(0.01, 0.49)] * CELLS
    fit = optimize.minimize(derivative, guess, args=data, jac=True, bounds=stable)
    print(f"Fitted {CELLS} conductivities with {fit.nfev} gradients:")
    print(f"  misfit         {misfit(guess, *data):8.4f} -> {fit.fun:.4f}")
    print(
        f"  largest error  {np.abs(guess - truth).max():8.4f} -> {np.abs(fit.x - truth).max():.4f}"
    )
    assert np.abs(fit.x - truth).max() < 0.02

    calls = {
        "plain call, no gradient": misfit,
        "finite differences": lambda x, *rest: optimize.approx_fprime(x, misfit, 1e-7, *rest),
        'adcompiler, target="numpy"': derivative,
    }
    if importlib.util.find_spec("numba"):
        calls['adcompiler, target="numba"'] = ad.value_and_grad(misfit, target="numba")
    print("\nTime for one call:")
    for name, function in calls.items():
        print(f"  {name:28}{milliseconds(function, guess, *data):8.3f} ms")


if __name__ == "__main__":
    main()

"""Fit five ODE models with ``least_squares``, whose Jacobian comes from three sources.

    python benchmarks/ode_fits.py [MODEL ...] [--target numba] [--cpu-time]

Finite differences and adcompiler share one residual, which calls SciPy. Diffrax solves the same
equations to the same tolerances under ``jax.jit``, for the residual as well, and is left out if it
is not installed. Each time is that of a whole fit, and the best of up to three. The first call,
which compiles, is shown apart. The error is that of the parameter that is furthest off.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import integrate, optimize

import adcompiler as ad

RTOL, ATOL = 1e-8, 1e-10
REPEATS, SECONDS_TO_REPEAT = 3, 3.0


def predator_prey(xp, t, y, k):
    prey, predators = y
    meetings = prey * predators
    return xp.array([k[0] * prey - k[1] * meetings, k[2] * meetings - k[3] * predators])


def hires(xp, t, y, k):
    """The response of a plant to light (Schäfer, 1975)."""
    bound = k[6] * y[5] * y[7] - k[7] * y[6]
    return xp.array(
        [
            -k[0] * y[0] + k[1] * y[1] + k[2] * y[2] + 0.0007,
            k[0] * y[0] - (k[1] + k[2]) * y[1],
            -(k[0] + k[2]) * y[2] + k[1] * y[3] + k[4] * y[4],
            k[2] * y[1] + k[0] * y[2] - (k[1] + k[3]) * y[3],
            -(k[0] + k[4]) * y[4] + k[5] * (y[5] + y[6]),
            k[3] * y[3] + k[0] * y[4] - k[5] * y[5] - bound - k[8] * y[6],
            bound,
            -bound,
        ]
    )


AGES = np.arange(10)
CONTACTS = np.exp(-np.abs(AGES[:, None] - AGES) / 2) / 3


def epidemic(xp, t, y, k):
    """SEIR in ten age groups, each with its own susceptibility and recovery."""
    susceptible, exposed, infectious, _ = y.reshape(4, 10)
    infections = k[:10] * susceptible * (CONTACTS @ infectious)
    onsets, recoveries = k[20] * exposed, k[10:20] * infectious
    return xp.concatenate([-infections, infections - onsets, onsets - recoveries, recoveries])


def food_web(xp, t, y, k):
    """Generalized Lotka-Volterra equations, with every interaction unknown."""
    return y * (1 + 0.5 * xp.sin(t * (1 + AGES / 3)) - k.reshape(10, 10) @ y)


CELLS = np.linspace(0, 1, 200)
LAYERS = np.arange(199) * 10 // 199


def invasion(xp, t, u, k):
    """Fisher's equation by the method of lines, with a diffusivity for each of ten layers."""
    flux = k[LAYERS] * xp.diff(u) * 199**2
    return xp.diff(xp.concatenate([xp.zeros(1), flux, xp.zeros(1)])) + k[10] * u * (1 - u)


@dataclass
class Model:
    rate: Callable
    start: np.ndarray
    truth: np.ndarray
    times: np.ndarray
    method: str  # Of solve_ivp, or "odeint".
    is_stiff: bool = False


def models():
    rng = np.random.default_rng(0)
    chemistry = np.array([1.71, 0.43, 8.32, 0.69, 0.035, 0.43, 280, 1.81, 0.1])
    outbreak = np.concatenate([rng.uniform(0.4, 0.8, 10), rng.uniform(0.1, 0.2, 10), [0.25]])
    return [
        Model(
            predator_prey,
            np.array([10.0, 5.0]),
            np.array([1.1, 0.4, 0.1, 0.4]),
            np.linspace(0, 15, 40),
            "RK45",
        ),
        Model(
            hires,
            np.array([1, 0, 0, 0, 0, 0, 0, 0.0057]),
            chemistry,
            np.append(0, np.geomspace(0.05, 300, 40)),
            "odeint",
            is_stiff=True,
        ),
        Model(
            epidemic,
            np.repeat([0.99, 0.0, 0.01, 0.0], 10),
            outbreak,
            np.linspace(0, 90, 31),
            "DOP853",
        ),
        Model(
            food_web,
            rng.uniform(0.1, 2.0, 10),
            (np.eye(10) + rng.uniform(0.05, 0.2, (10, 10))).ravel(),
            np.linspace(0, 12, 61),
            "LSODA",
        ),
        Model(
            invasion,
            0.3 + 0.25 * np.cos(5 * np.pi * CELLS),
            np.append(rng.uniform(0.01, 0.03, 10), 2.0),
            np.linspace(0, 1, 11),
            "BDF",
            is_stiff=True,
        ),
    ]


def by_scipy(model):
    """The states, as a function of the logarithms of the parameters."""
    rate, start, times, method = partial(model.rate, np), model.start, model.times, model.method

    def states(logs):
        options = {"args": (np.exp(logs),), "rtol": RTOL, "atol": ATOL}
        if method == "odeint":
            return integrate.odeint(rate, start, times, tfirst=True, **options)
        return integrate.solve_ivp(rate, (0, times[-1]), start, method, times, **options).y.T

    return states


def by_diffrax(model, data):
    """The residual and its Jacobian."""
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)

    def residual(logs):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(partial(model.rate, jax.numpy)),
            diffrax.Kvaerno5() if model.is_stiff else diffrax.Tsit5(),
            0.0,
            model.times[-1],
            None,
            jax.numpy.asarray(model.start),
            jax.numpy.exp(logs),
            saveat=diffrax.SaveAt(ts=model.times),
            stepsize_controller=diffrax.PIDController(RTOL, ATOL),
            adjoint=diffrax.ForwardMode(),
            max_steps=100_000,
        )
        return (solution.ys - data).ravel()

    value, jacobian = jax.jit(residual), jax.jit(jax.jacfwd(residual))
    return lambda x: np.asarray(value(x)), lambda x: np.asarray(jacobian(x))


def measured(clock, residual, jacobian, guess, truth):
    """The seconds of the first call and of a fit, with the fit's error."""
    began = clock()
    residual(guess)
    if callable(jacobian):
        jacobian(guess)
    first, seconds = clock() - began, []
    while len(seconds) < REPEATS and sum(seconds) < SECONDS_TO_REPEAT:
        began = clock()
        fit = optimize.least_squares(residual, guess, jacobian, xtol=1e-6, gtol=1e-10)
        seconds.append(clock() - began)
    return first, min(seconds), np.abs(fit.x - truth).max()


def compare(model, target, clock):
    states, truth = by_scipy(model), np.log(model.truth)
    data, guess = states(truth), truth + 0.15 * np.cos(np.arange(len(truth)) * 2.4)

    def residual(logs):
        return (states(logs) - data).ravel()

    yield "differences", measured(clock, residual, "2-point", guess, truth)
    yield (
        "adcompiler",
        measured(clock, residual, ad.jacobian(residual, target=target), guess, truth),
    )
    if importlib.util.find_spec("diffrax"):
        yield "Diffrax", measured(clock, *by_diffrax(model, data), guess, truth)


if __name__ == "__main__":
    known = {model.rate.__name__: model for model in models()}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(known))
    parser.add_argument("--target", default="numpy", choices=["numpy", "numba"])
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(known):
        parser.error(f"there is no model {unknown.pop()!r}")
    timer = time.process_time if arguments.cpu_time else time.perf_counter
    for name in arguments.models or known:
        chosen = known[name]
        print(
            f"{name}: {len(chosen.start)} states, {len(chosen.truth)} parameters, {chosen.method}"
        )
        for source, (first, seconds, error) in compare(chosen, arguments.target, timer):
            print(f"  {source:12}{seconds:8.3f} s   first call{first:6.2f} s   error {error:.0e}")

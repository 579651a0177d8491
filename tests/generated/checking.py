"""Hold a generated program's derivatives, on every route, to what plain calls of it do."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from oracle import (
    Outcome,
    Point,
    UnfitError,
    loaded,
    mapped,
    numbers,
    outline,
    slope,
)
from routes import ROUTES, TARGETS, taking

import adcompiler as ad

MODES = "forward", "reverse"
ROUNDING = 1e-10  # between two exact computations
DIFFERENCING = 1e-8  # between an exact derivative and finite differences


@dataclass
class Trial:
    point: Point
    plain: Outcome
    slope: np.ndarray | None
    # As the first route found them.
    tangent: np.ndarray | None = None
    gradient: np.ndarray | None = None


def check(program, **options):
    with loaded(program) as f:
        options["repeated"] = program.keeps_state
        return check_function(f, program.reverse, program.seed, program.strided, **options)


def check_function(
    f,
    reverse="grad",
    seed=0,
    strided=False,
    routes=ROUTES,
    jit=False,
    order=1,
    native=MODES,
    repeated=False,
):
    """Raise AssertionError for a fault, CompileError for a refusal, or UnfitError.

    The names of the parameters say what to pass, as in ``Point``. With ``order=2`` it is the
    gradient that is differentiated. ``native`` gives the modes for the costliest route. A
    ``repeated`` call follows one at the same point. Returns the counts of ``taking`` under
    ``(route, what)``, and under ``"raising"`` that of the points where ``f`` raises.
    """
    points = [Point(f, seed, strided, n, repeated) for n in (3, 2, 1, 0)]
    if order == 2:
        f = ad.grad(f if reverse == "grad" else first_of(f), points[0].variables)
        reverse = "vjp"
    trials = trials_at(f, points)
    seen = Counter(raising=sum(trial.slope is None for trial in trials))
    for route in routes:
        modes = native if route == "native" else MODES
        with taking(route, jit) as counts:
            # The first point comes again, for the code that has learnt from the others.
            for trial in trials + trials[: route == "default"]:
                try:
                    if "forward" in modes:
                        check_forward(f, trial, TARGETS[route])
                    if "reverse" in modes:
                        check_reverse(f, trial, TARGETS[route], reverse)
                except Exception as error:
                    error.add_note(f"on the {route} route, with n={trial.point.n}")
                    error.routes = tuple(dict.fromkeys([routes[0], route]))  # enough to repeat it
                    raise
        seen.update({(route, what): count for what, count in counts.items()})
    return seen


def first_of(f):
    def first(*args):
        return f(*args)[0]

    # What the compiler learns of one program's wrapper must not decide the route of the next.
    first.__code__ = first.__code__.replace()
    return first


def trials_at(f, points):
    """A trial for each point where the program raises or is smooth. It must be smooth at one."""
    trials, reason = [], "always raises"
    for point in points:
        plain = point.observe(f)
        if isinstance(plain.error, ad.CompileError):
            raise plain.error
        try:
            trials.append(Trial(point, plain, None if plain.error else slope(f, point, plain)))
        except UnfitError as error:
            reason = str(error)
    if all(trial.slope is None for trial in trials):
        raise UnfitError(reason)
    return trials


def check_forward(f, trial, target):
    tangents = trial.point.tangents()
    outcome = trial.point.observe(lambda *args: ad.jvp(f, args, tangents, target=target))
    assert_like_plain_call(outcome, trial.plain, "jvp")
    assert_close(tangents, trial.point.tangents(), 0, "the tangents given to jvp")
    if trial.slope is not None:
        tangent = with_zeros(outcome.result[1], trial.plain.result)
        assert outline(tangent) == outline(trial.plain.result), "the tangent's structure"
        assert_close(tangent, trial.slope, DIFFERENCING, "jvp and finite differences")
        if trial.tangent is None:
            trial.tangent = numbers(tangent)
        assert_close(tangent, trial.tangent, ROUNDING, "jvp here and on the first route")


def with_zeros(tangent, value):
    """An integer, such as a sum of nothing, may have None for its tangent."""
    if type(value) is tuple:
        return tuple(with_zeros(*pair) for pair in zip(tangent, value, strict=True))
    is_whole = np.asarray(value).dtype.kind in "biu"
    return 0 * value if tangent is None and is_whole else tangent


def check_reverse(f, trial, target, mode):
    point = trial.point
    if mode == "grad":
        derivative = ad.value_and_grad(f, point.variables, target=target)
    else:
        derivative = partial(ad.vjp, f, argnums=point.variables, target=target)
    outcome = point.observe(derivative)
    assert_like_plain_call(outcome, trial.plain, mode)
    if trial.slope is None:
        return
    cotangent, gradient = 1.0, outcome.result[1]
    if mode == "vjp":
        cotangent, gradient = pulled_back(*outcome.result, outcome.args)
        gradient = tuple(gradient[k] for k in point.variables)
    assert outline(gradient) == outline(tuple(point.args()[k] for k in point.variables))
    gradient, weights = numbers(gradient), numbers(cotangent)
    scale = 1 + np.abs(gradient).sum()
    along = gradient @ numbers(point.tangents()) / scale
    assert_close(along, weights @ trial.slope / scale, DIFFERENCING, f"{mode} and differences")
    if trial.tangent is not None:
        assert_close(along, weights @ trial.tangent / scale, ROUNDING, f"{mode} and jvp")
    if trial.gradient is None:
        trial.gradient = gradient
    assert_close(gradient, trial.gradient, ROUNDING, f"{mode} here and on the first route")


def pulled_back(value, pullback, args):
    """A cotangent and its gradients, which neither later writes nor a first call may change."""
    rng = np.random.default_rng(0)
    cotangent = mapped(lambda leaf: rng.uniform(0.5, 1.5, np.shape(leaf) or None), value)
    mapped(lambda leaf: isinstance(leaf, np.ndarray) and leaf.fill(7.0), (value, args))
    first = numbers(pullback(cotangent))
    gradients = pullback(cotangent)
    assert_close(gradients, first, ROUNDING, "two calls of a pullback")
    return cotangent, gradients


def assert_like_plain_call(outcome, plain, mode):
    if isinstance(outcome.error, ad.CompileError):
        raise outcome.error
    if outcome.raised != plain.raised:
        message = f"{mode} raised {outcome.raised}, and a plain call {plain.raised}"
        raise AssertionError(message) from outcome.error
    assert outcome.printed == plain.printed, f"the output of {mode} and of a plain call differ"
    pairs = [(outcome.args, plain.args, "arguments"), (outcome.scratch, plain.scratch, "global")]
    pairs += [] if plain.error else [(outcome.result[0], plain.result, "value")]
    for found, expected, what in pairs:
        assert outline(found) == outline(expected), f"the structure of the {what} after {mode}"
        assert_close(found, expected, ROUNDING, f"the {what} after {mode} and a plain call")


def assert_close(found, expected, tolerance, what):
    found, expected = numbers(found), numbers(expected)
    bound = tolerance * (1 + np.abs(expected).max())
    if found.shape != expected.shape or not np.all(np.abs(found - expected) <= bound):
        raise AssertionError(f"{what} differ:\n{found}\n{expected}")

"""Check derivatives against finite differences, and find where they stop being finite."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from adcompiler.api.flattening import flatten
from adcompiler.api.operators import Function, jvp, vjp
from adcompiler.nans import marks
from adcompiler.objects import structures
from adcompiler.objects.structures import Path, float_leaves, map_floats
from adcompiler_rules.arrays import is_array, is_device, on_host, placed_like

T = TypeVar("T")
Vector = NDArray[Any]

_MOST_GROUPS = 16  # The floats and arrays of an argument are moved in at most this many groups.
_SHRINK = 3.3  # Not a power of two, for which rounding errors of successive steps would agree.


def debug_nans() -> AbstractContextManager[None]:
    """Open a ``with`` block in which a derivative that is not finite raises FloatingPointError.

    So does zero times an infinite slope, which otherwise counts as zero. The error names the first
    line, in the order of the sweep, at which a derivative stopped being finite. In reverse mode
    that can be a later line than the one that made a NaN value. What does not reach the result is
    no error, such as the branch that ``np.where`` does not take.

    Inside the block a reverse sweep runs twice, and the checks run on NumPy whatever the target.
    Code outside it, and in other threads, has no checks. For a function on the dynamic route, call
    ``vjp`` itself inside the block as well as its pullback, or the error has no line.
    """
    return marks.debugging()


def check_grads(
    f: Function, args: Sequence[Any], order: int = 1, *, target: str | None = None
) -> None:
    """Compare forward and reverse mode with finite differences, along random directions.

    The step and the tolerance adapt to the function. Expect the check to catch relative errors
    above about 1e-5 in double precision, and 1e-2 in single. At a kink, finite differences need not
    agree with the derivative, so move the point.

    Args:
        f: Any callable. It runs many times, on copies of ``args``, so it may write to its arguments
            or draw from a generator among them.
        args: A tuple of its arguments. Every float and float array in them is moved.
        order: The highest order to check. With 2, both modes of both derivatives are checked too.
        target: As for ``grad``.

    Raises:
        AssertionError: A derivative is off. The message names the argument.
    """
    if not isinstance(args, (tuple, list)):
        raise TypeError("args must be a tuple, as in check_grads(f, (x,))")
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order must be a positive integer, not {order!r}")
    checker = _Checker(tuple(args), _names(f, len(args)), target)
    if not checker.variables:
        raise TypeError("no argument holds a float: pass floats (3.0, not 3) or float arrays")
    checker.check(f, order, "the function")


class _Estimate(NamedTuple):
    slope: Vector
    tolerance: Vector


class _Checker:
    def __init__(self, args: tuple[Any, ...], names: list[str], target: str | None) -> None:
        self.args, self.names, self.target = args, names, target
        self.variables = [k for k, x in enumerate(args) if structures.holds_variables(x, names[k])]
        self.random = np.random.default_rng(0)

    def check(self, f: Function, order: int, subject: str) -> None:
        value, pullback = vjp(f, *self._copies(), target=self.target)
        outputs = [path for path, _ in float_leaves(value)]
        cotangent = map_floats(value, lambda _, leaf: self._noise(leaf))
        weights, gradients = _gathered(cotangent, outputs), pullback(cotangent)
        precision = _precision((value, self.args))
        for place in self.variables:
            arg = self.args[place]
            inputs = [path for path, _ in float_leaves(arg)]
            for group in _groups(inputs):
                direction = self._direction(arg, group)
                tangents = [direction if k == place else None for k in range(len(self.args))]
                forward = _gathered(
                    jvp(f, self._copies(), tangents, target=self.target)[1], outputs
                )
                reverse = _dot(_gathered(gradients[place], inputs), _gathered(direction, inputs))
                along = self._along(f, place, _gathered(direction, inputs), outputs)
                slope, tolerance = _differences(along, precision)
                problems = [
                    _mismatch("forward", forward, slope, tolerance),
                    _mismatch("reverse", reverse, _dot(weights, slope), abs(weights) @ tolerance),
                ]
                if any(problems):
                    raise AssertionError(
                        f"the derivative of {subject} with respect to {self._name(place, group)} "
                        f"is off along a random direction: {'; '.join(filter(None, problems))}"
                    )
        if order > 1:
            for mode, derivative in self._derivatives(f, cotangent):
                self.check(derivative, order - 1, f"the {mode} derivative of {subject}")

    def _derivatives(self, f: Function, cotangent: Any) -> list[tuple[str, Function]]:
        target = self.target
        tangents = tuple(
            map_floats(arg, lambda _, leaf: self._noise(leaf)) if k in self.variables else None
            for k, arg in enumerate(self.args)
        )

        def forward(*args: Any) -> Any:
            return jvp(f, args, tangents, target=target)[1]

        def reverse(*args: Any) -> Any:
            return vjp(f, *args, target=target)[1](cotangent)

        return [("forward", forward), ("reverse", reverse)]

    def _copies(self) -> list[Any]:
        """Each argument apart, with its counters and random generators as they were at first."""
        return [copy.deepcopy(arg, _uncopied(arg)) for arg in self.args]

    def _noise(self, model: Any, scale: float = 1.0) -> Any:
        """Random numbers of the model's class, shape and dtype, none of them near zero."""
        size = (2, *np.shape(model))
        real, imaginary = (
            scale * self.random.uniform(0.5, 1.0, size) * self.random.choice([-1, 1], size)
        )
        noise = np.asarray(real + 1j * imaginary if np.iscomplexobj(model) else real)
        return (
            placed_like(noise.astype(model.dtype), model)
            if is_array(model) or is_device(model)
            else type(model)(noise)
        )

    def _direction(self, arg: Any, group: list[Path]) -> Any:
        """It moves the leaves in ``group``, each in proportion to its size."""

        def part(path: Path, leaf: Any) -> Any:
            sizes = np.abs(np.ravel(on_host(leaf)))
            size = float(np.max(sizes, initial=0.0, where=np.isfinite(sizes))) or 1.0
            return self._noise(leaf, size if path in group else 0.0)

        return map_floats(arg, part)

    def _along(
        self, f: Function, place: int, direction: Vector, outputs: list[Path]
    ) -> Callable[[float], Vector]:
        def at(step: float) -> Vector:
            args = self._copies()
            vector, unflatten = flatten(args[place])
            args[place] = unflatten(vector + placed_like(step * direction, vector))
            return _gathered(f(*args), outputs)

        return at

    def _name(self, place: int, group: list[Path]) -> str:
        name = self.names[place]
        parts = [structures.describe(name, self.args[place], path) for path in group]
        span = parts[0] if len(parts) == 1 else f"{parts[0]} to {parts[-1]}"
        return f"argument {place} ({span})"


def _differences(at: Callable[[float], Vector], precision: float) -> _Estimate:
    """The slope at 0, by the step whose estimate agrees best with those on either side of it."""
    estimates = []
    for (before, _), (slope, noise), (after, _) in _triples(_extrapolations(at, precision)):
        size, error = _largest(slope), abs(slope - before) + abs(slope - after) + noise
        tolerance = 10 * error + precision ** (1 / 3) * abs(slope) + precision**0.5 * size
        doubt = _largest(error) / size if size else np.inf
        estimates.append((doubt, _Estimate(slope, tolerance)))
        if doubt < precision**0.5:
            break
    if not estimates:
        raise AssertionError("the function is not finite near these arguments")
    return min(estimates, key=lambda estimate: estimate[0])[1]


def _extrapolations(
    at: Callable[[float], Vector], precision: float
) -> Iterator[tuple[Vector, Vector]]:
    """Richardson's estimates from ever smaller steps, each with its rounding error."""
    step, coarse = precision ** (1 / 20), None
    while (step := step / _SHRINK) > precision ** (3 / 4):
        try:
            with np.errstate(all="ignore"):
                above, below = at(step), at(-step)
        except (ValueError, ArithmeticError):  # The step has left the function's domain.
            coarse = None
            continue
        masked = np.isinf(above) & (above == below)
        above[masked] = below[masked] = 0.0
        is_finite = np.isfinite(above).all() and np.isfinite(below).all()
        slope = (above - below) / (2 * step) if is_finite else None
        if slope is not None and coarse is not None:
            yield slope + (slope - coarse) / (_SHRINK**2 - 1), precision * abs(above) / step
        coarse = slope


def _triples(items: Iterator[T]) -> Iterator[tuple[T, T, T]]:
    return ((first, middle, last) for (first, middle), (_, last) in pairwise(pairwise(items)))


def _mismatch(mode: str, found: Any, expected: Any, tolerance: Any) -> str | None:
    found, expected = np.ravel(found), np.ravel(expected)
    wrong = np.flatnonzero(~(abs(found - expected) <= tolerance))
    if not len(wrong):
        return None
    first = wrong[0]
    return f"{mode} mode gives {found[first]:.8g}, and finite differences {expected[first]:.8g}"


def _gathered(tree: Any, paths: list[Path]) -> Vector:
    """The leaves at ``paths`` as one vector, in at least double precision."""
    return np.concatenate(
        [np.empty(0), *(np.ravel(on_host(structures.leaf_at(tree, x))) for x in paths)]
    )


def _dot(first: Vector, second: Vector) -> float:
    return float(np.vdot(first, second).real)


def _largest(values: Vector) -> float:
    return float(np.max(abs(values), initial=0.0))


def _precision(tree: Any) -> float:
    """The rounding error of the narrowest float in the structure."""
    narrow = [float(np.finfo(np.result_type(leaf)).eps) for _, leaf in float_leaves(tree)]
    return max([float(np.finfo(float).eps), *narrow])


def _groups(paths: list[Path]) -> list[list[Path]]:
    size = -(-len(paths) // _MOST_GROUPS)
    return [paths[start : start + size] for start in range(0, len(paths), size)]


def _uncopied(arg: Any) -> dict[int, Any]:
    """A memo for ``deepcopy`` with what cannot be copied, such as a C function or a file."""
    memo = {}
    for _, part in structures.walk(arg):
        if not (
            structures.children(part) or structures.is_float_leaf(part) or inspect.ismethod(part)
        ):
            try:
                copy.copy(part)
            except (TypeError, ValueError):
                memo[id(part)] = part
    return memo


def _names(f: Function, count: int) -> list[str]:
    try:
        parameters = inspect.signature(f).parameters.values()
    except (TypeError, ValueError):
        return [f"args[{place}]" for place in range(count)]
    names = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
    return [*names, *(f"args[{place}]" for place in range(len(names), count))]

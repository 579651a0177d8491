"""What plain calls of a generated program do, and their slopes by finite differences."""

import contextlib
import hashlib
import inspect
import io
import linecache
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import surroundings
import vocabulary
from vocabulary import Box

CONSTANTS = "n", "buffer", "gain", "factors"
USER_CODE = "<generated", vocabulary.__file__, surroundings.__file__
USER_CODE += (str(Path(__file__).parents[1] / "regressions"),)
GAINS = True, np.float32(0.5), 2, 0.5  # For each n, as are these:
FACTORS = [1.0, 0.5, 2.0, 0.0], [1, 2.0, 0, 1], [1, 2, 0, 1], [1, 0.5, 2, 0]
STEP = 2.0**-12
LARGEST = 1e3


class UnfitError(Exception):
    """Plain calls cannot settle what the program's derivative is."""


def fingerprint(program):
    return hashlib.sha256(program.source.encode()).hexdigest()[:16]


@contextlib.contextmanager
def loaded(program):
    name, namespace = f"<generated {fingerprint(program)}>", {"__name__": "generated"}
    linecache.cache[name] = len(program.source), None, program.source.splitlines(True), name
    exec(compile(program.source, name, "exec"), namespace)
    try:
        yield namespace["f"]
    finally:
        linecache.cache.pop(name, None)


def mapped(function, tree):
    """The structure, with the function applied to each number and array in it."""
    if isinstance(tree, Box):
        return Box(**mapped(function, vars(tree)))
    if isinstance(tree, dict):
        return {key: mapped(function, tree[key]) for key in sorted(tree)}
    if isinstance(tree, (tuple, list)):
        return type(tree)(mapped(function, part) for part in tree)
    return None if tree is None else function(tree)


def numbers(tree):
    """Every number in a structure, as one new vector."""
    found = []
    mapped(lambda leaf: found.extend(np.ravel(leaf).tolist()), tree)
    return np.array(found, float)


def outline(tree):
    """The classes and shapes in a structure. All scalars are alike."""
    return mapped(lambda x: (x.shape, x.dtype) if isinstance(x, np.ndarray) else "scalar", tree)


@dataclass
class Outcome:
    result: Any
    error: Exception | None
    printed: str  # And the other effects that leave no float.
    args: tuple
    scratch: np.ndarray  # All that is global.

    @property
    def raised(self):
        """The exception's type and message, and the line of the user's that it came from."""
        if self.error is None:
            return None
        frames = traceback.walk_tb(self.error.__traceback__)
        places = [(frame.f_code.co_filename, line) for frame, line in frames]
        own = [x for x in places if x[0].startswith(USER_CODE)]
        return type(self.error), str(self.error), own[-1:]


def observe(function, args, earlier=None):
    """The outcome of a call, which follows one with the ``earlier`` arguments if there are any."""
    for state in vocabulary.PLANT, vocabulary.CACHE:
        vars(state).clear()
        state.__init__()
    if earlier is not None:
        _outcome(function, earlier)
    return _outcome(function, args)


def _outcome(function, args):
    vocabulary.SCRATCH[:] = 0.1, 0.2, -0.3, 0.4
    surroundings.reset()
    result = error = None
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            result = function(*args)
        except Exception as caught:
            error = caught
    scratch = numbers([vocabulary.SCRATCH, vars(vocabulary.PLANT), surroundings.state()])
    return Outcome(result, error, output.getvalue() + surroundings.events(), args, scratch)


class Point:
    """Arguments for a program and a direction from them. Each request gives new memory."""

    def __init__(self, f, seed, strided, n, repeated=False):
        self.repeated = repeated
        self.names, self.n, self.strided = list(inspect.signature(f).parameters), n, strided
        self.variables = tuple(k for k, name in enumerate(self.names) if name not in CONSTANTS)
        rng = np.random.default_rng([seed, n])
        self._centre, self._direction = rng.uniform(-1, 1, (2, 37))

    def args(self, step=0.0):
        return self._built(self._centre + step * self._direction)

    def observe(self, function, step=0.0):
        return observe(function, self.args(step), self.args() if self.repeated else None)

    def tangents(self):
        parts = self._built(self._direction)
        return tuple(x if k in self.variables else None for k, x in enumerate(parts))

    def _built(self, pool):
        def vector(start):
            part = pool[start : start + 4]
            return np.repeat(part, 2)[::2] if self.strided else part.copy()

        makers = {
            "s": lambda: float(pool[0]),
            "x": lambda: vector(1),
            "y": lambda: vector(5),
            "m": lambda: pool[9:25].reshape(4, 4).copy("F" if self.strided else "C"),
            "items": lambda: pool[25:27].tolist(),
            "table": lambda: {"size": float(pool[27]), "data": vector(28)},
            "box": lambda: Box(float(pool[32]), vector(33)),
            "buffer": lambda: np.array([0.6, -0.2, 0.8, -0.9]),
            "gain": lambda: GAINS[self.n],
            "factors": lambda: FACTORS[self.n].copy(),
            "n": lambda: self.n,
        }
        return tuple(makers[name]() for name in self.names)


def slope(f, point, plain):
    """The derivative of the value's numbers along the point's direction, good to about 1e-9.

    Two estimates of fourth order must agree, which they do not near a kink or a jump. Their even
    parts must agree with the value too, since central differences cannot see a kink at the centre.
    """
    centre = numbers(plain.result)
    if not np.all(np.abs(numbers([centre, plain.args])) < LARGEST):
        raise UnfitError("large values")
    odd, even = [], []
    for step in STEP, 2 * STEP, 4 * STEP:
        ahead, behind = (point.observe(f, x) for x in (step, -step))
        if ahead.error or behind.error:
            raise UnfitError("not smooth")
        ahead, behind = numbers(ahead.result), numbers(behind.result)
        odd.append((ahead - behind) / (2 * step))
        even.append((ahead + behind - 2 * centre) / step)
    fine, coarse = (4 * odd[0] - odd[1]) / 3, (4 * odd[1] - odd[2]) / 3
    scale = 1 + np.abs(fine).max()
    if np.abs(fine - coarse).max() > 1e-8 * scale or np.abs(2 * even[0] - even[1]).max() > 1e-5:
        raise UnfitError("not smooth")
    return fine

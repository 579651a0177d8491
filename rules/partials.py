"""Partials that NumPy, ``math`` and the operators share. Each takes the arguments, then ``y``."""

import math
from typing import Any

import numpy as np

from adcompiler_rules.helpers import cast
from adcompiler_rules.primitives import times

LN2, LN10 = math.log(2), math.log(10)
TWO_BY_ROOT_PI = 2 / math.sqrt(math.pi)
DEGREE = math.pi / 180


def widened(x: Any, y: Any) -> Any:
    """x with the precision of y, if it is a float that has less."""
    own, wanted = np.result_type(x), np.result_type(y)
    return cast(x, wanted) if own.kind in "fc" and own.itemsize < wanted.itemsize else x


ADD = (lambda a, b, y: 1, lambda a, b, y: 1)
SUBTRACT = (lambda a, b, y: 1, lambda a, b, y: -1)
MULTIPLY = (lambda a, b, y: b, lambda a, b, y: a)
(SQUARE,) = (lambda a, b, y: 2 * a,)  # Of a * a, in its one operand.
DIVIDE = (lambda a, b, y: 1 / widened(b, y), lambda a, b, y: -y / b)

# The slope of x ** 0, and that of 0 ** n in n, are zero although a factor is infinite.
POWER = (
    lambda x, n, y: times(n, x ** (n - 1)),
    lambda x, n, y: times(y, np.log(cast(x, np.result_type(y)))),
)

# Every kind of remainder is a - q * b, for an integer q that is constant between the jumps.
REMAINDER = (lambda a, b, y: 1, lambda a, b, y: (y - a) / b)

COPYSIGN = (lambda a, b, y: np.sign(a) * np.copysign(1.0, y), None)

# Dividing twice by the radius overflows later than dividing by its square.
ARCTAN2 = (
    lambda a, b, y: b / np.hypot(a, b) / np.hypot(a, b),
    lambda a, b, y: -(a / np.hypot(a, b)) / np.hypot(a, b),
)


def absolute(x: Any, y: Any) -> Any:
    return times(np.conjugate(x), 1 / y) if np.iscomplexobj(x) else np.sign(x)

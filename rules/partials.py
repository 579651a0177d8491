"""Partials that NumPy, ``math`` and the operators share. Each takes the arguments, then ``y``.

A slope can leave the range of floats although the derivative does not: in ``log(1 / b)`` at
``b = 1e200``, the quotient has a slope of -1e-400 and a cotangent of 1e200. Such a slope is given
as factors, here ``(1 / b, -y)``, which meet the derivative one at a time. A tangent goes from first
to last and a cotangent from last to first, so that halfway either is that of a relative change.
"""

import math
import operator
from typing import Any

import numpy as np

from adcompiler_rules.helpers import cast, is_constant, where
from adcompiler_rules.primitives import knows_rank, select, tanh_slope, times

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
DIVIDE = (lambda a, b, y: 1 / widened(b, y), lambda a, b, y: (1 / widened(b, y), -y))


def power_slope(x: Any, n: Any, y: Any, power: Any = operator.pow) -> Any:
    """Only for a negative n can ``x ** (n - 1)`` be further out of range than both x and y."""
    is_falling = (np.real(n) if np.iscomplexobj(n) else n) < 0
    if is_constant(n):
        return (1 / widened(x, y), n * y) if is_falling else times(n, power(x, n - 1))
    if knows_rank(y) and not isinstance(y, np.ndarray) and np.result_type(y) == np.float64:
        # Python's numbers are many times quicker than NumPy's, so they stay as they are.
        lowered = n - select(is_falling, 0, 1)
        return 1 / select(is_falling, float(x), 1.0), times(n, power(x, lowered))
    return 1 / where(is_falling, widened(x, y), 1), times(n, power(x, where(is_falling, n, n - 1)))


# The slope of x ** 0, and that of 0 ** n in n, are zero although a factor is infinite.
POWER = (
    power_slope,
    lambda x, n, y: times(y, np.log(cast(x, np.result_type(y)))),
)

# Every kind of remainder is a - q * b, for an integer q that is constant between the jumps.
REMAINDER = (lambda a, b, y: 1, lambda a, b, y: (y - a) / b)

COPYSIGN = (lambda a, b, y: np.sign(a) * np.copysign(1.0, y), None)

ARCTAN2 = (
    lambda a, b, y: (1 / np.hypot(a, b), b / np.hypot(a, b)),
    lambda a, b, y: (1 / np.hypot(a, b), -(a / np.hypot(a, b))),
)


def absolute(x: Any, y: Any) -> Any:
    return times(np.conjugate(x), 1 / y) if np.iscomplexobj(x) else np.sign(x)


def tanh(x: Any, y: Any) -> Any:
    if not np.iscomplexobj(y):
        return tanh_slope(x, y)
    decayed = np.exp(where(np.real(x) < 0, 2 * x, -2 * x))
    return 4 * decayed / (1 + decayed) ** 2


def tan(x: Any, y: Any) -> Any:
    return tanh(1j * x, y) if np.iscomplexobj(y) else 1 + y * y


# On a branch cut, the sign of a zero in x chooses the side. Arithmetic on x can lose that sign, so
# the slopes of complex inverses come from the result.


def arcsin(x: Any, y: Any) -> Any:
    return 1 / (np.cos(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


def arccos(x: Any, y: Any) -> Any:
    return -1 / (np.sin(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


def arcsinh(x: Any, y: Any) -> Any:
    return 1 / (np.cosh(y) if np.iscomplexobj(y) else np.hypot(x, 1))


def arccosh(x: Any, y: Any) -> Any:
    return 1 / (np.sinh(y) if np.iscomplexobj(y) else np.sqrt(x - 1) * np.sqrt(x + 1))


def arctan(x: Any, y: Any) -> Any:
    if np.iscomplexobj(y):
        return 1 / (1 - 1j * x), 1 / (1 + 1j * x)
    return (1 / np.hypot(x, 1),) * 2


def arctanh(x: Any, y: Any) -> Any:
    return 1 / (1 - x), 1 / (1 + x)

"""``scipy.special``."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_array, as_inexact, as_operand, as_result, normalize_axes
from adcompiler_rules.partials import TWO_BY_ROOT_PI
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, elementwise

ROOT_TAU = math.sqrt(math.tau)

# Logistic functions

elementwise(special.expit, lambda x, y: y * (1 - y))
elementwise(special.log_expit, lambda x, y: special.expit(-x))
elementwise(special.logit, lambda p, y: 1 / (p * (1 - p)))


def safe_shift(a: Any, axis: Any) -> Any:
    """What to subtract from ``a`` so that ``exp`` cannot overflow.

    Any number near the maximum would do. A rounded one has no derivative to compute.
    """
    if np.iscomplexobj(a):
        unsupported("the argument is complex")
    peak = np.rint(np.max(a, axis=axis, keepdims=True))
    return np.where(np.isfinite(peak), peak, 0)


@composite(special.logsumexp)
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = np.atleast_1d(as_inexact(as_array(a)))
    if b is None:
        shift = safe_shift(a, axis)
        terms = np.exp(a - shift)
    else:
        b = as_operand(b)
        shift = safe_shift(np.where(b != 0, a, -np.inf), axis)
        terms = times(b, np.exp(a - shift))
    if not keepdims:
        axes = normalize_axes(axis, shift.ndim)
        shift = shift[tuple([0 if k in axes else slice(None) for k in range(shift.ndim)])]
    return as_result(np.log(np.sum(terms, axis=axis, keepdims=keepdims)) + shift)


@composite(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = as_inexact(as_array(x))
    terms = np.exp(x - safe_shift(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@composite(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_inexact(as_array(x))
    shifted = x - safe_shift(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


# The error function and the normal distribution

elementwise(special.erf, lambda x, y: TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfc, lambda x, y: -TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfi, lambda x, y: TWO_BY_ROOT_PI * np.exp(x * x))
elementwise(special.erfcx, lambda x, y: 2 * x * y - TWO_BY_ROOT_PI)
elementwise(special.erfinv, lambda x, y: np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.erfcinv, lambda x, y: -np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.dawsn, lambda x, y: 1 - 2 * x * y)
elementwise(special.wofz, lambda z, y: 1j * TWO_BY_ROOT_PI - 2 * z * y)
elementwise(special.ndtr, lambda x, y: np.exp(-0.5 * x * x) / ROOT_TAU)
elementwise(special.log_ndtr, lambda x, y: 2 / ROOT_TAU / special.erfcx(-x / math.sqrt(2)))
elementwise(special.ndtri, lambda p, y: ROOT_TAU * np.exp(0.5 * y * y))

"""Polynomials, highest power first."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_result
from adcompiler_rules.primitives import unsupported_if
from adcompiler_rules.registry import composite


@composite(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = as_array(p), as_array(x)
    y = as_result(np.zeros(x.shape, np.result_type(p, x)))
    for coefficient in p:
        y = y * x + coefficient
    return y


@composite(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    exponents = np.arange(len(x) if N is None else N).astype(np.result_type(x, np.intp))
    return x[:, None] ** (exponents if increasing else exponents[::-1])


@composite(np.polyfit)
def polyfit(x: Any, y: Any, deg: int) -> Any:
    """The columns are scaled by powers of two, which the fit does not depend on."""
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if len(x) == 0:
        raise TypeError("expected non-empty vector for x")
    powers = vander(as_array(x) + 0.0, int(deg) + 1)
    unsupported_if(len(powers) <= deg, "a polynomial is fitted to too few points")
    scale = np.exp2(np.rint(np.log2(np.linalg.norm(powers, axis=0))))
    coefficients = np.linalg.lstsq(powers / scale, as_array(y) + 0.0)[0]
    return coefficients / (scale if coefficients.ndim == 1 else scale[:, None])


@composite(np.polyder, static=("m",))
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = as_array(p)
    return p if m == 0 else polyder(p[:-1] * np.arange(len(p) - 1, 0, -1), m - 1)


@composite(np.polyint)
def polyint(p: Any) -> Any:
    p = as_array(p)
    return np.concatenate([p / np.arange(len(p), 0, -1), np.zeros(1)])


@composite(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    a, b = np.atleast_1d(as_array(a1), as_array(a2))
    n = max(len(a), len(b))
    return np.pad(a, (n - len(a), 0)) + np.pad(b, (n - len(b), 0))


composite(np.polysub)(lambda a1, a2: polyadd(a1, -as_array(a2)))

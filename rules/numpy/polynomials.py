"""Polynomials, highest power first."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_inexact, as_result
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
def polyfit(x: Any, y: Any, deg: int, *, w: Any = None) -> Any:
    """The columns are scaled by powers of two, which a fit of full rank does not depend on."""
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if np.ndim(x) != 1 or len(x) == 0 or len(x) != len(y) or (w is not None and len(w) != len(x)):
        raise TypeError("expected x, y and w to be of one length, which is not zero")
    powers, y = vander(as_array(x) + 0.0, int(deg) + 1), as_array(y) + 0.0
    if w is not None:
        weights = (as_array(w) + 0.0)[:, None]
        powers, y = powers * weights, y * (weights if y.ndim == 2 else weights[:, 0])
    scale = np.exp2(np.rint(np.log2(np.linalg.norm(powers, axis=0))))
    coefficients, _, _, spectrum = np.linalg.lstsq(powers / scale, y)
    noise = len(powers) * np.finfo(as_inexact(as_array(x)).dtype).eps * spectrum[0]
    unsupported_if(len(powers) <= deg or spectrum[-1] <= noise, "a polynomial fit is not unique")
    return coefficients / (scale if coefficients.ndim == 1 else scale[:, None])


@composite(np.polyder, static=("m",))
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = as_array(p)
    return p if m == 0 else polyder(p[:-1] * np.arange(len(p) - 1, 0, -1), m - 1)


@composite(np.polyint, static=("m",), by_value=True)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    if isinstance(p, np.poly1d):
        return np.poly1d(polyint(p.coeffs, m, k))
    constants = np.zeros(m) if k is None else np.atleast_1d(as_array(k))
    if m < 0 or (len(constants) != 1 and len(constants) < m):
        raise ValueError("the order must not be negative, nor exceed the number of constants")
    p = as_array(p)
    for step in tuple(range(m)):
        p = np.append(p / np.arange(len(p), 0, -1), constants[step % len(constants)])
    return p


@composite(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    a, b = np.atleast_1d(as_array(a1), as_array(a2))
    n = max(len(a), len(b))
    return np.pad(a, (n - len(a), 0)) + np.pad(b, (n - len(b), 0))


composite(np.polysub)(lambda a1, a2: polyadd(a1, -as_array(a2)))

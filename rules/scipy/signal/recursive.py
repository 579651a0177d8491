"""Recursive filters, in their input, coefficients and initial state."""

from typing import Any

import numpy as np
from scipy import signal

from adcompiler_rules.helpers import (
    along,
    as_array,
    as_inexact,
    conj,
    normalize_axis,
    with_extent,
)
from adcompiler_rules.primitives import times, unbroadcast, unsupported
from adcompiler_rules.registry import composite, pure, vjp_rule
from adcompiler_rules.scipy.boundaries import extended, lagged_products


def lfilter_result(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    given = [np.atleast_1d(value) for value in (b, a, x, zi) if value is not None]
    y = np.zeros(np.shape(x), as_inexact(np.zeros(0, np.result_type(*given))).dtype)
    return y if zi is None else (y, y)


def backwards(b: Any, a: Any, x: Any, axis: int) -> Any:
    """The adjoint of a filter that starts at rest."""
    a = np.append(a, a[0] * 0) if x.ndim > 1 else a  # With one coefficient SciPy loops in Python.
    return np.flip(signal.lfilter(conj(b), conj(a), np.flip(x, axis), axis), axis)


@vjp_rule(signal.lfilter, result=lfilter_result)
def lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    """As full convolutions, ``a * y + a[0] * (zf after y) = b * x + a[0] * zi``.

    Every cotangent follows from the multipliers of those equations.
    """
    result = signal.lfilter(b, a, x, axis, zi)

    def pullback(d: Any) -> Any:
        top, bottom, k = np.atleast_1d(b), np.atleast_1d(a), normalize_axis(axis, x.ndim)
        y, one = result if zi is None else result[0], np.ones(1, np.result_type(as_inexact(x)))
        n, order = x.shape[k], max(len(top), len(bottom)) - 1
        head = along(k, slice(n))
        if zi is None:
            multipliers = extended(backwards(one, bottom, d, k), k, 0, order, "constant")
        else:
            multipliers = extended(d[1] / conj(bottom[0]), k, n, 0, "constant")
            known = d[0] - backwards(bottom, one, multipliers, k)[head]
            multipliers[head] = backwards(one, bottom, known, k)
        d_b = lagged_products(multipliers, x, with_extent((1,) * x.ndim, k, len(top)))
        d_a = -lagged_products(multipliers, y, with_extent((1,) * x.ndim, k, len(bottom))).ravel()
        d_zi = None
        if zi is not None:
            first = multipliers[along(k, slice(order))]
            d_a[0] += np.sum(times(first, conj(zi)) - times(d[1], conj(result[1] / bottom[0])))
            d_zi = unbroadcast(first * conj(bottom[0]), zi.shape)
        d_b, d_a = d_b.ravel() if np.ndim(b) else np.sum(d_b), d_a if np.ndim(a) else d_a[0]
        return d_b, d_a, backwards(top, one, multipliers, k)[head], None, d_zi

    return result, pullback


def sections_of(sos: Any) -> Any:
    sos = np.atleast_2d(sos)
    if sos.ndim != 2 or sos.shape[1] != 6:
        raise ValueError("sos array must be shape (n_sections, 6)")
    return sos


@composite(signal.sosfilt)
def sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sos, x = sections_of(sos), as_array(x)
    if not np.all(sos[:, 3] == 1):
        raise ValueError("sos[:, 3] should be all ones")
    dtype = np.result_type(sos, x) if zi is None else np.result_type(sos, x, as_array(zi))
    y = as_inexact(x.astype(dtype))
    if zi is None:
        for section in sos:
            y = signal.lfilter(section[:3], section[3:], y, axis)
        return y
    states = as_array(zi).astype(y.dtype)
    if states.shape != (len(sos), *with_extent(x.shape, normalize_axis(axis, x.ndim), 2)):
        raise ValueError("Invalid zi shape")
    for k in range(len(sos)):
        y, states[k] = signal.lfilter(sos[k, :3], sos[k, 3:], y, axis, states[k])
    return y, states


# The steady state under a constant input of 1


@composite(signal.lfilter_zi)
def lfilter_zi(b: Any, a: Any) -> Any:
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    while len(a) > 1 and a[0] == 0:
        a = a[1:]
    size = max(len(a), len(b))
    if size < 2 or len(a) == 0:
        raise ValueError("the filter has no state")
    if np.sum(a) == 0:
        raise np.linalg.LinAlgError("Singular matrix")
    b, a = np.pad(b / a[0], (0, size - len(b))), np.pad(a / a[0], (0, size - len(a)))
    return np.cumsum((b - np.sum(b) / np.sum(a) * a)[:0:-1])[::-1].copy()


@composite(signal.sosfilt_zi)
def sosfilt_zi(sos: Any) -> Any:
    sos = as_inexact(sections_of(sos))
    states, level = np.empty((len(sos), 2), sos.dtype), sos.dtype.type(1)
    for k in range(len(sos)):
        states[k] = level * lfilter_zi(sos[k, :3], sos[k, 3:])
        level = level * np.sum(sos[k, :3]) / np.sum(sos[k, 3:])
    return states


# Filtering forwards and then backwards


def both_ways(run: Any, x: Any, axis: int, padtype: Any, edge: int) -> Any:
    """``run`` filters along the last axis, from the steady state of the first sample."""
    x, edge = np.moveaxis(as_array(x), axis, -1), 0 if padtype is None else edge
    if x.shape[-1] <= edge or padtype not in ("even", "odd", "constant", None):
        raise ValueError("x must be longer than padlen, and padtype even, odd, constant or None")
    padded = extended(x, x.ndim - 1, edge, edge, "mirror" if padtype == "even" else "nearest")
    if padtype == "odd":
        padded = 2 * padded - extended(x, x.ndim - 1, edge, edge, "mirror")
    y = run(run(padded)[..., ::-1])[..., ::-1]
    return np.moveaxis(y[..., edge : edge + x.shape[-1]], -1, axis)


@composite(signal.filtfilt)
def filtfilt(
    b: Any, a: Any, x: Any, axis: int = -1, padtype: Any = "odd", padlen: Any = None
) -> Any:
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    edge, state = 3 * max(len(a), len(b)) if padlen is None else padlen, lfilter_zi(b, a)
    return both_ways(
        lambda x: signal.lfilter(b, a, x, -1, state * x[..., :1])[0], x, axis, padtype, edge
    )


@composite(signal.sosfiltfilt)
def sosfiltfilt(sos: Any, x: Any, axis: int = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    sos = sections_of(sos)
    missing = min(int(np.sum(sos[:, 2] == 0)), int(np.sum(sos[:, 5] == 0)))
    edge = 3 * (2 * len(sos) + 1 - missing) if padlen is None else padlen
    states = sosfilt_zi(sos)[(slice(None),) + (None,) * (np.ndim(x) - 1)]
    return both_ways(lambda x: sosfilt(sos, x, -1, states * x[..., :1])[0], x, axis, padtype, edge)


# Designs. Typed code may call them on constants. With active arguments their source is compiled.


def design_result(*args: Any, output: str = "ba", **options: Any) -> Any:
    if output == "zpk" or "sos" in args or "zpk" in args:
        unsupported("the types of the design are not known")
    return np.zeros((1, 6)) if output == "sos" else (np.zeros(1), np.zeros(1))


pure(signal.butter, signal.cheby1, signal.cheby2, signal.ellip, signal.bessel, result=design_result)

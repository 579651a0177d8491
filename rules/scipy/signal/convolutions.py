"""Convolutions and correlations. Every mode keeps the middle of the full convolution."""

from typing import Any

import numpy as np
from scipy import signal

from adcompiler_rules.helpers import (
    along,
    as_array,
    as_inexact,
    conj,
    normalize_axes,
    normalize_axis,
)
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import times, unbroadcast, unsupported
from adcompiler_rules.registry import composite, constant, vjp_rule
from adcompiler_rules.scipy.boundaries import extended, extended_all, folded_all


def uncropped(d: Any, a: Any, b: Any, axes: tuple[int, ...]) -> Any:
    """The cotangent of the full convolution."""
    extents = [(a.shape[k], b.shape[k]) for k in range(d.ndim)]
    full = [m + n - 1 if k in axes else max(m, n) for k, (m, n) in enumerate(extents)]
    dropped = [full[k] - d.shape[k] for k in range(d.ndim)]
    return extended_all(d, [(n // 2, n - n // 2) for n in dropped], "constant")


def mirrored(a: Any, axes: Any = None) -> Any:
    return np.flip(conj(a), axes)


@vjp_rule(signal.convolve)
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    a, b = as_array(in1), as_array(in2)
    if a.ndim == 0:
        unsupported("the arguments are numbers")

    def pullback(d: Any) -> Any:
        full = uncropped(d, a, b, tuple(range(d.ndim)))
        d_a, d_b = [signal.convolve(full, mirrored(x), "valid", method) for x in (b, a)]
        return d_a, d_b, None, None

    return signal.convolve(in1, in2, mode, method), pullback


def by_transform(function: Any) -> None:
    @vjp_rule(function)
    def rule(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
        def pullback(d: Any) -> Any:
            a, b, chosen = as_array(in1), as_array(in2), normalize_axes(axes, d.ndim)
            full = uncropped(d, a, b, chosen)
            d_a, d_b = [function(full, mirrored(x, chosen), "valid", chosen) for x in (b, a)]
            return unbroadcast(d_a, a.shape), unbroadcast(d_b, b.shape), None, None

        return function(in1, in2, mode, axes), pullback


by_transform(signal.fftconvolve)
by_transform(signal.oaconvolve)


@composite(signal.correlate)
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return signal.convolve(as_array(in1), mirrored(as_array(in2)), mode, method)


@vjp_rule(signal.convolve2d)
def convolve2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Any:
    edges = (
        "constant" if boundary in ("fill", "pad") else "reflect" if "symm" in boundary else "wrap"
    )
    if boundary not in ("fill", "pad", "symm", "symmetric", "wrap", "circular"):
        unsupported(f"the boundary is {boundary}")

    def pullback(d: Any) -> Any:
        full, margins = uncropped(d, in1, in2, (0, 1)), [(n - 1, n - 1) for n in in2.shape]
        d_in1, d_fill = folded_all(signal.convolve(full, mirrored(in2)), margins, edges)
        padded = extended_all(in1, margins, edges, fillvalue)
        return d_in1, signal.convolve(mirrored(padded), full, "valid"), None, None, d_fill

    return signal.convolve2d(in1, in2, mode, boundary, fillvalue), pullback


@composite(signal.correlate2d)
def correlate2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Any:
    a, b = np.flip(as_array(in1)), conj(as_array(in2))
    return np.flip(signal.convolve2d(a, b, mode, boundary, fillvalue)).copy()


constant(signal.correlation_lags)


@vjp_rule(signal.upfirdn)
def upfirdn(h: Any, x: Any, up: int = 1, down: int = 1, axis: int = -1) -> Any:
    def pullback(d: Any) -> Any:
        k, lead = normalize_axis(axis, d.ndim), (1 - len(h)) % up
        n, start = x.shape[k], (len(h) - 1 + lead) // up
        back = signal.upfirdn(extended(mirrored(h), 0, lead, up + down, "constant"), d, down, up, k)
        back = extended(back, k, 0, max(start + n - back.shape[k], 0), "constant")
        # Tap j multiplies each sample i for which j + i * up is a multiple of down.
        d_h = np.zeros(len(h), d.dtype)
        for first in range(min(down, n)):
            met = conj(x[along(k, slice(first, None, down))])
            for j in range(-first * up % down, len(h), down):
                outputs = d[along(k, slice((j + first * up) // down, None, up))]
                d_h[j] += np.sum(times(outputs[along(k, slice(met.shape[k]))], met))
        return d_h, back[along(k, slice(start, start + n))], None, None, None

    return signal.upfirdn(h, x, up, down, axis), pullback


UPFIRDN_MODES = ("constant", "wrap", "edge", "symmetric", "reflect")


@polyfill(signal.upfirdn, use=Use.KEYWORDS)
def upfirdn_with_boundary(
    h: Any,
    x: Any,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: Any = 0,
) -> Any:
    if mode not in UPFIRDN_MODES:
        unsupported(f"the mode is {mode}")
    edges = ("constant", "wrap", "nearest", "reflect", "mirror")[UPFIRDN_MODES.index(mode)]
    h, x = as_array(h), as_inexact(as_array(x))
    k, blocks = normalize_axis(axis, x.ndim), len(h) // (up * down) + 1
    y = signal.upfirdn(h, extended(x, k, blocks * down, blocks * down, edges, cval), up, down, k)
    return y[along(k, slice(blocks * up, -blocks * up))].copy()

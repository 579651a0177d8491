"""Filters and convolutions, where CuPy's take less than SciPy's or mean something else."""

from typing import Any

import numpy as np
from scipy import signal

from adcompiler_rules.helpers import along, as_array, as_inexact, normalize_axis, with_extent
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.scipy.boundaries import extended

MOST_TERMS_FOR_SUMS = 1024  # A longer convolution goes through the Fourier transform.


@polyfill(signal.lfilter, use=Use.DEVICE)
def lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    """CuPy's state is the last inputs and outputs, where SciPy's is what they add to the next.

    So every filter here starts at rest, and solves ``a * y + a[0] * (zf after y) = b * x + a[0] *
    zi``, in which the products of sequences are full convolutions.
    """
    given = [np.atleast_1d(value) for value in (b, a, x, zi) if value is not None]
    dtype = as_inexact(np.zeros(0, np.result_type(*given))).dtype
    top, bottom, x = [value.astype(dtype) for value in given[:3]]
    if zi is None:
        return signal.lfilter(top, bottom, x, axis)
    k, one = normalize_axis(axis, x.ndim), np.ones(1, dtype)
    n, order = x.shape[k], max(len(top), len(bottom)) - 1
    if given[3].ndim != x.ndim or given[3].shape[k] != order:
        raise ValueError("Unexpected shape for zi")
    forcing = signal.lfilter(top, one, extended(x, k, 0, order, "constant"), k)
    forcing[along(k, slice(order))] += bottom[0] * np.broadcast_to(
        given[3], with_extent(x.shape, k, order)
    )
    y = signal.lfilter(one, bottom, forcing[along(k, slice(n))], k)
    rest = forcing - signal.lfilter(bottom, one, extended(y, k, 0, order, "constant"), k)
    return y, rest[along(k, slice(n, None))] / bottom[0]


@polyfill(signal.convolve, use=Use.DEVICE)
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    a, b = as_array(in1), as_array(in2)
    if np.result_type(a, b).kind in "fc" and min(a.size, b.size) > MOST_TERMS_FOR_SUMS:
        return signal.convolve(a, b, mode, "fft")
    return signal.convolve(a, b, mode, "direct")


# What a call of CuPy's own function means. With a state, it is not what SciPy's means.


def cupy_lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    if zi is not None:
        unsupported("CuPy's zi has no derivative: call scipy.signal.lfilter, with SciPy's zi")
    return signal.lfilter(b, a, x, axis)


def cupy_sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    if zi is not None:
        unsupported("CuPy's zi has no derivative: call scipy.signal.sosfilt, with SciPy's zi")
    return signal.sosfilt(sos, x, axis)

"""Detrending and the filter of Savitzky and Golay."""

from typing import Any

import numpy as np
from scipy import ndimage, signal

from adcompiler_rules.helpers import as_array, as_inexact, cast
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, pure
from adcompiler_rules.scipy.ndimage.ranks import follow_ranks


@composite(signal.detrend)
def detrend(data: Any, axis: int = -1, type: str = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    x = np.moveaxis(as_inexact(as_array(data)), axis, 0)
    x, n = x - np.mean(x, axis=0), len(x)
    if type in ("linear", "l") and n > 1:
        ramp = (np.arange(n) - (n - 1) / 2).astype(np.real(x).dtype)
        ramp = ramp[(slice(None),) + (None,) * (x.ndim - 1)]
        x = x - np.sum(x * ramp, axis=0) * (ramp / np.sum(ramp * ramp))
    return np.moveaxis(x, 0, axis)


def savgol_weights(length: int, degree: int, derivative: int) -> Any:
    """The convolution, and the fits at the places before the middle of a window, for unit steps."""
    middle = signal.savgol_coeffs(length, degree, derivative)
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, length), degree)
    slopes = np.polynomial.legendre.legder(np.eye(degree + 1), derivative, 2 / max(length - 1, 1))
    return middle, powers[: length // 2, : len(slopes)] @ slopes @ np.linalg.pinv(powers)


pure(savgol_weights, result=lambda *_: (np.zeros(1), np.zeros((1, 1))))


@composite(signal.savgol_filter)
def savgol_filter(
    x: Any,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: Any = 1.0,
    axis: int = -1,
    mode: Any = "interp",
    cval: Any = 0.0,
) -> Any:
    x = as_array(x)
    if np.iscomplexobj(x) or mode not in ("mirror", "constant", "nearest", "interp", "wrap"):
        unsupported("the signal is complex, or the mode is not known")
    x = x if x.dtype == np.float32 else cast(x, np.float64)
    middle, ends = [w / delta**deriv for w in savgol_weights(window_length, polyorder, deriv)]
    if mode != "interp":
        return ndimage.convolve1d(x, middle, axis, mode=mode, cval=cval)
    if window_length > x.shape[axis]:
        raise ValueError("If mode is 'interp', window_length must not exceed the size of x.")
    y = ndimage.convolve1d(x, middle, axis, mode="constant")
    samples, fitted = np.moveaxis(x, axis, -1), np.moveaxis(y, axis, -1)
    fitted[..., : len(ends)] = samples[..., :window_length] @ ends.T
    mirrored = samples[..., ::-1][..., :window_length] @ ends.T
    fitted[..., ::-1][..., : len(ends)] = (1 - 2 * (deriv % 2)) * mirrored
    return y


follow_ranks(signal.medfilt, "volume")
follow_ranks(signal.medfilt2d)
follow_ranks(signal.order_filter, "a")

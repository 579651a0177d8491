"""Fourier transforms. Those of several axes are repeated transforms of one."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    as_array,
    conj,
    normalize_axes,
    normalize_axis,
)
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, linear, pure


def opposite(norm: Any) -> Any:
    """The scaling under which the inverse transform is the adjoint."""
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def resized(d: Any, a: Any, axis: int) -> Any:
    """Undo the cropping or padding of ``a`` to the length of the transform."""
    axis = normalize_axis(axis, a.ndim)
    shared = along(axis, slice(min(d.shape[axis], a.shape[axis])))
    d_a = np.zeros(a.shape, d.dtype)
    d_a[shared] = d[shared]
    return d_a


@linear(np.fft.fft)
def fft_transpose(d: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    d_a = np.fft.ifft(d, axis=axis, norm=opposite(norm))
    return d_a if n is None else resized(d_a, a, axis)


@linear(np.fft.ifft)
def ifft_transpose(d: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    d_a = np.fft.fft(d, axis=axis, norm=opposite(norm))
    return d_a if n is None else resized(d_a, a, axis)


@linear(np.fft.rfft)
def rfft_transpose(d: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    d_a = np.fft.ifft(d, a.shape[axis] if n is None else n, axis, opposite(norm))
    return d_a if n is None else resized(d_a, a, axis)


@linear(np.fft.irfft)
def irfft_transpose(d: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    d_a = np.fft.rfft(d, axis=axis, norm=opposite(norm))
    # Each frequency between the lowest and the highest also stands for its mirror image.
    d_a[along(normalize_axis(axis, a.ndim), slice(1, (d.shape[axis] + 1) // 2))] *= 2
    return d_a if n is None else resized(d_a, a, axis)


@composite(np.fft.hfft)
def hfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return np.fft.irfft(conj(as_array(a)), n, axis, opposite(norm))


@composite(np.fft.ihfft)
def ihfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return np.conjugate(np.fft.rfft(as_array(a), n, axis, opposite(norm)))


def over_axes(last: Any, others: Any, default_axes: Any) -> Any:
    """The transform that applies ``last`` to the last of its axes and ``others`` to the rest."""
    last_goes_first = last is not np.fft.irfft

    def transform(a: Any, s: Any = None, axes: Any = default_axes, norm: Any = None) -> Any:
        a = as_array(a)
        if axes is None and s is not None:
            unsupported("`s` is given without `axes`")
        axes = normalize_axes(axes, a.ndim)
        if s is not None and len(s) != len(axes):
            raise ValueError("Shape and axes have different lengths.")
        order = tuple(range(len(axes)))
        for k in order[::-1] if last_goes_first else order:
            n = None if s is None else a.shape[axes[k]] if s[k] == -1 else s[k]
            a = (last if k == order[-1] else others)(a, n, axes[k], norm)
        return a

    return transform


for two, many, last, others in [
    (np.fft.fft2, np.fft.fftn, np.fft.fft, np.fft.fft),
    (np.fft.ifft2, np.fft.ifftn, np.fft.ifft, np.fft.ifft),
    (np.fft.rfft2, np.fft.rfftn, np.fft.rfft, np.fft.fft),
    (np.fft.irfft2, np.fft.irfftn, np.fft.irfft, np.fft.ifft),
]:
    composite(two)(over_axes(last, others, (-2, -1)))
    composite(many)(over_axes(last, others, None))


@linear(np.fft.fftshift, moves=True)
def fftshift_transpose(d: Any, x: Any, axes: Any = None) -> Any:
    return np.fft.ifftshift(d, axes)


@linear(np.fft.ifftshift, moves=True)
def ifftshift_transpose(d: Any, x: Any, axes: Any = None) -> Any:
    return np.fft.fftshift(d, axes)


pure(np.fft.fftfreq, np.fft.rfftfreq, result=lambda n, d=1.0: np.arange(1) * (1.0 / d))

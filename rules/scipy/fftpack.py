"""``scipy.fftpack``, in terms of ``scipy.fft``."""

from typing import Any

from scipy import fft, fftpack

from adcompiler_rules.kinds import Function
from adcompiler_rules.registry import composite


def fourier(function: Any) -> Function:
    return lambda x, n=None, axis=-1, overwrite_x=False: function(x, n, axis)


def fourier_of_several(function: Any, usual: Any) -> Function:
    return lambda x, shape=None, axes=usual, overwrite_x=False: function(x, shape, axes)


def trigonometric(function: Any, unscaled: str) -> Function:
    """By default fftpack scales neither direction."""
    return lambda x, type=2, n=None, axis=-1, norm=None, overwrite_x=False: function(
        x, type, n, axis, norm or unscaled
    )


def trigonometric_of_several(function: Any, unscaled: str) -> Function:
    return lambda x, type=2, shape=None, axes=None, norm=None, overwrite_x=False: function(
        x, type, shape, axes, norm or unscaled
    )


def translate(name: str, definition: Function, *options: Any) -> None:
    rule = composite(getattr(fftpack, name), static=("type", "axis", "axes"))
    rule(definition(getattr(fft, name), *options))


for _prefix, _unscaled in ("", "backward"), ("i", "forward"):
    translate(f"{_prefix}fft", fourier)
    translate(f"{_prefix}fft2", fourier_of_several, (-2, -1))
    translate(f"{_prefix}fftn", fourier_of_several, None)
    for _name in "dct", "dst":
        translate(f"{_prefix}{_name}", trigonometric, _unscaled)
        translate(f"{_prefix}{_name}n", trigonometric_of_several, _unscaled)

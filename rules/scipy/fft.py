"""``scipy.fft``. SciPy says not to rely on what ``overwrite_x`` leaves, so x stays intact."""

from typing import Any

import numpy as np
from scipy import fft

from adcompiler_rules.helpers import along, as_array, as_tuple, conj, normalize_axes, normalize_axis
from adcompiler_rules.kinds import Function
from adcompiler_rules.numpy.fft import opposite, resized
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.registry import composite, constant, linear
from adcompiler_rules.scipy.support import available


def sizes_and_axes(x: Any, s: Any, axes: Any) -> tuple[Any, tuple[int, ...]]:
    """With no axes, the sizes belong to the last ones."""
    s = None if s is None else as_tuple(s)
    axes = normalize_axes(range(-len(s), 0) if axes is None and s is not None else axes, x.ndim)
    if s is not None and len(s) != len(axes):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    return s, axes


# Fourier transforms, which are NumPy's


def of_one_axis(function: Any) -> Function:
    def transform(
        x: Any,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        return function(as_array(x), n, axis, norm)

    return transform


def of_several_axes(function: Any, default_axes: Any) -> Function:
    def transform(
        x: Any,
        s: Any = None,
        axes: Any = default_axes,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Any:
        return function(as_array(x), *sizes_and_axes(as_array(x), s, axes), norm)

    return transform


def hfftn(x: Any, s: Any, axes: Any, norm: Any) -> Any:
    return np.fft.irfftn(conj(x), s, axes, opposite(norm))


def ihfftn(x: Any, s: Any, axes: Any, norm: Any) -> Any:
    return np.conjugate(np.fft.rfftn(x, s, axes, opposite(norm)))


for _name in "fft", "ifft", "rfft", "irfft", "hfft", "ihfft":
    _many = {"hfft": hfftn, "ihfft": ihfftn}.get(_name) or getattr(np.fft, f"{_name}n")
    composite(getattr(fft, _name))(of_one_axis(getattr(np.fft, _name)))
    composite(getattr(fft, f"{_name}2"))(of_several_axes(_many, (-2, -1)))
    composite(getattr(fft, f"{_name}n"))(of_several_axes(_many, None))

composite(fft.fftshift)(lambda x, axes=None: np.fft.fftshift(as_array(x), axes))
composite(fft.ifftshift)(lambda x, axes=None: np.fft.ifftshift(as_array(x), axes))
composite(fft.fftfreq)(lambda n, d=1.0: np.fft.fftfreq(n, d))
composite(fft.rfftfreq)(lambda n, d=1.0: np.fft.rfftfreq(n, d))
constant(*available(fft, "next_fast_len prev_fast_len"))

# Cosine and sine transforms


def partner(kind: int) -> int:
    """The type whose matrix is the transpose, but for the weights of its ends."""
    return 5 - kind if kind in (2, 3) else kind


def with_ends_scaled(x: Any, axis: int, ends: tuple[int, ...], factor: float) -> Any:
    x = x.copy() if ends else x
    for end in ends:
        x[along(normalize_axis(axis, x.ndim), end)] *= factor
    return x


def trigonometric(function: Any, many: Any, is_cosine: bool, is_inverse: bool) -> None:
    @linear(function, static=("type", "axis"))
    def transpose(
        d: Any,
        x: Any,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        *,
        orthogonalize: Any = None,
    ) -> Any:
        kind = partner(type) if is_inverse else type
        ends: Any = ((0,) if is_cosine else (-1,)) if kind in (2, 3) else ()
        ends = (0, -1) if kind == 1 and is_cosine else ends
        if norm == "ortho" if orthogonalize is None else orthogonalize:
            ends = ()
        d = d if kind == 3 else with_ends_scaled(d, axis, ends, 2.0)
        d = function(d, partner(type), None, axis, norm, orthogonalize=orthogonalize)
        d = d if kind == 2 else with_ends_scaled(d, axis, ends, 0.5)
        return d if n is None else resized(d, x, axis)

    @polyfill(function, use=Use.KEYWORDS)
    def with_hints(x: Any, overwrite_x: bool = False, workers: Any = None, **options: Any) -> Any:
        return function(x, **options)

    @composite(many, static=("type", "axes"))
    def axis_by_axis(
        x: Any,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: Any = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Any:
        x = as_array(x)
        s, axes = sizes_and_axes(x, s, axes)
        for k, axis in enumerate(axes):
            n = None if s is None else x.shape[axis] if s[k] == -1 else s[k]
            x = function(x, type, n, axis, norm, orthogonalize=orthogonalize)
        return x


trigonometric(fft.dct, fft.dctn, is_cosine=True, is_inverse=False)
trigonometric(fft.idct, fft.idctn, is_cosine=True, is_inverse=True)
trigonometric(fft.dst, fft.dstn, is_cosine=False, is_inverse=False)
trigonometric(fft.idst, fft.idstn, is_cosine=False, is_inverse=True)

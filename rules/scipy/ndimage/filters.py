"""The linear filters. Each is made of correlations, in which the weights may be active too."""

from typing import Any

import numpy as np
from scipy import ndimage, special

from adcompiler_rules.helpers import as_array, conj, normalize_axes, normalize_axis, with_extent
from adcompiler_rules.kinds import Function
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, vjp_rule
from adcompiler_rules.scipy.boundaries import (
    extended,
    extended_all,
    folded,
    folded_all,
    lagged_products,
)


def per_axis(value: Any, count: int) -> tuple[Any, ...]:
    if not isinstance(value, (tuple, list)) and (isinstance(value, str) or np.ndim(value) == 0):
        return (value,) * count
    if len(value) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return tuple([value[k] for k in range(count)])


def with_output(*functions: Any) -> None:
    """Let functions whose rules lack ``output`` take an array for it."""

    def storing(function: Any) -> Function:
        def store(input: Any, *args: Any, output: Any = None, **options: Any) -> Any:
            if not isinstance(output, np.ndarray) or output.dtype != as_array(input).dtype:
                unsupported("a keyword has no rule, or the output is not an array like the input")
            output[...] = function(input, *args, **options)
            return output

        return store

    for function in functions:
        polyfill(function, use=Use.KEYWORDS)(storing(function))


def like_input(input: Any, weights: Any, *args: Any, **options: Any) -> Any:
    is_promoted = np.iscomplexobj(weights) and not np.iscomplexobj(input)
    return np.zeros_like(input, np.result_type(input, np.complex64) if is_promoted else None)


def margins_of(size: int, origin: int) -> tuple[int, int]:
    return size // 2 + origin, size - 1 - size // 2 - origin


# Correlations. A transpose filters the cotangent, padded with zeros, by the mirrored weights.


@vjp_rule(ndimage.correlate1d, result=like_input)
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    def pullback(d: Any) -> Any:
        k, size = normalize_axis(axis, d.ndim), len(weights)
        before, after = margins_of(size, origin)
        padded, mirrored = extended(d, k, before, after, "constant"), conj(as_array(weights))[::-1]
        spread = ndimage.correlate1d(padded, mirrored, k, mode="constant", origin=after - size // 2)
        d_input, d_cval = folded(spread, k, before, after, mode)
        lags = with_extent((1,) * d.ndim, k, size)
        d_weights = lagged_products(extended(input, k, before, after, mode, cval), d, lags)
        return d_input, d_weights.ravel(), None, None, d_cval, None

    return ndimage.correlate1d(input, weights, axis, mode=mode, cval=cval, origin=origin), pullback


@vjp_rule(ndimage.correlate, result=like_input)
def correlate(
    input: Any, weights: Any, *, mode: Any = "reflect", cval: Any = 0.0, origin: Any = 0
) -> Any:
    def pullback(d: Any) -> Any:
        pairs = list(zip(weights.shape, per_axis(origin, d.ndim), strict=True))
        margins = [margins_of(size, shift) for size, shift in pairs]
        origins: Any = tuple([size % 2 - 1 - shift for size, shift in pairs])
        padded, mirrored = extended_all(d, margins, "constant"), np.flip(conj(weights))
        spread = ndimage.correlate(padded, mirrored, mode="constant", origin=origins)
        d_input, d_cval = folded_all(spread, margins, mode)
        d_weights = lagged_products(extended_all(input, margins, mode, cval), d, weights.shape)
        return d_input, d_weights, None, d_cval, None

    return ndimage.correlate(input, weights, mode=mode, cval=cval, origin=origin), pullback


@vjp_rule(ndimage.uniform_filter1d, result=like_input)
def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    def pullback(d: Any) -> Any:
        k, (before, after) = normalize_axis(axis, d.ndim), margins_of(size, origin)
        padded = extended(d, k, before, after, "constant")
        spread = ndimage.uniform_filter1d(
            padded, size, k, mode="constant", origin=after - size // 2
        )
        d_input, d_cval = folded(spread, k, before, after, mode)
        return d_input, None, None, None, d_cval, None

    y = ndimage.uniform_filter1d(input, size, axis, mode=mode, cval=cval, origin=origin)
    return y, pullback


@composite(ndimage.convolve1d)
def convolve1d(input: Any, weights: Any, axis: int = -1, *, origin: int = 0, **edges: Any) -> Any:
    mirrored, origin = conj(as_array(weights))[::-1], len(weights) % 2 - 1 - origin
    return ndimage.correlate1d(as_array(input), mirrored, axis, origin=origin, **edges)


@composite(ndimage.convolve)
def convolve(input: Any, weights: Any, *, origin: Any = 0, **edges: Any) -> Any:
    weights = np.flip(conj(as_array(weights)))
    pairs = zip(weights.shape, per_axis(origin, weights.ndim), strict=True)
    origins: Any = tuple([size % 2 - 1 - shift for size, shift in pairs])
    return ndimage.correlate(as_array(input), weights, origin=origins, **edges)


# Smoothing


@composite(ndimage.uniform_filter)
def uniform_filter(
    input: Any,
    size: Any = 3,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    axes: Any = None,
) -> Any:
    x = as_array(input).copy()
    axes = normalize_axes(axes, x.ndim)
    sizes, modes, origins = [per_axis(value, len(axes)) for value in (size, mode, origin)]
    for k, axis in enumerate(axes):
        if sizes[k] > 1:
            edges = dict(mode=modes[k], cval=cval, origin=origins[k])
            x = ndimage.uniform_filter1d(x, int(sizes[k]), axis, **edges)
    return x


@composite(ndimage.gaussian_filter1d, static=("axis", "order"))
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
) -> Any:
    """The radius is a step function of sigma."""
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if radius < 0 or order < 0:
        raise ValueError("the radius and the order must not be negative")
    steps = np.arange(-radius, radius + 1) * (1 / float(sigma))
    weights = np.exp(-0.5 * steps * steps)
    weights = weights / np.sum(weights)
    if order > 0:
        weights = weights * special.eval_hermitenorm(order, steps) / float(sigma) ** order
    return ndimage.correlate1d(as_array(input), weights, axis, mode=mode, cval=cval)


@composite(ndimage.gaussian_filter, static=("axes", "order"))
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    x = as_array(input).copy()
    axes = normalize_axes(axes, x.ndim)
    sigmas, orders, modes = [per_axis(value, len(axes)) for value in (sigma, order, mode)]
    radii = (None,) * len(axes) if radius is None else per_axis(radius, len(axes))
    for k, axis in enumerate(axes):
        if sigmas[k] > 1e-15:
            edges = dict(mode=modes[k], cval=cval, truncate=truncate, radius=radii[k])
            x = gaussian_filter1d(x, sigmas[k], axis, orders[k], **edges)
    return x


# Differences


def gaussian_derivatives(input: Any, sigma: Any, order: int, mode: Any, options: Any) -> Any:
    if "axes" in options or "output" in options:
        unsupported("the axes or the output are given")
    rank = np.ndim(input)
    return [
        gaussian_filter(
            input, sigma, tuple([order * (k == axis) for k in range(rank)]), mode=own, **options
        )
        for axis, own in enumerate(per_axis(mode, rank))
    ]


@composite(ndimage.gaussian_laplace)
def gaussian_laplace(input: Any, sigma: Any, *, mode: Any = "reflect", **options: Any) -> Any:
    first, *others = gaussian_derivatives(input, sigma, 2, mode, options)
    return sum(others, first)


@composite(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(
    input: Any, sigma: Any, *, mode: Any = "reflect", **options: Any
) -> Any:
    slopes = gaussian_derivatives(input, sigma, 1, mode, options)
    return np.sqrt(sum([x * x for x in slopes[1:]], slopes[0] * slopes[0])).astype(slopes[0].dtype)


@composite(ndimage.laplace)
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0, axes: Any = None) -> Any:
    x = as_array(input)
    axes = normalize_axes(axes, x.ndim)
    first, *others = [
        ndimage.correlate1d(x, np.array([1.0, -2.0, 1.0]), axis, mode=own, cval=cval)
        for axis, own in zip(axes, per_axis(mode, len(axes)), strict=True)
    ]
    return sum(others, first)


def edge_filter(middle: float) -> Function:
    def definition(input: Any, axis: int = -1, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
        x = as_array(input)
        axis, modes = normalize_axis(axis, x.ndim), per_axis(mode, x.ndim)
        for k in (axis, *[other for other in range(x.ndim) if other != axis]):
            weights = np.array([-1.0, 0.0, 1.0] if k == axis else [1.0, middle, 1.0])
            x = ndimage.correlate1d(x, weights, k, mode=modes[k], cval=cval)
        return x

    return definition


composite(ndimage.prewitt)(edge_filter(1.0))
composite(ndimage.sobel)(edge_filter(2.0))

with_output(ndimage.correlate1d, ndimage.correlate, ndimage.convolve1d, ndimage.convolve)
with_output(ndimage.uniform_filter1d, ndimage.uniform_filter, ndimage.laplace)
with_output(ndimage.gaussian_filter1d, ndimage.gaussian_filter, ndimage.prewitt, ndimage.sobel)

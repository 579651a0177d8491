"""Resampling by splines, which is differentiable in the image and in the coordinates."""

from typing import Any

import numpy as np
from scipy import ndimage

from adcompiler_rules.helpers import as_array, cast
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite, linear
from adcompiler_rules.scipy.boundaries import CONSTANT, extended_all, source_of
from adcompiler_rules.scipy.fft import with_ends_scaled
from adcompiler_rules.scipy.ndimage.filters import per_axis, with_output
from adcompiler_rules.scipy.support import double

SHORT = 48  # On an axis of fewer samples, SciPy's prefilter is only roughly symmetric.
MARGIN = 12  # What SciPy adds around an image, in the modes that its prefilter lacks.


@linear(ndimage.spline_filter1d)
def spline_filter1d_transpose(
    d: Any, input: Any, order: Any = 3, axis: int = -1, *, mode: Any = "mirror"
) -> Any:
    """The filter is symmetric, but for the ends, which a mirror does not repeat."""
    n = d.shape[axis]
    if n < SHORT:
        matrix = ndimage.spline_filter1d(np.eye(n), order, 0, mode=mode)
        return np.moveaxis(np.moveaxis(d, axis, -1) @ matrix, -1, axis)
    ends = (0, -1) if mode in ("mirror", "wrap", *CONSTANT) else ()
    d = ndimage.spline_filter1d(with_ends_scaled(d, axis, ends, 2.0), order, axis, mode=mode)
    return with_ends_scaled(d, axis, ends, 0.5)


polyfill(ndimage.spline_filter1d, use=Use.KEYWORDS)(
    lambda *args, **options: unsupported("the output is given")
)


@composite(ndimage.spline_filter)
def spline_filter(input: Any, order: Any = 3, *, mode: Any = "mirror") -> Any:
    x = as_array(input)
    for axis in range(x.ndim):
        x = ndimage.spline_filter1d(x, order, axis, mode=mode)
    return x


def basis(fraction: Any, order: int) -> list[Any]:
    """The B-splines that are not zero in a cell, by the recursion of Cox and de Boor."""
    weights = [1.0]
    for degree in tuple(range(1, order + 1)):
        padded = [0.0, *weights, 0.0]
        weights = [
            ((fraction + (degree - k)) * padded[k] + (k + 1 - fraction) * padded[k + 1]) / degree
            for k in range(degree + 1)
        ]
    return weights


def taps(coordinate: Any, n: int, order: int, mode: str) -> tuple[Any, Any]:
    """The elements that each point reads along one axis, and their weights, on a new first axis."""
    shifted = coordinate + (0.0 if order % 2 else 0.5)
    cell = np.floor(shifted)
    if order == 1 and mode not in ("grid-wrap", "grid-constant"):
        cell = cell - (shifted == n - 1)  # The last sample has the slope from inside.
    weights = np.stack(basis(shifted - cell, order)) if order else np.ones((1, *cell.shape))
    places = cell.astype(np.intp) + np.reshape(np.arange(order + 1), (-1,) + (1,) * cell.ndim)
    places = places - order // 2
    if mode == "grid-constant":  # The image has a border of the constant.
        return np.clip(places + 1, 0, n + 1), weights
    return source_of(places, n, "mirror" if mode == "constant" else mode), weights


def interpolated(
    input: Any, coordinates: Any, order: int, mode: Any, cval: Any, prefilter: bool
) -> Any:
    """``coordinates`` has an array for each axis, and they broadcast to the result."""
    image = as_array(input)
    if image.dtype.kind not in "fc" or mode == "wrap":
        unsupported("the image holds integers, or the mode is wrap and not grid-wrap")
    if not 0 <= order <= 5:
        raise RuntimeError("spline order not supported")
    table, margin = double(image), 0
    if prefilter and order > 1:
        if mode in ("nearest", "grid-constant"):
            table, margin = extended_all(table, [(MARGIN,) * 2] * table.ndim, mode, cval), MARGIN
        table = spline_filter(table, order, mode=mode)
    extents = table.shape
    if mode == "grid-constant":
        table = extended_all(table, [(1, 1)] * table.ndim, mode, cval)
    found = [taps(x + margin, n, order, mode) for x, n in zip(coordinates, extents, strict=True)]
    rank = len(found)
    spread = [(slice(None),) + (None,) * (rank - 1 - axis) for axis in range(rank)]
    values = table[tuple([places[key] for (places, _), key in zip(found, spread, strict=True)])]
    for (_, weights), key in zip(found, spread, strict=True):
        values = np.sum(values * weights[key], axis=0)
    if mode == "constant":
        for x, n in zip(coordinates, extents, strict=True):
            values = np.where((x < 0) | (x > n - 1), cval, values)
    return cast(values, image.dtype)


def grid(shape: Any) -> list[Any]:
    """The indices along each axis, so that they broadcast."""
    rank = len(shape)
    keys = [(None,) * axis + (slice(None),) + (None,) * (rank - 1 - axis) for axis in range(rank)]
    return [np.arange(shape[axis])[key] * 1.0 for axis, key in enumerate(keys)]


STATIC = ("order", "prefilter", "grid_mode")


@composite(ndimage.map_coordinates, static=STATIC)
def map_coordinates(
    input: Any,
    coordinates: Any,
    *,
    order: int = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    points = per_axis(double(as_array(coordinates)), np.ndim(input))
    return interpolated(input, points, order, mode, cval, prefilter)


@composite(ndimage.shift, static=STATIC)
def shift(
    input: Any,
    shift: Any,
    *,
    order: int = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    pairs = zip(grid(np.shape(input)), per_axis(shift, np.ndim(input)), strict=True)
    return interpolated(input, [x - by for x, by in pairs], order, mode, cval, prefilter)


@composite(ndimage.zoom, static=STATIC)
def zoom(
    input: Any,
    zoom: Any,
    *,
    order: int = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
    grid_mode: bool = False,
) -> Any:
    """The factor only chooses the shape of the result."""
    if grid_mode and mode == "constant":
        unsupported("grid_mode goes with grid-constant")
    old = np.shape(input)
    new = [int(np.rint(n * by)) for n, by in zip(old, per_axis(zoom, len(old)), strict=True)]
    points = [
        (x + 0.5) * (n / max(m, 1)) - 0.5 if grid_mode else x * ((n - 1) / max(m - 1, 1))
        for x, n, m in zip(grid(new), old, new, strict=True)
    ]
    return interpolated(input, points, order, mode, cval, prefilter)


@composite(ndimage.affine_transform, static=STATIC)
def affine_transform(
    input: Any,
    matrix: Any,
    offset: Any = 0.0,
    output_shape: Any = None,
    *,
    order: int = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    rank, matrix = np.ndim(input), double(as_array(matrix))
    if matrix.ndim != 2:
        unsupported("the matrix is given by its diagonal")
    offsets = double(np.array(per_axis(offset, rank)))
    if matrix.shape[1] == rank + 1:  # Homogeneous coordinates
        offsets = matrix[:rank, rank]
    indices = grid(np.shape(input) if output_shape is None else per_axis(output_shape, rank))
    points = [
        sum([matrix[axis, k] * x for k, x in enumerate(indices)], offsets[axis])
        for axis in range(rank)
    ]
    return interpolated(input, points, order, mode, cval, prefilter)


with_output(ndimage.map_coordinates, ndimage.shift, ndimage.zoom, ndimage.affine_transform)

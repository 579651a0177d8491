"""Functions that are copied into the generated modules that call them.

Each may refer only to ``cp``, the built-ins, and the others. None waits for the device, except
``on_host``, ``as_list`` and ``positions``, which stand for a wait in the user's own code.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class Library:
    """Stands for CuPy, which need not be installed."""


@dataclass(frozen=True)
class Kernel:
    """The arguments of one of CuPy's kernel classes, less the name that the module gives it."""

    kind: str
    wish: str = field(compare=False)
    texts: tuple[str, ...]
    options: tuple[tuple[str, str], ...] = ()

    def __call__(self, *operands: Any) -> Any:
        raise NotImplementedError("a kernel runs only in a generated module")


cp: Any = Library()

# Numbers, which may be on the host or on the device


def on_host(number: Any) -> Any:
    return number.get()[()] if isinstance(number, cp.ndarray) else number


def on_device(value: Any, dtype: Any) -> Any:
    """A number gets there by a fill, which needs no transfer."""
    if isinstance(value, cp.ndarray):
        return value.astype(dtype, copy=False)
    return cp.full((), value, dtype)


def as_list(array: Any) -> Any:
    return array.tolist()


def rows_on_device(rows: Any) -> Any:
    """The rows of a list, with each array on the device."""
    if type(rows) in (list, tuple):
        moved = type(rows)(map(rows_on_device, rows))
        return rows if all(new is old for new, old in zip(moved, rows, strict=True)) else moved
    return rows if cp.isscalar(rows) or not hasattr(rows, "shape") else cp.asarray(rows)


def wherever(host: Callable[..., Any], device: Callable[..., Any], *numbers: Any) -> Any:
    """Compute where the numbers are."""
    return (device if any(isinstance(x, cp.ndarray) for x in numbers) else host)(*numbers)


def cast(number: Any, dtype: Any) -> Any:
    return number.astype(dtype) if isinstance(number, cp.ndarray) else dtype(number)


def select(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, cp.ndarray):
        return cp.where(condition, a, b)
    return a if condition else b


def smaller(a: Any, b: Any) -> Any:
    return select(b < a, b, a)


def larger(a: Any, b: Any) -> Any:
    return select(b > a, b, a)


def has_axes(value: Any, _: Any) -> bool:
    """Whether NumPy would hold it in an array, and not in a scalar."""
    return bool(cp.ndim(value))


# Products in which an exact zero wins over an infinity or a NaN


def times(a: Any, b: Any) -> Any:
    product = a * b
    if not isinstance(product, cp.ndarray):
        return product if product == product or (a and b) else type(product)(0)
    return cp.where((a == 0) | (b == 0), product.dtype.type(0), product)


# Shapes and reductions


def joint_shape(*arrays: Any) -> Any:
    shapes = {array.shape for array in arrays}
    return shapes.pop() if len(shapes) == 1 else cp.broadcast_shapes(*shapes)


def fit(*shapes: Any, smaller: Any = (), apart: Any = ()) -> bool:
    """Whether one kernel can do the work of several.

    The shapes must be equal, those in ``smaller`` must broadcast to them, and no pair of arrays
    in ``apart`` may overlap.
    """
    if len(set(shapes)) > 1 or any(cp.may_share_memory(*pair) for pair in apart):
        return False
    pairs = (pair for x in smaller for pair in zip(x[::-1], shapes[0][::-1], strict=False))
    return all(extent in (1, whole) for extent, whole in pairs)


def add_windows(kernel: Any, array: Any, *values: Any) -> None:
    """An array among the values comes with how much shorter its window is, on each axis."""
    filled = []
    for value, cuts in values:
        if cuts is not None:
            shape = tuple([max(n - cut, 0) for n, cut in zip(array.shape, cuts, strict=True)])
            value = value if value.shape == shape else cp.broadcast_to(value, shape)
        filled.append(value)
    kernel(*filled, *array.shape, array)


def size_of(extents: Any) -> int:
    size = 1
    for extent in extents:
        size *= extent
    return size


def in_stages(
    reduce: Any, finish: Any, *operands: Any, axis: Any = None, keepdims: bool = False
) -> Any:
    """Reduce in pieces where that fills the device, since CuPy gives a result one block at most.

    The first stage leaves about a thousand pieces for each result. For that it keeps the first
    of the reduced axes, and cuts the last that it needs into runs.
    """
    shape = joint_shape(*[x for x in operands if isinstance(x, cp.ndarray)])
    size = size_of(shape)
    if 0 < size < 65536:
        return reduce(*operands, axis=axis, keepdims=keepdims)
    axes = tuple(k % len(shape) for k in (range(len(shape)) if axis is None else axis))
    if size == 0:  # This raises if the reduction has no identity.
        finish(cp.empty(shape), axis=axes)
    length = size_of(shape[k] for k in axes)
    is_spread = reduce is finish and length == size and operands[0].flags.c_contiguous
    if size == 0 or length < 1024 or is_spread:
        return reduce(*operands, axis=axis, keepdims=keepdims)
    wanted, reduced = min(1024, length // 256), sorted(axes, reverse=True)
    while shape[reduced[-1]] < wanted:
        wanted = -(-wanted // shape[reduced.pop()])
    cut = reduced[-1]
    width = shape[cut] // wanted
    count, before = shape[cut] // width, (slice(None),) * cut
    pieces = (*shape[:cut], count, width, *shape[cut + 1 :])

    def part(x: Any, span: slice, form: Any = None) -> Any:
        if not isinstance(x, cp.ndarray):
            return x
        view = cp.broadcast_to(x, shape)[(*before, span)]
        return view if form is None else view.reshape(form)

    heads = [part(x, slice(count * width), pieces) for x in operands]
    totals = reduce(*heads, axis=tuple(k + (k >= cut) for k in reduced), keepdims=True)
    totals = totals.squeeze(cut + 1)
    if count * width < shape[cut]:
        tails = [part(x, slice(count * width, None)) for x in operands]
        totals = cp.concatenate([totals, reduce(*tails, axis=tuple(reduced), keepdims=True)], cut)
    # Over all of its axes, CuPy would finish in two launches.
    return finish(totals[None], axis=tuple([k + 1 for k in axes]), keepdims=keepdims)[0]


def unbroadcast(d: Any, shape: tuple[int, ...]) -> Any:
    """Sum d over the axes that broadcasting from shape added or stretched."""
    if d.shape == shape:
        return d
    padded = ((1,) * d.ndim + shape)[len(shape) :]
    axes = tuple(axis for axis, extent in enumerate(padded) if extent == 1)
    return in_stages(cp.sum, cp.sum, d, axis=axes, keepdims=True).reshape(shape)


def assembled(items: Any, dtype: Any) -> Any:
    """``np.array(items)``. CuPy's own takes no list that mixes host and device values."""
    if type(items) not in (list, tuple):
        return on_device(items, dtype)
    return cp.stack([assembled(item, dtype) for item in items]) if items else cp.empty(0, dtype)


def lexsort(keys: Any) -> Any:
    return cp.lexsort(cp.stack(keys) if type(keys) in (list, tuple) else keys)


def interp(x: Any, *args: Any, **options: Any) -> Any:
    return cp.interp(x if x.flags.c_contiguous else x.copy(), *args, **options)


def irfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    """NumPy ignores the imaginary parts at the ends of the spectrum. cuFFT requires zeros there."""
    length = 2 * (a.shape[axis] - 1) if n is None else n
    if a.dtype.kind == "c" and length > 0:
        a = a.copy()
        ends = slice(1) if length % 2 else slice(0, length // 2 + 1, length // 2)
        cp.moveaxis(a.imag, axis, 0)[ends] = 0
    return cp.fft.irfft(a, n, axis, norm)


def laid_out_like(result: Any, *operands: Any) -> Any:
    """NumPy gives an elementwise result the order in memory that its operands share, CuPy C's."""
    full = [x for x in operands if x.shape == result.shape and 0 not in x.strides]
    orders = {
        tuple(k for _, k in sorted((-abs(s), k) for k, s in enumerate(x.strides))) for x in full
    }
    if len(orders) != 1:
        return result
    (order,) = orders
    back = [order.index(k) for k in range(len(order))]
    return cp.ascontiguousarray(result.transpose(order)).transpose(back)


# Index arrays and masks


def require_fit(mask: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if mask != shape:
        raise IndexError(f"a boolean index of shape {mask} does not match axes of shape {shape}")


def positions(mask: Any, shape: tuple[int, ...], axis: int) -> Any:
    require_fit(mask.shape, shape[axis : axis + mask.ndim])
    return mask.nonzero()


def add_at(array: Any, key: Any, values: Any) -> None:
    """``np.add.at``. CuPy has atomic sums only of real numbers, and of no small integers."""
    if array.dtype.kind == "c":
        values = on_device(values, array.dtype)
        cp.add.at(array.real, key, values.real)
        cp.add.at(array.imag, key, values.imag)
    elif array.dtype.kind == "f" or array.itemsize >= 4:
        cp.add.at(array, key, on_device(values, array.dtype))
    else:
        wide = array.astype(cp.int32)
        cp.add.at(wide, key, on_device(values, array.dtype).astype(cp.int32))
        array[...] = wide


def store_last(array: Any, key: Any, values: Any) -> None:
    """``array[key] = values``. CuPy lets any store win where an index repeats, NumPy the last."""
    winners = cp.empty(array.shape, cp.uint64)
    winners[key] = 0  # The rest is never touched, so the cost is that of the key.
    shape = winners[key].shape
    cp.maximum.at(winners, key, cp.arange(size_of(shape), dtype=winners.dtype).reshape(shape))
    values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
    array[key] = cp.broadcast_to(values, shape).ravel()[winners[key]]

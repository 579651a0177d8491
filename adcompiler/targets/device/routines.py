"""Functions that are copied into the generated modules that call them.

Each may refer only to ``cp``, the built-ins, and the others. None waits for the device, except
``on_host`` and ``positions``, which stand for a wait in the user's own code.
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


repair_product = Kernel(
    "ElementwiseKernel",
    "repair_product",
    (
        "raw T left, raw T right, int64 rows, int64 depth, int64 columns",
        "T product",
        """if (product != product) {
    const ptrdiff_t row = i / columns, start = row / rows * depth * columns + i % columns;
    T total = T(0);
    for (ptrdiff_t k = 0; k < depth; ++k) {
        const ptrdiff_t at_left = row * depth + k, at_right = start + k * columns;
        const T a = left[at_left], b = right[at_right];
        if (a != T(0) && b != T(0)) total += a * b;
    }
    product = total;
}""",
    ),
)


def matmul_times(a: Any, b: Any) -> Any:
    """a @ b. A second kernel sums again, without the zeros, for each element that is NaN."""
    product = a.dot(b) if a.ndim <= 2 and b.ndim <= 2 else a @ b
    if product.dtype.kind not in "fc" or not (a.size and b.size):
        return product
    a, b = a.astype(product.dtype, copy=False), b.astype(product.dtype, copy=False)
    rows, columns = a.shape[-2] if a.ndim > 1 else 1, b.shape[-1] if b.ndim > 1 else 1
    if a.ndim > 2 or b.ndim > 2:
        stack = cp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = cp.broadcast_to(a, stack + a.shape[-2:]), cp.broadcast_to(b, stack + b.shape[-2:])
    return repair_product(a, b, rows, a.shape[-1], columns, product)


# Shapes and reductions


def joint_shape(*arrays: Any) -> Any:
    shapes = {array.shape for array in arrays}
    return shapes.pop() if len(shapes) == 1 else cp.broadcast_shapes(*shapes)


def in_stages(
    reduce: Any, finish: Any, *operands: Any, axis: Any = None, keepdims: bool = False
) -> Any:
    """Reduce long axes in pieces, since CuPy gives each result only one block of threads."""
    arrays = [x for x in operands if isinstance(x, cp.ndarray)]
    sizes = [array.size for array in arrays]
    if min(sizes) > 0 and max(sizes) < 65536:
        return reduce(*operands, axis=axis, keepdims=keepdims)
    shape = joint_shape(*arrays)
    axes = tuple(k % len(shape) for k in (range(len(shape)) if axis is None else axis))
    if 0 in shape:  # This raises if the reduction has no identity.
        finish(cp.empty(shape), axis=axes)
    length = 1
    for k in axes:
        length *= shape[k]
    if 0 in shape or length < 1024:
        return reduce(*operands, axis=axis, keepdims=keepdims)
    longest = max(axes, key=shape.__getitem__)
    width = shape[longest] // min(shape[longest], 1024, length // 256)
    count, before = shape[longest] // width, (slice(None),) * longest
    pieces = (*shape[:longest], count, width, *shape[longest + 1 :])

    def part(x: Any, span: slice, form: Any = None) -> Any:
        if not isinstance(x, cp.ndarray):
            return x
        view = cp.broadcast_to(x, shape)[(*before, span)]
        return view if form is None else view.reshape(form)

    heads = [part(x, slice(count * width), pieces) for x in operands]
    totals = reduce(*heads, axis=tuple(k + (k >= longest) for k in axes), keepdims=True)
    totals = totals.squeeze(longest + 1)
    if count * width < shape[longest]:
        tails = [part(x, slice(count * width, None)) for x in operands]
        totals = cp.concatenate([totals, reduce(*tails, axis=axes, keepdims=True)], longest)
    return finish(totals, axis=axes, keepdims=keepdims)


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


def solve_stacks(a: Any, b: Any) -> Any:
    """CuPy does not broadcast one stack against the other."""
    columns = b[:, None] if b.ndim == 1 else b
    stack = cp.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    x = cp.linalg.solve(*(cp.broadcast_to(m, stack + m.shape[-2:]) for m in (a, columns)))
    return x[..., 0] if b.ndim == 1 else x


def lexsort(keys: Any) -> Any:
    return cp.lexsort(cp.stack(keys) if type(keys) in (list, tuple) else keys)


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
    places = cp.arange(array.size).reshape(array.shape)[key]
    order = cp.arange(places.size, dtype=cp.int32 if places.size < 2**31 else cp.uint64)
    winners = cp.zeros(array.size, order.dtype)
    cp.maximum.at(winners, places.ravel(), order)
    values = values.reshape(values.shape[max(values.ndim - places.ndim, 0) :])
    array[key] = cp.broadcast_to(values, places.shape).ravel()[winners[places]]

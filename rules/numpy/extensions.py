"""The rarer keywords of the functions that the compiler carries out itself."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_operand, as_tuple, cast, flat
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported

# Reductions and scans


def only_where(where: Any, a: Any, neutral: Any) -> Any:
    """``a`` with a value that changes nothing in the places that ``where`` leaves out."""
    if where is True:
        return a
    if np.result_type(as_operand(where)).kind != "b":
        raise TypeError("the mask `where` must be boolean")
    return np.where(np.broadcast_to(where, a.shape), a, neutral)


def accumulating(reduction: Any, combine: Any, neutral: bool) -> Any:
    def reduce(
        a: Any,
        *,
        axis: Any = None,
        dtype: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = only_where(where, as_array(a), neutral)
        y = reduction(a, axis=axis, dtype=dtype, keepdims=keepdims)
        return y if initial is None else combine(cast(initial, y.dtype), y)

    return reduce


polyfill(np.sum, use=Use.KEYWORDS)(accumulating(np.sum, np.add, False))
polyfill(np.prod, use=Use.KEYWORDS)(accumulating(np.prod, np.multiply, True))
polyfill(np.any, use=Use.KEYWORDS)(accumulating(np.any, np.logical_or, False))
polyfill(np.all, use=Use.KEYWORDS)(accumulating(np.all, np.logical_and, True))


def extreme(reduction: Any, combine: Any) -> Any:
    def reduce(
        a: Any, *, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        a = as_array(a)
        if initial is None:
            if where is not True:
                raise ValueError("to use a where mask one has to specify 'initial'")
            return reduction(a, axis=axis, keepdims=keepdims)
        initial = cast(initial, a.dtype)
        a = only_where(where, a, initial)
        if a.size == 0:
            return cast(np.sum(a, axis=axis, keepdims=keepdims), a.dtype) + initial
        return combine(initial, reduction(a, axis=axis, keepdims=keepdims))

    return reduce


polyfill(np.max, use=Use.KEYWORDS)(extreme(np.max, np.maximum))
polyfill(np.min, use=Use.KEYWORDS)(extreme(np.min, np.minimum))


def scanning(scan: Any) -> Any:
    return lambda a, *, axis=None, dtype: cast(scan(cast(as_array(a), dtype), axis), dtype)


polyfill(np.cumsum, use=Use.KEYWORDS)(scanning(np.cumsum))
polyfill(np.cumprod, use=Use.KEYWORDS)(scanning(np.cumprod))

# Conversions


def require_casting(source: Any, dtype: Any, casting: str) -> None:
    if not np.can_cast(np.result_type(source), dtype, casting):  # type: ignore[arg-type]
        raise TypeError("Cannot cast array data according to the casting rule")


@polyfill(np.concatenate, use=Use.KEYWORDS)
def concatenate(
    arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    joined = np.concatenate(arrays, axis)
    if casting not in ("same_kind", "unsafe"):
        unsupported("np.concatenate is given a strict rule for casting")
    if dtype is not None:
        require_casting(joined, dtype, casting)
    return cast(joined, dtype)


def laid_out(a: Any, dtype: Any, copy: Any, order: Any) -> Any:
    if order == "F":
        return np.transpose(np.array(np.transpose(a), dtype, copy=copy, order="C"))
    return np.array(a, dtype, copy=copy, order=order or "K")


@polyfill(np.asarray, np.asanyarray, use=Use.KEYWORDS)
def asarray(a: Any, *, dtype: Any = None, order: Any = None, copy: Any = None) -> Any:
    if copy is False:
        unsupported("copy=False raises or not depending on the layout")
    return laid_out(as_array(a), dtype, copy, order)


@polyfill(np.ndarray.astype, use=Use.KEYWORDS)
def astype(
    a: Any,
    dtype: Any,
    *,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    require_casting(a, dtype, casting)
    return laid_out(a, dtype, copy or None, order) if isinstance(a, np.ndarray) else cast(a, dtype)


polyfill(np.copy, use=Use.KEYWORDS)(
    lambda a, *, order="K", subok: laid_out(as_array(a), None, True, order)
)
polyfill(np.broadcast_to, use=Use.KEYWORDS)(
    lambda array, shape, *, subok: np.broadcast_to(array, shape)
)


@polyfill(np.reshape, use=Use.KEYWORDS)
def reshape(a: Any, shape: Any, *, order: Any = "C", copy: bool) -> Any:
    if not copy:
        unsupported("copy=False raises or not depending on the layout")
    return np.copy(np.reshape(a, shape, order))


@polyfill(np.ndarray.item, use=Use.KEYWORDS)
def item(a: Any, *index: Any) -> Any:
    key = as_tuple(index[0]) if len(index) == 1 else index
    return (flat(a)[key[0]] if len(key) == 1 else a[key]).item()


# Allocation and stores


def in_order(allocate: Any, shape: Any, dtype: Any, order: str) -> Any:
    if order not in ("C", "F"):
        unsupported("the order of a new array is neither 'C' nor 'F'")
    return allocate(shape, dtype) if order == "C" else allocate(as_tuple(shape)[::-1], dtype).T


def like(allocate: Any, allocate_like: Any) -> Any:
    def allocated(
        a: Any, *, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
    ) -> Any:
        a = as_array(a)
        if order == "K":
            return allocate_like(a, dtype, shape=shape)
        shape = a.shape if shape is None else shape
        return in_order(allocate, shape, a.dtype if dtype is None else dtype, order)

    return allocated


def ordered(allocate: Any) -> Any:
    return lambda shape, *, dtype=None, order="C": in_order(allocate, shape, dtype, order)


for name in "zeros", "ones", "empty":
    polyfill(getattr(np, name), use=Use.KEYWORDS)(ordered(getattr(np, name)))
    polyfill(getattr(np, f"{name}_like"), use=Use.KEYWORDS)(
        like(getattr(np, name), getattr(np, f"{name}_like"))
    )


@polyfill(np.full, use=Use.KEYWORDS)
def full(shape: Any, fill_value: Any, *, dtype: Any = None, order: str = "C") -> Any:
    a = in_order(np.empty, shape, as_array(fill_value).dtype if dtype is None else dtype, order)
    a[...] = fill_value
    return a


@polyfill(np.full_like, use=Use.KEYWORDS)
def full_like(a: Any, fill_value: Any, **options: Any) -> Any:
    filled = np.empty_like(a, **options)
    filled[...] = fill_value
    return filled


@polyfill(np.copyto, use=Use.KEYWORDS)
def copyto(dst: Any, src: Any, *, casting: str = "same_kind", where: Any = True) -> None:
    src = as_operand(src)
    require_casting(src if casting == "unsafe" else np.result_type(src, dst), dst.dtype, casting)
    dst[...] = src if where is True else np.where(where, cast(src, dst.dtype), dst)

"""``reduce``, ``accumulate``, ``reduceat``, ``at`` and ``outer``.

An associative ufunc takes a number of passes that is logarithmic in the length, and any other one
pass for each step.
"""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import (
    along,
    array_and_axis,
    as_array,
    as_operand,
    as_result,
    cast,
    flat,
    normalize_axes,
    with_extent,
)
from adcompiler_rules.numpy.products import grouped
from adcompiler_rules.numpy.reductions import logsumexp
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import composite, constant

EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
ASSOCIATIVE = (np.add, np.multiply, np.logaddexp, np.logaddexp2, np.hypot, *EXTREMES)


def working_copy(ufunc: Any, a: Any, dtype: Any) -> Any:
    """A copy in the type that the results of ``ufunc`` have."""
    widens = ufunc is np.add or ufunc is np.multiply
    model = np.zeros(0, a.dtype)
    kind = np.result_type(np.sum(model) if widens else ufunc(model, model))
    return a.astype(kind if dtype is None else dtype, order="C")


def stepper(ufunc: Any, values: Any) -> Any:
    """A function that stores the ``ufunc`` of two parts of ``values`` in a third.

    For an extreme it counts the ties behind each element, so that all get equal shares.
    """
    counts_ties = any([ufunc is f for f in EXTREMES]) and values.dtype.kind == "f"
    ties = np.ones(values.shape, np.intp) if counts_ties else None

    def step(into: Any, first: Any, second: Any) -> None:
        a, b = values[first], values[second]
        y = ufunc(a, b)
        if ties is not None:
            m, n = ties[first] * (a == y), ties[second] * (b == y)
            total, is_tied = np.maximum(m + n, 1), (a == b) & np.isfinite(a)
            gap = np.where(is_tied, b, 0) - np.where(is_tied, a, 0)
            y, ties[into] = y - gap * ((m - n) / (2 * total)), total
        values[into] = y

    return step


def fold_segments(ufunc: Any, is_associative: bool, values: Any, lengths: Any) -> Any:
    """Reduce each run of ``lengths`` rows, none of which is empty. ``values`` is overwritten."""
    starts, reach = np.cumsum(lengths) - lengths, 1
    longest = int(np.max(lengths, initial=0))
    ranks = np.arange(len(values)) - np.repeat(starts, lengths)
    room, step = np.repeat(lengths, lengths) - ranks, stepper(ufunc, values)
    while reach < longest:
        if is_associative:
            near = np.flatnonzero((ranks % (2 * reach) == 0) & (room > reach))
        else:
            near = starts[lengths > reach]
        step(near, near, near + reach)
        reach += reach if is_associative else 1
    return values[starts]


def fold(ufunc: Any, is_associative: bool, rows: Any) -> Any:
    """Reduce along the first axis, which is not empty. ``rows`` is overwritten."""
    n, step = len(rows), stepper(ufunc, rows)
    while is_associative and n > 1:
        half = n // 2
        step(slice(half), slice(half), slice(n - half, n))
        n -= half
    for k in range(1, n):
        step(0, 0, k)
    return as_result(rows[0, ...].copy())


def numpy_disagrees(name: str, y: Any, array: Any, axis: Any, dtype: Any, initial: Any) -> bool:
    options = {} if initial is None else {"initial": initial}
    with np.errstate(all="ignore"):
        own = getattr(np, name).reduce(array, axis, dtype, **options)
    return not np.allclose(own, y, rtol=1e-4, atol=0, equal_nan=True)


constant(numpy_disagrees, result=lambda *_: False)


def reducing(ufunc: Any) -> Any:
    # With AVX-512, NumPy 2.4 skips the middle terms of these along the innermost axis.
    suspect = ufunc.__name__ if ufunc in (np.power, np.arctan2) else None
    is_associative, identity = ufunc in ASSOCIATIVE, ufunc.identity
    # What can replace the elements that `where` leaves out.
    neutral = np.nan if ufunc is np.fmax or ufunc is np.fmin else identity

    def reduce(
        array: Any,
        /,
        axis: Any = 0,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = working_copy(ufunc, as_array(array), dtype)
        axes = normalize_axes(axis if a.ndim else None, a.ndim)
        if len(axes) > 1 and not is_associative:
            raise ValueError("the reduction is not reorderable, so at most one axis may be given")
        initial = identity if initial is None else initial
        if where is not True:
            if neutral is None or initial is None or a.dtype.kind != "f":
                unsupported("where= needs a neutral element")
            a = np.where(np.broadcast_to(where, a.shape), a, neutral)
        rows = grouped(a, axes, *[(k,) for k in range(a.ndim) if k not in axes])
        if initial is not None:
            rows = np.concatenate([np.full((1, *rows.shape[1:]), initial, a.dtype), rows])
        if len(rows) == 0:
            raise ValueError("zero-size array to a reduction operation which has no identity")
        y = fold(ufunc, is_associative, rows.copy())
        if suspect is not None:
            is_faulty = numpy_disagrees(suspect, y, as_array(array), axis, dtype, initial)
            unsupported_if(is_faulty, "NumPy skips terms of this reduction on this processor")
        return as_result(np.expand_dims(y, axes)) if keepdims else y

    return reduce


def over_first_axis(reduction: Any) -> Any:
    def reduce(array: Any, /, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
        a = as_array(array)
        axis = axis if a.ndim else None
        if reduction is np.sum or reduction is np.prod:
            return reduction(a, axis=axis, dtype=dtype, **options)
        return reduction(cast(a, dtype), axis=axis, **options)

    return reduce


def accumulating(ufunc: Any) -> Any:
    is_associative = ufunc in ASSOCIATIVE

    def accumulate(array: Any, /, axis: int = 0, dtype: Any = None) -> Any:
        a, axis = array_and_axis(array, axis)
        running, reach = working_copy(ufunc, a, dtype), 1
        step, n = stepper(ufunc, running), a.shape[axis]

        def carry(first: Any, reach: Any) -> None:
            """Into every second block of ``reach`` elements, from the end of the block before."""
            far = along(axis, slice(first, n, 2 * reach))
            step(far, along(axis, slice(first - reach, n - reach, 2 * reach)), far)

        if not is_associative:
            for k in range(1, n):
                step(along(axis, k), along(axis, k - 1), along(axis, k))
            return running
        # Brent and Kung's scan, whose passes shrink, so that all of them store about 2 n elements.
        while 2 * reach <= n:
            carry(2 * reach - 1, reach)
            reach *= 2
        while reach > 1:
            reach //= 2
            if 3 * reach <= n:
                carry(3 * reach - 1, reach)
        return running

    return accumulate


def in_segments(ufunc: Any) -> Any:
    is_associative, is_sum = ufunc in ASSOCIATIVE, ufunc is np.add

    def reduceat(array: Any, /, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
        a, axis = array_and_axis(array, axis)
        starts, n = np.asarray(indices, np.intp), a.shape[axis]
        if np.any((starts < 0) | (starts >= n)):
            raise IndexError("an index of reduceat is out of bounds")
        lengths = np.maximum(np.diff(starts, append=n), 1)
        segments = np.repeat(np.arange(len(starts)), lengths)
        sources = np.arange(len(segments)) + (starts - np.cumsum(lengths) + lengths)[segments]
        values = working_copy(ufunc, np.moveaxis(a, axis, 0)[sources], dtype)
        if is_sum:
            y = np.zeros(with_extent(values.shape, 0, len(starts)), values.dtype)
            np.add.at(y, segments, values)
        else:
            y = fold_segments(ufunc, is_associative, values, lengths)
        return y if axis == 0 else np.moveaxis(y, 0, axis).copy()

    return reduceat


def in_place_at(ufunc: Any) -> Any:
    is_associative, is_unary = ufunc in ASSOCIATIVE, ufunc.nin == 1

    def at(a: Any, indices: Any, b: Any = None, /) -> None:
        if (b is None) != is_unary:
            raise ValueError("ufunc.at is given the wrong number of operands")
        chosen = as_array(np.reshape(np.arange(a.size), a.shape)[indices])
        targets, counts = np.unique(chosen, return_counts=True)
        key = np.unravel_index(targets, a.shape)
        values = a[key]
        if is_unary:
            for step in range(int(np.max(counts, initial=0))):
                values[counts > step] = ufunc(values[counts > step])
        else:
            given = flat(np.broadcast_to(as_operand(b), chosen.shape))
            order = np.argsort(np.concatenate([targets, flat(chosen)]), kind="stable")
            operands = np.concatenate([values, given])[order]
            if operands.dtype.kind != a.dtype.kind:
                unsupported("ufunc.at rounds to another kind of number at each step")
            values = fold_segments(ufunc, is_associative, operands, counts + 1)
        a[key] = values

    return at


def on_every_pair(ufunc: Any) -> Any:
    def outer(a: Any, b: Any, /, *, dtype: Any = None) -> Any:
        a, b = as_array(a), as_array(b)
        return ufunc(a[(..., *(None,) * b.ndim)], b, dtype=dtype)

    return outer


for ufunc in {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}:
    if ufunc.nin == 2:
        composite(ufunc.outer)(on_every_pair(ufunc))
    if "dd->d" in ufunc.types:
        composite(ufunc.reduce)(reducing(ufunc))
        composite(ufunc.accumulate)(accumulating(ufunc))
        composite(ufunc.reduceat)(in_segments(ufunc))
    if {"d->d", "dd->d"} & set(ufunc.types):
        composite(ufunc.at)(in_place_at(ufunc))

# These have forms of one pass.

REDUCTIONS: dict[Any, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_or: np.any,
    np.logical_and: np.all,
}
for ufunc, reduction in REDUCTIONS.items():
    composite(ufunc.reduce)(over_first_axis(reduction))


@composite(np.logaddexp.reduce)
def log_of_sum(array: Any, /, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return logsumexp(array, axis, keepdims=keepdims)


polyfill(np.logaddexp.reduce, use=Use.KEYWORDS)(reducing(np.logaddexp))
composite(np.add.accumulate)(lambda array, /, axis=0, dtype=None: np.cumsum(array, axis, dtype))
composite(np.multiply.accumulate)(
    lambda array, /, axis=0, dtype=None: np.cumprod(array, axis, dtype)
)

"""Result types of elementwise and indexing operations.

NumPy's promotion rules are not restated here. To type ``f(a, b)``, ``f`` is called on sample values
of the operands' types, and the type of its result is taken. A scalar that may have several types (a
*join*, see ``types.Scalar``) is tried with each of them.
"""

from __future__ import annotations

import itertools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from adcompiler.errors import SignatureNeededError, UntypableError
from adcompiler.ir.nodes import NONE, ONE, Const, Operand
from adcompiler.ir.ops import ELLIPSIS, Key, Slice, is_advanced
from adcompiler.ir.types import (
    AnyRank,
    Array,
    Numeric,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_unranked,
    join,
    kind_order,
    members_of,
    one_of,
    rank_of,
    type_of,
)
from adcompiler_rules.primitives import select, times

_IDENTITIES = 0, 1, math.inf, -math.inf  # What sums, products and extremes start from.


def sample_scalar(type_: Scalar, value: float) -> Any:
    number = type_.dtype.type(value)
    return number.item() if type_.flavor == "python" else number


def joined_type(first: Operand, second: Operand) -> Type | None:
    """The type of a choice between two operands.

    A literal that a reduction starts from does not widen the other: after ``total = 0.0`` and
    ``total += x``, a float32 ``x`` leaves ``total`` computed in float32.
    """
    for start, other in (first, second.type), (second, first.type):
        if not (isinstance(start, Const) and isinstance(start.type, Scalar)):
            continue
        is_weak = start.type.flavor == "python" and start.value in _IDENTITIES
        if is_weak and isinstance(other, Scalar) and kind_order(start.type) <= kind_order(other):
            return one_of((start.type, other), other.dtype)
    return join(first.type, second.type)


def map_type(function: Callable[..., Any], args: Sequence[Operand], rounds: bool = False) -> Type:
    """The type of ``function(*args)``, from a trial with each member of the operands' types.

    With ``rounds``, a number that may be a Python float or a float32 is always computed in float32.
    """
    if function in (min, max, select):
        if (joined := joined_type(*args[-2:])) is None:
            first, second = (arg.type for arg in args[-2:])
            raise UntypableError(f"{function.__name__} gives either {first} or {second}")
        return _narrowed(joined, ()) if rounds else joined
    cases = itertools.product(*(members_of(arg.type) for arg in args))
    first, *others = dict.fromkeys(exact_map_type(function, args, types) for types in cases)
    if not others:
        return first
    numbers = [x for x in (first, *others) if isinstance(x, Scalar)]
    # np.reciprocal alone gives an integer another value than the equal float, so it has no join.
    if numbers and not (function is np.reciprocal and has_kind(first, "iu")):
        if common := one_of(numbers, np.result_type(*(x.dtype for x in numbers))):
            return _narrowed(common, () if rounds else args)
    raise UntypableError(f"whether this gives {first} or {others[-1]} depends on the path taken")


def _narrowed(type_: Type, sources: Sequence[Operand]) -> Type:
    """A join, computed in its narrowest member's precision if all of ``sources`` fit in that."""
    if not (isinstance(type_, Scalar) and type_.mixed):
        return type_
    alike = [x.dtype for x in type_.members if kind_order(x) == kind_order(type_)]
    dtype = min(alike, key=lambda x: x.itemsize)
    return one_of([type_], dtype) or type_ if all(_fits(x, dtype) for x in sources) else type_


def _fits(operand: Operand, dtype: np.dtype[Any]) -> bool:
    if dtype.kind in "fc" and has_kind(operand.type, "biu"):
        return True
    if not isinstance(operand, Const):
        return bool(np.can_cast(dtype_of(operand.type), dtype))
    with np.errstate(all="ignore"):
        return bool(np.real(operand.value) == np.array(operand.value).real.astype(dtype).item())


def exact_map_type(
    function: Callable[..., Any], args: Sequence[Operand], types: Sequence[Type]
) -> Type:
    """The type of ``function(*args)`` where they have these ``types``, none of which is a join."""
    exponent = args[-1].value if isinstance(args[-1], Const) else None
    reciprocal = function is operator.pow and type(exponent) is int and exponent < 0
    function = operator.mul if function is times else function
    if not is_unranked(*types):
        return _trial(function, tuple(types), reciprocal)
    vectors = tuple(Array(x.dtype, 1) if isinstance(x, AnyRank) else x for x in types)
    if not isinstance(result := _trial(function, vectors, reciprocal), Array):
        raise SignatureNeededError(f"{function.__name__} takes only numbers")
    return AnyRank(result.dtype)


@lru_cache(maxsize=4096)
def _trial(function: Callable[..., Any], types: tuple[Type, ...], reciprocal: bool) -> Type:
    if not all(isinstance(type_, Numeric) for type_ in types):
        raise UntypableError(f"{function.__name__} gets an operand that is not numeric")
    result = _run(function, types, reciprocal)
    if isinstance(result, Array):
        in_order = all(t.contiguous or t.rank < 2 for t in types if isinstance(t, Array))
        return replace(result, contiguous=in_order or result.rank < 2)
    return result


def _run(function: Any, types: tuple[Type, ...], reciprocal: bool) -> Type:
    def sample(type_: Type, value: float) -> Any:
        assert isinstance(type_, Numeric)
        value = value if has_kind(type_, "fc") else int(value + 0.5)
        if isinstance(type_, Array):
            return np.full((1,) * type_.rank, value, type_.dtype)
        return sample_scalar(type_, value)

    failure = None
    for value in 0.5, 1.5:  # One of them is in the domain of every math function.
        samples = [sample(type_, value) for type_ in types]
        if reciprocal:
            samples[-1] = -1
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                result = type_of(function(*samples))
        except (TypeError, ValueError, ArithmeticError) as error:
            failure = str(error)
        else:
            if isinstance(result, Numeric):
                return result
    raise UntypableError(f"{function.__name__} has no numeric result here ({failure})")


def index_type(array: Array, key: Key) -> Type:
    """The type of ``array[key]``."""
    indices = [item.type for item in key if item is not None and not isinstance(item, Slice)]
    if is_unranked(array, *indices) or ELLIPSIS in key:
        return AnyRank(array.dtype)
    used = sum(max(rank_of(index), 1) if has_kind(index, "b") else 1 for index in indices)
    if used + sum(isinstance(item, Slice) for item in key) > array.rank:
        raise UntypableError("there are too many indices for the array")
    picked = max((1 if has_kind(index, "b") else rank_of(index) for index in indices), default=0)
    rank = array.rank - used + picked + sum(item is None for item in key)
    if rank == 0:
        return Scalar(array.dtype)
    if is_advanced(key):
        return Array(array.dtype, rank, rank == 1)
    return Array(array.dtype, rank, array.contiguous and _keeps_contiguity(key))


def _keeps_contiguity(key: Key) -> bool:
    """Leading integers, then one slice of unit step, then whole axes."""
    items = [item for item in key if item is not None]
    while items and not isinstance(items[0], Slice):
        del items[0]
    first = items[0] if items else Slice()
    assert isinstance(first, Slice)
    return first.step in (NONE, ONE) and all(item == Slice() for item in items[1:])

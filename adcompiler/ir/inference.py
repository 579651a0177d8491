"""Result types of elementwise and indexing operations."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from adcompiler.errors import SignatureNeededError, UntypableError
from adcompiler.ir.nodes import NONE, ONE, Const, Operand
from adcompiler.ir.ops import ELLIPSIS, Key, Slice, is_advanced
from adcompiler.ir.types import (
    AnyRank,
    Array,
    Flavor,
    Numeric,
    Scalar,
    Type,
    has_kind,
    is_unranked,
    join,
    rank_of,
    type_of,
)
from adcompiler_rules.primitives import select, times


def sample_scalar(type_: Scalar, value: float) -> Any:
    number = type_.dtype.type(value)
    return number.item() if type_.flavor == "python" else number


def map_type(function: Callable[..., Any], args: Sequence[Operand]) -> Type:
    """The type of ``function(*args)``, which for an elementwise function one trial settles."""
    if function in (min, max, select):
        first, second = (arg.type for arg in args[-2:])
        if (joined := join(first, second)) is None:
            raise UntypableError(f"{function.__name__} gives either {first} or {second}")
        return joined
    exponent = args[-1].value if isinstance(args[-1], Const) else None
    reciprocal = function is operator.pow and type(exponent) is int and exponent < 0
    function = operator.mul if function is times else function
    types = tuple(arg.type for arg in args)
    if not is_unranked(*types):
        return _trial(function, types, reciprocal)
    vectors = tuple(Array(x.dtype, 1) if isinstance(x, AnyRank) else x for x in types)
    if not isinstance(result := _trial(function, vectors, reciprocal), Array):
        raise SignatureNeededError(f"{function.__name__} takes only numbers")
    return AnyRank(result.dtype)


@lru_cache(maxsize=4096)
def _trial(function: Callable[..., Any], types: tuple[Type, ...], reciprocal: bool) -> Type:
    if not all(isinstance(type_, Numeric) for type_ in types):
        raise UntypableError(f"{function.__name__} gets an operand that is not numeric")
    result = _run(function, types, reciprocal, "numpy")
    if isinstance(result, Array):
        in_order = all(t.contiguous or t.rank < 2 for t in types if isinstance(t, Array))
        return Array(result.dtype, result.rank, in_order or result.rank < 2)
    if any(isinstance(t, Scalar) and t.flavor == "either" for t in types):
        other = _run(function, types, reciprocal, "python")
        if isinstance(result, Scalar) and other != result:
            return Scalar(result.dtype, "either")
    return result


def _run(function: Any, types: tuple[Type, ...], reciprocal: bool, either: Flavor) -> Type:
    def sample(type_: Type, value: float) -> Any:
        assert isinstance(type_, Numeric)
        value = value if has_kind(type_, "fc") else int(value + 0.5)
        if isinstance(type_, Array):
            return np.full((1,) * type_.rank, value, type_.dtype)
        flavor = either if type_.flavor == "either" else type_.flavor
        return sample_scalar(Scalar(type_.dtype, flavor), value)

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

"""Operations on lists whose length is known only at run time."""

from typing import Any

import numpy as np

from adcompiler_rules.primitives import unsupported
from adcompiler_rules.standins.table import assume, stands_in_for


def pop(items: list[Any], index: int) -> Any:
    item = items[index]
    for place in range(index % len(items), len(items) - 1):
        items[place] = items[place + 1]
    items.pop()
    return item


def insert(items: list[Any], index: int, item: Any) -> None:
    index = max(index + len(items), 0) if index < 0 else min(index, len(items))
    items.append(item)
    for place in range(len(items) - 1, index, -1):
        items[place] = items[place - 1]
    items[index] = item


def reverse(items: list[Any]) -> None:
    for place in range(len(items) // 2):
        items[place], items[-1 - place] = items[-1 - place], items[place]


def clear(items: list[Any]) -> None:
    for _ in range(len(items)):
        items.pop()


def strided(items: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    return [items[place] for place in np.arange(len(items))[start:stop:step]]


def holds(items: list[Any], wanted: int) -> bool:
    return any(item == wanted for item in items)


def keys_of(items: list[Any], key: Any) -> list[Any]:
    return [key(item) for item in items]


def in_order(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """Sorted by numbers. Equal ones keep their order, in reverse too."""
    ranks = np.array(keys)
    if ranks.ndim != 1 or np.iscomplexobj(ranks):
        unsupported("the keys of a sort are not real numbers")
    assume(not np.any(np.isnan(ranks)), "no key of a sort is a NaN")
    if reverse:
        order = len(items) - 1 - np.argsort(ranks[::-1], kind="stable")[::-1]
    else:
        order = np.argsort(ranks, kind="stable")
    return [items[place] for place in order]


@stands_in_for(list.sort)
def sort(items: list[Any], /, *, key: Any = None, reverse: bool = False) -> None:
    for place, item in enumerate(sorted(items, key=key, reverse=reverse)):
        items[place] = item


def concatenated(arrays: list[Any], axis: int) -> Any:
    """``np.concatenate``, by one store for each array."""
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    shape = list(arrays[0].shape)
    shape[axis] = sum([array.shape[axis] for array in arrays])
    result, start = np.empty(tuple(shape), arrays[0].dtype), 0
    before = (slice(None),) * axis
    for array in arrays:
        place = (*before, slice(start, start + array.shape[axis]))
        if result[place].shape != array.shape:
            raise ValueError("the dimensions other than that of the concatenation must match")
        result[place] = array
        start += array.shape[axis]
    return result

"""Operations on lists whose length is known only at run time, for typed code."""

from typing import Any

import numpy as np

from adcompiler_rules.polyfills import Use, assume, polyfill
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.stdlib.builtins.tuples import columns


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


def holds(items: list[Any], wanted: Any) -> bool:
    if not isinstance(wanted, (int, np.integer, np.bool_)):
        assume(wanted == wanted, "what is looked for is not a NaN")
    return any(item == wanted for item in items)


def index(items: list[Any], wanted: Any) -> int:
    assume(wanted == wanted, "what is looked for is not a NaN")
    for place, item in enumerate(items):
        if item == wanted:
            return place
    raise ValueError(f"{wanted!r} is not in list")


def compared(function: Any, left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
    """An ordering of two tuples, which the first pair of items that differ decides."""
    for first, second in zip(left, right, strict=False):
        if not first == second:
            return function(first, second)
    return function(len(left), len(right))


def keys_of(items: list[Any], key: Any) -> list[Any]:
    return [key(item) for item in items]


def in_order(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """Sorted by numbers or tuples of them. Equal ones keep their order, in reverse too."""
    order = np.arange(len(items))
    order = order[::-1].copy() if reverse else order
    if keys:
        for ranks in _columns(keys)[::-1]:
            if ranks.ndim != 1 or np.iscomplexobj(ranks):
                unsupported("the keys of a sort are not real numbers")
            if ranks.dtype.kind == "f":
                assume(not np.any(np.isnan(ranks)), "no key of a sort is a NaN")
            order = order[np.argsort(ranks[order], kind="stable")]
    return [items[order[-1 - k if reverse else k]] for k in range(len(items))]


def order_of(keys: list[Any], reverse: bool) -> list[int]:
    """For keys of any kind, such as texts. Typed code leaves this as Python."""
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def in_given_order(items: list[Any], order: list[int]) -> list[Any]:
    return [items[place] for place in order]


def by_exchanges(items: tuple[int, ...], reverse: bool) -> list[int]:
    """A few integers, such as the nodes of an edge, sorted into a list of known length."""
    found = list(items)
    for count in tuple(range(len(items) - 1, 0, -1)):
        for k in tuple(range(count)):
            if found[k] < found[k + 1] if reverse else found[k + 1] < found[k]:
                found[k], found[k + 1] = found[k + 1], found[k]
    return found


def array_of_values(numbers: list[Any]) -> Any:
    """For a use that any dtype which holds them would suit. The compiler knows this."""
    return np.array(numbers)


def _columns(keys: list[Any]) -> tuple[Any, ...]:
    if not isinstance(keys[0], tuple):
        return (array_of_values(keys),)
    if not all(len(key) == len(keys[0]) for key in keys):
        unsupported("the keys of a sort differ in length")
    return tuple([array_of_values(x) for x in columns(keys, tuple(range(len(keys[0]))))])


@polyfill(list.remove, use=Use.TYPED)
def remove(items: list[Any], item: Any, /) -> None:
    assume(item in items, "the item is in the list")
    del items[items.index(item)]


@polyfill(list.sort, use=Use.TYPED)
def sort(items: list[Any], /, *, key: Any = None, reverse: bool = False) -> None:
    for place, item in enumerate(sorted(items, key=key, reverse=reverse)):
        items[place] = item

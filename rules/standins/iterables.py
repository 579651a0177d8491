"""Functions that make or consume iterators."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.primitives import unsupported
from adcompiler_rules.standins.registry import StandIn, assume, stands_in_for

# Consumers


@stands_in_for(any)
def any_of(items: Iterable[Any], /) -> bool:
    for item in items:
        if item:
            return True
    return False


@stands_in_for(all)
def all_of(items: Iterable[Any], /) -> bool:
    for item in items:
        if not item:
            return False
    return True


def first(items: Iterable[Any], *default: Any) -> Any:
    """``next``, of an iterator that is not used again."""
    for item in items:
        return item
    if not default:
        raise StopIteration
    return default[0]


def item_at(items: Any, place: int) -> Any:
    """``next``, of an iterator over a sequence that has given ``place`` items."""
    if place >= len(items):
        raise StopIteration
    return items[place]


def extreme(function: Any, /, *items: Any, key: Any = None, **options: Any) -> Any:
    """``min`` or ``max``, with keywords."""
    if not items or tuple(options) not in ((), ("default",)) or (options and len(items) > 1):
        unsupported("min or max is given the wrong arguments")
    best: Any
    best_rank: Any
    started = False
    for item in items if len(items) > 1 else items[0]:
        rank = item if key is None else key(item)
        if not started or (rank < best_rank if function is min else rank > best_rank):  # noqa: F821
            best, best_rank, started = item, rank, True  # noqa: F841
    if started:
        return best
    if not options:
        raise ValueError(f"{'min' if function is min else 'max'}() arg is an empty sequence")
    return options["default"]


@stands_in_for(functools.reduce)
def reduce(function: Any, items: Iterable[Any], /, *initial: Any) -> Any:
    if len(initial) > 1:
        unsupported("reduce is given the wrong arguments")
    started = bool(initial)
    if initial:
        total = initial[0]
    for item in items:
        total, started = function(total, item) if started else item, True
    if not started:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


# Keys


@stands_in_for(operator.itemgetter)
class ItemGetter(StandIn):
    plays = operator.itemgetter

    def __init__(self, key: Any, /, *more: Any) -> None:
        self._keys = key, *more

    def __call__(self, owner: Any, /) -> Any:
        found = tuple([owner[key] for key in self._keys])
        return found if len(found) > 1 else found[0]


@stands_in_for(operator.attrgetter)
class AttributeGetter(StandIn):
    plays = operator.attrgetter

    def __init__(self, path: str, /, *more: str) -> None:
        self._paths = path, *more

    def __call__(self, owner: Any, /) -> Any:
        found = tuple([reduce(getattr, path.split("."), owner) for path in self._paths])
        return found if len(found) > 1 else found[0]


# Iterators


def numbered(items: Iterable[Any], number: int) -> Iterator[Any]:
    """``enumerate``, of a generator."""
    for item in items:
        yield number, item
        number += 1


@stands_in_for(map)
def mapped(function: Any, items: Iterable[Any], /, *more: Iterable[Any]) -> Iterator[Any]:
    for row in zip(items, *more, strict=False):
        yield function(*row)


@stands_in_for(filter)
def kept(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


@stands_in_for(itertools.takewhile)
def takewhile(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@stands_in_for(itertools.dropwhile)
def dropwhile(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    started = False
    for item in items:
        if started or not test(item):
            started = True
            yield item


@stands_in_for(itertools.compress)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    for item, is_selected in zip(data, selectors, strict=False):
        if is_selected:
            yield item


@stands_in_for(itertools.count)
class Count(StandIn):
    plays = itertools.count

    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        self._next, self._step = start, step

    def __next__(self) -> Any:
        number, self._next = self._next, self._next + self._step
        return number

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield next(self)


@stands_in_for(itertools.zip_longest)
def zip_longest(*groups: Any, fillvalue: Any = None) -> Iterator[tuple[Any, ...]]:
    """Of sequences only: asking another iterable for its length ends typing."""
    for group in groups:
        if not isinstance(group, (list, tuple, range, np.ndarray)):
            unsupported("iterators advance in step")
    lengths = tuple([len(group) for group in groups])
    for k in range(max(lengths, default=0)):
        yield tuple([group[k] if k < len(group) else fillvalue for group in groups])
        assume(lengths == tuple([len(group) for group in groups]), "no list changes size")


@stands_in_for(itertools.cycle)
def cycle(items: Iterable[Any], /) -> Iterator[Any]:
    saved = []
    for item in items:
        saved.append(item)
        yield item
    while saved:
        yield from saved


@stands_in_for(itertools.chain)
def chain(*groups: Iterable[Any]) -> Iterator[Any]:
    for group in groups:
        yield from group


@stands_in_for(itertools.repeat)
def repeat(object: Any, times: int | None = None) -> Iterator[Any]:
    while times is None:
        yield object
    for _ in range(times):
        yield object


@stands_in_for(itertools.islice)
def islice(items: Iterable[Any], first: Any, /, *rest: Any) -> Iterator[Any]:
    start, stop = (first or 0, *rest) if rest else (0, first)
    if start < 0 or (stop is not None and stop < 0):
        raise ValueError("Indices for islice() must be None or an integer: 0 <= x <= sys.maxsize.")
    if stop is None or max(start, stop) > 0:
        for place, item in enumerate(items):
            if place >= start and (stop is None or place < stop):
                yield item
            if stop is not None and place + 1 >= max(start, stop):
                return


@stands_in_for(itertools.pairwise)
def pairwise(items: Iterable[Any], /) -> Iterator[Any]:
    previous: Any
    started = False
    for item in items:
        if started:
            yield previous, item  # noqa: F821
        previous, started = item, True  # noqa: F841


def _pool(items: Any) -> Any:
    """The items as they are now, which is when ``itertools`` takes them."""
    return items if isinstance(items, (range, tuple)) else list(items)


def _tuples(*pools: Any) -> Iterator[tuple[Any, ...]]:
    if not pools:
        yield ()
        return
    for item in pools[0]:
        for rest in _tuples(*pools[1:]):
            yield item, *rest


@stands_in_for(itertools.product)
def product(*groups: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    return _tuples(*tuple([_pool(group) for group in groups]) * repeat)


@stands_in_for(np.ndindex)
def ndindex(*shape: Any) -> Iterator[tuple[Any, ...]]:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    for extent in extents:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return _tuples(*[range(extent) for extent in extents])


def _subsets(pool: Any, start: int, slots: tuple[None, ...], gap: int) -> Iterator[Any]:
    """``slots`` has an item for each member of a subset, so that their number is static."""
    if not slots:
        yield ()
        return
    for place in range(start, len(pool)):
        for rest in _subsets(pool, place + gap, slots[1:], gap):
            yield pool[place], *rest


@stands_in_for(itertools.combinations)
def combinations(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    return _subsets(list(iterable), 0, _slots(r), 1)


@stands_in_for(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    return _subsets(list(iterable), 0, _slots(r), 0)


def _arrangements(pool: Any, taken: tuple[int, ...], slots: tuple[None, ...]) -> Iterator[Any]:
    if not slots:
        yield tuple([pool[place] for place in taken])
        return
    for place in range(len(pool)):
        if place not in taken:
            yield from _arrangements(pool, (*taken, place), slots[1:])


@stands_in_for(itertools.permutations)
def permutations(iterable: Iterable[Any], r: int | None = None) -> Iterator[tuple[Any, ...]]:
    pool = list(iterable)
    return _arrangements(pool, (), _slots(len(pool) if r is None else r))


def _slots(count: int) -> tuple[None, ...]:
    if count < 0:
        raise ValueError("r must be non-negative")
    return (None,) * count

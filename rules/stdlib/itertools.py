"""``itertools``."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.movers import FIRST, From, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, assume, polyfill
from adcompiler_rules.primitives import unsupported

moves(itertools.islice, itertools.cycle, itertools.tee, iterates=FIRST)
moves(itertools.pairwise, itertools.permutations, itertools.combinations, iterates=FIRST)
moves(itertools.combinations_with_replacement, iterates=FIRST)
moves(itertools.zip_longest, itertools.chain, itertools.product, iterates=From(0))
moves(itertools.compress, iterates=(0, 1, "data", "selectors"))
moves(itertools.repeat)
moves(itertools.filterfalse, calls=(0,), iterates=From(1))
moves(itertools.takewhile, itertools.dropwhile, calls=(0,), iterates=(1,))
moves(itertools.groupby, iterates=FIRST, calls=(1, "key"))
if hasattr(itertools, "batched"):
    moves(itertools.batched, iterates=FIRST)


@polyfill(itertools.takewhile, use=Use.TYPED)
def takewhile(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@polyfill(itertools.dropwhile, use=Use.TYPED)
def dropwhile(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    started = False
    for item in items:
        if started or not test(item):
            started = True
            yield item


@polyfill(itertools.compress, use=Use.TYPED)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    for item, is_selected in zip(data, selectors, strict=False):
        if is_selected:
            yield item


@polyfill(itertools.count, use=Use.TYPED)
class Count(PolyfillClass):
    imitates = itertools.count

    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        self._next, self._step = start, step

    def __next__(self) -> Any:
        number, self._next = self._next, self._next + self._step
        return number

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield next(self)


@polyfill(itertools.zip_longest, use=Use.TYPED)
def zip_longest(*groups: Any, fillvalue: Any = None) -> Iterator[tuple[Any, ...]]:
    """Of sequences only: asking another iterable for its length ends typing."""
    for group in groups:
        if not isinstance(group, (list, tuple, range, np.ndarray)):
            unsupported("iterators advance in step")
    lengths = tuple([len(group) for group in groups])
    for k in range(max(lengths, default=0)):
        yield tuple([group[k] if k < len(group) else fillvalue for group in groups])
        assume(lengths == tuple([len(group) for group in groups]), "no list changes size")


class _Runs:
    """What ``groupby`` shares with its groups. Each item and key is fetched only when needed."""

    def __init__(self, items: Any, key: Any) -> None:
        self.items, self.key = items, key
        self.place = self.start = 0  # Of the next item, and of the first in the current group.
        self._fetch()

    def _fetch(self) -> None:
        self.item = self.items[self.place]
        self.label = self.item if self.key is None else self.key(self.item)
        self.is_fetched = True

    def has_next(self) -> bool:
        if not self.is_fetched and self.place < len(self.items):
            self._fetch()
        return self.is_fetched

    def members(self, label: Any, start: int) -> Iterator[Any]:
        while start == self.start and self.has_next():
            if self.place != start and self.label != label:
                return
            self.place, self.is_fetched = self.place + 1, False
            yield self.item


@polyfill(itertools.groupby, use=Use.TYPED)
def groupby(iterable: Any, key: Any = None) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Of sequences only, which can be read from two places."""
    if not isinstance(iterable, (list, tuple, range, np.ndarray)):
        unsupported("an iterator is grouped")
    if len(iterable):
        runs = _Runs(iterable, key)
        while runs.has_next():
            label, runs.start = runs.label, runs.place
            assume(label == label, "no key is NaN")
            yield label, runs.members(label, runs.start)
            for _ in runs.members(label, runs.start):
                pass


@polyfill(itertools.cycle, use=Use.TYPED)
def cycle(items: Iterable[Any], /) -> Iterator[Any]:
    saved = []
    for item in items:
        saved.append(item)
        yield item
    while saved:
        yield from saved


@polyfill(itertools.chain, use=Use.TYPED)
def chain(*groups: Iterable[Any]) -> Iterator[Any]:
    for group in groups:
        yield from group


@polyfill(itertools.repeat, use=Use.TYPED)
def repeat(object: Any, times: int | None = None) -> Iterator[Any]:
    while times is None:
        yield object
    for _ in range(times):
        yield object


@polyfill(itertools.islice, use=Use.TYPED)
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


@polyfill(itertools.pairwise, use=Use.TYPED)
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


def cartesian(*pools: Any) -> Iterator[tuple[Any, ...]]:
    if not pools:
        yield ()
        return
    for item in pools[0]:
        for rest in cartesian(*pools[1:]):
            yield item, *rest


@polyfill(itertools.product, use=Use.TYPED)
def product(*groups: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    return cartesian(*tuple([_pool(group) for group in groups]) * repeat)


def _subsets(pool: Any, start: int, slots: tuple[None, ...], gap: int) -> Iterator[Any]:
    """``slots`` has an item for each member of a subset, so that their number is static."""
    if not slots:
        yield ()
        return
    for place in range(start, len(pool)):
        for rest in _subsets(pool, place + gap, slots[1:], gap):
            yield pool[place], *rest


@polyfill(itertools.combinations, use=Use.TYPED)
def combinations(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    return _subsets(list(iterable), 0, _slots(r), 1)


@polyfill(itertools.combinations_with_replacement, use=Use.TYPED)
def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    return _subsets(list(iterable), 0, _slots(r), 0)


def _arrangements(pool: Any, taken: tuple[int, ...], slots: tuple[None, ...]) -> Iterator[Any]:
    if not slots:
        yield tuple([pool[place] for place in taken])
        return
    for place in range(len(pool)):
        if place not in taken:
            yield from _arrangements(pool, (*taken, place), slots[1:])


@polyfill(itertools.permutations, use=Use.TYPED)
def permutations(iterable: Iterable[Any], r: int | None = None) -> Iterator[tuple[Any, ...]]:
    pool = list(iterable)
    return _arrangements(pool, (), _slots(len(pool) if r is None else r))


def _slots(count: int) -> tuple[None, ...]:
    if count < 0:
        raise ValueError("r must be non-negative")
    return (None,) * count


@polyfill(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total, started = initial, initial is not None
    if started:
        yield total
    for item in iterable:
        total, started = (func or operator.add)(total, item) if started else item, True
        yield total


@polyfill(itertools.count, use=Use.DYNAMIC)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@polyfill(itertools.starmap)
def starmap(function: Any, rows: Iterable[Any], /) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


@polyfill(itertools.chain.from_iterable)
def chain_from_iterable(groups: Iterable[Any], /) -> Iterator[Any]:
    for group in groups:
        yield from group

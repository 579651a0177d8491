"""Undo what a call did to the program's state, so that it can be run again unnoticed.

A solver's derivative evaluates a callback more often than a plain call does. If the callback counts
its calls in ``self.calls``, the program must not see the extra ones. So ``State`` first records the
contents of every container, array and random generator that the callback can reach, and ``restore``
writes back those that differ. No hook of the program's classes runs for that.
"""

from __future__ import annotations

import gc
import io
import itertools
import logging
import operator
import random
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from functools import partial
from types import GeneratorType
from typing import Any

import numpy as np

from adcompiler.dynamic.core.census import Census
from adcompiler.dynamic.core.reach import reachable, reachable_outside_packages
from adcompiler.dynamic.rollback import holders
from adcompiler.dynamic.rollback.footprint import Footprint
from adcompiler.dynamic.rollback.holders import Contents
from adcompiler.dynamic.rollback.packages import PackageState, Saved, changes_since
from adcompiler.objects import libraries, structures
from adcompiler.objects.snapshots import Watch

# Logging is muted instead, and the rest belongs to other threads as much as to this one.
_SHARED = logging.Logger, logging.Handler, futures.Executor, futures.Future, threading.Thread
_SHARED += threading.Event, threading.Condition, threading.Semaphore, threading.Barrier  # type: ignore[assignment]

_packages: weakref.WeakKeyDictionary[Census, PackageState] = weakref.WeakKeyDictionary()


class State:
    """The containers, arrays and random generators that ``roots`` lead to, as they are now.

    Given a ``footprint``, it sees and undoes no change outside that.
    """

    def __init__(self, roots: Sequence[object], footprint: Footprint | None = None) -> None:
        self.objects, self._footprint = {id(x): x for x in self._reach(roots)}, footprint
        self.holders: dict[int, tuple[Any, Contents]] = {}
        self._namespaces: set[int] = set()
        for value in self.objects.values():
            for holder, is_namespace in holders.holders_in(value):
                if id(holder) not in self.holders:
                    self.holders[id(holder)] = holder, holders.read(holder)
                if is_namespace:
                    self._namespaces.add(id(holder))
        values = [*self.objects.values(), *_global_generators()]
        values = [*filter(footprint.covers, values)] if footprint else values
        arrays = [plain(x) for x in values if issubclass(type(x), np.ndarray)]
        self.watch = Watch(x for x in arrays if x.flags.writeable and not x.dtype.hasobject)
        self._draws = [(write, read, read()) for read, write in _generators(values)]
        self._streams = [(x, _position(x)) for x in values if _is_one_way(x)]

    def _reach(self, roots: Sequence[object]) -> Iterable[Any]:
        return reachable(roots, prune=_is_shared)

    def _changes(self) -> Iterator[tuple[Any, Contents, Contents]]:
        """Each holder that has changed, with what it holds now and what it held."""
        for key, (holder, old) in self.holders.items():
            if self._footprint is None or self._footprint.covers(holder):
                now = holders.read(holder)
            elif key in self._namespaces:
                now, old = (x.only(self._footprint.assigns) for x in (holders.read(holder), old))
            else:
                continue
            if not old.is_same(now):
                yield holder, now, old

    def changed_holders(self) -> list[Any]:
        return [holder for holder, _, _ in self._changes()]

    def new_parts(self) -> list[Any]:
        """What has been stored since. Not all of it need be within reach of the roots."""
        parts = []
        for _, now, old in self._changes():
            known = set(map(id, old.values))
            parts += [x for x in now.values if id(x) not in known]
        return parts

    def advanced_stream(self) -> object:
        """A file or an iterator that has moved on, which cannot be undone."""
        for stream, (mark, held) in self._streams:
            now = _position(stream)
            if mark != now[0] or not held.is_same(now[1]):
                return stream
        return None

    def has_changed(self) -> bool:
        has_drawn = any(not _equal(read(), state) for _, read, state in self._draws)
        return has_drawn or any(self._changes()) or bool(self.watch.changed())

    def restore(self) -> None:
        for change in self._changes():
            holders.write(*change)
        for array, earlier in self.watch.changed_arrays():
            np.copyto(array, earlier)
        for write, _, state in self._draws:
            write(state)


class _StateWithPackages(State):
    """It leaves the containers of installed packages to ``packages.py``."""

    def _reach(self, roots: Sequence[object]) -> Iterable[Any]:
        found, census = reachable_outside_packages(roots, _is_shared)
        self._saved: Saved = []
        if census is None:
            return found
        packages = _packages.setdefault(census, PackageState(_is_stateful))
        self._saved = packages.save(census)
        return [*found, *packages.others, *census.weakly_held()]

    def _changes(self) -> Iterator[tuple[Any, Contents, Contents]]:
        yield from super()._changes()
        yield from changes_since(self._saved)


def _is_shared(value: Any) -> bool:
    return issubclass(type(value), _SHARED)


def _is_stateful(value: Any) -> bool:
    """Whether it has state that is not made of references."""
    is_array = issubclass(type(value), np.ndarray)
    return is_array or _is_one_way(value) or any(_generators([value]))


def footprint_among_threads(roots: Sequence[object]) -> Footprint | None:
    """A thread that is alone needs none: every change is its own."""
    return Footprint(roots) if threading.active_count() > 1 else None


def snapshot(roots: Sequence[object]) -> State:
    """Of what the code among ``roots`` may change."""
    footprint = footprint_among_threads(roots)
    return _StateWithPackages(roots) if footprint is None else State(roots, footprint)


def plain(value: Any) -> Any:
    """The memory of a subclass's array, as an array that has no hooks."""
    is_subclass = type(value) is not np.ndarray and issubclass(type(value), np.ndarray)
    return np.ndarray.view(value, np.ndarray) if is_subclass else value


def is_floats(value: Any) -> bool:
    """``isinstance`` would ask an instance of any other class for its ``__class__``."""
    kinds = float, complex, np.generic, np.ndarray
    return issubclass(type(value), kinds) and structures.is_float_leaf(plain(value))


# Random generators and streams


def _global_generators() -> list[Any]:
    modules = random, sys.modules.get("numpy.random")
    return [getattr(module.shuffle, "__self__", None) for module in modules if module is not None]


def _generators(values: Any) -> Iterator[tuple[Callable[[], Any], Callable[[Any], None]]]:
    """How to read and set the state of each."""
    draws = sys.modules.get("numpy.random")
    for value in values:
        if issubclass(kind := type(value), random.Random):
            if not issubclass(kind, random.SystemRandom):
                yield partial(random.Random.getstate, value), partial(random.Random.setstate, value)
        elif draws is not None and issubclass(kind, draws.RandomState):
            read = partial(draws.RandomState.get_state, value, legacy=False)
            yield read, partial(draws.RandomState.set_state, value)
        elif draws is not None and issubclass(kind, draws.BitGenerator):
            yield partial(getattr, value, "state"), partial(setattr, value, "state")


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_equal(value, second[key]) for key, value in first.items())
    return bool((first == second).all() if isinstance(first, np.ndarray) else first == second)


def _is_one_way(value: Any) -> bool:
    """A stream or an iterator of the user's own class keeps its place in attributes."""
    kind = type(value)
    is_stream = issubclass(kind, io.IOBase) or "__next__" in vars(kind)
    return is_stream and kind not in weakref.ProxyTypes and libraries.is_library_class(kind)


def _position(stream: Any) -> tuple[Any, Contents]:
    """A mark that compares by value, and the objects that an iterator holds."""
    mark: Any = None
    held: list[Any] = []
    if issubclass(type(stream), io.IOBase):
        with suppress(OSError, ValueError):
            mark = stream.tell()
    elif type(stream) is itertools.count:
        mark = repr(stream)
    elif type(stream) is not GeneratorType:
        mark, held = operator.length_hint(stream), gc.get_referents(stream)
    elif not stream.gi_running:  # Else the solve is part of its step.
        mark, held = stream.gi_frame and stream.gi_frame.f_lasti, gc.get_referents(stream)
    return mark, Contents([], held)

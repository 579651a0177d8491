"""The guards of guessed types. Generated modules hold copies of those that they call.

Each gives its value back if the guess holds. Otherwise it hands the value to the compiler, under
the number of the ``site`` that made it, so that the next guess there is better.
"""

import functools
import inspect
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.polyfills import GuardError


def expect(value: Any, kind: type, site: int) -> Any:
    if type(value) is kind:
        return value
    raise GuardError(f"compiled for a {kind.__name__}, not a {type(value).__name__}", site, value)


def expect_one_of(value: Any, kinds: tuple[type, ...], site: int) -> Any:
    if type(value) in kinds:
        return value
    raise GuardError(f"not compiled for a {type(value).__name__}", site, value)


def expect_array(value: Any, dtype: Any, rank: int, site: int) -> Any:
    if type(value) is np.ndarray and value.dtype == dtype and value.ndim == rank:
        return value
    raise GuardError(f"compiled for an array of rank {rank} and {np.dtype(dtype)}", site, value)


def expect_row(value: Any, fields: tuple[str, ...], site: int) -> Any:
    if type(value).__bases__ == (tuple,) and value._fields == fields:
        return value
    raise GuardError(f"compiled for a named tuple of {fields}", site, value)


def expect_value(value: Any, known: Any, site: int) -> None:
    if not (value is known or (type(value) is type(known) and value == known)):
        raise GuardError(f"compiled for the value {known!r}", site, value)


def expect_own(owner: object, name: str, is_own: bool, site: int) -> None:
    """Whether an instance has an attribute of its own, which hides that of its class."""
    if (name in owner.__dict__) != is_own:
        raise GuardError(f"compiled for another way to find {name}", site, owner)


GUARDS = expect, expect_one_of, expect_array, expect_row, expect_value, expect_own


def has_own(owner: object, name: str) -> bool:
    return name in owner.__dict__


def remember(owner: object, name: str, value: Any) -> Any:
    """As ``cached_property`` does. A call that is made again merely finds the value there."""
    return owner.__dict__.setdefault(name, value)


class ReadingAhead:
    """Around reads that were moved to the start of a call, which might never have come to them."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception) and not isinstance(error, GuardError):
            raise GuardError("compiled for calls in which this can be read") from error


class Revocable:
    """Around a call that changes memory before its last guard, to put that back if one fails.

    ``changed`` are arrays, lists and random generators. ``stored`` are pairs of an object and the
    name of an attribute, or of a dict and a key, or of a list that only grows and None.
    """

    def __init__(self, changed: list[Any], stored: list[Any], on_any_error: bool) -> None:
        self._failure = Exception if on_any_error else GuardError
        self._undo: list[Callable[[], object]] = []
        for value in changed:
            self._keep(value)
        for owner, key in stored:
            self._keep_slot(owner, key)

    def _keep(self, value: Any) -> None:
        if isinstance(value, np.random.Generator):
            bits = value.bit_generator
            self._undo.append(functools.partial(setattr, bits, "state", bits.state))
        elif isinstance(value, np.random.RandomState):
            self._undo.append(functools.partial(value.set_state, value.get_state(legacy=False)))
        elif isinstance(value, random.Random):
            self._undo.append(functools.partial(value.setstate, value.getstate()))
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            self._undo.append(functools.partial(np.copyto, value, value.copy()))
        elif isinstance(value, (list, tuple)):
            if isinstance(value, list):
                self._undo.append(functools.partial(value.__setitem__, slice(None), value[:]))
            is_flat = isinstance(value, list) and value and np.isscalar(value[0])
            for item in () if is_flat else value:
                self._keep(item)

    def _keep_slot(self, owner: Any, key: Any) -> None:
        undo: Callable[[], object]
        entries = owner if isinstance(owner, dict) else getattr(owner, "__dict__", None)
        if type(owner) is list:
            undo = functools.partial(owner.__delitem__, slice(len(owner), None))
        elif isinstance(owner, type):
            undo = functools.partial(setattr, owner, key, getattr(owner, key))
        elif entries is not None and key in entries:
            undo = functools.partial(entries.__setitem__, key, entries[key])
        elif entries is not None and not inspect.ismemberdescriptor(
            getattr(type(owner), key, None)
        ):
            undo = functools.partial(entries.pop, key, None)
        elif hasattr(owner, key):
            undo = functools.partial(object.__setattr__, owner, key, getattr(owner, key))
        else:
            undo = functools.partial(self._unset, owner, key)
        self._undo.append(undo)

    def _unset(self, owner: Any, name: str) -> None:
        if hasattr(owner, name):
            object.__delattr__(owner, name)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        for undo in self._undo if isinstance(error, self._failure) else ():
            undo()

"""Constants made from active values, and blocks that run with the ledger set aside."""

from __future__ import annotations

import operator
from contextlib import ExitStack
from contextvars import ContextVar
from types import FrameType
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, current, running
from adcompiler.dynamic.core.reach import census_for, reachable_if_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.jit import regions
from adcompiler.objects import structures
from adcompiler.objects.memory import Alias, Array, as_read_only
from adcompiler_rules.arrays import is_array, is_device, is_plain_array, module_of, new_number

_ignored: ContextVar[IgnoredBlock | None] = ContextVar("ignored", default=None)


def constant_alias(ledger: Ledger, value: Any, writeable: bool = False) -> Any:
    """The same number or memory, as a constant. A write to it would bypass the shadow."""
    if not ledger.is_active(value):
        return value
    if not is_array(value):
        return new_number(value)
    if is_device(value):
        return as_read_only(value)
    alias = np.asarray(Alias(value))
    if not writeable:
        alias.flags.writeable = False
    return alias


def ignored_block() -> IgnoredBlock | None:
    """The block that is running, unless a derivative was entered since."""
    return _ignored.get() if current() is None else None


class IgnoredBlock:
    """Runs plainly. Afterwards, the elements of active arrays that it wrote become constants."""

    def __init__(self, ledger: Ledger, frame: FrameType) -> None:
        self.ledger, self._stack = ledger, ExitStack()
        roots = [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
        self._older = {id(x): x for x in reachable_if_active(ledger, roots)}
        self._of_packages = census_for(ledger).members
        active = (x for x in self._older.values() if is_plain_array(x) and ledger.is_active(x))
        self._watched = [(x, x.copy()) for x in active if is_device(x) or x.flags.writeable]
        self._aliases: list[Array] = []

    def __enter__(self) -> None:
        self._stack.callback(_ignored.reset, _ignored.set(self))
        self._stack.enter_context(running(None))

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        for alias in self._aliases:
            alias.flags.writeable = False
        for array, before in self._watched:
            if (changed := (array != before) & ((array == array) | (before == before))).any():
                self.forget(array, changed)

    def constant(self, value: Any) -> Any:
        """The value with no derivative. An object from before the block stays what it is."""
        is_older = id(value) in self._older or id(value) in self._of_packages
        parts = {} if is_older else structures.children(value)
        if parts or type(value) is tuple:
            self._older[id(value)] = value  # While it is open, in case it holds itself.
            items = dict(enumerate(value)) if isinstance(value, tuple) else parts
            new = {key: self.constant(part) for key, part in items.items()}
            self._older.pop(id(value), None)
            if any(new[key] is not part for key, part in items.items()):
                if isinstance(value, tuple):
                    return tuple.__new__(type(value), new.values())
                structures.replace(value, new)
        alias = constant_alias(self.ledger, value, writeable=True)
        if alias is not value and isinstance(alias, np.ndarray):
            self._aliases.append(alias)
        return alias

    def forget(self, array: Any, key: Any) -> None:
        """Store again what ``array[key]`` holds, this time as a constant that the ledger sees."""
        if is_plain_array(array) and self.ledger.is_active(array):
            held = module_of(array).array(array[key])
            regions.run_operation(self.ledger, operator.setitem, (array, key, held), {})


def assigned(value: Any, lasts: bool) -> Any:
    """What an assignment inside a ``with`` statement binds. It ``lasts`` if it is read outside."""
    if (block := ignored_block()) is None:
        return value
    value = block.constant(value)
    if lasts and any(block.ledger.is_active(x) for _, x in structures.float_leaves(value)):
        with running(block.ledger):
            refuse(
                "this gives a second name to a list, dict or object that holds differentiated "
                "values, which an ignored block cannot make a constant",
                "move the line out of the block, with adcompiler.stop_gradient if it is a constant",
            )
    return value

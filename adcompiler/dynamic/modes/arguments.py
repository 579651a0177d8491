"""Give each differentiated float and array an identity of its own for the length of one call.

The containers that hold them are copied, each argument apart. Replacing the floats in place would
be simpler, but other names and other threads can see those containers.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from types import CellType
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reachable, within_program
from adcompiler.dynamic.core.refusals import definition_of, refuse
from adcompiler.dynamic.modes import arithmetic
from adcompiler.errors import Origin
from adcompiler.objects import structures
from adcompiler.objects.memory import Array, as_read_only, as_variable, overlaps_itself, owner_of
from adcompiler.objects.parts import is_mutable, parts_of, rebuilt, refill
from adcompiler.objects.structures import is_float_leaf
from adcompiler_rules.arrays import have_same_bits, is_array


class Arguments:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._containers: list[tuple[Any, Any, list[Any]]] = []  # Original, copy, parts on entry.
        self._arrays: list[tuple[Array, Array]] = []
        self._originals: dict[int, Any] = {}  # By the id of the copy.
        self._has_hidden_links = False
        # What the call can also see under another name, with its contents on entry.
        self._shared_containers: list[tuple[Any, list[Any]]] = []
        self._shared_arrays: list[tuple[Array, Array, list[Array]]] = []

    def copy(self, argument: Any) -> Any:
        """The argument with new floats and arrays, which are constants until they are declared."""
        holders, is_hidden = _holders(argument)
        self._has_hidden_links |= is_hidden
        twins = {
            key: CellType() if type(holder) is CellType else structures.empty_like(holder)
            for key, holder in holders.items()
            if is_mutable(holder)
        }
        replace = partial(self._replaced, holders, twins)
        # Keys are hashed, so they must be complete first.
        for key in sorted(twins, key=lambda key: isinstance(holders[key], (dict, set))):
            refill(twins[key], holders[key], replace)
            self._containers.append((holders[key], twins[key], parts_of(twins[key])))
            self._note(twins[key], holders[key])
        return replace(argument)

    def _replaced(self, holders: dict[int, Any], twins: dict[int, Any], part: Any) -> Any:
        replace = partial(self._replaced, holders, twins)
        if is_float_leaf(part):
            return self._renewed(part)
        if id(part) in twins or id(part) not in holders:
            return twins.get(id(part), part)
        if isinstance(part, tuple):  # Each occurrence has variables of its own.
            return rebuilt(part, [*map(replace, part)])
        twins[id(part)] = part  # A function may be among its own defaults.
        twin = rebuilt(part, [x if is_float_leaf(x) else replace(x) for x in parts_of(part)])
        del twins[id(part)]
        return self._note(twin, part)

    def _renewed(self, leaf: Any) -> Any:
        if not is_array(leaf):
            return self._ledger.renewed(leaf)
        if overlaps_itself(leaf):  # Its elements could not have derivatives of their own.
            apart = arithmetic.convert(self._ledger.outer, leaf, leaf.dtype)
            return self._note(as_read_only(apart), leaf)
        view = as_variable(leaf, self._ledger.level)
        self._arrays.append((leaf, view))
        return self._note(view, leaf)

    def _note(self, twin: Any, original: Any) -> Any:
        self._originals[id(twin)] = self._ledger.run_state.originals[id(twin)] = original
        self._ledger.run_state.kept.append(twin)
        return twin

    def find_other_names(self, roots: Sequence[object]) -> None:
        """Note which of the originals, or of their memory, the call can reach.

        The roots are the function and then its arguments.
        """
        if self._has_hidden_links:
            cause = "a differentiated argument refers to its own parts through an opaque object"
            remedy = "build that object inside the function that is differentiated"
            refuse(cause, remedy, Origin(definition_of(roots[0])))
        if not (self._containers or self._arrays):
            return
        state = self._ledger.run_state
        names = Counter(id(original) for original, *_ in self._containers)
        state.replaced.update(names)
        by_owner: dict[int, list[Array]] = defaultdict(list)
        for value in within_program(roots[0], roots[1:]):
            if is_array(value):
                by_owner[id(owner_of(value, ()))].append(value)
            elif id(value) in names:
                names[id(value)] += 1
        for original, twin, _ in self._containers:
            if names[id(original)] > 1:
                self._shared_containers += [(x, parts_of(x)) for x in (original, twin)]
                state.shares_instances |= structures.is_record(type(original))
        for _, view in self._arrays:
            if len(relatives := by_owner[id(owner_of(view, ()))]) > 1:
                self._shared_arrays.append((view, view.copy(), relatives))

    def require_one_name_for_writes(self, function: Any) -> None:
        changed = any(not _holds(value, parts) for value, parts in self._shared_containers)
        if changed or any(
            not have_same_bits(view, before)
            and any(other is not view and np.shares_memory(view, other) for other in relatives)
            for view, before, relatives in self._shared_arrays
        ):
            cause = "the call writes a differentiated argument that it also has under another name"
            remedy = "pass a copy as the differentiated argument"
            refuse(cause, remedy, Origin(definition_of(function)))

    def restore(self, result: Any) -> Any:
        """Leave the originals as the copies are now, and put them in the copies' place."""
        if not self._originals:
            return result
        pending, seen = [twin for _, twin, _ in self._containers], set(self._originals)
        replace = partial(self._restored, pending, seen)
        result = replace(result)
        for original, twin, before in self._containers:
            if not _holds(twin, before):
                refill(original, twin, replace)
        while pending:
            value = pending.pop()
            parts = [*map(replace, parts_of(value))]
            if id(value) not in self._originals and not _holds(value, parts):
                refill(value, value, replace)
        for array, view in self._arrays:
            if array.shape != view.shape:
                array.shape = view.shape
        return result

    def _restored(self, pending: list[Any], seen: set[int], part: Any) -> Any:
        """The original of a part. One that can only be changed in place is left ``pending``."""
        if id(part) in self._originals:
            return self._originals[id(part)]
        if is_mutable(part):
            if id(part) not in seen:
                seen.add(id(part))
                pending.append(part)
            return part
        if id(part) in seen or not (old := parts_of(part)):
            return part
        seen.add(id(part))  # A function may be among its own defaults.
        new = [self._restored(pending, seen, x) for x in old]
        seen.remove(id(part))
        return part if all(map(operator.is_, old, new)) else rebuilt(part, new)


def _holds(container: object, parts: list[Any]) -> bool:
    now = parts_of(container)
    return len(now) == len(parts) and all(map(operator.is_, now, parts))


def _holders(argument: object) -> tuple[dict[int, Any], bool]:
    """The parts of an argument that lead to its floats, and whether opaque ones lead to those."""
    parts = {id(part): part for _, part in structures.walk(argument) if not is_float_leaf(part)}
    found = [x for x in parts.values() if any(map(is_float_leaf, structures.children(x).values()))]
    parents: dict[int, list[Any]] = defaultdict(list)
    pending, closed = list(parts.values()), []
    while pending:
        parent = pending.pop()
        if not (inner := parts_of(parent)):
            closed.append(parent)
        for part in inner:
            if not (is_float_leaf(part) or isinstance(part, (int, str))):
                parents[id(part)].append(parent)
                if id(part) not in parts:
                    parts[id(part)] = part
                    pending.append(part)
    holders: dict[int, Any] = {}
    while found:
        if id(holder := found.pop()) not in holders:
            holders[id(holder)] = holder
            found += parents[id(holder)]
    hidden = reachable(closed, through_globals=False)
    return holders, any(id(part) in holders and is_mutable(part) for part in hidden)

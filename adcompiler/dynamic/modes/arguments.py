"""Give each differentiated float and array an identity of its own for the length of one call.

The ledger finds a derivative by the ``id`` of a float or the owner of an array. But in
``grad(f)([x, x])`` one float is two variables, and ``f`` may also read it as a global constant. So
the call gets a new float, or a new view, for each occurrence, in copies of the containers that hold
them. Afterwards whatever it wrote to the copies is written to the originals. Replacing the floats
in place would be simpler, but other names and other threads can see those containers.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from types import CellType
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reachable, reachable_outside_packages, within_program
from adcompiler.dynamic.core.refusals import definition_of, refuse
from adcompiler.dynamic.modes import arithmetic
from adcompiler.errors import Origin
from adcompiler.objects import libraries, structures
from adcompiler.objects.copying import rebuilt, refill, substitute
from adcompiler.objects.memory import Array, as_read_only, as_variable, overlaps_itself, owner_of
from adcompiler.objects.parts import Graph, in_structure, is_mutable, parts_of, traverse
from adcompiler.objects.snapshots import Watch, holds
from adcompiler.objects.structures import is_float_leaf
from adcompiler_rules.arrays import is_array


class Arguments:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._containers: list[tuple[Any, Any]] = []  # Each original with its copy.
        self._arrays: list[tuple[Array, Array]] = []
        self._originals: dict[int, Any] = {}  # By the id of the copy.
        self._has_hidden_links = False
        self._copies = Watch()
        self._shared = Watch()  # What the call can also see under another name.
        self._relatives: dict[int, list[Array]] = {}  # Of each such array, by its id.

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
            self._containers.append((holders[key], twins[key]))
            self._note(twins[key], holders[key])
        self._copies.add(twins.values())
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
        names = Counter(id(original) for original, _ in self._containers)
        state.replaced.update(names)
        by_owner: dict[int, list[Array]] = defaultdict(list)
        for value in self._within_reach(roots):
            if is_array(value):
                by_owner[id(owner_of(value, ()))].append(value)
            elif id(value) in names:
                names[id(value)] += 1
        for original, twin in self._containers:
            if names[id(original)] > 1:
                self._shared.add((original, twin))
                state.shares_instances |= structures.is_record(type(original))
        for _, view in self._arrays:
            if len(relatives := by_owner[id(owner_of(view, ()))]) > 1:
                self._shared.add([view])
                self._relatives[id(view)] = [x for x in relatives if x is not view]

    def _within_reach(self, roots: Sequence[object]) -> Iterable[object]:
        """What packages hold is searched only if their census has one of the originals."""
        found, census = reachable_outside_packages(roots)
        if census is None:
            return found
        if libraries.installed_package_of(getattr(roots[0], "__func__", roots[0])):
            census.refresh()  # The caller may just have handed the package these very arguments.
        is_held = any(id(original) in census.members for original, _ in self._containers)
        is_held |= any(id(owner_of(array, ())) in census.owners for array, _ in self._arrays)
        return within_program(roots[0], roots[1:]) if is_held else found

    def require_one_name_for_writes(self, function: Any) -> None:
        if any(
            not is_array(x) or any(np.shares_memory(x, other) for other in self._relatives[id(x)])
            for x in self._shared.changed()
        ):
            cause = "the call writes a differentiated argument that it also has under another name"
            remedy = "pass a copy as the differentiated argument"
            refuse(cause, remedy, Origin(definition_of(function)))

    def restore(self, result: Any) -> Any:
        """Leave the originals as the copies are now, and put them in the copies' place."""
        if not self._originals:
            return result
        pending, seen = [twin for _, twin in self._containers], set(self._originals)
        replace = partial(substitute, replace=partial(self._original, pending, seen))
        result = replace(result)
        for twin in self._copies.changed():
            refill(self._originals[id(twin)], twin, replace)
        while pending:
            value = pending.pop()
            parts = [*map(replace, parts_of(value))]
            if id(value) not in self._originals and not holds(value, parts):
                refill(value, value, replace)
        for array, view in self._arrays:
            if array.shape != view.shape:
                array.shape = view.shape
        return result

    def _original(self, pending: list[Any], seen: set[int], part: Any) -> Any:
        """A mutable part that is no copy may still hold copies, so it is left ``pending``."""
        if id(part) not in seen and is_mutable(part):
            seen.add(id(part))
            pending.append(part)
        return self._originals.get(id(part), part)


def _holders(argument: object) -> tuple[dict[int, Any], bool]:
    """The parts of an argument that lead to its floats, and whether opaque ones lead to those."""
    if is_float_leaf(argument):
        return {}, False
    graph = Graph(argument, parts_of, lambda x: is_float_leaf(x) or isinstance(x, (int, str)))
    containers = (x for x in traverse([argument]) if not is_float_leaf(x))
    holders = graph.leading_to(x for x in containers if any(map(is_float_leaf, in_structure(x))))
    hidden = reachable(graph.sinks, through_globals=False)
    return holders, any(id(part) in holders and is_mutable(part) for part in hidden)

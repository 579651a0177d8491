"""Join the values that two paths leave in one place, as a phi function does in SSA form.

The two are walked side by side. Equal parts are kept, and operands that differ become one new
variable: ``(1, a)`` and ``(1, b)`` join as ``(1, t)``. Values of unlike structure, such as a tuple
and a number, join as ``Missing``, which is an error only if something reads it. As a last resort
they form a union, ``OneOf``, which is taken apart wherever it is used.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import replace

from adcompiler.ir.inference import joined_type
from adcompiler.ir.nodes import FALSE, NONE, TRUE, Const, Hint, Operand, Undef, Var
from adcompiler.ir.types import List, Type, widened
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.hints import FIXED_LENGTHS, OPTIONAL_VALUES, RunTimeAt, Unions
from adcompiler.specialize.core.rows import Row
from adcompiler.specialize.core.values import (
    UNBOUND,
    UNREACHED,
    Closure,
    Compound,
    Contents,
    Heap,
    MaybeBound,
    MaybeNone,
    Missing,
    OneOf,
    Record,
    Slot,
    Tuple,
    Value,
    describe,
    is_array,
    is_operand,
    is_record,
    is_rows,
    now,
)

MAX_CASES = 12


class Merger(ABC):
    """Walks two values side by side, and asks for a variable wherever operands differ."""

    def __init__(self, context: Context, makes_unions: bool = True) -> None:
        self.context, self._makes_unions = context, makes_unions and context.leaves_python
        self.began = now()
        self.heaps: tuple[Heap, Heap] = ({}, {})
        self.merged: Heap = {}
        self._open: list[Record] = []

    @abstractmethod
    def variable(self, type_: Type, first: Operand, second: Operand) -> Operand: ...

    @abstractmethod
    def adopt(self, record: Record) -> Value:
        """What stands for a record that only one of the paths made."""

    def slot(self, slot: Slot) -> Value:
        first, second = (self.context.peek(slot, heap) for heap in self.heaps)
        if slot[0].kind is list:
            self._keep_lengths_static(slot[0], slot[0])
        merged = self.merge(first, second)
        if (
            slot[1] is Contents
            and slot[0].kind is dict
            and not (first == second or _is_constant(merged))
        ):
            tables = frozenset(map(RunTimeAt, slot[0].sites if self._makes_unions else ()))
            return Missing("the keys of a dict depend on the path taken", remedies=tables)
        if slot[1] is Contents and slot[0].kind is list and isinstance(merged, Missing):
            return replace(merged, reason="a list of unlike items changes its length")
        inner = merged.parts[0] if isinstance(merged, (MaybeBound, MaybeNone)) else merged
        # A value that moved here from another of the user's variables takes this one's name.
        if isinstance(inner, Var) and inner.name and merged not in (first, second):
            if isinstance(slot[1], str) and slot[1].isidentifier():
                inner.name = Hint(slot[1].strip("_")) if inner.is_temporary else slot[1]
        return merged

    def merge(self, first: Value, second: Value) -> Value:
        if first == second:
            return first
        for value in first, second:
            if isinstance(value, Missing) and value not in (UNBOUND, UNREACHED):
                return replace(value, alternatives=(first, second))
        if UNREACHED in (first, second):
            return self._one_sided(first, second)
        if any(value == UNBOUND or isinstance(value, MaybeBound) for value in (first, second)):
            first, second = _with_flag(first), _with_flag(second)
        is_optional = any(x == NONE or isinstance(x, MaybeNone) for x in (first, second))
        if is_optional and OPTIONAL_VALUES in self.context.hints.last_resorts:
            first, second = _as_optional(first), _as_optional(second)
        if self._is_union(first, second):
            return self._union(first, second)
        if is_operand(first) and is_operand(second):
            if type_ := joined_type(first, second) or widened(first.type, second.type):
                return self.variable(type_, first, second)
        elif isinstance(first, Compound) and isinstance(second, Compound):
            if _form(first) == _form(second):
                return _rebuilt(first, map(self.merge, first.parts, second.parts))
        elif isinstance(first, Record) and isinstance(second, Record):
            if first.kind is second.kind:
                return self.records(first, second)
        if all(is_record(value, list) or is_rows(value) for value in (first, second)):
            types = [x.type for x in (first, second) if is_operand(x) and isinstance(x.type, List)]
            sites = [site for value in (first, second) for site in self.context.sites_of(value)]
            self.context.hints.hold_rows([x for x in sites if not isinstance(x, Source)], types)
        unlike = describe(second)
        unlike = f"a different kind of {unlike}" if unlike == describe(first) else unlike
        reason = f"it is {describe(first)} on one path and {unlike} on another"
        remedies = frozenset[Hashable]([OPTIONAL_VALUES] if is_optional else ())
        remedies |= {Unions()} if self._makes_unions else set()
        if type(first) is type(second) is Tuple or (is_array(first) and is_array(second)):
            remedies |= {FIXED_LENGTHS}  # The branch or loop may be on a length.
        return Missing(reason, alternatives=(first, second), remedies=remedies)

    def _is_union(self, first: Value, second: Value) -> bool:
        if not self._makes_unions or any(
            isinstance(x, MaybeBound | MaybeNone) for x in (first, second)
        ):
            return False
        if isinstance(first, OneOf) or isinstance(second, OneOf):
            return True
        is_one_kind = isinstance(first, Record) and is_record(second, first.kind)
        resort = Unions(first.kind if is_one_kind else None)  # type: ignore[union-attr]
        if any(map(_is_function, (first, second))):  # Their join is a value that cannot be called.
            self.context.hints.wished.add(resort)
        return resort in self.context.hints.last_resorts and not self._is_alike(first, second)

    def _is_alike(self, first: Value, second: Value) -> bool:
        """Whether the two belong in one case of a union."""
        if (
            first == second
            or all(is_record(x, list) or is_rows(x) for x in (first, second))
            and any(map(is_rows, (first, second)))
        ):
            return True
        if is_operand(first) and is_operand(second):
            is_joined = joined_type(first, second) or widened(first.type, second.type)
            return bool(is_joined) and not any(map(_is_function, (first, second)))
        if isinstance(first, Record) and is_record(second, first.kind):
            is_kept_apart = Unions(first.kind) in self.context.hints.last_resorts
            return not is_kept_apart or self.is_fleeting(first) or self.is_fleeting(second)
        is_compound = isinstance(first, Compound) and isinstance(second, Compound)
        return is_compound and _form(first) == _form(second)  # type: ignore[arg-type]

    def _union(self, first: Value, second: Value) -> Value:
        unmatched, pairs = _cases(second), list[tuple[Value, Value]]()
        for flag, value in _cases(first):
            equal = [x for x in unmatched if x[1] == value]
            match = next(iter(equal or (x for x in unmatched if self._is_alike(value, x[1]))), None)
            unmatched = [x for x in unmatched if x is not match]
            pairs += zip((flag, value), match or (FALSE, UNREACHED), strict=True)
        for case in unmatched:
            pairs += zip((FALSE, UNREACHED), case, strict=True)
        if len(pairs) > 2 * MAX_CASES:
            return Missing("it has another value on each of many paths")
        return _rebuilt(OneOf(()), [self.merge(*pair) for pair in pairs])

    def _one_sided(self, first: Value, second: Value) -> Value:
        value = second if first == UNREACHED else first
        if isinstance(value, Var):
            arms = [Undef(value.type) if x == UNREACHED else value for x in (first, second)]
            return self.variable(value.type, *arms)
        if isinstance(value, Closure) and any(self.is_lost(cell) for cell, _ in value.tag.cells):
            return Missing("a closure outlives the iteration that made it")
        if isinstance(value, Compound):
            pairs = [(x, UNREACHED) if value is first else (UNREACHED, x) for x in value.parts]
            return _rebuilt(value, [self.merge(*pair) for pair in pairs])
        return self.adopt(value) if isinstance(value, Record) else value

    def is_lost(self, record: Record) -> bool:
        """Whether the record's slots do not survive the join."""
        return False

    def is_fleeting(self, record: Record) -> bool:
        """Whether it stands for another object each time that the join is reached."""
        return False

    def records(self, first: Record | None, second: Record, into: Record | None = None) -> Value:
        """One read-only record that joins the two; with no ``first``, a copy of the second."""
        context = self.context
        if second in self._open or len(self._open) > 16:
            return Missing("objects that refer to each other are joined")
        originals = [second] if first is None else [first, second]
        if first is not None and second.kind is list:
            self._keep_lengths_static(first, second)
        result = into or Record(second.kind, frozen=True, born=self.began)
        result.sites = result.sites.union(*(record.sites for record in originals))
        for record in originals:
            record.frozen = True
            result.may_be_outside |= record.may_be_outside or record.source is not None

        def joined(key: object) -> Value:
            old = UNREACHED if first is None else context.peek((first, key), self.heaps[0])
            return self.merge(old, context.peek((second, key), self.heaps[1]))

        self._open.append(second)
        keys = joined(Contents)
        if self._makes_unions and second.kind is not list and not _is_constant(keys):
            remedies = frozenset([Unions(second.kind)])
            keys = Missing("which keys it has depends on the path taken", remedies=remedies)
        self.merged[result, Contents] = keys
        if second.kind is not list and isinstance(keys, Tuple) and _is_constant(keys):
            self.merged.update({(result, key): joined(key) for key in context.static(keys)})
        self._open.pop()
        return result

    def _keep_lengths_static(self, first: Record, second: Record) -> None:
        """Lists whose lengths differ from path to path must exist at run time."""
        pairs = zip((first, second), self.heaps, strict=True)
        old, new = (self.context.peek((record, Contents), heap) for record, heap in pairs)
        if isinstance(old, Tuple) and isinstance(new, Tuple) and len(old.parts) != len(new.parts):
            sides = zip((old, new), self.heaps, strict=True)
            rows = [Row(self.context, item, heap) for side, heap in sides for item in side.parts]
            self.context.hints.hold_rows(first.sites | second.sites, [row.type for row in rows])


def _is_constant(value: Value) -> bool:
    return (
        all(map(_is_constant, value.parts))
        if isinstance(value, Tuple)
        else isinstance(value, Const)
    )


def _is_function(value: Value) -> bool:
    return isinstance(value, Const) and callable(value.value)


def _cases(value: Value) -> list[tuple[Operand, Value]]:
    return value.cases if isinstance(value, OneOf) else [(TRUE, value)]


def _form(value: Compound) -> tuple[object, ...]:
    return type(value), value.tag, len(value.parts)


def _rebuilt(model: Compound, parts: Iterable[Value]) -> Value:
    new = tuple(parts)
    conflicts = [part for part in new if isinstance(part, Missing) and part != UNREACHED]
    return conflicts[0] if conflicts else replace(model, parts=new)


def _with_flag(value: Value) -> Value:
    if isinstance(value, MaybeBound):
        return value
    return MaybeBound((UNREACHED, FALSE) if value == UNBOUND else (value, TRUE))


def _as_optional(value: Value) -> Value:
    if isinstance(value, MaybeNone):
        return value
    return MaybeNone((UNREACHED, FALSE) if value == NONE else (value, TRUE))


class BranchMerger(Merger):
    """Joins the arms of a branch. Each variable that it makes is a result of the ``If``."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.results: dict[tuple[Operand, Operand], Var] = {}

    def variable(self, type_: Type, first: Operand, second: Operand) -> Operand:
        return self.results.setdefault((first, second), Var(type_, _name(second) or _name(first)))

    def adopt(self, record: Record) -> Value:
        return record


class LoopMerger(Merger):
    """Joins the head of a loop with the end of its body, widening the head until it holds both."""

    def __init__(self, context: Context, makes_unions: bool = True) -> None:
        super().__init__(context, makes_unions)
        self.initial: dict[Var, Operand] = {}
        self.updated: dict[Var, Operand] = {}
        self._joined_records: set[Record] = set()

    def variable(self, type_: Type, first: Operand, second: Operand) -> Operand:
        if isinstance(first, Var) and first in self.initial:
            if type_ == first.type:
                self.updated[first] = second
                return first
            name, first = first.name, self.initial.pop(first)
        else:
            name = _name(second) or _name(first)
        param = Var(type_, name)
        self.initial[param] = Undef(type_) if isinstance(first, Undef) else first
        return param

    def _one_sided(self, first: Value, second: Value) -> Value:
        return first if second == UNREACHED else super()._one_sided(first, second)

    def is_lost(self, record: Record) -> bool:
        return record.born > self.began

    def is_fleeting(self, record: Record) -> bool:
        return self.is_lost(record) or record in self._joined_records

    def adopt(self, record: Record) -> Value:
        return self.records(None, record) if self.is_fleeting(record) else record

    def records(self, first: Record | None, second: Record, into: Record | None = None) -> Value:
        result = super().records(first, second, first if first in self._joined_records else None)
        if isinstance(result, Record):
            self._joined_records.add(result)
        return result


def _name(operand: Operand) -> str | None:
    return operand.name if isinstance(operand, Var) else None

"""Write one operation as Python, and give its result a type."""

from __future__ import annotations

import enum
import inspect
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import BOOL, FLOAT, INT, List, Opaque, Type, is_reference
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.residual.data import is_from_library, is_passive, is_plain_data
from adcompiler.specialize.core.samples import varied
from adcompiler.specialize.core.values import (
    DictView,
    Lazy,
    Range,
    Record,
    SliceOf,
    Tuple,
    Value,
    describe,
    is_array,
    is_operand,
    is_record,
    opaque_class,
)
from adcompiler_rules import readers

Args = Sequence[Value]
Keywords = Mapping[str, Value]

# Results that need no guard.
_CERTAIN: dict[Any, Type] = {len: INT, hash: INT, int: INT, float: FLOAT, bool: BOOL}
_CERTAIN |= {kind: Opaque(kind) for kind in (str, list, tuple, set, frozenset, dict)}
_CERTAIN |= dict.fromkeys((operator.contains, operator.is_, operator.is_not, operator.truth), BOOL)
# These call no method of the items of a container.
_STRUCTURAL = {"getitem", "len", "truth", "bool", "list", "tuple", "is_", "is_not"}
_STRUCTURAL |= {"get", "keys", "values", "items", "copy"}


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def step_of(function: Any, args: Args) -> str:
    """Tells a call from the others of its expression. ``a[key]`` may take items of ``key`` too."""
    is_item = function is operator.getitem and args
    return f"an item of {describe(args[0])}" if is_item else name_of(function)


def leave(context: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    """Write the call of a reader as it stands."""
    arguments, name = Arguments(context, []), name_of(function)
    if any(is_record(x, Lazy) for x in args) and not readers.exhausts_iterators(function):
        raise UntypableError(f"{name} may leave an iterator unfinished")
    op = arguments.call(function, args, kwargs)
    samples = (context.guesses.samples.of(x) for x in op.args)
    if name not in _STRUCTURAL and not all(map(is_plain_data, samples)):
        raise UntypableError(f"{name} may call methods of the user's objects")
    return arguments.seal(emit(context, op, step_of(function, args)))


def as_tuple(context: Context, items: Var) -> Value:
    if opaque_class(items) is tuple:
        return items
    return emit(context, ops.Residual([items], tuple), "tuple")


def emit(context: Context, op: ops.Residual, name: str, samples: list[Any] | None = None) -> Value:
    """Append the operation, and guess its result: from ``samples``, or else by trying it."""
    guesses, builder = context.guesses, context.builder
    site = guesses.site(name)
    is_exact = all(map(guesses.samples.is_exact, op.args))
    found = _tried(context, op) if samples is None else samples
    if is_exact and samples is None and not found:
        raise UntypableError(f"{name} raises an exception")
    is_iterator = any(isinstance(x, Iterator) for x in (*found, *guesses.seen_at(site)))
    if is_iterator and op.function in (getattr, operator.getitem, operator.call):
        raise UntypableError("an iterator from outside is advanced at run time")
    certain = _CERTAIN.get(op.function)
    if certain == BOOL and is_exact:
        certain = None  # A switch is compiled in.
    start = len(builder.block.ops)
    result = builder.value(_as_method_call(context, op), certain or Opaque())
    guesses.sites_of_ops.update(dict.fromkeys(builder.block.ops[start:], site))
    if is_iterator:  # It is new, and so can be run to its end unseen.
        listing = ops.Residual([result], list)
        items = emit(context, listing, f"list of {name}", [list(x) for x in found[:1]] or [[]])
        return context.apply(iter, items)
    if certain:
        guesses.samples.note(result, found or [], is_exact)
        return result
    value = guesses.typed(result, site, found, is_exact)
    is_new = not any(is_reference(x.type) or opaque_class(x) for x in op.args)
    if is_array(value) and is_new and op.function is not getattr:
        # Typed code writes only into arrays that it knows to have no other name.
        copy = builder.copy(value)
        guesses.samples.note(copy, found, is_exact)
        return copy
    return value


def _tried(context: Context, op: ops.Residual) -> list[Any]:
    samples = context.guesses.samples
    if op.function is operator.getitem and op.positional == (HOLE, HOLE):
        owner, key = op.args
        if not samples.is_exact(key):  # Any item may be meant.
            owners = [x for x in samples.of(owner) if type(x) in (list, tuple, dict)]
            if owners and (key.type == INT or type(owners[0]) is dict):
                items = ([*x.values()] if type(x) is dict else x for x in owners)
                return varied([item for each in items for item in varied(each)])
    return samples.results(op)


def _as_method_call(context: Context, op: ops.Residual) -> ops.Residual:
    """``day.weekday()`` for ``date.weekday(day)``, as the user wrote it."""
    name = name_of(op.function)
    kind = opaque_class(op.args[0]) if op.positional[:1] == (HOLE,) else None
    if kind is None or class_attribute(kind, name) is not op.function:
        return op
    method = context.builder.value(ops.Residual(op.args[:1], getattr, (HOLE, name)), Opaque())
    return ops.Residual([method, *op.args[1:]], operator.call, op.positional, op.keywords)


class Arguments:
    """Abstract values as the templates and operands of a call."""

    def __init__(self, context: Context, operands: list[Operand]) -> None:
        self._context, self.operands = context, operands
        self.copied: list[Record] = []

    def call(self, function: Any, args: Args, kwargs: Keywords) -> ops.Residual:
        positional = tuple(map(self.template, args))
        keywords = {key: self.template(value) for key, value in kwargs.items()}
        return ops.Residual(self.operands, function, positional, keywords)

    def seal(self, result: Value) -> Value:
        """An opaque result may hold the copy of a container, which must then not change."""
        for record in self.copied if opaque_class(result) else ():
            record.frozen = True
        return result

    def template(self, value: Value) -> Template:
        context = self._context
        if isinstance(value, Const):
            return self._constant(value.value)
        if isinstance(value, Record) and value.source is not None:
            value = context.inputs.handle(value.source)
        elif is_record(value, Lazy):  # A list of its items does as well.
            return self.template(context.call_unmarked(list, value))
        elif isinstance(value, (Range, DictView)):
            function = range if isinstance(value, Range) else getattr(dict, value.tag)
            value = leave(context, function, value.parts, {})
        if is_operand(value):
            if (kind := opaque_class(value)) and not is_passive(kind):
                raise UntypableError(f"a {describe(value)} is passed to a library")
            if isinstance(value.type, List) and not value.type.is_plain:
                raise UntypableError("a list of objects or of lists leaves typed code")
            self.operands.append(value)
            return HOLE
        if isinstance(value, SliceOf):
            return slice(*map(self.template, value.parts))
        if isinstance(value, Tuple) and value.tag is tuple:
            return tuple(map(self.template, value.parts))
        if isinstance(value, Record) and value.kind in (list, dict):
            self.copied.append(value)
            if value.kind is list:
                return [self.template(item) for item in context.items(value)]
            return {key: self.template(item) for key, item in context.entries(value).items()}
        raise UntypableError(f"{describe(value)} is passed to a library")

    def _constant(self, value: Any) -> Template:
        """A function or a class might be called, and any other object might be asked to act."""
        if inspect.isroutine(value) or isinstance(value, type):
            is_harmless = is_from_library(value) and readers.is_reader(value, 1, ())
        else:
            is_harmless = is_passive(type(value)) or isinstance(value, enum.Enum)
        if not is_harmless:
            raise UntypableError(f"{name_of(value)} is passed to a library")
        return value

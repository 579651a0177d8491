"""Leave as Python what has no typed form and needs no derivative.

A partial evaluator writes out what it cannot evaluate. Here that is one operation at a time: a call
of a library's function, an operator, or a read of an attribute or an item. The user's functions are
still inlined, down to such operations, so that every store and other effect of theirs is seen. In

    def discount(self, date):
        return math.exp(-self.rate * (date - TODAY).days / 365)

``date - TODAY`` and ``.days`` are left as Python, and the rest is typed and differentiated.

Only *readers* are left (``rules/readers.py``), so a call whose guess fails can be made again. The
type of each result is a guess (``guessing.py``). That no active value reaches the operation is
checked once the whole function is typed (``residual_checks.py``).
"""

from __future__ import annotations

import enum
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import BOOL, FLOAT, INT, List, Opaque, Type, is_reference
from adcompiler.objects import libraries
from adcompiler.specialize.core import arms
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source, class_attribute
from adcompiler.specialize.core.hints import INLINED_HELPERS
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.purity import Purity, is_from_library, is_passive, is_plain_data
from adcompiler.specialize.core.samples import varied
from adcompiler.specialize.core.values import (
    Closure,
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
from adcompiler_rules.polyfills import STAND_INS, PolyfillClass, Use, polyfill_of
from adcompiler_rules.registry import lookup

Args = Sequence[Value]
Keywords = Mapping[str, Value]
Attempt = Callable[[], Value]

# Results that need no guard.
_CERTAIN: dict[Any, Type] = {len: INT, int: INT, float: FLOAT, bool: BOOL, operator.truth: BOOL}
_CERTAIN |= {kind: Opaque(kind) for kind in (str, list, tuple, set, frozenset, dict)}
_CERTAIN |= dict.fromkeys((operator.contains, operator.is_, operator.is_not, hasattr), BOOL)
# The class of an opaque value often answers these. The last two make containers that can change.
_TYPED_FIRST = operator.is_, operator.is_not, isinstance, type, getattr, hasattr, list, dict
# These call no method of the items of a container.
_STRUCTURAL = {"getitem", "len", "truth", "bool", "list", "tuple", "is_", "is_not"}
_STRUCTURAL |= {"get", "keys", "values", "items", "copy"}


def call(context: Context, function: Any, args: Args, kwargs: Keywords, typed: Attempt) -> Value:
    """The call as ``typed`` gives it, or else as Python."""
    opaque = [kind for x in (*args, *kwargs.values()) if (kind := opaque_class(x))]
    if _reads_builtin_base(function, args):
        arguments = _Arguments(context, [args[0]])  # type: ignore[list-item]
        op = arguments.call(function, args[1:], kwargs)
        op.positional = HOLE, *op.positional
        return emit(context, op, _name(function))
    if not _may_leave(context, function, args, kwargs):
        if (result := _with_stand_ins(context, function, args, kwargs)) is not None:
            return result
        if lookup(function) and any(hasattr(kind, "__array__") for kind in opaque):
            raise UntypableError("a library's container meets a differentiated value")
        return typed()
    as_python = partial(leave, context, function, args, kwargs)
    is_array_like = any(hasattr(kind, "__array__") for kind in opaque)
    if opaque and libraries.is_among(function, (len, operator.getitem)):
        return as_python()  # Their typed forms would come back here.
    if _has_typed_form(function) and (not opaque or libraries.is_among(function, _TYPED_FIRST)):
        return _either(context, typed, as_python, blame=typed)
    return as_python() if is_array_like else _either(context, as_python, typed, blame=typed)


def _reads_builtin_base(function: Any, args: Args) -> bool:
    """Whether a subclass of the user's leaves this operator to ``dict``, ``list`` or ``tuple``."""
    kind = opaque_class(args[0]) if args else None
    if kind is None or libraries.is_library_class(kind) or hasattr(kind, "__missing__"):
        return False
    if not libraries.is_among(function, (operator.getitem, operator.contains, len)):
        return False
    method = class_attribute(kind, f"__{function.__name__}__")
    return getattr(method, "__objclass__", None) in (dict, list, tuple)


def _with_stand_ins(context: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """Where a library's container meets an active value, a polyfill of it may take its place."""
    if not _has_typed_form(function):
        return None
    if any(opaque_class(x) in STAND_INS for x in args):
        made = [(STAND_INS.get(opaque_class(x)), x) for x in args]
        return context.apply(
            function, *(context.apply(f, x) if f else x for f, x in made), **kwargs
        )
    kinds = [x.kind for x in args if isinstance(x, Record) and issubclass(x.kind, PolyfillClass)]
    handler = next((x.call_library for x in kinds if hasattr(x, "call_library")), None)
    if handler is not None and (isinstance(function, np.ufunc) or _is_numpys(function)):
        return context.apply(handler, Const(function), *args, **kwargs)
    return None


def _is_numpys(function: Any) -> bool:
    return getattr(function, "__module__", None) == "numpy"


def _either(context: Context, first: Attempt, second: Attempt, blame: Attempt) -> Value:
    """If both fail, the reason is that of ``blame``."""
    block, heap = context.builder.block, context.heap
    start = len(block.ops)
    for attempt in first, second:
        context.heap = dict(heap)
        try:
            return attempt()
        except UntypableError as error:
            del block.ops[start:]
            if attempt is blame:
                failure = partial(type(error), error.reason, error.origin)
    raise failure()


def library_function(context: Context, closure: Closure) -> Any:
    """The function, if it is a library's own and so may be a reader."""
    function, source = closure.tag.function, closure.tag.source
    file = closure.tag.code.co_filename
    if source is None or libraries.is_own_file(file) or not libraries.is_library_file(file):
        return None
    context.inputs.guards.require("{} is {}", source, function)
    return function


def _has_typed_form(function: Any) -> bool:
    return bool(find_intrinsic(function) or lookup(function) or polyfill_of(function, Use.TYPED))


def _may_leave(context: Context, function: Any, args: Args, kwargs: Keywords) -> bool:
    if not (callable(function) and is_from_library(function)):
        return False
    file = context.stack[-1][0].code.co_filename if context.stack else ""
    if libraries.is_library_file(file) and not libraries.is_own_file(file):
        return False  # A library's own code calls what its users do not.
    if context.guesses.site(_name(function)) in context.hints.differentiated:
        return False
    if any(map(context.guesses.is_surely_active, (*args, *kwargs.values()))):
        return False
    if any(isinstance(x, Record) and hasattr(x.kind, "call_library") for x in args):
        return False
    if not all(map(is_passive, filter(None, map(opaque_class, args)))):
        return False
    return readers.is_reader(function, len(args), kwargs)


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def call_helper(
    context: Context, source: Source, args: Args, kwargs: Keywords, typed: Attempt
) -> Value:
    """A call of a function of the user's from outside. If it is pure, it may be left whole."""
    guesses, hints, name = context.guesses, context.hints, _name(source.example)
    given = [*args, *kwargs.values()]
    if guesses.site(name) in hints.differentiated or any(map(guesses.is_surely_active, given)):
        return typed()
    if source not in hints.purity:
        hints.purity[source] = Purity(source)
    if not (purity := hints.purity[source]).is_pure or hints.allows(INLINED_HELPERS):
        return typed()

    def as_python() -> Value:
        arguments = _Arguments(context, [context.inputs.handle(source)])
        op = arguments.call(operator.call, args, kwargs)
        op.positional = HOLE, *op.positional
        if not all(is_plain_data(guesses.samples.of(x)) for x in op.args[1:]):
            raise UntypableError(f"{name} may call methods of the user's objects")
        purity.guard(context.inputs)
        guesses.read_by_helpers += purity.data
        is_safe = purity.always_ends or all(map(guesses.samples.is_exact, op.args))
        # A trial must not fill a cache.
        trial = replace(op, function=lambda f, *a, **k: inspect.unwrap(f)(*a, **k))
        samples = guesses.samples.results(trial if is_cached else op) if is_safe else []
        return arguments.seal(emit(context, op, name, samples))

    # In a loop, arithmetic is better typed, since it can then be part of a kernel.
    is_cached = not inspect.isfunction(source.example)
    is_numeric_step = context.loop_depth and not any(map(opaque_class, given))
    first, second = (typed, as_python) if is_numeric_step or is_cached else (as_python, typed)
    return _either(context, first, second, blame=typed)


def leave(context: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    """Write the call of a reader as it stands."""
    arguments, name = _Arguments(context, []), _name(function)
    if any(is_record(x, Lazy) for x in args) and not readers.exhausts_iterators(function):
        raise UntypableError(f"{name} may leave an iterator unfinished")
    op = arguments.call(function, args, kwargs)
    samples = (context.guesses.samples.of(x) for x in op.args)
    if name not in _STRUCTURAL and not all(map(is_plain_data, samples)):
        raise UntypableError(f"{name} may call methods of the user's objects")
    return arguments.seal(emit(context, op, name))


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
    name = _name(op.function)
    kind = opaque_class(op.args[0]) if op.positional[:1] == (HOLE,) else None
    if kind is None or class_attribute(kind, name) is not op.function:
        return op
    method = context.builder.value(ops.Residual(op.args[:1], getattr, (HOLE, name)), Opaque())
    return ops.Residual([method, *op.args[1:]], operator.call, op.positional, op.keywords)


class _Arguments:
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
            raise UntypableError(f"{_name(value)} is passed to a library")
        return value


def is_polymorphic(value: Value) -> bool:
    return isinstance(value, Var) and value.type == Opaque()


def by_class(context: Context, args: Args, call: Callable[[Args], Value]) -> Value | None:
    """A call with a polymorphic argument, as one arm for each of its classes."""
    guesses = context.guesses
    place = next((k for k, arg in enumerate(args) if is_polymorphic(arg)), None)
    if place is None:
        return None
    value = args[place]
    assert isinstance(value, Var)
    if not guesses.classes(value):  # Two paths met, or a list held it.
        value = guesses.typed(value, guesses.site(("class", place)), [], is_exact=False)
        return call([*args[:place], value, *args[place + 1 :]])

    def arm(kind: type) -> Value:
        return call([*args[:place], guesses.narrowed(value, kind), *args[place + 1 :]])

    def choose(kinds: Sequence[type]) -> Value:
        if len(kinds) == 1:
            return arm(kinds[0])
        test = ops.Residual([actual], operator.is_, (HOLE, kinds[0]))
        is_first = context.builder.value(test, BOOL)
        first, others = partial(arm, kinds[0]), partial(choose, kinds[1:])
        return arms.branch(context, is_first, first, others, label=len(kinds))

    actual = context.builder.value(ops.Residual([value], type), Opaque(type))
    return choose(guesses.classes(value))

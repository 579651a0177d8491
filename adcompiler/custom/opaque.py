"""Keep a call that is not looked into inside typed code, with a check on its result's type.

The type comes from the function's body where that may be read, from what it declares, or from an
earlier call on the dynamic route. A call that breaks the expectation is refused, and from then on
such calls stay dynamic.
"""

from __future__ import annotations

import ctypes
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.custom.sharing import shares_data
from adcompiler.custom.tables import Tables
from adcompiler.dynamic.core.ledger import running
from adcompiler.dynamic.core.refusals import name_of, refuse
from adcompiler.errors import UntypableError
from adcompiler.ir import ops, types
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.objects import structures
from adcompiler.runtime.boundary import leaves_of, map_layout
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.inputs import MAX_FLATTENED
from adcompiler.specialize.core.speculation import is_output
from adcompiler.specialize.core.values import Value, outside_source
from adcompiler.specialize.datamodel.bodies import typed_aside
from adcompiler.specialize.datamodel.layouts import Instance, Layouts, assemble, value_of_layout
from adcompiler_rules.arrays import is_device, module_of

Skeleton = tuple[Any, ...]
F = TypeVar("F", bound=Callable[..., Any])
_UNKNOWN, _UNSTEADY = object(), object()
NUMBERS = {float, int, np.float64}
_DEEPEST, _MOST_VISITS, _LONGEST_CHAIN = 8, 4, 32


@dataclass
class Call:
    """One value for each parameter, in declared order. The last ones are passed by ``keywords``."""

    values: list[Any]
    keywords: tuple[str, ...]

    def apply(self, function: Callable[..., Any]) -> Any:
        if not self.keywords:
            return function(*self.values)
        args, kwargs = self.arguments()
        return function(*args, **kwargs)

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        count = len(self.values) - len(self.keywords)
        named = dict(zip(self.keywords, self.values[count:], strict=True))
        return tuple(self.values[:count]), named


def _expected(type_: types.Type) -> types.Type:
    """Results are copied, so an array is contiguous."""
    return replace(type_, contiguous=True) if isinstance(type_, types.Array) else type_


def layout_of(value: Any, longest: float = math.inf) -> Template:
    """The structure of a value, with a type for each leaf but None.

    A container of more than ``longest`` items is a leaf. So is one that is met again and again.
    """
    visits: dict[int, int] = {}

    def layout(value: Any, depth: int) -> Template:
        kind = type(value)
        if is_device(value) and not value.ndim:  # It is how CuPy gives a number.
            return types.Scalar(value.dtype)
        is_long = kind in (tuple, list, dict) and len(value) > longest
        is_leaf = is_long or depth > _DEEPEST or visits.get(id(value), 0) >= _MOST_VISITS
        if is_leaf or not (parts := structures.children(value)):
            return None if value is None else _expected(types.type_of(value))
        visits[id(value)] = visits.get(id(value), 0) + (not isinstance(value, tuple))
        inner = {key: layout(part, depth + 1) for key, part in parts.items()}
        if isinstance(value, tuple):
            return tuple.__new__(kind, inner.values())
        if kind in (list, dict):
            return inner if kind is dict else list(inner.values())
        return Instance(kind, inner) if is_plain_class(kind) else types.Opaque(kind)

    return layout(value, 0)


def skeleton_of(layout: Template) -> Skeleton:
    """What must agree between two layouts. A scalar's flavour need not."""
    numeric = [(path, x) for path, x in leaves_of(layout) if isinstance(x, types.Numeric)]
    return tuple((path, type(x), x.dtype, rank_if_known(x)) for path, x in numeric)


def rank_if_known(type_: types.Type) -> int | None:
    return None if types.is_unranked(type_) else types.rank_of(type_)


def key_of(arguments: list[Any]) -> Skeleton:
    """The skeleton of some arguments, as far as typed code would take them apart."""
    return skeleton_of(layout_of(arguments, MAX_FLATTENED))


def operands_at(layout: Template, operands: Iterable[Operand]) -> Template:
    """The layout with an operand for each leaf but None."""
    remaining = iter(operands)
    return map_layout(
        layout, lambda x: next(remaining) if x is HOLE else None if x is None else Const(x)
    )


def _with_types(layout: Template, operands: Iterable[Operand]) -> Template:
    remaining = iter(operands)
    return map_layout(
        layout, lambda x: _expected(next(remaining).type) if x is HOLE else layout_of(x)
    )


class OpaqueFunction(overrides.Override):
    reads_source = True

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._results: dict[Skeleton, Template] = {}

    def body(self) -> Any:
        """A function that does the same, and that typing would look into."""
        return self.function

    def learn(self, key: Skeleton, value: Any, writes: bool) -> None:
        """Note what a call on the dynamic route gave."""
        layout = layout_of(value)
        if key not in self._results:
            self._results[key] = layout
            overrides.epoch[0] += 1
        known = self._results[key]
        if known is not _UNSTEADY and (writes or skeleton_of(known) != skeleton_of(layout)):
            self.distrust(key)

    def distrust(self, key: Skeleton) -> None:
        self._results[key] = _UNSTEADY
        overrides.revision[0] += 1

    def emit(self, context: Context, call: Call, kind: type[FlatCall]) -> Value:
        for source in filter(None, map(outside_source, call.values if self.reads_source else ())):
            if any(len(path) > _LONGEST_CHAIN for path, _ in structures.walk(source.example)):
                raise UntypableError(
                    f"an argument of {name_of(self.function)} is nested too deeply"
                )
        layouts = Layouts(context)
        arguments = [layouts.of_argument(value, self.reads_source) for value in call.values]
        operands = layouts.results
        key = skeleton_of(_with_types(arguments, operands))

        known, updates = self._results.get(key, self._declared()), len(context.rebindings)
        result, hidden, body = self._from_body(context, call, operands) or (known, None, None)
        if known is _UNSTEADY or result is _UNKNOWN:
            raise UntypableError(f"the result of {name_of(self.function)} has no known type")
        results = [x for _, x in leaves_of(result) if x is not None]
        if not all(isinstance(x, types.Numeric) for x in results):
            raise UntypableError(f"the result of {name_of(self.function)} is not numeric")
        if hidden is None:
            self.check_body(None)
            handles = [x for x in operands if isinstance(x.type, types.Opaque)]
            given = map(context.inputs.source_of, handles)
            roots = [
                self.function,
                *(x.example for x in given if x),
                *(x for _, x in leaves_of(arguments)),
            ]
            context.final_checks.append(partial(self._require_apart, roots=roots))
        else:
            # The body may have read an argument by another path, as the same variable.
            is_stored = any(context.peek(slot) in operands for slot in context.stored)
            arrays = [x for x in operands if _is_outside_array(context, x)]
            context.final_checks.append(partial(self._require_unshared, is_stored, arrays))

        flat = kind(self, Call(arguments, call.keywords), result, key, may_reach=hidden is None)
        args: list[Operand] = [*operands, *(hidden or ())]
        returns = (HOLE,) * len(results)
        op = flat.operation(args, (HOLE,) * len(args), returns, visible=len(operands))
        if isinstance(op, ops.Foreign) and body is not None:
            _note_reads(op, body)
            self.compile_in(context, call, op, result, body)
        if types.is_unranked(*(x.type for x in op.args)):
            # Only a call that is compiled in has no effect. Whether an ``a += b`` in it writes
            # would be settled for the whole function, by a pass that cannot see it.
            if op.effect or len(context.rebindings) > updates:
                raise UntypableError(f"the call of {name_of(self.function)} has no known types")
        if isinstance(op, ops.ConstantCall):
            context.final_checks.append(partial(flat.tables.find, call=op, is_marked=_is_marked))
        found = iter(context.builder.emit(op, *results))
        return value_of_layout(
            context, map_layout(result, lambda x: None if x is None else next(found))
        )

    def _declared(self) -> Template:
        """The result type that a ctypes function declares."""
        is_foreign = issubclass(type(self.function), ctypes._CFuncPtr)  # type: ignore[attr-defined]
        restype = self.function.restype if is_foreign else None
        if inspect.isclass(restype) and getattr(restype, "_type_", None) in ("d", "f"):
            return types.FLOAT
        return _UNKNOWN

    def _from_body(
        self, context: Context, call: Call, operands: list[Operand]
    ) -> tuple[Template, list[Var], Block] | None:
        """The result's layout, what else the body reads, and the body, if it has a typed form."""
        if not self.reads_source and inspect.isfunction(self.function):
            return None
        run = partial(call.apply, partial(context.call_unmarked, self.function))
        if (found := typed_aside(context, name_of(self.function), run)) is None:
            return None
        layout, block = found
        self.check_body(block)
        free = block.free_variables()
        read = [var for var in free if var not in operands and types.is_differentiable(var.type)]
        result, filled = _with_types(layout, block.results), operands_at(layout, block.results)
        block.results = [x for _, x in leaves_of(filled) if x is not None]
        return result, read, block

    def compile_in(
        self, context: Context, call: Call, op: ops.Foreign, result: Template, body: Block
    ) -> None:
        """Give ``op`` a typed rule, if it can have one. ``body`` is the function's own."""

    def check_body(self, body: Block | None) -> None:
        """Raise UntypableError if this body, or having no typed one, rules out a typed call."""

    def _require_unshared(self, is_stored: bool, arrays: list[Operand], context: Context) -> None:
        """Outside data can hold a differentiated value only once it has been written."""
        if arrays and not is_stored:
            whole = Function("call", Block(list(context.inputs.leaves), context.builder.block.ops))
            is_stored = any(map(Aliases(whole).is_written, arrays))
        if is_stored:
            self._require_apart(context, [self.function])

    def _require_apart(self, context: Context, roots: Iterable[Any]) -> None:
        if shares_data(context, roots):
            raise UntypableError(f"{name_of(self.function)} shares data with its caller")


def _is_outside_array(context: Context, operand: Operand) -> bool:
    """Whether it comes from a global or a closure, and not from the arguments of the whole call."""
    if not types.is_reference(operand.type) or not (source := context.inputs.source_of(operand)):
        return False
    *_, root = source.ancestry()
    return root.access != "call" or root.step == "callee"


def _is_marked(op: Op) -> bool:
    return isinstance(op, ops.ConstantCall) and isinstance(op.function, FlatCall)


def _note_reads(call: ops.Foreign, body: Block) -> None:
    """Record what the result depends on, if the call is repeatable and its operands show that."""
    outside = [var for var in body.free_variables() if var not in call.args[: call.visible]]
    is_shown = all(var in call.args or isinstance(var.type, types.Scalar) for var in outside)
    if is_shown and not any(map(is_output, body.walk())):
        call.reads = "outside data" if outside else "arguments"


class FlatCall:
    """The call as typed code makes it: on operands, giving a tuple of numbers and arrays."""

    def __init__(
        self,
        owner: OpaqueFunction,
        arguments: Call,
        result: Template,
        key: Skeleton,
        may_reach: bool,
    ) -> None:
        self.owner, self.may_reach = owner, may_reach
        self.arguments, self._key = arguments, key
        self.__name__ = self.__qualname__ = getattr(owner.function, "__name__", "function")
        found = [(k, *x) for k, value in enumerate(arguments.values) for x in leaves_of(value)]
        self.places = [(k, path) for k, path, leaf in found if leaf is HOLE]
        self._is_flat = len(self.places) == len(found) and not any(path for _, path in self.places)
        self._results = [(path, x, _converter(x)) for path, x in leaves_of(result) if x is not None]
        self._skeleton = skeleton_of(result)
        self.tables = Tables()

    def operation(
        self, args: list[Operand], positional: tuple[Template, ...], returns: Template, visible: int
    ) -> ops.Call:
        return ops.ConstantCall(args, self, positional, returns=returns, effect=True)

    def named(self, function: F) -> F:
        function.__name__ = function.__qualname__ = f"{self.__name__}_{function.__name__}"
        return function

    def call(self, operands: Sequence[Any]) -> Call:
        if self._is_flat:
            return Call(list(operands[: len(self.places)]), self.arguments.keywords)
        values = assemble(self.arguments.values, iter(operands).__next__)
        return Call(values, self.arguments.keywords)

    def __call__(self, *operands: Any) -> tuple[Any, ...]:
        call = self.call(operands)
        are_numbers = all(type(x) in NUMBERS for x in call.values)
        watch = None if are_numbers else self.tables.watch(call.values, operands)
        with running(None):
            value = call.apply(self.owner.function)
        return self.results(value, watch is not None and bool(watch.changed()))

    def results(self, value: Any, writes: bool) -> tuple[Any, ...]:
        if not writes and len(self._results) == 1 and type(value) in (float, np.float64):
            path, type_, convert = self._results[0]
            if not path and isinstance(type_, types.Scalar) and type_.dtype == float:
                return (convert(value),)
        if writes or skeleton_of(layout_of(value)) != self._skeleton:
            self.owner.distrust(self._key)
            did = "wrote to an argument" if writes else "returned a value of a new type"
            refuse(
                f"{name_of(self.owner.function)} {did}, which the compiled code did not expect",
                "call the derivative again: such calls are now resolved at run time",
            )
        return tuple(convert(structures.leaf_at(value, path)) for path, _, convert in self._results)


def _converter(type_: types.Numeric) -> Callable[[Any], Any]:
    if isinstance(type_, types.Array):
        return lambda array: module_of(array).array(array, order="C")
    if type_.flavor == "python":
        return type(type_.dtype.type(0).item())
    return lambda x: x.copy() if is_device(x) else type_.dtype.type(x)

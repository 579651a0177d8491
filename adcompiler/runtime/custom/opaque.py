"""Keep a call that is not looked into inside typed code, with a check on its result's type.

The type comes from the function's body where that may be read, from what it declares, or from an
earlier call on the dynamic route. A call that breaks the expectation is refused, and from then on
such calls stay dynamic.
"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import CellType, FunctionType
from typing import Any, TypeVar

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.frontend.bytecode import nested_code
from adcompiler.ir import ops, types
from adcompiler.ir.nodes import Block, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.runtime import structures
from adcompiler.runtime.boundary import leaves_of, map_layout
from adcompiler.runtime.custom.snapshots import Snapshot
from adcompiler.runtime.dynamic.ledger import running
from adcompiler.runtime.dynamic.reach import reachable
from adcompiler.runtime.dynamic.refusals import name_of, refuse
from adcompiler.specialize import overrides
from adcompiler.specialize.bodies import typed_aside
from adcompiler.specialize.context import Context
from adcompiler.specialize.inputs import is_plain_class
from adcompiler.specialize.layouts import Instance, Layouts, assemble, value_of_layout
from adcompiler.specialize.speculation import is_output
from adcompiler.specialize.values import Value
from adcompiler_rules.cupy.arrays import is_array, is_device, is_plain_array, module_of

Outline = tuple[Any, ...]
F = TypeVar("F", bound=Callable[..., Any])
_UNKNOWN, _UNSTEADY = object(), object()


@dataclass
class Call:
    """One value for each parameter, in declared order. The last ones are passed by ``keywords``."""

    values: list[Any]
    keywords: tuple[str, ...]

    def apply(self, function: Callable[..., Any]) -> Any:
        if not self.keywords:
            return function(*self.values)
        count = len(self.values) - len(self.keywords)
        named = dict(zip(self.keywords, self.values[count:], strict=True))
        return function(*self.values[:count], **named)


def _expected(type_: types.Type) -> types.Type:
    """Results are copied, so an array is contiguous."""
    return replace(type_, contiguous=True) if isinstance(type_, types.Array) else type_


def layout_of(value: Any, depth: int = 0) -> Template:
    """The structure of a value, with a type for each leaf but None."""
    kind, parts = type(value), structures.children(value)
    if is_device(value) and not value.ndim:  # It is how CuPy gives a number.
        return types.Scalar(value.dtype)
    if value is None or depth > 8 or not parts:
        return None if value is None else _expected(types.type_of(value))
    inner = {key: layout_of(part, depth + 1) for key, part in parts.items()}
    if isinstance(value, tuple):
        return tuple.__new__(kind, inner.values())
    if kind in (list, dict):
        return inner if kind is dict else list(inner.values())
    return Instance(kind, inner) if is_plain_class(kind) else types.Opaque(kind)


def outline_of(layout: Template) -> Outline:
    """What must agree between two layouts. A scalar's flavour need not."""
    numeric = [(path, x) for path, x in leaves_of(layout) if isinstance(x, types.Numeric)]
    return tuple((path, type(x), x.dtype, types.rank_of(x)) for path, x in numeric)


def _with_types(layout: Template, operands: Iterable[Operand]) -> Template:
    remaining = iter(operands)
    return map_layout(
        layout, lambda x: _expected(next(remaining).type) if x is HOLE else layout_of(x)
    )


class OpaqueFunction(overrides.Override):
    reads_source = True

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._results: dict[Outline, Template] = {}

    def learn(self, arguments: list[Any], value: Any, writes: bool) -> None:
        """Note what a call on the dynamic route gave."""
        key, layout = outline_of(layout_of(arguments)), layout_of(value)
        if key not in self._results:
            self._results[key] = layout
            overrides.epoch[0] += 1
        known = self._results[key]
        if known is not _UNSTEADY and (writes or outline_of(known) != outline_of(layout)):
            self.distrust(key)

    def distrust(self, key: Outline) -> None:
        self._results[key] = _UNSTEADY
        overrides.revision[0] += 1

    def emit(self, context: Context, call: Call, kind: type[FlatCall]) -> Value:
        layouts = Layouts(context)
        arguments = [layouts.of_argument(value, self.reads_source) for value in call.values]
        operands = layouts.results
        if types.is_unranked(*(operand.type for operand in operands)):
            raise UntypableError(f"the call of {name_of(self.function)} has no known types")
        key = outline_of(_with_types(arguments, operands))

        known = self._results.get(key, self._declared())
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

        flat = kind(self, Call(arguments, call.keywords), result, key, may_reach=hidden is None)
        args: list[Operand] = [*operands, *(hidden or ())]
        returns = (HOLE,) * len(results)
        op = flat.operation(args, (HOLE,) * len(args), returns, visible=len(operands))
        if isinstance(op, ops.Foreign) and body is not None:
            _note_reads(op, body)
        found = iter(context.builder.emit(op, *results))
        return value_of_layout(
            context, map_layout(result, lambda x: None if x is None else next(found))
        )

    def _declared(self) -> Template:
        """The result type that a ctypes function declares."""
        restype = getattr(self.function, "restype", None)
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
        return _with_types(layout, block.results), read, block

    def check_body(self, body: Block | None) -> None:
        """Raise UntypableError if this body, or having no typed one, rules out a typed call."""

    def _require_apart(self, context: Context, roots: Iterable[Any]) -> None:
        """Typed code reads outside data once, so the function must not be able to change it."""
        read, names = context.inputs.mutable_data()
        stored = {id(record.source.example) for record, _ in context.stored if record.source}
        for value in reachable(roots):
            owner = value if not is_plain_array(value) or value.base is None else value.base
            shared = id(owner) in stored or (id(owner) in read and type(value) is not CellType)
            if shared or (inspect.isfunction(value) and _assigns(value, read, names)):
                raise UntypableError(f"{name_of(self.function)} shares data with its caller")


def _note_reads(call: ops.Foreign, body: Block) -> None:
    """Record what the result depends on, if the call is repeatable and its operands show that."""
    outside = [var for var in body.free_variables() if var not in call.args[: call.visible]]
    is_shown = all(var in call.args or isinstance(var.type, types.Scalar) for var in outside)
    if is_shown and not any(map(is_output, body.walk())):
        call.reads = "outside data" if outside else "arguments"


def _assigns(function: FunctionType, cells: set[int], names: set[tuple[int, str]]) -> bool:
    """Whether it may rebind one of these cells or module variables."""
    code = function.__code__
    closure = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for step in (step for part in nested_code(code) for step in dis.get_instructions(part)):
        action, _, scope = step.opname.partition("_")
        if action in ("STORE", "DELETE") and (
            (scope == "GLOBAL" and (id(function.__globals__), step.argval) in names)
            or (scope == "DEREF" and id(closure.get(step.argval)) in cells)
        ):
            return True
    return False


class FlatCall:
    """The call as typed code makes it: on operands, giving a tuple of numbers and arrays."""

    def __init__(
        self,
        owner: OpaqueFunction,
        arguments: Call,
        result: Template,
        key: Outline,
        may_reach: bool,
    ) -> None:
        self.owner, self.may_reach = owner, may_reach
        self._arguments, self._key = arguments, key
        self.__name__ = self.__qualname__ = getattr(owner.function, "__name__", "function")
        found = [(k, *x) for k, value in enumerate(arguments.values) for x in leaves_of(value)]
        self.places = [(k, path) for k, path, leaf in found if leaf is HOLE]
        self._is_flat = len(self.places) == len(found) and not any(path for _, path in self.places)
        self._results = [(path, x, _converter(x)) for path, x in leaves_of(result) if x is not None]
        self._outline = outline_of(result)

    def operation(
        self, args: list[Operand], positional: tuple[Template, ...], returns: Template, visible: int
    ) -> ops.Call:
        return ops.ConstantCall(args, self, positional, returns=returns, effect=True)

    def named(self, function: F) -> F:
        function.__name__ = function.__qualname__ = f"{self.__name__}_{function.__name__}"
        return function

    def call(self, operands: Sequence[Any]) -> Call:
        if self._is_flat:
            return Call(list(operands[: len(self.places)]), self._arguments.keywords)
        values = assemble(self._arguments.values, iter(operands).__next__)
        return Call(values, self._arguments.keywords)

    def __call__(self, *operands: Any) -> tuple[Any, ...]:
        call = self.call(operands)
        watched = [x for x in call.values if is_array(x) or isinstance(x, (tuple, list, dict))]
        snapshot = Snapshot(watched) if watched else None
        with running(None):
            value = call.apply(self.owner.function)
        return self.results(value, snapshot is not None and bool(snapshot.changes()))

    def results(self, value: Any, writes: bool) -> tuple[Any, ...]:
        if not writes and len(self._results) == 1 and type(value) in (float, np.float64):
            path, type_, convert = self._results[0]
            if not path and isinstance(type_, types.Scalar) and type_.dtype == float:
                return (convert(value),)
        if writes or outline_of(layout_of(value)) != self._outline:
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

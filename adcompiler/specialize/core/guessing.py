"""Give types to the results of Python that typed code does not look into, by guarded guesses.

The guess comes from samples (``samples.py``), and from the values that broke earlier guesses at the
same site (``observations.py``). ``(date - TODAY).days`` thus becomes

    expect(expect(date - TODAY, timedelta, 0).days, int, 1)

and is an integer like any other. With nothing to go by, the guard is a *probe*: it always fails,
and so shows the compiler a value. A site that has met several classes gives a *polymorphic* value,
which is told apart where it is used.
"""

from __future__ import annotations

import enum
import types
from collections.abc import Hashable
from functools import reduce
from typing import Any, NoReturn, Protocol

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Const, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Array, Opaque, Scalar, Type, is_differentiable, join, type_of
from adcompiler.objects.libraries import PACKAGES, is_library_class, package_of
from adcompiler.specialize.core.classes import is_named_tuple
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.inputs import Inputs
from adcompiler.specialize.core.observations import Observations, observations_of
from adcompiler.specialize.core.samples import Samples
from adcompiler.specialize.core.values import Definition, Record, Value, operands_in
from adcompiler_rules import guesses

MAX_CLASSES = 6
# What one of these does depends on which one it is, so a guess names the very object.
_DEFINITIONS = (
    *(type, types.ModuleType, types.FunctionType, np.ufunc, type(np.sum), np.dtype),
    *(type(None), type(NotImplemented)),
)
_LABELS = str, bytes, int, np.integer, np.bool_, enum.Enum


class Point(Protocol):
    """The part of the specializer's context that says where it is writing."""

    builder: Builder
    inputs: Inputs
    site: Hashable
    stack: tuple[tuple[Definition, int], ...]

    def give_up(self, claim: str, *details: Operand) -> NoReturn: ...


class Guesses:
    def __init__(self, context: Point) -> None:
        self._context = context
        self.samples = Samples(context.inputs)
        self.observations = Observations()
        self.sites: dict[Hashable, int] = {}  # Each with the number that its guard reports.
        self.sites_of_ops: dict[Op, Hashable] = {}
        self.read_by_helpers: list[Source] = []  # The data that pure functions name.
        self._active: dict[Var, bool] = {}
        self._classes: dict[Var, tuple[type, ...]] = {}

    def site(self, what: Hashable) -> Hashable:
        """A name for a step at the current expression, by which later compilations know it too."""
        if not self.sites and self._context.stack:
            self.observations = observations_of(self._context.stack[0][0].code)
        chain: Any = self._context.site
        positions = []
        while chain is not None:
            node, chain = chain
            positions.append((type(node), node.position))
        return what, *positions

    def is_surely_active(self, value: Value) -> bool:
        """Whether it is computed straight from a variable. In a region, any float is one."""
        inputs = self._context.inputs
        if isinstance(value, Record) and value.source is not None:
            return inputs.is_in_variable(value.source)
        pending = [x for x in operands_in(value) if is_differentiable(x.type)]
        seen = set(pending)
        while pending:
            if (source := inputs.source_of(var := pending.pop())) is not None:
                self._active[var] = not inputs.variables or inputs.is_in_variable(source)
            if self._active.get(var):
                self._active.update(dict.fromkeys([value] if isinstance(value, Var) else [], True))
                return True
            if var.op is not None and not isinstance(var.op, ops.MAKES_CONSTANTS):
                joined = [source for source, target in ops.flows(var.op) if target is var]
                causes = variables([*var.op.args, *joined])
                new = {x for x in causes if is_differentiable(x.type)} - seen
                seen |= new
                pending += new
        return False

    def seen_at(self, site: Hashable) -> list[Any]:
        return self.observations.values.get(site, [])

    def number(self, site: Hashable) -> int:
        return self.sites.setdefault(site, len(self.sites))

    def _guard(self, guard: Any, value: Var, site: Hashable, *guess: Any) -> ops.Residual:
        return ops.Residual([value], guard, (HOLE, *guess, self.number(site)))

    def assume_unreached(self, site: Hashable, value: Operand = NONE) -> NoReturn:
        self._context.give_up("this line is not reached", Const(self.number(site)), value)

    def typed(self, value: Var, site: Hashable, samples: list[Any], is_exact: bool) -> Value:
        """``value``, which is opaque, with a guard for what it is likely to be."""
        if not (samples := samples + self.seen_at(site)):
            self.assume_unreached(site, value)
        first, kinds = samples[0], tuple(dict.fromkeys(map(type, samples)))
        is_switch = is_exact and isinstance(first, (bool, enum.Enum))
        if (is_switch or _is_definition(first)) and all(x is first for x in samples):
            self._require_equal(value, site, first)
            return self._context.inputs.admit(Source.of(first))
        if all(_is_row(x) and x._fields == first._fields for x in samples):
            op = self._guard(guesses.expect_row, value, site, first._fields)
            self.samples.note(
                row := self._context.builder.value(op, type_of(first)), samples, False
            )
            return row
        if len(kinds) > MAX_CLASSES or (type_ := _common_type(samples)) is None:
            raise UntypableError("the type of this value keeps changing")
        if isinstance(type_, Array):
            op = self._guard(guesses.expect_array, value, site, type_.dtype.type, type_.rank)
            op.may_alias = True
        elif len(kinds) == 1:
            op = self._guard(guesses.expect, value, site, *kinds)
        else:
            op = self._guard(guesses.expect_one_of, value, site, kinds)
        result = self._context.builder.value(op, type_)
        self.samples.note(result, samples, is_exact)
        if type_ == Opaque():
            self._classes[result] = kinds
        return result

    def _require_equal(self, value: Var, site: Hashable, known: Any) -> None:
        op = self._guard(guesses.expect_value, value, site, known)
        op.returns = None
        self._context.builder.emit(op)

    def value_of(self, value: Var) -> Const | None:
        """A guess at a text or an integer that is needed now.

        It must be fixed for the call, or be a length that all the samples have.
        """
        is_length = isinstance(value.op, ops.Residual) and value.op.function is len
        is_steady = self.samples.is_exact(value) or (
            is_length and len({*self.samples.of(value)}) == 1
        )
        if not (is_steady and _comes_from_python(value)):
            return None
        site, known = self.site("value"), self.samples.of(value)[0]
        if self.seen_at(site) or not isinstance(known, _LABELS):
            return None
        self._require_equal(value, site, known)
        return Const(known)

    def classes(self, value: Value) -> tuple[type, ...]:
        """Those of a polymorphic value, or none."""
        return self._classes.get(value, ()) if isinstance(value, Var) else ()

    def narrowed(self, value: Var, kind: type) -> Value:
        """A polymorphic value, in the arm for one of its classes."""
        samples = [x for x in self.samples.of(value) if type(x) is kind]
        return self.typed(value, self.site(kind.__qualname__), samples, is_exact=False)


def _is_definition(value: Any) -> bool:
    is_function = type(value) is types.BuiltinFunctionType and (
        value.__self__ is None or isinstance(value.__self__, types.ModuleType)
    )
    return is_function or isinstance(value, _DEFINITIONS)


def _is_row(value: Any) -> bool:
    """A named tuple from a library that makes a new class for each call, as ``itertuples`` does."""
    kind = type(value)
    return is_named_tuple(kind) and package_of(kind) in PACKAGES and not is_library_class(kind)


def _common_type(samples: list[Any]) -> Type | None:
    found = [Array(x.dtype, x.rank) if isinstance(x, Array) else x for x in map(type_of, samples)]
    if len(set(map(type, samples))) == 1:
        # An array is known by more than its class.
        return found[0] if len(set(found)) == 1 else None
    numbers = all(isinstance(x, Scalar) and x != BOOL for x in found)
    joined = reduce(lambda a, b: a and join(a, b), found) if numbers else None  # type: ignore[arg-type, return-value]
    return joined or Opaque()


def _comes_from_python(value: Operand) -> bool:
    op = value.op if isinstance(value, Var) else None
    return op is not None and (
        isinstance(op, ops.Residual) or any(map(_comes_from_python, op.args))
    )

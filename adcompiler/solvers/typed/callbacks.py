"""A solver's callback as one typed function, whose derivatives are compiled once.

Its first parameters are the *point*, such as a time and a state. The rest are its *leaves*: the
numbers and arrays that it reads from ``args``, closures and globals. It has no effects, so it can
be evaluated anywhere and as often as needed.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import numpy as np

from adcompiler import transform
from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.influence import Influence
from adcompiler.compiling import cached_property, compiling, with_large_stack
from adcompiler.dynamic.core.failures import as_untypable
from adcompiler.dynamic.core.programs import Program
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, Block, Const, Function, Op, Var
from adcompiler.ir.types import (
    INT,
    Array,
    Numeric,
    Type,
    dtype_of,
    is_differentiable,
    rank_of,
    type_of,
)
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.inputs import Partial
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Tuple, Value, is_operand
from adcompiler.specialize.derivatives.nested import derivative_type
from adcompiler.transform import calculus, lanes
from adcompiler.transform.singular.guards import UNGUARDED
from adcompiler.transform.sweeps import Setting, expand
from adcompiler_rules.kinds import Linear
from adcompiler_rules.primitives import has_nan
from adcompiler_rules.registry import lookup

Mode = Literal["forward", "reverse", "directions"]

_MODES: tuple[Mode, ...] = "reverse", "directions"
_CONTINUOUS: set[Any] = {float, np.float64, abs, min, max, np.sum, np.max, np.min, np.matmul}
_CONTINUOUS |= {getattr(operator, x) for x in "add sub mul truediv pow neg pos abs".split()}
_CONTINUOUS |= {np.add, np.subtract, np.multiply, np.divide, np.power, np.negative, np.square}
_CONTINUOUS |= {np.abs, np.minimum, np.maximum, np.concatenate, np.array}
_CONTINUOUS |= {
    getattr(library, name)
    for library in (math, np)
    for name in "exp expm1 log log1p log10 sqrt sin cos sinh cosh tanh atan hypot".split()
}


def derivative(function: Function, mode: Mode, active: Sequence[int]) -> Function:
    """``(*seeds, *parameters) -> (value, *derivatives)``, for a function with one result.

    The seeds are a cotangent, or a tangent for each of the ``active`` parameters. Tangents in many
    directions have a last axis for those, and are followed by its extent.
    """
    inner = function.body.clone({})
    params, (value,) = list(inner.params), inner.results
    inner.params = [Var(params[k].type, params[k].name) for k in active]
    inner.substitute({params[k]: twin for k, twin in zip(active, inner.params, strict=True)})
    inputs, outputs = [params[k].type for k in active], [value.type]
    if mode == "reverse":
        inputs, outputs = outputs, inputs
    kind = _in_directions if mode == "directions" else derivative_type
    seeds = [Var(kind(x), "seed") for x in inputs] + [Var(INT, "count")] * (mode == "directions")
    builder = Builder(Block([*seeds, *params]))
    op = ops.Differentiate([*(params[k] for k in active), *seeds], mode, 1, blocks=[inner])
    builder.block.results = [*builder.emit(op, value.type, *map(kind, outputs))]
    return transform.finish(Function(f"{function.name}_{mode}", builder.block))


def _in_directions(type_: Type) -> Array:
    return Array(dtype_of(type_), rank_of(type_) + 1)


def _around(
    driver: Callable[..., Any], callee: Function, points: int, types: Iterable[Type]
) -> Function:
    """``(*arguments, *leaves) -> driver(f, *arguments)``, where ``f(*point)`` calls ``callee``."""
    arguments = [Var(type_) for type_ in types]
    leaves = [Var(x.type, x.name) for x in callee.body.params[points:]]
    builder = Builder(Block([*arguments, *leaves]))
    f = Partial((Const(_inlined), Tuple((Const(callee), Tuple(tuple(leaves))))), ())
    result = calculus.inline(builder, lambda context: context.apply(driver, f, *arguments))
    parts = result.parts if isinstance(result, Tuple) else [result]
    builder.block.results = [x for x in filter(is_operand, parts) if x != NONE]
    return Function(driver.__name__, builder.block)


def _inlined(callee: Function, leaves: Sequence[Any], *point: Any) -> Any:
    """Typed code runs the operations of ``callee`` here."""


@intrinsic(_inlined)
def _inline(context: Context, callee: Value, leaves: Value, *point: Value) -> Value:
    body = context.static(callee).body.clone({})
    given = filter(is_operand, [*point, *context.items(leaves)])
    body.substitute(dict(zip(body.params, given, strict=True)))
    context.builder.block.ops += body.ops
    return Tuple(tuple(body.results)) if len(body.results) > 1 else body.results[0]


class Callback:
    """Its result is shaped like the last part of its point. Raises UntypableError if unfit."""

    def __init__(self, function: Function, points: int) -> None:
        # The callback's own code could turn the NaN of a derivative that it takes into a number.
        self._needs_guards = any(isinstance(op, ops.Differentiate) for op in function.body.walk())
        function = expand(function.clone(), Setting(nested=True))
        self.program, self.points = Program(function, "numpy"), points
        self.leaf_types = self.program.parameter_types[points:]
        effects = (op.has_effect and not isinstance(op, ops.Raise) for op in function.body.walk())
        if any(effects) or self.program.writes:
            raise UntypableError("this solver's callback has effects")
        self.is_given_up = False  # Whether typed code has found that it cannot serve such solves.
        self.kept: dict[Any, Any] = {}  # What one solve has found out, for the next.
        self._compiled: dict[Any, Program] = {}
        self._may_jump: dict[tuple[int, ...], bool] = {}

    def require_differentiable(self, active: Sequence[int]) -> None:
        """In these leaves. A failure must show now, since a reverse sweep cannot turn back."""
        types = [self.leaf_types[place] for place in active]
        if not all(isinstance(x, Numeric) and x.dtype == np.float64 for x in types):
            raise UntypableError("this solver's callback reads values that are not doubles")
        for mode in _MODES:
            self.at_one(mode, (self.points - 1, *(self.points + place for place in active)))

    def may_jump(self, places: tuple[int, ...]) -> bool:
        """Whether it may have a jump that moves with the parameters at these places."""
        if (found := self._may_jump.get(places)) is None:
            function = self.program.function
            moved = Influence(
                function, Aliases(function), [function.body.params[k] for k in places]
            )
            jumps = [op for op in function.body.walk() if not _is_continuous(op)]
            found = self._may_jump[places] = any(x in moved for op in jumps for x in op.args)
        return found

    @cached_property
    def whole(self) -> Function:
        """The function, with a result that is as large as the point even if it is broadcast."""
        function = self.program.function.clone()
        builder = Builder(function.body, derivative=True)  # The solver has checked the shape.
        model = function.body.params[self.points - 1]
        if isinstance(model.type, Array):
            spread = builder.broadcast(function.body.results[0], builder.shape_of(model))
            function.body.results = [spread]
        return function

    @cached_property
    def _vectorized(self) -> Function | None:
        with suppress(UntypableError), as_untypable():
            return lanes.vectorized(self.whole, self.points)
        return None

    def compiled(self, key: Any, make: Callable[[], Function], target: str) -> Program:
        """A program that is made from this callback, the first time that it is asked for."""
        if (found := self._compiled.get((key, target))) is None:
            found = self._compiled[key, target] = self._compile(make, target)
        return found

    @with_large_stack
    def _compile(self, make: Callable[[], Function], target: str) -> Program:
        with compiling(self.program.function.name), as_untypable():
            return Program(make(), target)

    def at_one(self, mode: Mode, active: tuple[int, ...]) -> Program:
        """A ``derivative``, in the parameters at these places."""
        return self.compiled((mode, active), lambda: derivative(self.whole, mode, active), "numpy")

    def in_loop(
        self, loop: Callable[..., Any], mode: Mode, active: tuple[int, ...], target: str, *args: Any
    ) -> Any:
        """``loop(f, *args)`` as compiled code, where ``f(*seeds, *point)`` is a ``derivative``.

        The arguments end with the seeds of any active leaves, and then the leaves. As in
        ``run_many``, the loop is run again with guarded products if it returns a NaN.
        """
        of_leaves = sum(k >= self.points for k in active) * (mode != "reverse")
        own = len(args) - of_leaves - len(self.leaf_types)

        # Guards cost native code little, and a second version would cost it much.
        is_guarded = self._needs_guards or target != "numpy"

        def make() -> Function:
            function = derivative(self.whole, mode, active)
            function = function if is_guarded else _unguarded(function)
            params, first = function.body.params, len(function.body.params) - len(self.leaf_types)
            if of_leaves:
                seeds = slice(len(active) - of_leaves, len(active))
                params[first:first] = params[seeds]
                del params[seeds]
            return _around(loop, function, first - of_leaves, map(type_of, args[:own]))

        results = self.compiled((loop, active, is_guarded), make, target).run(*args)
        if is_guarded or not has_nan(*results):
            return results
        self._needs_guards = True
        return self.in_loop(loop, mode, active, target, *args)

    def at_many(
        self, mode: Mode | None, active: tuple[int, ...], target: str, is_guarded: bool = True
    ) -> Program:
        """The same, or with no mode the function itself, for points that have an axis of lanes."""
        if (found := self._compiled.get(key := (mode, active, target, is_guarded))) is not None:
            return found

        def make(function: Function) -> Function:
            made = function if mode is None else derivative(function, mode, active)
            return made if is_guarded else _unguarded(made)

        if self._vectorized is not None:
            try:  # Whole arrays leave native code too little to gain for the time to compile it.
                found = self._compile(partial(make, self._vectorized), "numpy")
            except UntypableError:
                self._vectorized = None
        found = found or self._compile(lambda: make(lanes.looped(self.whole, self.points)), target)
        return self._compiled.setdefault(key, found)

    def run_many(self, mode: Mode, active: tuple[int, ...], target: str, *args: Any) -> Any:
        """Products are guarded against zero times infinity only once that has given a NaN."""
        try:
            results = self.at_many(mode, active, target, self._needs_guards).run(*args)
        except (IndexError, ValueError):  # It may be in an arm that its lane does not take.
            if self._vectorized is None:
                raise
            self._vectorized, self._compiled = None, {}
        else:
            if self._needs_guards or not has_nan(*results[1:]):
                return results
            self._needs_guards = True
        return self.run_many(mode, active, target, *args)


def _unguarded(function: Function) -> Function:
    for op in function.body.walk():
        if isinstance(op, (ops.Map, ops.Call)):
            op.function = UNGUARDED.get(op.function, op.function)
    return function


def _is_continuous(op: Op) -> bool:
    """Whether its results are known not to jump as its floats change."""
    if isinstance(op, ops.Copy):
        return is_differentiable(op.result.type) or not is_differentiable(op.args[0].type)
    if not isinstance(op, (ops.Map, ops.Call)):
        return not isinstance(op, ops.Write) or is_differentiable(op.args[0].type)
    if not any(is_differentiable(x.type) for x in op.args):
        return True
    is_known = op.function in _CONTINUOUS or isinstance(lookup(op.function), Linear)
    return is_known and all(is_differentiable(x.type) for x in op.results)

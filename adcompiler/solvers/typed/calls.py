"""Keep a call of a solver inside typed code.

The callback is typed by itself, and the call becomes one operation on the solver's inputs and the
callback's leaves. At run time that calls SciPy on the compiled callback. If a derivative is wanted
it also gives a *linear map*, from the tangents of the active operands to that of the solution:

    found, root, linear = brentq_linearized(a)
    if not found:
        raise GuardError
    ...
    d_a = pulled(linear, d_root)

This covers first derivatives of a solve that goes well. In any other case the call is made again
on the dynamic route, which can say what is wrong, or find that the result is never needed.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from adcompiler.compiling import logger
from adcompiler.dynamic.core.programs import Program
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.foreign import TypedRule
from adcompiler.ir.nodes import ZERO, Block, Operand, Var
from adcompiler.ir.templates import HOLE, Template, fill
from adcompiler.ir.types import (
    BOOL,
    FLOAT,
    Array,
    Numeric,
    Opaque,
    Type,
    dtype_of,
    has_kind,
    is_differentiable,
    rank_of,
)
from adcompiler.solvers.directions import parted
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.callbacks import Callback
from adcompiler.solvers.typed.extraction import extracted, keep_in_view
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value, is_none
from adcompiler.specialize.numpy.arrays import as_array, as_numeric
from adcompiler.specialize.numpy.library import template_of
from adcompiler.transform import calculus
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.solvers import pulled, pushed

VECTOR = Array(np.dtype(float), 1, True)


class Linear(ABC):
    """The derivative of a solution in the active operands, which are ``sources``."""

    sources: Sequence[Any]

    @abstractmethod
    def push(self, tangents: Any) -> Any:
        """From a row for each element of the sources, to a row for each of the solution's."""

    @abstractmethod
    def pull(self, cotangent: Any) -> Sequence[Any]:
        """The cotangent of each source."""


class Gradient(Linear):
    """That of a number, given its slope in each element of the sources."""

    def __init__(self, slopes: Any, sources: Sequence[Any]) -> None:
        if not slopes @ slopes < np.inf:
            raise FloatingPointError("an infinite slope needs the products that let a zero win")
        self._slopes, self.sources = slopes, sources

    def push(self, tangents: Any) -> Any:
        return self._slopes[None] @ tangents

    def pull(self, cotangent: Any) -> Sequence[Any]:
        return parted(cotangent * self._slopes, self.sources)


class Solver(NamedTuple):
    """``solve(*callbacks, inputs, options, varied)`` gives the results and a ``Linear``, or raises.

    ``varied`` says which inputs are active, and is None if no derivative is wanted. Only the first
    result has one, in the inputs and in the leaves of the callbacks.
    """

    name: str
    solve: Callable[..., tuple[tuple[Any, ...], Linear | None]]
    point: tuple[Type, ...]
    results: tuple[Type, ...]


class Handle:
    """The base of a result that typed code only passes on, as an option of another solve."""


class Fields(PolyfillClass):
    """A solver's report. A program that reads a field which is left out takes the dynamic route."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class Helper(NamedTuple):
    """A further callback, such as a Jacobian, that only SciPy calls."""

    program: Program
    leaves: tuple[Any, ...]

    def __call__(self, *point: Any) -> Any:
        return self.program.run(*point, *self.leaves)[0]


def emit(
    context: Context,
    solver: Solver,
    calls: Sequence[Callable[..., Value]],
    inputs: Sequence[Operand],
    options: Mapping[str, Value],
    helpers: Mapping[str, Callable[..., Value]] = {},
) -> list[Operand]:
    """Write the solve, and give its results. ``helpers`` are options that are called."""
    context.final_checks.append(_require_host)
    mains = [extracted(context, solver.point, call) for call in calls]
    others = {name: extracted(context, solver.point, helper) for name, helper in helpers.items()}
    settings: list[Operand] = []
    template = {name: template_of(context, x, settings, (Handle,)) for name, x in options.items()}
    for name, other in others.items():
        program = Callback(other.function, len(solver.point)).program
        template[name] = Helper(program, (HOLE,) * len(other.leaves))
        settings += other.leaves
    every = [*mains, *others.values()]
    if len(every) > 1 and any(x.writes for x in every):
        raise UntypableError("one callback of this solver may read what another stores")
    args = [*inputs, *(_constant(context, x) for x in settings)]
    args += [leaf for main in mains for leaf in main.leaves]
    callbacks = [Callback(main.function, len(solver.point)) for main in mains]
    rule = _Rule(solver, callbacks, template, len(inputs), [x.type for x in args])
    op = rule.operation(args, None)
    op.rule, op.visible = _Foreign(rule), len(args)
    has_worked, solution, *rest = context.builder.emit(op, BOOL, *solver.results)
    speculation.require(context, has_worked, f"{solver.name} finds a smooth solution")
    for each in every:
        keep_in_view(context, each, solution)
    return [solution, *(_constant(context, x) for x in rest)]


def _require_host(context: Context) -> None:
    if context.inputs.twins.placement().uses_device:
        raise UntypableError("a solver beside arrays on the device runs dynamically")


def extra_arguments(context: Context, args: Value | None) -> tuple[Value, ...]:
    """Those of a solver that takes anything but a tuple for one argument."""
    return () if args is None else args.parts if isinstance(args, Tuple) else (args,)


def is_set(context: Context, option: Value | None) -> bool:
    return option is not None and not is_none(option) and bool(context.static(option))


def doubles(context: Context, value: Value, *ranks: int) -> Operand:
    """The value as a number or an array of one of these ranks, if no precision changes."""
    found = as_numeric(context, value)
    is_exact = has_kind(found.type, "iu") or dtype_of(found.type) == VECTOR.dtype
    if rank_of(found.type) not in ranks or not is_exact:
        raise UntypableError(f"this solver is differentiated at run time for a {found.type}")
    if ranks == (0,):
        return context.compute(float, found)
    return as_array(context, found, VECTOR.dtype)


def _constant(context: Context, operand: Operand) -> Operand:
    if not (isinstance(operand, Var) and is_differentiable(operand.type)):
        return operand
    return context.builder.value(ops.Detach([operand]), operand.type)


class SolverCall:
    """What typed code calls. With ``active`` operands it also gives the linear map, and a token."""

    def __init__(self, rule: _Rule, active: Sequence[int] | None, target: str = "numpy") -> None:
        self._rule, self._active, self._target = rule, active, target
        self.__name__ = self.__qualname__ = rule.solver.name + "_linearized" * (active is not None)
        self._varied = None if active is None else [k in active for k in range(rule.inputs)]
        self._parts = rule.parts(active or ())

    def for_target(self, target: str) -> SolverCall:
        return SolverCall(self._rule, self._active, target)

    def __call__(self, *operands: Any) -> tuple[Any, ...]:
        rule, varied = self._rule, self._varied
        bounds = [Bound(x, operands[own], active, self._target) for x, own, active in self._parts]
        settings = operands[rule.inputs : rule.first_leaf]
        options = fill(rule.options, settings) if settings else rule.options
        if varied is None or not (bounds and bounds[0].callback.is_given_up):
            try:
                results, linear = rule.solver.solve(
                    *bounds, operands[: rule.inputs], options, varied
                )
                return (True, *results) if varied is None else (True, *results, linear, 0.0)
            except Exception as error:  # The dynamic route meets it again, at the user's line.
                if speculation.is_misprediction(error):  # It may say how to type the call better.
                    raise
                logger.debug("%s leaves typed code: %r", rule.solver.name, error)
        results, linear = (False, *map(_blank, rule.solver.results)), None
        return results if varied is None else (*results, linear, 0.0)


def _blank(type_: Type) -> Any:
    if isinstance(type_, Numeric):
        return np.zeros((1,) * rank_of(type_), type_.dtype)[()]
    return None


class _Rule:
    """The ``TypedRule`` of a solve.

    Its blocks call operations that have no rule, so a second derivative goes to the dynamic route.
    """

    def __init__(
        self,
        solver: Solver,
        callbacks: list[Callback],
        options: Template,
        inputs: int,
        types: list[Type],
    ) -> None:
        self.solver, self._callbacks, self.options, self.inputs = solver, callbacks, options, inputs
        self._types = types
        self.first_leaf = len(types) - sum(len(x.leaf_types) for x in callbacks)
        self.body = self._solving(None).block

    def parts(self, active: Sequence[int]) -> list[tuple[Callback, slice, list[int]]]:
        """Each callback, where its leaves are among the operands, and which of them are active."""
        edges = accumulate((len(x.leaf_types) for x in self._callbacks), initial=self.first_leaf)
        return [
            (callback, slice(first, end), [k - first for k in active if first <= k < end])
            for callback, (first, end) in zip(self._callbacks, pairwise(edges), strict=True)
        ]

    def operation(self, args: list[Operand], active: Sequence[int] | None) -> ops.Foreign:
        returns = (HOLE,) * (1 + len(self.solver.results) + 2 * (active is not None))
        call = SolverCall(self, active)
        return ops.Foreign(args, call, (HOLE,) * len(args), returns=returns, reads="arguments")

    def _solving(self, active: Sequence[int] | None) -> Builder:
        for callback, _, leaves in [] if active is None else self.parts(active):
            callback.require_differentiable(leaves)
        builder = Builder(Block([Var(type_) for type_ in self._types]))
        saved: list[Type] = [] if active is None else [Opaque(), FLOAT]
        op = self.operation([*builder.block.params], active)
        builder.block.results = [*builder.emit(op, BOOL, *self.solver.results, *saved)]
        return builder

    def value(self) -> Block:
        return self._solving(None).block

    def with_tangents(self, active: Sequence[int]) -> Block:
        builder = self._solving(active)
        block, builder.derivative = builder.block, True
        _, solution, *others, linear, token = block.results
        tangents = [Var(calculus.derivative_type(self._types[k])) for k in active]
        block.params += tangents
        flat = calculus.inline(builder, lambda x: x.compute(_joined, Tuple(tuple(tangents))))
        push = ops.ForeignPullback([linear, token, flat], pushed, (HOLE,) * 3)
        tangent = builder.value(push, Array(VECTOR.dtype, 1))
        if isinstance(solution.type, Array):
            tangent = builder.reshape(tangent, builder.shape_of(solution))
        else:
            tangent = builder.index(tangent, (ZERO,))
        zeros = [calculus.zero(builder, x) for x in others if is_differentiable(x.type)]
        block.results[-2:] = tangent, *zeros
        return block

    def with_pullback(self, active: Sequence[int]) -> tuple[Block, Block]:
        floats = [calculus.derivative_type(x) for x in self.solver.results if is_differentiable(x)]
        builder = Builder(Block([Var(x) for x in (Opaque(), FLOAT, *floats)]), derivative=True)
        args: list[Operand] = [*builder.block.params[:3]]
        pull = ops.ForeignPullback(args, pulled, (HOLE,) * 3, returns=(HOLE,) * len(active))
        types = [calculus.derivative_type(self._types[k]) for k in active]
        builder.block.results = [*builder.emit(pull, *types)]
        return self._solving(active).block, builder.block


def _joined(tangents: Sequence[Any]) -> Any:
    return np.concatenate([np.ravel(np.asarray(x, np.float64)) for x in tangents])


class _Foreign:
    """The ``ForeignFunction``. The transforms put its typed blocks in place of these calls."""

    def __init__(self, rule: _Rule) -> None:
        self._rule = rule
        self.typed: TypedRule | None = rule

    def with_tangents(self, active: Sequence[int]) -> Any:
        return pushed

    def with_pullback(self, active: Sequence[int]) -> Any:
        return SolverCall(self._rule, active)

    def applying_pullback(self) -> Any:
        return pulled

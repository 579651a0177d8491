"""``solve_ivp`` and ``odeint`` in typed code, where the times are constant and there are no events.

The linear map pushes tangents forward through the steps, or pulls an adjoint back. So a gradient
costs one adjoint, and a Jacobian takes whichever mode its shape makes cheaper.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import integrate
from scipy.integrate._ivp.ivp import OdeResult

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const
from adcompiler.ir.types import FLOAT, INT, Opaque
from adcompiler.ir.types import Array as ArrayType
from adcompiler.objects.memory import Array
from adcompiler.solvers import meshes, problems, stepping
from adcompiler.solvers.bindings import Bound
from adcompiler.solvers.callbacks import Mode
from adcompiler.solvers.collocation import Collocation
from adcompiler.solvers.directions import parted
from adcompiler.solvers.jumps import refusal_of
from adcompiler.solvers.problems import Problem, Trail
from adcompiler.solvers.rates import CompiledRates
from adcompiler.solvers.typed_calls import VECTOR, Linear, Solver, doubles, emit, is_set
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value, is_none, is_operand
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.primitives import unsupported

_ELEMENTS_IN_A_PASS = 2**21  # What the tangents of all the nodes may come to.
_STATES = ArrayType(VECTOR.dtype, 2)


class _Sensitivities(Linear):
    """Of the states at some times, as a row for each time or, if ``by_state``, for each state."""

    def __init__(
        self,
        bound: Bound,
        steps: Any,
        start: Array,
        times: Array,
        start_varies: bool,
        by_state: bool,
    ) -> None:
        self._bound, self._steps, self._start = bound, steps, start
        self._start_varies, self._by_state = start_varies, by_state
        self._places, self._powers = stepping.powers_at(steps.mesh, times, steps.pieces.shape[2])
        self.sources = [start] * start_varies + [bound.leaves[k] for k in bound.active]

    def push(self, tangents: Array) -> Array:
        batch, found = max(_ELEMENTS_IN_A_PASS // self._steps.states.size, 1), []
        for first in range(0, tangents.shape[1], batch):
            columns = tangents[:, first : first + batch]
            seeds, count = parted(columns, self.sources), columns.shape[1]
            start = seeds.pop(0) if self._start_varies else np.zeros((len(self._start), count))
            with np.errstate(all="ignore"):
                pieces = self._pushed(start.ravel(), self._forcing(seeds, count))
                rows = self._powers[:, None] @ pieces[self._places]
            found.append(rows.reshape(len(rows), -1, count))
        states = np.concatenate(found, axis=2)
        return (states.swapaxes(0, 1) if self._by_state else states).reshape(-1, states.shape[2])

    def pull(self, cotangent: Array) -> Sequence[Any]:
        rows = cotangent.T if self._by_state else cotangent
        pieces = np.zeros(self._steps.pieces.shape[1:])
        firsts = np.flatnonzero(np.diff(self._places, prepend=-1))  # The times are in order.
        terms = self._powers[:, :, None] * rows[:, None]
        pieces[self._places[firsts]] = np.add.reduceat(terms, firsts)
        start, rates = self._pulled(pieces)
        leaves = self._bound.pulled(self._nodes(), rates.reshape(-1, len(start)).T)
        return [start] * self._start_varies + [*leaves]

    def _forcing(self, seeds: list[Array], count: int) -> Array:
        """The tangents of the right-hand side at fixed states, by step and stage."""
        steps, size = self._steps, len(self._start)
        shape = len(steps.mesh) - 1, -1, size * count
        if not seeds:
            return np.zeros(steps.states.size * count).reshape(shape)
        rates = self._bound.pushed(self._nodes(), seeds, count)[1]
        return np.ascontiguousarray(rates.swapaxes(0, 1)).reshape(shape)

    def _nodes(self) -> tuple[Array, Array]:
        return self._steps.times.ravel(), self._steps.states.reshape(-1, len(self._start)).T

    @abstractmethod
    def _pushed(self, start: Array, rates: Array) -> Any:
        """The tangents of the pieces. The last axis is of states and directions together."""

    @abstractmethod
    def _pulled(self, pieces: Array) -> tuple[Array, Array]:
        """The transpose."""


class _ByCollocation(_Sensitivities):
    _steps: Collocation

    def _pushed(self, start: Array, rates: Array) -> Any:
        steps, scheme = self._steps, self._steps.scheme
        forcing = np.diff(steps.mesh)[:, None, None] * scheme.tableau @ rates
        forcing[0] += start
        nodes = steps.system(forcing.reshape(*rates.shape[:2], len(self._start), -1), False)
        nodes = nodes.reshape(rates.shape)
        origins = np.concatenate([start[None, None], nodes[:-1, -1:]])
        return np.concatenate([origins, scheme.to_piece @ (nodes - origins)], axis=1)

    def _pulled(self, pieces: Array) -> tuple[Array, Array]:
        steps, scheme = self._steps, self._steps.scheme
        nodes = scheme.to_piece.T @ pieces[:, 1:]
        origins = pieces[:, 0] - nodes.sum(axis=1)
        nodes[:-1, -1] += origins[1:]
        adjoint = steps.system(nodes[..., None], True)[..., 0]
        rates = (steps.mesh[1:] - steps.mesh[:-1])[:, None, None] * (scheme.tableau.T @ adjoint)
        return origins[0] + adjoint[0].sum(axis=0), rates


class _ByExplicitSteps(_Sensitivities):
    _steps: stepping.ExplicitSteps

    def _run(self, loop: Any, mode: Mode, pieces: Array, rates: Array) -> Any:
        bound, steps = self._bound, self._steps
        args = pieces, rates, steps.mesh, steps.states, *steps.tableau[:4], *bound.leaves
        return bound.callback.in_loop(loop, mode, (1,), bound.target, *args)

    def _pushed(self, start: Array, rates: Array) -> Any:
        pieces = np.empty((*self._steps.pieces.shape[1:3], len(start)))
        pieces[0, 0] = start
        self._run(stepping.tangent_steps, "directions", pieces, rates)
        return pieces

    def _pulled(self, pieces: Array) -> tuple[Array, Array]:
        rates = np.empty(self._steps.states.shape)
        return self._run(stepping.adjoint_steps, "reverse", pieces, rates)[0], rates


def _linearized(
    bound: Bound, problem: Problem, times: Array, start_varies: bool, by_state: bool
) -> Linear:
    rates = CompiledRates(bound, len(problem.start))
    with np.errstate(all="ignore"):
        steps = meshes.resolved(problem, rates, start_varies)
        if jumps := meshes.jumps_along(steps, rates, problem.tolerance):
            bound.callback.is_given_up = True  # Only the dynamic route crosses a switch.
            raise refusal_of(jumps.left[0], 1)
    kind = _ByCollocation if isinstance(steps, Collocation) else _ByExplicitSteps
    return kind(bound, steps, problem.start, times, start_varies, by_state)


def _run_odeint(bound: Bound, inputs: Any, options: Any, varied: Any) -> Any:
    start, times = inputs
    trail = Trail(times[0], times[-1])
    rate = trail.recording(bound.plain) if varied else bound.plain
    states, report = integrate.odeint(rate, start, times, full_output=True, tfirst=True, **options)
    problem = problems.of_odeint(states, report, times, options, trail)
    return (states,), varied and _linearized(bound, problem, problem.times, varied[0], False)


def _run_solve_ivp(bound: Bound, inputs: Any, options: Any, varied: Any) -> Any:
    start, first, last, *times = inputs
    trail = Trail(first, last, options.get("method", "RK45"))
    rate = trail.recording(bound.plain) if varied else bound.plain
    t_eval = times[0] if times else None
    found: Any = integrate.solve_ivp(rate, (first, last), start, t_eval=t_eval, **options)
    problem = problems.of_solve_ivp(found, start, (first, last), options, trail)
    counts = int(found.nfev), int(found.njev), int(found.nlu)
    kept = slice(None if times else -1, None)
    results = found.y[:, kept], np.array(found.t[kept]), *counts, found.message
    return results, varied and _linearized(bound, problem, problem.times[kept], varied[0], True)


_ODEINT = Solver("odeint", _run_odeint, (FLOAT, VECTOR), (_STATES,), differentiable=1)
_FIELDS = {"y": _STATES, "t": VECTOR, "nfev": INT, "njev": INT, "nlu": INT, "message": Opaque(str)}
_SOLVE_IVP = Solver("solve_ivp", _run_solve_ivp, (FLOAT, VECTOR), (*_FIELDS.values(),), 1)


class _Result(PolyfillClass):
    imitates = OdeResult

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class _LastColumn(PolyfillClass):
    """Of an array at the times that the solver chose. Only ``chosen_times.py`` can read others."""

    imitates = np.ndarray

    def __init__(self, column: Array) -> None:
        self._column = column

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) < self._column.ndim:
            return _LastColumn(self._column[int(keys[0])])
        if not (isinstance(keys[-1], int) and keys[-1] == -1):
            unsupported("the times that solve_ivp chose are checked at run time")
        return self._column[key]


def _calling(
    context: Context, function: Value, args: Value, time_first: bool, *point: Any
) -> Value:
    return context.call(function, [*point[:: 1 if time_first else -1], *context.items(args)], {})


def _rate(context: Context, call: Any, *point: Value) -> Value:
    return doubles(context, call(*point), 0, 1)


def _jacobian(context: Context, call: Any, *point: Value) -> Value:
    return doubles(context, call(*point), 2)


def odeint(context: Context, function: Any, given: dict[str, Any]) -> Value:
    callee, start, times = (given.pop(name) for name in ("func", "y0", "t"))
    args, jacobian = given.pop("args", Tuple(())), given.pop("Dfun", None)
    time_first = is_set(context, given.pop("tfirst", None))
    is_reporting = any(
        is_set(context, given.pop(x, None)) for x in ("full_output", "printmessg", "ixpr")
    )
    if is_reporting or not isinstance(args, Tuple):
        raise UntypableError("this call of odeint is made at run time")
    calls = [partial(_calling, context, x, args, time_first) for x in (callee, jacobian)]
    helpers = {} if is_none(jacobian) else {"Dfun": partial(_jacobian, context, calls[1])}
    start = context.compute(np.ravel, doubles(context, start, 0, 1))
    inputs = start, doubles(context, times, 1)
    return emit(context, _ODEINT, partial(_rate, context, calls[0]), inputs, given, helpers)[0]


def solve_ivp(context: Context, function: Any, given: dict[str, Any]) -> Value:
    given |= given.pop("options", {})
    callee, span, start = (given.pop(name) for name in ("fun", "t_span", "y0"))
    args, times = given.pop("args", None), given.pop("t_eval", None)
    is_plain = not any(is_set(context, given.pop(x, None)) for x in ("dense_output", "vectorized"))
    if not (is_plain and is_none(given.pop("events", None))):
        raise UntypableError("events and dense output are differentiated at run time")
    if "method" in given and type(context.static(given["method"])) is not str:
        raise UntypableError("a method of the program's own runs dynamically")
    args = Tuple(()) if is_none(args) else context.apply(tuple, args)
    helpers = {}
    if not is_operand(given.get("jac", Const(None))):
        jacobian = partial(_calling, context, given.pop("jac"), args, True)
        helpers["jac"] = partial(_jacobian, context, jacobian)
    inputs = [doubles(context, start, 1), *context.items(context.apply(_ends, span))]
    inputs += [] if is_none(times) else [doubles(context, times, 1)]
    rate = partial(_rate, context, partial(_calling, context, callee, args, True))
    results = emit(context, _SOLVE_IVP, rate, inputs, given, helpers)  # type: ignore[arg-type]
    fields: dict[str, Value] = dict(zip(_FIELDS, results, strict=True))
    for name in ("y", "t") if is_none(times) else ():
        fields[name] = context.apply(_LastColumn, fields[name])
    fields |= dict.fromkeys(("sol", "t_events", "y_events"), Const(None))
    return context.new_record(_Result, fields | {"status": Const(0), "success": Const(True)})


def _ends(span: Any) -> tuple[float, float]:
    first, last = span
    return float(first), float(last)

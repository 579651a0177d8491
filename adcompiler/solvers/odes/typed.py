"""``solve_ivp`` and ``odeint`` in typed code, where the times are constant and there are no events.

The linear map pushes tangents forward through the steps, or pulls an adjoint back. So a gradient
costs one adjoint, and a Jacobian takes whichever mode its shape makes cheaper.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import integrate
from scipy.integrate._ivp.ivp import OdeResult

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const
from adcompiler.ir.types import FLOAT, INT, Opaque, Type
from adcompiler.ir.types import Array as ArrayType
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.jumps import refusal_of
from adcompiler.solvers.directions import parted
from adcompiler.solvers.odes import problems
from adcompiler.solvers.odes.problems import Problem, Trail
from adcompiler.solvers.odes.steps import meshes, sensitivities, stepping
from adcompiler.solvers.odes.steps.rates import CompiledRates
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import VECTOR, Linear, Solver, doubles, emit, is_set
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Tuple, Value, is_none, is_operand
from adcompiler_rules.polyfills import PolyfillClass
from adcompiler_rules.primitives import unsupported

_ELEMENTS_IN_A_PASS = 2**21  # What the tangents of all the nodes may come to.
_STATES = ArrayType(VECTOR.dtype, 2)


class _States(Linear):
    """Those at some times, as a row for each time or, if ``by_state``, for each state."""

    def __init__(self, bound: Bound, problem: Problem, start_varies: bool, by_state: bool) -> None:
        rates = CompiledRates(bound, len(problem.start))
        with np.errstate(all="ignore"):
            steps = meshes.resolved(problem, rates, start_varies)
            if jumps := meshes.jumps_along(steps, rates, problem.tolerance):
                bound.callback.is_given_up = True  # Only the dynamic route crosses a switch.
                raise refusal_of(jumps.left[0], 1)
        self._map, self._shape = sensitivities.along(bound, steps), steps.pieces.shape[1:]
        self._places, self._powers = stepping.powers_at(steps.mesh, problem.times, self._shape[1])
        self._start_varies, self._by_state = start_varies, by_state
        self.sources = [problem.start] * start_varies + [bound.leaves[k] for k in bound.active]

    def push(self, tangents: Array) -> Array:
        batch = max(_ELEMENTS_IN_A_PASS // self._map.point[1].size, 1)
        firsts = range(0, tangents.shape[1], batch)
        with np.errstate(all="ignore"):
            states = np.concatenate([self._pushed(tangents[:, k : k + batch]) for k in firsts], 2)
        return (states.swapaxes(0, 1) if self._by_state else states).reshape(-1, states.shape[2])

    def _pushed(self, tangents: Array) -> Any:
        linear, seeds, count = self._map, parted(tangents, self.sources), tangents.shape[1]
        start = seeds.pop(0).ravel() if self._start_varies else np.zeros(linear.size * count)
        if seeds:
            rates = linear.bound.pushed(linear.point, seeds, count)[1].swapaxes(0, 1)
        else:
            rates = np.zeros(linear.point[1].size * count)
        pieces = linear.pushed(start, rates.reshape(self._shape[0], -1, len(start)))
        return (self._powers[:, None] @ pieces[self._places]).reshape(-1, linear.size, count)

    def pull(self, cotangent: Array) -> Sequence[Any]:
        linear, pieces = self._map, np.zeros(self._shape)
        terms = self._powers[:, :, None] * (cotangent.T if self._by_state else cotangent)[:, None]
        places, firsts = np.unique(self._places, return_index=True)  # The times are in order.
        pieces[places] = np.add.reduceat(terms, firsts)
        start, rates = linear.pulled(pieces)
        leaves = linear.bound.pulled(linear.point, rates.reshape(-1, linear.size).T)
        return [start] * self._start_varies + [*leaves]


def _run_odeint(bound: Bound, inputs: Any, options: Any, varied: Any) -> Any:
    start, times = inputs
    trail = Trail(times[0], times[-1])
    rate = trail.recording(bound.plain) if varied else bound.plain
    states, report = integrate.odeint(rate, start, times, full_output=True, tfirst=True, **options)
    problem = problems.of_odeint(states, report, times, options, trail)
    return (states,), varied and _States(bound, problem, varied[0], by_state=False)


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
    problem.times, problem.states = problem.times[kept], problem.states[kept]
    return results, varied and _States(bound, problem, varied[0], by_state=True)


_ODEINT = Solver("odeint", _run_odeint, (FLOAT, VECTOR), (_STATES,), differentiable=1)
_COUNTS = dict.fromkeys(("nfev", "njev", "nlu"), INT)
_FIELDS: dict[str, Type] = {"y": _STATES, "t": VECTOR, **_COUNTS, "message": Opaque(str)}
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

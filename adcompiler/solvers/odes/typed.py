"""``solve_ivp`` and ``odeint`` in typed code.

A solve gives one table of ``Readings``, of which the fields of its result are slices. For dense
output the table ends with zeros that stand for the pieces of the trajectory, and carry their
derivatives to each call of ``sol``.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import integrate
from scipy.integrate._ivp.ivp import OdeResult

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE, Const
from adcompiler.ir.types import FLOAT, INT, Opaque, Type
from adcompiler.ir.types import Array as ArrayType
from adcompiler.objects.memory import Array
from adcompiler.solvers.core.solving import NoDerivativeError
from adcompiler.solvers.odes import problems
from adcompiler.solvers.odes.problems import Trail
from adcompiler.solvers.odes.readings import DenseStates, Readings
from adcompiler.solvers.odes.steps.stepping import Steps
from adcompiler.solvers.typed.bindings import Bound
from adcompiler.solvers.typed.calls import VECTOR, Fields, Handle, Solver, doubles, emit, is_set
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Tuple, Value, is_none, is_operand
from adcompiler_rules.polyfills import PolyfillClass, assume
from adcompiler_rules.primitives import unsupported

_TABLE = ArrayType(VECTOR.dtype, 2)


class _Dense(Handle):
    def __init__(self, solution: Any, steps: Steps | None) -> None:
        self.solution, self.steps = solution, steps


def _run_odeint(bound: Bound, inputs: Any, options: Any, varied: Any) -> Any:
    start, first, times = inputs
    trail = Trail(first, times[-1])
    rate = trail.recording(bound.plain) if varied else bound.plain
    states, report = integrate.odeint(rate, start, times, full_output=True, tfirst=True, **options)
    problem = problems.of_odeint(states, report, times, options, trail)
    linear = varied and Readings(bound, problem, varied, times, len(times))
    return (np.column_stack([states, times]), report["message"]), linear


def _as_event(bound: Bound, terminal: Any, direction: Any) -> Any:
    event = bound.plain
    event.terminal, event.direction = terminal, direction
    return event


def _run_solve_ivp(has_t_eval: bool, bound: Bound, *rest: Any) -> Any:
    """Without ``t_eval`` the one given time is the last, which a terminal event may replace."""
    *events, (start, first, times), options, varied = rest
    last, kinds = (options := dict(options)).pop("last"), options.pop("kinds")
    trail = Trail(first, last, options.get("method", "RK45"))
    rate = trail.recording(bound.plain) if varied else bound.plain
    options["events"] = [_as_event(x, *kind) for x, kind in zip(events, kinds, strict=True)] or None
    options["t_eval"] = times if has_t_eval else None
    found: Any = integrate.solve_ivp(rate, (first, last), start, **options)
    stop, moments = problems.terminal_event(found, first), found.t_events or []
    span = first, last if stop is None else moments[stop][-1]
    problem = problems.of_solve_ivp(found, start, span, options, trail)
    kept = slice(None if has_t_eval else -1, None)
    problem.times, problem.states = problem.times[kept], problem.states[kept]
    reached = len(problem.times) if has_t_eval or stop is None else 0
    edges = np.cumsum([0, *map(len, moments), reached])
    columns = edges[-2:] if stop is None or has_t_eval else edges[stop + 1] - (1, 0)
    fired, is_dense = [*zip(events, moments, strict=True)], found.sol is not None
    linear = varied and Readings(bound, problem, varied, times, reached, fired, is_dense)
    table = np.zeros((edges[-1] + (linear.dense_rows if linear else 0), len(start) + 1))
    parts = [*zip(moments, found.y_events or [], strict=True), (problem.times, problem.states)]
    for (t, y), begin, end in zip(parts, edges, edges[1:], strict=False):
        if begin < end:
            table[begin:end, :-1], table[begin:end, -1] = y, t
    counts = int(found.nfev), int(found.njev), int(found.nlu), int(found.status)
    dense = _Dense(found.sol, linear.steps if linear else None)
    return (table, edges, columns, dense, *counts, found.message), linear


def _run_dense(inputs: Any, options: Any, varied: Any) -> Any:
    (pieces, times), dense = inputs, options["dense"]
    if varied and dense.steps is None:
        raise NoDerivativeError("only the time of its dense output is differentiated")
    states = dense.solution(times) if options["is_array"] else dense.solution(times[0])[:, None]
    return (states,), varied and DenseStates(dense.steps, pieces, times, varied)


_ODEINT = Solver("odeint", _run_odeint, (FLOAT, VECTOR), (_TABLE, Opaque(str)))
_DENSE_OUTPUT = Solver("dense_output", _run_dense, (), (_TABLE,))
_COUNTS = dict.fromkeys(("nfev", "njev", "nlu", "status"), INT)
_FIELDS: dict[str, Type] = {**_COUNTS, "message": Opaque(str)}
_ROWS = ArrayType(np.dtype(np.intp), 1, True)
_RESULTS = _TABLE, _ROWS, _ROWS, Opaque(Handle), *_FIELDS.values()


class _Result(Fields):
    imitates = OdeResult


class _Report(Fields):
    imitates = dict

    def __init__(self, message: str) -> None:
        self.message = message


class _EventStates(PolyfillClass):
    """The ``y_events``. That of an event that never fired has another rank than the others."""

    imitates = list

    def __init__(self, states: list[Array]) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, k: int) -> Any:
        assume(self._states[k].shape[0] > 0, "this event has fired")
        return self._states[k]


class _DenseOutput(PolyfillClass):
    imitates = integrate.OdeSolution

    def __init__(self, dense: _Dense, pieces: Array) -> None:
        self._dense, self._pieces = dense, pieces

    def __call__(self, t: Any) -> Any:
        t = np.asarray(t)
        states = _evaluated(self._dense, self._pieces, np.atleast_1d(t), t.ndim > 0)
        return states if t.ndim else states[:, 0]


def _evaluated(dense: _Dense, pieces: Array, times: Array, is_array: bool) -> Any:
    """Typed code makes this an operation of its own."""


@intrinsic(_evaluated)
def _evaluate(context: Context, dense: Value, pieces: Any, times: Value, is_array: Value) -> Value:
    inputs, options = [pieces, doubles(context, times, 1)], {"dense": dense, "is_array": is_array}
    return emit(context, _DENSE_OUTPUT, [], inputs, options)[0]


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


def _level(context: Context, call: Any, *point: Value) -> Value:
    return doubles(context, call(*point), 0)


def _jacobian(context: Context, call: Any, *point: Value) -> Value:
    return doubles(context, call(*point), 2)


def odeint(context: Context, function: Any, given: dict[str, Any]) -> Value:
    callee, start, times = (given.pop(name) for name in ("func", "y0", "t"))
    args, jacobian = given.pop("args", Tuple(())), given.pop("Dfun", None)
    time_first = is_set(context, given.pop("tfirst", None))
    has_report = is_set(context, given.pop("full_output", None))
    prints = any(is_set(context, given.pop(x, None)) for x in ("printmessg", "ixpr"))
    if prints or not isinstance(args, Tuple):
        raise UntypableError("this call of odeint is made at run time")
    calls = [partial(_calling, context, x, args, time_first) for x in (callee, jacobian)]
    helpers = {} if is_none(jacobian) else {"Dfun": partial(_jacobian, context, calls[1])}
    start = context.compute(np.ravel, doubles(context, start, 0, 1))
    times = doubles(context, times, 1)
    inputs = start, context.compute(_first, times), times
    rate = partial(_rate, context, calls[0])
    table, message = emit(context, _ODEINT, [rate], inputs, given, helpers)
    states = context.apply(_states, table)
    return Tuple((states, context.apply(_Report, message))) if has_report else states


def solve_ivp(context: Context, function: Any, given: dict[str, Any]) -> Value:
    given |= given.pop("options", {})
    callee, span, start = (given.pop(name) for name in ("fun", "t_span", "y0"))
    args, times, events = (given.pop(name, NONE) for name in ("args", "t_eval", "events"))
    if "method" in given and type(context.static(given["method"])) is not str:
        raise UntypableError("a method of the program's own runs dynamically")
    args = Tuple(()) if is_none(args) else context.apply(tuple, args)
    helpers = {}
    if not is_operand(given.get("jac", NONE)):
        jacobian = partial(_calling, context, given.pop("jac"), args, True)
        helpers["jac"] = partial(_jacobian, context, jacobian)
    watched = () if is_none(events) else context.items(context.apply(_listed, events))
    given["kinds"] = Tuple(tuple(context.apply(_kind_of, event) for event in watched))
    first, given["last"] = context.items(context.apply(_ends, span))
    has_t_eval = not is_none(times)
    times = doubles(context, times if has_t_eval else Tuple((given["last"],)), 1)
    rate, *levels = (partial(_calling, context, x, args, True) for x in (callee, *watched))
    if is_set(context, given.pop("vectorized", None)):
        rate = partial(context.apply, _one_column, callee, args)
    calls = [partial(_rate, context, rate), *(partial(_level, context, x) for x in levels)]
    solver = Solver("solve_ivp", partial(_run_solve_ivp, has_t_eval), (FLOAT, VECTOR), _RESULTS)
    inputs: Any = doubles(context, start, 1), first, times
    table, edges, columns, dense, *others = emit(context, solver, calls, inputs, given, helpers)
    fields: dict[str, Value] = dict(zip(_FIELDS, others, strict=True))
    fields |= dict.fromkeys(("sol", "t_events", "y_events"), NONE) | {"success": Const(True)}
    if has_t_eval:
        fields["t"], fields["y"] = context.items(context.apply(_columns, table, columns, times))
    else:
        fields["t"], fields["y"] = context.items(context.apply(_last_columns, table, columns))
    if is_none(events):
        fields["status"] = Const(0)
    else:
        found = context.apply(_events, table, edges, Tuple((NONE,) * len(watched)))
        fields["t_events"], fields["y_events"] = context.items(found)
    if is_set(context, given.get("dense_output")):
        fields["sol"] = context.apply(_dense_output, table, edges, dense)
    return context.new_record(_Result, fields)


# What typed code runs around the solve


def _one_column(function: Any, args: Any, t: float, y: Array) -> Array:
    return np.ravel(np.asarray(function(t, y[:, None], *args)))


def _first(times: Array) -> float:
    return float(times[0])


def _states(table: Array) -> Array:
    return table[:, :-1].copy()


def _ends(span: Any) -> tuple[float, float]:
    first, last = span
    return float(first), float(last)


def _listed(events: Any) -> Any:
    return tuple(events) if isinstance(events, (list, tuple)) else (events,)


def _kind_of(event: Any) -> tuple[Any, Any]:
    return getattr(event, "terminal", None), getattr(event, "direction", 0)


def _columns(table: Array, rows: Array, times: Array) -> tuple[Array, Array]:
    """The times are the caller's own, so that they are constants unless those vary."""
    assume(rows[0] < rows[1], "the solve reaches a time of t_eval")
    return times[: rows[1] - rows[0]].copy(), table[rows[0] : rows[1], :-1].T.copy()


def _last_columns(table: Array, rows: Array) -> tuple[_LastColumn, _LastColumn]:
    last = table[rows[0] : rows[1]].T.copy()
    return _LastColumn(last[-1]), _LastColumn(last[:-1])


def _events(table: Array, edges: Array, events: tuple[None, ...]) -> Any:
    parts = [table[edges[k] : edges[k + 1]] for k, _ in enumerate(events)]
    return [x[:, -1].copy() for x in parts], _EventStates([_states(x) for x in parts])


def _dense_output(table: Array, edges: Array, dense: _Dense) -> _DenseOutput:
    return _DenseOutput(dense, _states(table[edges[-1] :]))

"""One call of a solver: it runs once on constants, and its result is then given derivatives.

For that the callback is evaluated again, in *rehearsals*. Each starts from the state before the
solve and leaves no trace. A float that the solve left anywhere, in its result or in the callback's
state, and that was given no derivative, is *withheld*: a derivative that needs it is refused.
"""

from __future__ import annotations

import inspect
import operator
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call, call_dynamically
from adcompiler.dynamic.core.ledger import Ledger, current, running
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.modes.unknown import withheld
from adcompiler.dynamic.rollback import holders
from adcompiler.dynamic.rollback.footprint import Footprint
from adcompiler.dynamic.rollback.muting import muted
from adcompiler.dynamic.rollback.state import State, footprint_among_threads, is_floats, plain
from adcompiler.errors import CompileError, UntypableError
from adcompiler.objects.memory import Array
from adcompiler.objects.structures import float_leaves
from adcompiler.solvers.core.values import pinned
from adcompiler.solvers.typed.bindings import Bound, bound_in
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.intrinsics import Handler, intrinsic
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler.specialize.core.values import Value
from adcompiler_rules.registry import lookup

# It takes the solve and the solver's arguments by name, and gives the result with derivatives.
Rule = Callable[["Solve", SimpleNamespace], Any]
# It takes the solver and those of its arguments that are passed, and gives the result.
Typing = Callable[[Context, Any, dict[str, Any]], Value]
Call = tuple[FunctionType, Args, Keywords]
R = TypeVar("R", bound=Rule)

SOLVERS: dict[Any, Rule] = {}
_SPREADING: set[Any] = set()
STOP = "or apply ad.stop_gradient to the result"
FROM_SOLUTION = "a solver is differentiated at run time, from its solution"
_signature = cache(inspect.signature)
_turns = [threading.RLock()]  # For solves whose callbacks store, and may be the same callback.
_PATIENCE = 60.0  # In seconds. The solve that has the turn may be waiting for this thread.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _turns.append(threading.RLock()))


class NoDerivativeError(Exception):
    """The solve has a result, but no derivative. It holds a cause and a remedy."""


def solver(
    *functions: Any, spreads_args: bool = False, typed: Typing | None = None
) -> Callable[[R], R]:
    """If they are of the kind that ``spreads_args``, any iterable there stands for its items."""

    def decorate(rule: R) -> R:
        SOLVERS.update(dict.fromkeys(functions, rule))
        _SPREADING.update(functions if spreads_args else ())
        for function in functions:
            intrinsic(function)(_in_typed_code(function, typed))
        return rule

    return decorate


def _in_typed_code(function: Any, typed: Typing | None) -> Handler:
    def handler(context: Context, /, *args: Value, **kwargs: Value) -> Value:
        if typed is None or not context.is_just_in_time:  # It needs the dynamic route to turn to.
            raise UntypableError(FROM_SOLUTION)
        try:
            given = _signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise UntypableError(str(error)) from None
        return typed(context, function, dict(given.arguments))

    return handler


@handles_any(Step.SOLVER)
def _intercept(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if type(function) is not FunctionType or not str(function.__module__).startswith("scipy."):
        return DECLINED
    lookup(None)  # A miss loads the rules for the libraries that have been imported since.
    if function not in SOLVERS or not reaches_active(ledger, [*args, *kwargs.values()]):
        return DECLINED
    try:
        given = _signature(function).bind(*args, **kwargs)
    except TypeError:
        return function(*args, **kwargs)  # It raises, in its own words.
    extra = given.arguments.get("args", ())
    if function in _SPREADING and type(extra) is not tuple and _is_iterable(extra):
        given.arguments["args"] = call(tuple, extra)  # The items of an array are new numbers.
        args, kwargs = given.args, given.kwargs
    given.apply_defaults()
    return differentiated(ledger, (function, args, kwargs), SOLVERS[function], given.arguments)


def differentiated(ledger: Ledger, call: Call, rule: Rule, given: Keywords) -> Any:
    footprint = footprint_among_threads([*call[1], *call[2].values()])
    with _in_turn(footprint is not None and footprint.stores):
        return Solve(ledger, call, footprint).differentiated(rule, SimpleNamespace(**given))


@contextmanager
def _in_turn(is_needed: bool) -> Iterator[None]:
    """Undoing a rehearsal would also undo what the callback has just done in another thread."""
    lock = _turns[-1]
    is_held = is_needed and lock.acquire(timeout=_PATIENCE)
    try:
        yield
    finally:
        if is_held:
            lock.release()


class Solve:
    count = 0  # How many have begun.

    def __init__(self, ledger: Ledger, call: Call, footprint: Footprint | None) -> None:
        Solve.count += 1
        self._function, self._args, self._kwargs = call
        self.ledger, self.name, self._footprint = ledger, self._function.__name__, footprint
        self.order = len(ledger.levels)  # No derivative of a higher order can be asked for.
        self._roots = [*self._args, *self._kwargs.values()]
        self.before = State(self._roots, footprint)
        floats = map(plain, filter(is_floats, self.before.objects.values()))
        self.active = [*filter(ledger.is_active, floats)]
        self._has_started = False
        self._after: State | None = None
        self._code: CodeType | None = None
        self.result: Any = DECLINED  # What the user's call gives, once it has run.
        self._constants: list[Any] = []
        self._written: dict[int, tuple[Array, Array]] = {}  # Arrays, with masks.
        self._idle = [x for x, _ in self.before.watch.arrays if not ledger.is_active(x)]

    def differentiated(self, rule: Rule, given: SimpleNamespace) -> Any:
        cause = f"a float that {self.name} gives besides the solution has no derivative"
        remedy = "compute it from the solution yourself, or apply ad.stop_gradient to it"
        has_failed = False
        try:
            result = self._by_rule(rule, given)
        except NoDerivativeError as failure:
            cause, remedy = (
                f"{self.name} has no derivative here: {failure.args[0]}",
                failure.args[1],
            )
            result, self._constants, has_failed = self.result, [], True
        except CompileError as error:
            self.ledger.run_state.refusal = self.ledger.run_state.refusal or error
            raise
        finally:
            self._leave_state()
        return self._withhold(result, cause, remedy, has_failed)

    def _by_rule(self, rule: Rule, given: SimpleNamespace) -> Any:
        """The only exceptions that the user sees are those of the real call."""
        try:
            return rule(self, given)
        except (NoDerivativeError, CompileError):
            raise
        except Exception as error:
            if self._has_started and self.result is DECLINED:
                raise
            cause = f"differentiating its solution raised {error!r}"
        if not self._has_started:
            self.run(None)
        raise NoDerivativeError(cause, f"give it plain arrays and a smooth callback, {STOP}")

    def run(self, callback: Any, sample: Callable[[], Any] | None = None, **changes: Any) -> Any:
        """The real call, on constants. ``sample`` evaluates the callback somewhere."""
        self._code, self._has_started = _code_of(callback), True
        bound = _signature(self._function).bind(*self._args, **self._kwargs) if changes else None
        if bound is not None:
            bound.arguments.update(changes)
        args, kwargs = (bound.args, bound.kwargs) if bound else (self._args, self._kwargs)
        try:
            with running(None):
                self.result = self._function(*args, **kwargs)
        finally:
            if self.before.has_changed():
                self._note_writes()
                roots = [*self._roots, *self.before.new_parts()]
                self._after = State(roots, self._footprint and Footprint(roots))
        if (stream := self.before.advanced_stream()) is not None:
            raise NoDerivativeError(
                f"its callback advances a {type(stream).__name__}, so it cannot be evaluated again",
                "print, log or count with an integer instead",
            )
        if self._after is not None:
            self._require_repeatable(sample)
        return self.result

    def constant(self, *values: Any) -> None:
        """These parts of the result do not vary for an exact solver, as a residual does not."""
        self._constants += [leaf for _, leaf in float_leaves(list(values))]

    def pinned(self, value: Any, source: Any) -> Any:
        """A part of the result with the derivatives of ``source``, which may prove to be none."""
        self._constants.append(part := pinned(value, source))
        return part

    def pinned_to(self, value: Any, function: Callable[[Array], Any], x: Array) -> Any:
        """The same, for what a callback gives at the solution."""
        with self.rehearsal():
            return self.pinned(value, function(x))

    def varies(self, *values: Any) -> bool:
        return reaches_active(self.ledger, values)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        state = self.ledger.run_state
        made_text = state.made_text
        try:
            with muted():
                yield
        except (NoDerivativeError, CompileError):
            raise
        except Exception as error:
            raise NoDerivativeError(
                f"its callback raised {error!r} when it was evaluated again",
                "define the callback at the solution and near it",
            ) from error
        finally:
            state.made_text = made_text
            self._note_writes()
            self.before.restore()

    def follow(self, function: Any, *args: Any) -> Any:
        """Call a loop around the callback, as one region that is kept with the callback's code."""
        if (ledger := current()) is None:
            return function(*args)
        code = self._code or function.__code__
        result = regions.try_function(ledger, _apply, code, (function, *args), {})
        return call_dynamically(ledger, function, args, {}) if result is DECLINED else result

    def bound(self, function: Any, point: tuple[Any, ...], callback: Any) -> Bound | None:
        """``function(*point, callback)`` as compiled code, if the callback has no effects."""
        return bound_in(self.ledger, self._code or function.__code__, function, point, callback)

    def region_of(self, function: Any, *args: Any) -> tuple[regions.Region, Args] | None:
        """The region that ``follow`` has compiled for such a call, and its leaves."""
        for region in regions.regions_of(self._code or function.__code__, self.ledger.target):
            if (leaves := region.specialization.match(_apply, (function, *args), {})) is not None:
                return region, leaves
        return None

    def watch_buffers(self) -> None:
        """A write that left an array's values as they were still shows as activity."""
        ledger = current() or self.ledger
        for array in self._idle:
            if ledger.is_active(array) and id(array) not in self._written:
                self._written[id(array)] = array, np.ones(array.shape, bool)

    def _note_writes(self) -> None:
        for array, earlier in self.before.watch.changed_arrays():
            mask = np.asarray(array != earlier)
            self._written[id(array)] = array, mask | self._written.get(id(array), (0, False))[1]

    def _require_repeatable(self, sample: Callable[[], Any] | None) -> None:
        samples = []
        for _ in range(2):  # From the state after the solve, and then from the one before.
            with self.rehearsal(), running(None):
                samples.append(np.array(sample() if sample else 0.0, complex).ravel())
        after, before = samples
        scale = np.nanmax(np.abs(after), initial=0.0)
        if not np.allclose(after, before, rtol=1e-6, atol=1e-9 * scale + 1e-12, equal_nan=True):
            raise NoDerivativeError(
                "its callback gives different values for the same arguments",
                "make random draws before the solve, and keep no state that changes the result",
            )

    def _leave_state(self) -> None:
        """Put back what the solve itself left, and withhold the floats that its callback stored."""
        if self._after is None and not self._written:
            return
        refusal = located(
            f"a float that the callback of {self.name} stored during the solve has no derivative",
            "call the callback once more, on the solution, before reading what it stores",
        )
        if self._after is not None:
            self._after.restore()
            self._mark(self._after, self.before.changed_holders(), refusal)
        for array, mask in self._written.values():
            if is_floats(array):
                call(operator.setitem, array, mask, *withheld(self.ledger, [array[mask]], refusal))

    def _withhold(self, result: Any, cause: str, remedy: str, has_failed: bool) -> Any:
        if is_floats(result) and not has_failed:
            return result
        refusal, box = located(cause, remedy), [result]
        self._mark(State([box]), [], refusal)
        if has_failed and self.ledger.run_state.deferred:
            self.ledger.run_state.deferred = refusal  # It is the likeliest cause of a NaN.
        return box[0]

    def _mark(self, state: State, changed: list[Any], refusal: CompileError) -> None:
        """Withhold the floats in ``state`` that are new and have no derivative."""
        ledger, old = self.ledger, self.before
        arrays = [plain(x) for x in old.objects.values() if issubclass(type(x), np.ndarray)]
        owners = {id(ledger.owner(x)) for x in arrays}
        known = {*old.objects, *map(id, self._constants)}
        known.update(id(part) for holder in changed for part in old.holders[id(holder)][1].values)
        floats = [plain(x) for key, x in state.objects.items() if key not in known and is_floats(x)]
        floats = [
            x
            for x in floats
            if not (
                ledger.is_active(x) or (type(x) is np.ndarray and id(ledger.owner(x)) in owners)
            )
        ]
        twins = dict(zip(map(id, floats), withheld(ledger, floats, refusal), strict=True))
        new = [holder for key, (holder, _) in state.holders.items() if key not in old.holders]
        for holder in [*changed, *new] if twins else ():
            holders.replace_floats(holder, lambda x: twins.get(id(x), x))

    @contextmanager
    def moved(self, steps: dict[int, Any], keep: Callable[[Any, Any], Any]) -> Iterator[Any]:
        """A rehearsal in which each active value is off by its step, found by its id.

        ``keep`` is told of each number and its twin. The block gets a function that moves the
        numbers in a tuple or a partial.
        """
        numbers = [x for x in self.active if not isinstance(x, np.ndarray)]
        twins = {id(x): keep(x, type(x)(x + steps[id(x)])) for x in numbers}
        arrays = [x for x in self.active if isinstance(x, np.ndarray) and x.flags.writeable]

        def move(number: Any) -> Any:
            return twins.get(id(number), number)

        with _in_turn(self._footprint is not None), ExitStack() as undo:
            for holder, _ in self.before.holders.values():
                undo.enter_context(holders.floats_replaced(holder, move))
            for array, earlier in [(x, x.copy()) for x in arrays]:
                undo.callback(np.copyto, array, earlier)
                np.copyto(array, earlier + steps[id(array)])
            undo.callback(self.before.restore)
            with muted():
                yield partial(holders.replaced, replace=move)


def _apply(function: Any, *args: Any) -> Any:
    return function(*args)


def _is_iterable(value: Any) -> bool:
    if issubclass(type(value), np.ndarray):
        return bool(plain(value).ndim)
    return inspect.isroutine(class_attribute(type(value), "__iter__"))


def _code_of(callback: Any) -> CodeType | None:
    while type(callback) is partial:
        callback = callback.func
    if type(callback) is MethodType:
        callback = callback.__func__
    elif type(callback) is not FunctionType:
        callback = class_attribute(type(callback), "__call__")
    return callback.__code__ if type(callback) is FunctionType else None


def as_tuple(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)

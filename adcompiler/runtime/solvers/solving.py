"""One call of a solver: it runs once on constants, and its result is then given derivatives.

For that the callback is evaluated again, in *rehearsals*. Each starts from the state before the
solve and leaves no trace. A float that the solve left anywhere, in its result or in the callback's
state, and that was given no derivative, is *withheld*: a derivative that needs it is refused.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from adcompiler.errors import CompileError
from adcompiler.runtime.dynamic import regions
from adcompiler.runtime.dynamic.calls import (
    Args,
    Keywords,
    at_run_time,
    call,
    call_dynamically,
    intercepts,
)
from adcompiler.runtime.dynamic.ledger import Ledger, current, running
from adcompiler.runtime.dynamic.memory import Array
from adcompiler.runtime.dynamic.reach import reaches_active
from adcompiler.runtime.dynamic.refusals import located
from adcompiler.runtime.dynamic.regions import DECLINED
from adcompiler.runtime.solvers.muting import muted
from adcompiler.runtime.solvers.state import State, replace_floats, replaced
from adcompiler.runtime.solvers.values import pinned, withheld
from adcompiler.runtime.structures import float_leaves, is_float_leaf
from adcompiler_rules.registry import lookup

# It takes the solve and the solver's arguments by name, and gives the result with derivatives.
Rule = Callable[["Solve", SimpleNamespace], Any]
R = TypeVar("R", bound=Rule)

SOLVERS: dict[Any, Rule] = {}
_SPREADING: set[Any] = set()
STOP = "or apply ad.stop_gradient to the result"
FROM_SOLUTION = "a solver is differentiated at run time, from its solution"
_signature = cache(inspect.signature)


class NoDerivativeError(Exception):
    """The solve has a result, but no derivative. It holds a cause and a remedy."""


def solver(*functions: Any, spreads_args: bool = False) -> Callable[[R], R]:
    """If they are of the kind that ``spreads_args``, any iterable there stands for its items."""

    def decorate(rule: R) -> R:
        SOLVERS.update(dict.fromkeys(functions, rule))
        _SPREADING.update(functions if spreads_args else ())
        at_run_time(*functions, reason=FROM_SOLUTION)
        return rule

    return decorate


@intercepts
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
    if function in _SPREADING and type(extra) is not tuple and np.iterable(extra):
        given.arguments["args"] = call(tuple, extra)  # The items of an array are new numbers.
        args, kwargs = given.args, given.kwargs
    given.apply_defaults()
    solve = Solve(ledger, function, args, kwargs)
    try:
        return solve.differentiated(SimpleNamespace(**given.arguments))
    except CompileError as error:
        ledger.run_state.refusal = ledger.run_state.refusal or error
        raise


class Solve:
    def __init__(
        self, ledger: Ledger, function: FunctionType, args: Args, kwargs: Keywords
    ) -> None:
        self.ledger, self.name = ledger, function.__name__
        self.order = len(ledger.levels)  # No derivative of a higher order can be asked for.
        self._function, self._args, self._kwargs = function, args, kwargs
        self._roots = [*args, *kwargs.values()]
        self.before = State(self._roots)
        floats = [x for x in self.before.objects.values() if is_float_leaf(_plain(x))]
        self.active = [_plain(x) for x in floats if ledger.is_active(x)]
        self._after: State | None = None
        self._code: CodeType | None = None
        self._result: Any = DECLINED
        self._constants: list[Any] = []
        self._written: dict[int, tuple[Array, Array]] = {}  # Arrays, with masks.
        self._idle = [x for x, _ in self.before.arrays if not ledger.is_active(x)]

    def differentiated(self, given: SimpleNamespace) -> Any:
        cause = f"a float that {self.name} gives besides the solution has no derivative"
        remedy = "compute it from the solution yourself, or apply ad.stop_gradient to it"
        has_failed = False
        try:
            result = SOLVERS[self._function](self, given)
        except NoDerivativeError as failure:
            cause, remedy = (
                f"{self.name} has no derivative here: {failure.args[0]}",
                failure.args[1],
            )
            result, self._constants, has_failed = self._result, [], True
        finally:
            self._leave_state()
        return self._withhold(result, cause, remedy, has_failed)

    def run(self, callback: Any, sample: Callable[[], Any] | None = None, **changes: Any) -> Any:
        """The real call, on constants. ``sample`` evaluates the callback somewhere."""
        self._code = _code_of(callback)
        bound = _signature(self._function).bind(*self._args, **self._kwargs) if changes else None
        if bound is not None:
            bound.arguments.update(changes)
        args, kwargs = (bound.args, bound.kwargs) if bound else (self._args, self._kwargs)
        try:
            with running(None):
                self._result = self._function(*args, **kwargs)
        finally:
            if self.before.has_changed():
                self._note_writes()
                holders = self.before.changed_holders()
                self._after = State([*self._roots, *self._new_parts(holders)])
        if (stream := self.before.advanced_stream()) is not None:
            raise NoDerivativeError(
                f"its callback advances a {type(stream).__name__}, so it cannot be evaluated again",
                "print, log or count with an integer instead",
            )
        if self._after is not None:
            self._require_repeatable(sample)
        return self._result

    def returns(self, result: Any) -> None:
        """What the user's call gives, if ``run`` was asked for more than that."""
        self._result = result

    def constant(self, *values: Any) -> None:
        """These parts of the result do not vary for an exact solver, as a residual does not."""
        self._constants += [leaf for _, leaf in float_leaves(list(values))]

    def pinned(self, value: Any, source: Any) -> Any:
        """A part of the result with the derivatives of ``source``, which may prove to be none."""
        self._constants.append(part := pinned(value, source))
        return part

    def varies(self, *values: Any) -> bool:
        return reaches_active(self.ledger, values)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        state = self.ledger.run_state
        made_text = state.made_text
        try:
            with muted():
                yield
        except (ArithmeticError, ValueError, RuntimeError) as error:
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
        for array, earlier in self.before.changed_arrays():
            mask = np.asarray(array != earlier)
            self._written[id(array)] = array, mask | self._written.get(id(array), (0, False))[1]

    def _new_parts(self, holders: list[Any]) -> list[Any]:
        """Not every part of a changed namespace can be reached from the callback."""
        parts = []
        for holder in holders:
            known = set(map(id, self.before.holders[id(holder)][1][1]))
            parts += [x for x in State.parts(holder) if id(x) not in known]
        return parts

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
            if is_float_leaf(array := _plain(array)):
                call(operator.setitem, array, mask, *withheld(self.ledger, [array[mask]], refusal))

    def _withhold(self, result: Any, cause: str, remedy: str, has_failed: bool) -> Any:
        if is_float_leaf(result) and not has_failed:
            return result
        refusal, box = located(cause, remedy), [result]
        self._mark(State([box]), [], refusal)
        if has_failed and self.ledger.run_state.deferred:
            self.ledger.run_state.deferred = refusal  # It is the likeliest cause of a NaN.
        return box[0]

    def _mark(self, state: State, changed: list[Any], refusal: CompileError) -> None:
        """Withhold the floats in ``state`` that are new and have no derivative."""
        ledger, old = self.ledger, self.before
        owners = {id(ledger.owner(x)) for x in old.objects.values() if isinstance(x, np.ndarray)}
        known = {*old.objects, *map(id, self._constants)}
        known.update(id(part) for holder in changed for part in old.holders[id(holder)][1][1])
        floats = [
            x
            for key, x in state.objects.items()
            if key not in known and is_float_leaf(x) and not ledger.is_active(x)
            if not (isinstance(x, np.ndarray) and id(ledger.owner(x)) in owners)
        ]
        twins = dict(zip(map(id, floats), withheld(ledger, floats, refusal), strict=True))
        new = [holder for key, (holder, _) in state.holders.items() if key not in old.holders]
        for holder in [*changed, *new] if twins else ():
            replace_floats(holder, lambda x: twins.get(id(x), x))

    @contextmanager
    def moved(self, steps: dict[int, Any], keep: Callable[[Any, Any], Any]) -> Iterator[Any]:
        """A rehearsal in which each active value is off by its step, found by its id.

        ``keep`` is told of each number and its twin. The block gets a function that moves the
        numbers in a tuple or a partial.
        """
        numbers = [x for x in self.active if not isinstance(x, np.ndarray)]
        twins = {id(x): keep(x, type(x)(x + steps[id(x)])) for x in numbers}
        arrays = [(x, x + steps[id(x)]) for x in self.active if isinstance(x, np.ndarray)]

        def move(number: Any) -> Any:
            return twins.get(id(number), number)

        try:
            for holder, _ in self.before.holders.values():
                replace_floats(holder, move)
            for array, values in arrays:
                if array.flags.writeable:
                    np.copyto(array, values)
            with muted():
                yield partial(replaced, replace=move)
        finally:
            self.before.restore()


def _apply(function: Any, *args: Any) -> Any:
    return function(*args)


def _plain(value: Any) -> Any:
    return np.asarray(value) if issubclass(type(value), np.ndarray) else value


def _code_of(callback: Any) -> CodeType | None:
    while isinstance(callback, partial):
        callback = callback.func
    for holder in callback, type(callback).__call__:
        if isinstance(code := getattr(holder, "__code__", None), CodeType):
            return code
    return None


def as_tuple(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)

"""Differentiate one call on the dynamic route."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from adcompiler import nans
from adcompiler.compiling import deeper_recursion
from adcompiler.dynamic.calls import allow_nesting
from adcompiler.dynamic.core import failures
from adcompiler.dynamic.core.ledger import Ledger, Slot, current, running
from adcompiler.dynamic.core.reached import reached_from
from adcompiler.dynamic.core.refusals import definition_of, python_function, refuse
from adcompiler.dynamic.cupy.choosing import target_for
from adcompiler.dynamic.escapes.cache_hits import CacheHits, empty_caches
from adcompiler.dynamic.modes import arithmetic
from adcompiler.dynamic.modes.arguments import Arguments
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.dynamic.modes.reverse import ReverseLedger
from adcompiler.dynamic.modes.watching import WatchedForwardLedger, WatchedReverseLedger
from adcompiler.dynamic.support import call
from adcompiler.errors import UntypableError
from adcompiler.objects import structures
from adcompiler.objects.memory import Array
from adcompiler.objects.seeds import require_like
from adcompiler.objects.structures import Path, float_leaves, map_floats
from adcompiler.targets.tracebacks import attribute
from adcompiler_rules.arrays import is_array, is_device, number_class, placed_like

Place = int | str
T = TypeVar("T")


def is_running() -> bool:
    """Whether the caller is inside a call that is being differentiated on the dynamic route."""
    return current() is not None


def _is_watched() -> bool:
    """An inner derivative is part of the program, as far as the outermost one is concerned."""
    return nans.is_debugging() and not is_running()


def _raise_deferred(ledger: Ledger, derivative: Any) -> None:
    if refusal := ledger.run_state.deferred:
        if any(np.isnan(leaf).any() for _, leaf in float_leaves(derivative)):
            raise refusal


def jvp(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tangents: Mapping[Place, Any],
    target: str,
    has_aux: bool,
) -> tuple[Any, Any]:
    """The result of the call, and the tangent of its value."""
    target = target_for(target, f, args, kwargs, tangents)
    run = partial(_jvp, f, args, kwargs, tangents, target, has_aux)
    return _past_caches(run, [f, args, kwargs], has_aux)


def _past_caches(
    run: Callable[[CacheHits], tuple[Any, T]], roots: list[Any], has_aux: bool
) -> tuple[Any, T]:
    hits = CacheHits(roots, ledger.run_state.cache_hits if (ledger := current()) else None)
    return hits.settle(partial(run, hits), partial(_value, has_aux=has_aux))


def _jvp(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tangents: Mapping[Place, Any],
    target: str,
    has_aux: bool,
    hits: CacheHits,
) -> tuple[Any, Any]:
    ledger = (WatchedForwardLedger if _is_watched() else ForwardLedger)(target)

    def declare(place: Place, original: Any, variables: list[Any]) -> None:
        for (path, _), leaf in zip(float_leaves(original), variables, strict=True):
            tangent = _matching(tangents[place], path, leaf, "tangent")
            if is_array(leaf):
                arithmetic.assign(ledger.outer, ledger.shadow_of(leaf), tangent)
            else:
                ledger.slots[id(leaf)] = Slot(leaf, tangent)

    def tangent_of(_: Path, leaf: Any) -> Any:
        if is_array(leaf):
            return arithmetic.convert(ledger.outer, ledger.shadow_of(leaf), leaf.dtype)
        return arithmetic.delivered(ledger.outer, ledger.read(leaf), leaf)

    with _entered(ledger, f, args, kwargs, tangents, declare, hits) as outcome:
        value = _value(outcome[0], has_aux)  # It may be the 0 with which a sum began.
        tangent = 0.0 if type(value) is int else map_floats(value, tangent_of)
        for audit in ledger.run_state.audits if len(ledger.levels) == 1 else ():
            audit(value)
    _raise_deferred(ledger, tangent)
    if _is_watched():
        nans.require_finite(tangent)
    return outcome[0], tangent


def vjp(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: Iterable[Place],
    target: str,
    has_aux: bool,
    transposable: bool = False,
) -> tuple[Any, Pullback]:
    """The result of the call, and the pullback of its value.

    If that is ``transposable``, a later ledger can follow it even through custom rules.
    """
    variables = tuple(variables)
    target = target_for(target, f, args, kwargs, variables)
    run = partial(_vjp, f, args, kwargs, variables, target, has_aux, transposable)
    return _past_caches(run, [f, args, kwargs], has_aux)


def _vjp(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: tuple[Place, ...],
    target: str,
    has_aux: bool,
    transposable: bool,
    hits: CacheHits,
) -> tuple[Any, Pullback]:
    ledger = (WatchedReverseLedger if _is_watched() else ReverseLedger)(target)
    ledger.is_followed |= transposable
    inputs: dict[Place, tuple[Any, list[Slot | Array]]] = {}

    def port(leaf: Any) -> Slot | Array:
        if is_array(leaf):
            return ledger.shadow_of(leaf)
        return ledger.slots.get(id(leaf)) or Slot(leaf)

    def declare(place: Place, original: Any, leaves: list[Any]) -> None:
        ledger.slots.update({id(x): Slot(x) for x in leaves if not is_array(x)})
        inputs[place] = map_floats(original, lambda *_: 0.0), [*map(port, leaves)]

    with _entered(ledger, f, args, kwargs, dict.fromkeys(variables), declare, hits) as outcome:
        outputs = [(path, port(leaf)) for path, leaf in float_leaves(_value(outcome[0], has_aux))]
    return outcome[0], Pullback(ledger, [inputs[place] for place in variables], outputs)


class Pullback:
    """It may be called under any ledger, which then differentiates the sweep."""

    def __init__(
        self,
        ledger: ReverseLedger,
        inputs: list[tuple[Any, list[Slot | Array]]],
        outputs: list[tuple[Path, Slot | Array]],
    ) -> None:
        self._ledger, self._inputs, self._outputs = ledger, inputs, outputs
        self._used, self._lock = False, threading.Lock()

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        outer = current()
        with self._lock, np.errstate(all="ignore"):
            try:
                if _is_watched():
                    with self._ledger.probing():
                        nans.require_finite(self._sweep(None, cotangent))
                return self._sweep(outer, cotangent)
            except UntypableError as error:
                cause = f"this derivative cannot be differentiated again: {error.reason}"
                refuse(cause, "take the inner derivative in forward mode", error.origin)
            except Exception as error:
                if failures.is_from_generated_code(error):
                    raise failures.refusal_for(error, self._ledger.run_state.definition) from None
                raise

    def _sweep(self, outer: Ledger | None, cotangent: Any) -> tuple[Any, ...]:
        if self._used:
            self._ledger.clear(outer)
        self._used = True
        self._seed(outer, cotangent)
        self._ledger.sweep(outer)
        gradients = tuple(_gradient(outer, *entry) for entry in self._inputs)
        _raise_deferred(self._ledger, gradients)
        return gradients

    def _seed(self, outer: Ledger | None, cotangent: Any) -> None:
        for path, port in self._outputs:
            if isinstance(port, Slot):
                term = _matching(cotangent, path, port.value, "cotangent")
                term = arithmetic.cast(outer, term, number_class(port.value))
                port.derivative = arithmetic.add(outer, port.derivative, term)
            else:
                arithmetic.accumulate(outer, port, _matching(cotangent, path, port, "cotangent"))


allow_nesting(Pullback.__call__)


def _gradient(outer: Ledger | None, skeleton: Any, ports: list[Slot | Array]) -> Any:
    remaining = iter(ports)

    def read(*_: object) -> Any:
        if isinstance(port := next(remaining), Slot):
            return arithmetic.delivered(outer, port.derivative, port.value)
        return arithmetic.convert(outer, port, port.dtype)

    return map_floats(skeleton, read)


def _matching(tree: Any, path: Path, leaf: Any, role: str) -> Any:
    """The part of a tangent or cotangent that belongs to ``leaf``. None stands for zero."""
    where = f" at {'.'.join(map(str, path))}" if path else ""
    try:
        part = structures.leaf_at(tree, path)
    except LookupError:
        raise TypeError(f"the {role} has nothing{where}, where its value has a float") from None
    if part is None:
        return 0.0
    given = part if is_device(part) else np.asarray(part)
    require_like(given, np.shape(leaf), np.result_type(leaf), f"the {role}{where}")
    if is_array(part) and not is_array(leaf):
        return call(operator.getitem, part, ()) if is_device(part) else call(np.ndarray.item, part)
    return placed_like(part, leaf) if is_array(leaf) else part


def _value(result: Any, has_aux: bool) -> Any:
    if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise TypeError("with has_aux=True, the function must return a pair (value, aux)")
    value = result[0] if has_aux else result
    structures.holds_variables(value, "the value")
    return value


@contextmanager
def _entered(
    ledger: Ledger,
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    variables: Iterable[Place],
    declare: Callable[[Place, Any, list[Any]], None],
    hits: CacheHits,
) -> Iterator[list[Any]]:
    """Make the call. The block sees its result before the copies of arguments are replaced."""
    arguments, state = Arguments(ledger), ledger.run_state
    state.cache_hits = hits
    if ledger.outer is None:
        state.definition = definition_of(f)
        if function := python_function(f):
            state.reached = reached_from(function.__code__, ledger.reverse, ledger.target)
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    for place in variables:
        original, given[place] = given[place], arguments.copy(given[place])
        declare(place, original, [leaf for _, leaf in float_leaves(given[place])])
        empty_caches(ledger, given[place])
    arguments.find_other_names([f, *given.values()])
    positional = [given.pop(place) for place in range(len(args))]
    outcome: list[Any] = []
    try:
        with running(ledger), deeper_recursion():  # Each dynamic call takes several frames.
            outcome.append(call(f, *positional, **given))
        if error := state.refusal or state.unrecorded:
            raise error
        arguments.require_one_name_for_writes(f)
        yield outcome
    except Exception as error:
        if state.refusal is not None and error is not state.refusal:
            raise state.refusal from None
        if refusal := failures.refusal_if_internal(error, state.definition):
            raise refusal from None
        attribute(error)
        raise
    finally:
        state.cache_hits = hits.outer
        if hits.outer is None:
            state.cleanups.close()
        outcome[:] = arguments.restore(tuple(outcome))

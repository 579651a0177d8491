"""Find or make the typed derivative for a call; what has none takes the dynamic route."""

from __future__ import annotations

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from adcompiler import dynamic, targets
from adcompiler.compiling import compiling, fork_safe, logger, with_large_stack
from adcompiler.dynamic.core import failures
from adcompiler.dynamic.core.refusals import definition_of, unwrapped
from adcompiler.dynamic.escapes.cache_hits import require_empty_caches
from adcompiler.dynamic.escapes.screening import Screen
from adcompiler.dynamic.jit import obstacles
from adcompiler.errors import CompileError, UntypableError
from adcompiler.objects.parts import parts_of
from adcompiler.objects.structures import require_differentiable
from adcompiler.runtime.display import Source
from adcompiler.runtime.typed import Args, Compiled, Keywords, Task, TypedJvp, TypedVjp
from adcompiler.specialize.cache import MAX_ENTRIES, SpecializationCache
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.requests import Gradient, Variable
from adcompiler_rules import floating_errors
from adcompiler_rules.arrays import is_plain_array
from adcompiler_rules.hooks import defines

MAX_FUNCTIONS = 256  # Tasks whose code is kept here, the oldest first out. Operators keep theirs.


class Versions(SpecializationCache[Compiled]):
    """The specializations of one task on one piece of code."""

    churn = 0  # How often a new text, integer or length has led to compiling.
    skipped = 0  # How many such calls have taken the dynamic route since.

    def __init__(self) -> None:
        super().__init__()
        self.profiled: set[Hashable] = set()  # The fingerprints of calls that ran dynamically.

    def backs_off(self) -> bool:
        """Data that never repeats is compiled for ever more rarely, as it may yet settle."""
        if self.skipped < max(self.churn + 1 - MAX_ENTRIES, 0) ** 2 * MAX_ENTRIES:
            self.skipped += 1
            return True
        self.churn, self.skipped = self.churn + 1, 0
        return False


class _Attempt(NamedTuple):
    fingerprint: Hashable
    has_profile: bool


_versions: OrderedDict[object, Versions] = OrderedDict()
_lock = fork_safe(threading.Lock())


def _identity(callee: Any) -> object:
    """What calls that may share code have in common. Guards settle the rest."""
    if isinstance(callee, Gradient):
        return callee.request, _identity(callee.primal)
    inner = unwrapped(callee)
    if type(inner) is FunctionType:
        return id(inner.__code__), inner.__code__
    return None if defines(inner, "__call__") else getattr(inner, "__name__", None), type(inner)


def _fingerprint(value: Any, depth: int) -> Any:
    """A coarse one. To take a call for one that failed costs only speed."""
    if is_plain_array(value):
        return type(value), value.dtype, value.ndim, value.flags.c_contiguous
    if depth and type(value) in (tuple, list, dict):
        parts = list(value.values()) if type(value) is dict else value
        return type(value), tuple(_fingerprint(part, depth - 1) for part in parts[:8])
    if type(value) is FunctionType:  # Closures over one piece of code may call different helpers.
        held = [x for cell in value.__closure__ or () for x in parts_of(cell)] if depth else []
        return value.__code__, tuple(_fingerprint(x, depth - 1) for x in held if callable(x))
    return value if type(value) in (bool, str) else type(value)


def versions_for(task: Task, callee: Any) -> Versions:
    key = task, _identity(callee)
    if (found := _versions.get(key)) is None:
        with _lock:
            found = _versions.setdefault(key, Versions())
            if len(_versions) > MAX_FUNCTIONS:
                _versions.popitem(last=False)
    return found


def find(
    versions: Versions, task: Task, callee: Any, args: Args, kwargs: Keywords, runs: bool = True
) -> tuple[Compiled, Args] | UntypableError:
    """The compiled code for a call and the leaves that it reads, or why there is none.

    If there is none and the caller ``runs`` the call, the next such call is typed with its profile.
    """
    if (found := versions.match(callee, args, kwargs)) is None:
        for variable in task.variables:
            value = args[variable] if isinstance(variable, int) else kwargs[variable]
            require_differentiable(value, f"argument {variable!r}")
        fingerprint = _fingerprint((args, kwargs), 3), _fingerprint(callee, 4), overrides.epoch[0]
        attempt = _Attempt(fingerprint, has_profile=fingerprint in versions.profiled)
        made: tuple[Compiled, Args] | UntypableError | None = versions.failure(attempt)
        if made is None:
            with compiling(definition_of(callee).function):
                made = _compile(versions, task, callee, args, kwargs, attempt)
        if isinstance(made, UntypableError):
            if runs and not attempt.has_profile and versions.failure(attempt):
                versions.profiled.add(fingerprint)
            return made
        found = made
    if found[0].writes and found[0].has_overlap(found[1]):
        return UntypableError("it writes an array that has two names")
    return found


@with_large_stack
def _compile(
    versions: Versions, task: Task, callee: Any, args: Args, kwargs: Keywords, attempt: _Attempt
) -> tuple[Compiled, Args] | UntypableError:
    if known := versions.failure(attempt) or versions.match(callee, args, kwargs):
        return known  # Another thread was first.
    name = definition_of(callee).function
    if attempt.has_profile and not versions.entries:
        logger.info("compiling %s again: a run has shown which branches it takes", name)
    elif not versions.entries:
        logger.info("compiling %s for %s", name, task.target)
    elif versions.entries[0].specialization.is_stale:
        logger.info("compiling %s again: a run has shown what it meets", name)
    else:
        miss = versions.entries[0].specialization.misses(callee, args, kwargs)
        if miss.is_of_data and versions.backs_off():
            level = logging.INFO if versions.skipped == 1 else logging.DEBUG
            logger.log(
                level, "%s has too many versions, and runs dynamically: %s", name, miss.reason
            )
            return UntypableError(f"it has been compiled too often: {miss.reason}")
        logger.info("compiling %s again: %s", name, miss.reason)
    began = time.perf_counter()
    try:
        # New shapes must not compile again and again, so only one version is for fixed lengths.
        known_versions = (entry.specialization for entry in versions.entries)
        may_fix = not any(x.fixes_lengths and not x.is_stale for x in known_versions)
        with failures.as_untypable():
            compiled = _screened(
                task, callee, args, kwargs, may_fix_lengths=may_fix, has_profile=attempt.has_profile
            )
            lines = 0
            with suppress(CompileError):  # The target refuses again at the call, as explain lists.
                lines = compiled.module.source.count("\n")
    except UntypableError as error:
        place = f" at {error.origin.position}" if error.origin else ""
        logger.info("%s takes the dynamic route%s: %s", name, place, error.reason)
        obstacles.note_failure(error)
        return versions.note_failure(attempt, error)
    logger.debug("compiled %s to %d lines in %.2f s", name, lines, time.perf_counter() - began)
    versions.add(compiled)
    if (leaves := compiled.match(callee, args, kwargs)) is None:
        return UntypableError("a value that it reads is not the same twice")
    return compiled, leaves


def _screened(task: Task, callee: Any, args: Args, kwargs: Keywords, **options: bool) -> Compiled:
    require_empty_caches(args, kwargs, task.variables)
    options["is_native"] = task.target == "numba"
    compiled = task.mode(task, callee, args, kwargs, just_in_time=True, **options)
    screen = Screen(compiled.function)
    if screen.has_suspects and (leaves := compiled.match(callee, args, kwargs)) is not None:
        screen.check(leaves, tuple(compiled.active))
    return compiled


def typed(task: Task, callee: Any, args: Args, kwargs: Keywords) -> tuple[Compiled | None, Args]:
    """As ``find``, with None in place of the code if the call must take the dynamic route."""
    if dynamic.is_running():
        return None, ()
    found = find(versions_for(task, callee), task, callee, args, kwargs)
    return (None, ()) if isinstance(found, UntypableError) else found


def source(task: Task, mode: str, callee: Any, args: Args, kwargs: Keywords) -> str:
    found = find(versions_for(task, callee), task, callee, args, kwargs, runs=False)
    if isinstance(found, UntypableError):
        return Source(dynamic.source(callee, args, kwargs, mode, task.target, found))
    return Source(found[0].module.source)


def jvp(
    callee: Any, args: Args, tangents: Mapping[Variable, Any], target: str, has_aux: bool
) -> Args:
    strict = floating_errors.are_heard()
    task = Task(TypedJvp, tuple(tangents), target, has_aux, strict_errors=strict)
    compiled, leaves = typed(task, callee, args, {})
    if isinstance(compiled, TypedJvp):
        try:
            results: Args = compiled.run(args, leaves, tangents)
            return results
        except Exception as error:
            if not compiled.gives_up(error, callee, args, {}):
                raise
        if compiled.specialization.is_stale:
            return jvp(callee, args, tangents, target, has_aux)
    targets.require_runnable(target)
    result, tangent = dynamic.jvp(callee, args, {}, dict(tangents), target, has_aux)
    return (result[0], tangent, result[1]) if has_aux else (result, tangent)


def vjp(
    callee: Any,
    args: Args,
    variables: tuple[Variable, ...],
    target: str,
    has_aux: bool,
    kwargs: Keywords | None = None,
) -> tuple[Any, Any, Callable[[Any], Args]]:
    """The value, aux, and a pullback that gives one gradient for each variable."""
    task, kwargs = Task(TypedVjp, variables, target, has_aux), kwargs or {}
    compiled, leaves = typed(task, callee, args, kwargs)
    if isinstance(compiled, TypedVjp):
        try:
            return compiled.run(args, kwargs, leaves)
        except Exception as error:
            if not compiled.gives_up(error, callee, args, kwargs):
                raise
        if compiled.specialization.is_stale:
            return vjp(callee, args, variables, target, has_aux, kwargs)
    targets.require_runnable(target)
    result, pullback = dynamic.vjp(callee, args, kwargs, variables, target, has_aux)
    return (result[0], result[1], pullback) if has_aux else (result, None, pullback)

"""Find or make the typed derivative for a call; what has none takes the dynamic route."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adcompiler import targets
from adcompiler.errors import UntypableError
from adcompiler.runtime import dynamic
from adcompiler.runtime.structures import require_differentiable
from adcompiler.runtime.typed import Args, Compiled, Keywords, Task, TypedJvp, TypedVjp
from adcompiler.specialize import overrides
from adcompiler.specialize.requests import Gradient, Variable

MAX_FUNCTIONS = 1024  # Tasks whose compiled code is kept, least recently compiled first out.
MAX_VERSIONS = 32  # Specializations kept for each.


@dataclass
class Versions:
    """The specializations of one task on one piece of code."""

    compiled: list[Compiled] = field(default_factory=list)
    # Why calls of each outline had no typed form. A stale entry costs only speed.
    untypable: dict[object, UntypableError] = field(default_factory=dict)


_versions: OrderedDict[object, Versions] = OrderedDict()
_lock = threading.RLock()


def _identity(callee: Any) -> object:
    """What calls that may share code have in common. Guards settle the rest."""
    if isinstance(callee, Gradient):
        return callee.request, _identity(callee.primal)
    inner = getattr(callee, "__func__", None) or getattr(callee, "func", callee)
    if hasattr(inner, "__code__"):
        return id(inner.__code__), inner.__code__
    return getattr(inner, "__name__", None), type(inner)


def _outline(value: Any, depth: int = 3) -> object:
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous
    if depth and type(value) in (tuple, list, dict):
        parts = list(value.values()) if type(value) is dict else value
        return type(value), tuple(_outline(part, depth - 1) for part in parts[:8])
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
    versions: Versions, task: Task, callee: Any, args: Args, kwargs: Keywords
) -> tuple[Compiled, Args] | UntypableError:
    """The compiled code for a call and the leaves that it reads, or why there is none."""
    for compiled in versions.compiled:
        if (leaves := compiled.match(callee, args, kwargs)) is not None:
            break
    else:
        for variable in task.variables:
            value = args[variable] if isinstance(variable, int) else kwargs[variable]
            require_differentiable(value, f"argument {variable!r}")
        outline = _outline((args, kwargs)), overrides.epoch[0]
        if outline in versions.untypable:
            return versions.untypable[outline]
        try:
            with _lock:
                compiled = task.mode(task, callee, args, kwargs)
        except UntypableError as error:
            if len(versions.untypable) > MAX_VERSIONS:
                versions.untypable.clear()
            # The error itself would keep the frames of this call, and the arguments with them.
            return versions.untypable.setdefault(
                outline, UntypableError(error.reason, error.origin)
            )
        versions.compiled = [compiled, *versions.compiled[: MAX_VERSIONS - 1]]
        if (leaves := compiled.match(callee, args, kwargs)) is None:
            return UntypableError("a value that it reads is not the same twice")
    if compiled.writes and compiled.has_overlap(leaves):
        return UntypableError("it writes an array that has two names")
    return compiled, leaves


def _typed(task: Task, callee: Any, args: Args, kwargs: Keywords) -> tuple[Compiled, Args] | None:
    if dynamic.is_running():
        return None
    found = find(versions_for(task, callee), task, callee, args, kwargs)
    return None if isinstance(found, UntypableError) else found


def source(task: Task, mode: str, callee: Any, args: Args, kwargs: Keywords) -> str:
    found = find(versions_for(task, callee), task, callee, args, kwargs)
    if isinstance(found, UntypableError):
        return dynamic.source(callee, args, kwargs, mode, task.target)
    return found[0].module.source


def jvp(
    callee: Any, args: Args, tangents: Mapping[Variable, Any], target: str, has_aux: bool
) -> Args:
    strict = "raise" in np.geterr().values()
    task = Task(TypedJvp, tuple(tangents), target, has_aux, strict_errors=strict)
    compiled, leaves = _typed(task, callee, args, {}) or (None, ())
    if isinstance(compiled, TypedJvp):
        results: Args = compiled.run(args, leaves, tangents)
        return results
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
    compiled, leaves = _typed(task, callee, args, kwargs) or (None, ())
    if isinstance(compiled, TypedVjp):
        return compiled.run(args, kwargs, leaves)
    targets.require_runnable(target)
    result, pullback = dynamic.vjp(callee, args, kwargs, variables, target, has_aux)
    return (result[0], result[1], pullback) if has_aux else (result, None, pullback)

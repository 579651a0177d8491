"""Bind a call to the callee's declared parameters. This is the one place that does so."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from types import CodeType

from adcompiler.errors import UntypableError
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.values import Bound, Closure, Tuple, Value


def positional_names(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount]


def arity(callee: Value) -> int | None:
    """The number of arguments that a call with no keywords must have, if there is just one."""
    if isinstance(callee, Bound):
        return (count := arity(callee.parts[0])) and count - 1
    if not isinstance(callee, Closure) or callee.parts:
        return None
    return None if callee.tag.code.co_flags & inspect.CO_VARARGS else callee.tag.code.co_argcount


def bind(
    context: Context, closure: Closure, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> dict[str, Value]:
    """The value of every parameter, in declared order."""
    code, keyword_defaults = closure.tag.code, closure.tag.keyword_defaults
    positional = positional_names(code)
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    collectors = list(code.co_varnames[len(named) :])

    def mismatch(problem: str) -> UntypableError:
        return UntypableError(f"{code.co_name}() {problem}")

    given = dict(zip(positional, args, strict=False))
    extra: dict[str, Value] = {}
    for name, value in kwargs.items():
        if name not in named[code.co_posonlyargcount :]:
            extra[name] = value
        elif name in given:
            raise mismatch(f"gets two values for {name}")
        else:
            given[name] = value

    defaulted = positional[len(positional) - (len(closure.parts) - len(keyword_defaults)) :]
    given = dict(zip((*defaulted, *keyword_defaults), closure.parts, strict=True)) | given
    if missing := [name for name in named if name not in given]:
        raise mismatch(f"needs a value for {missing[0]}")
    bound = {name: given[name] for name in named}
    if code.co_flags & inspect.CO_VARARGS:
        bound[collectors.pop(0)] = Tuple(tuple(args[len(positional) :]))
    elif len(args) > len(positional):
        raise mismatch(f"does not take {len(args)} positional arguments")
    if code.co_flags & inspect.CO_VARKEYWORDS:
        bound[collectors.pop(0)] = context.new_record(dict, extra)
    elif extra:
        raise mismatch(f"does not take the keyword {next(iter(extra))}")
    return bound

"""The functions that read their caller's frame."""

from __future__ import annotations

import warnings
from functools import lru_cache
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.codegen.versions import generated_names
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.references import namespace_values
from adcompiler.dynamic.core.refusals import call_chain, dynamic_frames, refuse
from adcompiler.dynamic.escapes.text import call_plainly
from adcompiler.errors import Position
from adcompiler.specialize.core.resolution import DECLINED, handles


def _namespaces() -> tuple[dict[str, Any], dict[str, Any]]:
    """The globals and the locals of the user's code that is making the call."""
    frame = next(dynamic_frames())
    added = generated_names(frame.f_code)
    return frame.f_globals, {name: x for name, x in frame.f_locals.items() if name not in added}


@handles(globals, locals, vars, dir)
def _read_frame(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if args:
        return DECLINED
    namespace = _namespaces()[function is not globals]
    return sorted(namespace) if function is dir else namespace


@handles(eval, exec)
def _evaluate(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if len(args) == 1 or args[1] is None:
        globals_, locals_ = _namespaces()
        args = args[0], globals_, *(args[2:] or [locals_])
    namespaces = [x for x in (*args[1:], *kwargs.values()) if x is not None]
    visible = [namespace_values(x) if isinstance(x, dict) else x for x in namespaces]
    if reaches_active(ledger, visible):
        cause = f"{function.__name__} runs code that could read a differentiated value"
        refuse(cause, "write that code as an ordinary function")
    return call_plainly(ledger, function, args, kwargs)


def call_from_users_line(function: Any, args: Args, kwargs: Keywords) -> Any:
    """Call through frames that stand for the user's, so that warnings and logs name those."""
    level = args[2] if function is warnings.warn and args[2:] else kwargs.get("stacklevel", 1)
    for frame, at in islice(call_chain(), max(level, 1)):
        relay = FunctionType(_relay_at(at), frame.f_globals)
        function, args, kwargs = relay, (function, args, kwargs), {}
    return function(*args, **kwargs)


@lru_cache(maxsize=1024)
def _relay_at(at: Position) -> CodeType:
    code = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    return code.replace(co_filename=at.file, co_name=at.function, co_firstlineno=at.line)

"""The built-in functions that read their caller's frame, and class statements."""

from __future__ import annotations

import builtins
import dis
from typing import Any

from adcompiler.runtime.dynamic.calls import Args, Keywords, handles
from adcompiler.runtime.dynamic.ledger import Ledger
from adcompiler.runtime.dynamic.reach import namespace_values, reaches_active
from adcompiler.runtime.dynamic.refusals import dynamic_frames, refuse
from adcompiler.runtime.dynamic.regions import DECLINED
from adcompiler.runtime.dynamic.text import call_plainly
from adcompiler.runtime.dynamic.versions import generated_names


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


@handles(builtins.__build_class__)
def _build_class(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """Methods may capture what they like: only what the body itself reads must be constant."""
    body = args[0]
    code = body.__code__
    cells = dict(zip(code.co_freevars, body.__closure__ or (), strict=True))
    steps = [step for step in dis.get_instructions(code) if step.opname.startswith("LOAD_")]
    read = [cells.get(step.argval) for step in steps if "DEREF" in step.opname]
    read += [body.__globals__.get(name) for name in code.co_names]
    if reaches_active(ledger, [*read, *kwargs.values()]):
        refuse("a class body reads a differentiated value", "assign it after the class statement")
    return function(*args, **kwargs)

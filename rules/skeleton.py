"""The public name of a function, and the skeleton of a rule for it that a user can paste."""

import ctypes
import inspect
import sys
from _ctypes import CFuncPtr
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler_rules.unsupported import reason_for

_Parameter = inspect.Parameter
_CYTHON = "cython_function_or_method", "fused_cython_function"
_DISPATCHER: Any = type(np.sum)


def public_name(function: Any) -> tuple[str, str] | None:
    """The shortest way to import it: a module, and the attributes that lead on from there."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if isinstance(owner, (type, np.ufunc)):
        found = public_name(owner)
        return found and (found[0], f"{found[1]}.{function.__name__}")
    names = [getattr(function, x, None) for x in ("__qualname__", "__name__")]
    places = [
        (module, name)
        for name in dict.fromkeys(x for x in names if isinstance(x, str))
        for module in _modules_for(function)
        if _leads_to(module, name, function)
    ]
    if isinstance(function, CFuncPtr):
        places += _ctypes_places(function)
    return min(places, key=lambda x: (_is_private(x[0]), x[0].count("."), x), default=None)


def _modules_for(function: Any) -> Iterator[str]:
    """Those of its own package. A ufunc may not say which that is."""
    package = str(getattr(function, "__module__", None) or "").partition(".")[0].lstrip("_")
    packages = {package} if package else {"numpy", "scipy"}
    return (name for name in list(sys.modules) if name.partition(".")[0].lstrip("_") in packages)


def _ctypes_places(function: Any) -> Iterator[tuple[str, str]]:
    """It belongs to no module, so look for a global that holds it or its library."""
    for module in list(sys.modules):
        for name, value in list(getattr(sys.modules[module], "__dict__", {}).items()):
            if value is function:
                yield module, name
            elif issubclass(type(value), ctypes.CDLL):
                yield from (
                    (module, f"{name}.{k}") for k, x in vars(value).items() if x is function
                )


def _is_private(module: str) -> bool:
    return module.startswith("_") or "._" in module


def _leads_to(module: str, name: str, function: Any) -> bool:
    found: Any = sys.modules[module]
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found is function or (type(found) is _DISPATCHER and found.__wrapped__ is function)


def shown_name(function: Any) -> str:
    """Its name as a user would write it, and its own if that differs."""
    own = getattr(function, "__name__", None)
    if not (found := public_name(function)):
        name = str(getattr(function, "__qualname__", own or f"this {type(function).__name__}"))
        if name.startswith("pybind11_"):  # It names a record of its own, in place of the class.
            return f"the method {own}" if own else "an attribute of a compiled class"
        return name
    name = ".".join(found).removeprefix("builtins.").removeprefix("__main__.")
    return name if own is None or name.endswith(own) else f"{name} ({own})"


def no_rule(function: Any) -> str:
    """The cause of its refusal, which reads the same on every route."""
    return f"{shown_name(function)} has no derivative rule, and it is given a differentiated value"


def advice(function: Any, count: int, keywords: Iterable[str]) -> str:
    """The end of a refusal's remedy, less its full stop."""
    text = skeleton(function, count, keywords)
    reason = f"It has no built-in rule, since {why}. " if (why := reason_for(function)) else ""
    if type(function).__name__ in _CYTHON:
        reason += "It is written in Cython, whose source cannot be followed. "
    return f"{reason}A rule starts like this:\n\n{text}\n\nFill in each cotangent, or None for zero"


def skeleton(function: Any, count: int, keywords: Iterable[str]) -> str:
    """A rule for calls with ``count`` positional arguments and these keywords."""
    module, name = public_name(function) or ("", getattr(function, "__name__", "function"))
    dotted = name if module in ("", "__main__", "builtins") else f"{module}.{name}"
    parameters = _parameters(function, count, list(keywords))
    passed = ", ".join(
        f"{x.name}={x.name}" if x.kind is x.KEYWORD_ONLY else _bare(x) for x in parameters
    )
    names = [x.name for x in parameters]
    lines = [
        "import adcompiler",
        *([f"import {module}"] if dotted != name else []),
        "",
        f"@adcompiler.vjp_rule({dotted})",
        f"def {name.rpartition('.')[2].strip('<>')}_vjp{inspect.Signature(parameters)}:",
        f"    out = {dotted}({passed})",
        "",
        "    def pullback(d_out):",
        *(f"        d_{x} = ..." for x in names),
        f"        return ({', '.join(f'd_{x}' for x in names)}{',' * (len(names) == 1)})",
        "",
        "    return out, pullback",
    ]
    return "\n".join(lines)


def _bare(parameter: _Parameter) -> str:
    return str(parameter.replace(default=parameter.empty))


def _parameters(function: Any, count: int, keywords: list[str]) -> list[_Parameter]:
    """A rule for a Python function gets all its parameters; any other, those of the call."""
    try:
        declared = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        declared = []
    collects = any(x.kind in (x.VAR_POSITIONAL, x.VAR_KEYWORD) for x in declared)
    if inspect.isfunction(function) and not collects:
        return [_Parameter(x.name, x.kind) for x in declared]
    positional = [x for x in declared if x.kind <= x.POSITIONAL_OR_KEYWORD]
    known = [x.name for x in positional]
    if isinstance(function, np.ufunc) and not known:  # Older releases give it no signature.
        known = [f"x{k + 1}" for k in range(function.nin)] if function.nin > 1 else ["x"]
    names = [known[k] if k < len(known) else f"arg{k}" for k in range(count)]
    given = [_Parameter(name, _Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    return given + [_Parameter(name, _Parameter.KEYWORD_ONLY) for name in keywords]

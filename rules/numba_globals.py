"""Whether the globals that a Numba function reads still hold what Numba compiled into it.

The derivative reads them afresh, so it is of the compiled function only while they do.
"""

import dis
import re
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba.core import ir

Path = tuple[str, ...]

_LARGEST_FROZEN = 10**6  # bytes. Numba reads a larger array in place, as it does a strided one.
_NUMBER = re.compile(r"(?<=[ (])-?(?:0x\w+|\d+(?:\.\d+e[+-]\d+)?)(?=[,)>\s]|$)")
_paths: WeakKeyDictionary[CodeType, list[Path]] = WeakKeyDictionary()
_verdicts: WeakKeyDictionary[Any, tuple[Any, str | None]] = WeakKeyDictionary()


def changed_global(dispatcher: Any) -> str | None:
    """The name of one that has changed, if any has."""
    if not dispatcher.overloads:
        return None
    values = dict(_values_read(dispatcher.py_func, set()))
    state = [*map(id, dispatcher.overloads.values())], [*map(_contents, values.values())]
    known, verdict = _verdicts.get(dispatcher, (None, None))
    if known != state:
        verdict = _rebound(dispatcher, values) or _altered(dispatcher, values)
        _verdicts[dispatcher] = state, verdict
    return verdict


def _values_read(function: FunctionType, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """By name, with those of the plain functions that Numba compiles into it."""
    code = function.__code__
    if code not in _paths:
        _paths[code] = list(dict.fromkeys(_paths_in(code, code.co_freevars)))
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    seen.add(function)
    for root, *attributes in _paths[code]:
        name = root
        value = cells[root].cell_contents if root in cells else function.__globals__.get(root)
        for attribute in attributes:
            if isinstance(value, ModuleType):
                name, value = f"{name}.{attribute}", vars(value).get(attribute)
        yield name, value
        if type(value) is FunctionType and value not in seen and not _is_of_library(value):
            yield from ((f"{x} in {name}", y) for x, y in _values_read(value, seen))


def _is_of_library(function: FunctionType) -> bool:
    return str(function.__module__).partition(".")[0] in ("numpy", "scipy", "numba")


def _paths_in(code: CodeType, free: tuple[str, ...]) -> Iterator[Path]:
    path: list[str] = []
    for step in dis.get_instructions(code):
        if path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            yield from [tuple(path)] if path else ()
            is_free = step.opname == "LOAD_DEREF" and step.argval in free
            path = [step.argval] if is_free or step.opname == "LOAD_GLOBAL" else []
            if isinstance(step.argval, CodeType):
                yield from _paths_in(step.argval, free)


def _contents(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_contents, value)]
    if isinstance(value, np.ndarray):
        is_frozen = value.nbytes <= _LARGEST_FROZEN and value.flags.forc
        return value.shape, value.dtype, value.tobytes() if is_frozen else id(value)
    return repr(value) if isinstance(value, (int, float, complex, str, np.generic)) else id(value)


def _rebound(dispatcher: Any, values: dict[str, Any]) -> str | None:
    """Numba's own record of a compilation has the object that each name then stood for."""
    for overload in dispatcher.overloads.values():
        for block in getattr(overload.type_annotation, "blocks", {}).values():
            for load in (step.value for step in block.find_insts(ir.Assign)):
                if isinstance(load, (ir.Global, ir.FreeVar)):
                    now = values.get(load.name)
                    if now is not None and _contents(load.value) != _contents(now):
                        return str(load.name)
    return None


def _altered(dispatcher: Any, values: dict[str, Any]) -> str | None:
    """Only the machine code knows what an array or a module held. So compile again, and compare."""
    options = {"targetoptions": dispatcher.targetoptions, "locals": dispatcher.locals}
    for types, overload in list(dispatcher.overloads.items()):
        has_record = hasattr(overload.type_annotation, "blocks")  # Numba's cache keeps none.
        if doubtful := [x for x in values if _is_unrecorded(x, values[x], has_record)]:
            fresh = type(dispatcher)(dispatcher.py_func, **options)
            try:
                fresh.compile(overload.signature)
            except numba.core.errors.NumbaError:
                return " or ".join(doubtful)
            if _constants(fresh.overloads[types]) != _constants(overload):
                return " or ".join(doubtful)
    return None


def _is_unrecorded(name: str, value: Any, has_record: bool) -> bool:
    if isinstance(value, tuple):
        return any(_is_unrecorded(name, item, has_record) for item in value)
    is_fixed = name.partition(".")[0] in ("np", "numpy", "math", "cmath")
    is_known = is_fixed or (has_record and name.isidentifier())
    return isinstance(value, np.ndarray) or (np.isscalar(value) and not is_known)


def _constants(overload: Any) -> set[str]:
    """The arrays and the numbers in LLVM's text, but for the lengths of names, which vary."""
    lines = str(overload.library._get_module_for_linking()).splitlines()
    arrays = {x.partition("=")[2] for x in lines if x.startswith("@.const.array.data")}
    code = [x for x in lines if x.startswith("  ") and " x i8]" not in x]
    return arrays.union(*(_NUMBER.findall(x.partition(";")[0]) for x in code))

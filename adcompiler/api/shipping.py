"""What has to travel with a pickled derivative, because no pickler would send it.

cloudpickle sends the functions of a script or a notebook as bytecode, to a process that may not
have their source. And a rule or marker on a function that goes by name stays behind.
"""

from __future__ import annotations

import copyreg
import functools
import importlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

from adcompiler.custom.markers import NonDifferentiable
from adcompiler.custom.rules import CustomRule
from adcompiler.custom.usage import is_users, overrides_in_use
from adcompiler.dynamic.core.reach import reachable
from adcompiler.errors import CompileError
from adcompiler.frontend import texts
from adcompiler.frontend.functions import CodeTable
from adcompiler.frontend.source import find_definition
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.inputs import COPIED_NAMESPACE
from adcompiler.specialize.core.overrides import Override

_MAIN = "__main__", "__mp_main__"
_CLOUDPICKLES = "cloudpickle", "joblib.externals.cloudpickle"
_sources: CodeTable[tuple[str, str]] = CodeTable()
_received: WeakSet[Override] = WeakSet()


def pack(function: Any) -> dict[str, Any]:
    """Source text by file name, rules and markers, and the modules that declare more rules."""
    # An argument of the derivative may lead to any function of the script.
    script = list(_script_functions())
    modules, sent = set[str](), list[Override]()
    named = [x for x in overrides.registered() if _has_a_name(x.function)]
    for override in overrides_in_use(named, function, script):
        if declaring := _declaring_modules(override):
            modules |= declaring
        else:
            sent.append(override)
    parts = [*reachable([function, *sent], prune=_goes_by_name), *script]
    sources = set(filter(None, map(_source_of, filter(is_users, parts))))
    return {"sources": sorted(sources), "modules": sorted(modules), "overrides": sent}


def unpack(function: Any, luggage: dict[str, Any]) -> None:
    """The overrides have registered themselves by now."""
    for name in luggage["modules"]:
        importlib.import_module(name)
    for file, text in luggage["sources"]:
        texts.receive(file, text)
    # A worker unpickles a fresh copy for each task, and must not compile each.
    for part in reachable([function], prune=_is_local) if luggage["sources"] else ():
        if type(part) is FunctionType:
            part.__code__ = _first_equal(part.__code__, part.__code__.co_filename)
            part.__globals__[COPIED_NAMESPACE] = True


def _source_of(function: FunctionType) -> tuple[str, ...]:
    """The name and text of its file, or nothing."""
    if (source := _sources.get(function.__code__)) is None:
        try:
            file = find_definition(function.__code__, function.__globals__).file
        except (CompileError, RecursionError):
            return ()  # It is refused in the other process, if it is reached.
        source = file.name, texts.definitions_in("\n".join(file.lines))
        _sources[function.__code__] = source
    return source


@functools.lru_cache(maxsize=1024)
def _first_equal(code: CodeType, file: str) -> CodeType:
    return code


def namesake(value: Any) -> Any:
    """What the module and the qualified name of a function or class lead to, if anything."""
    found = sys.modules.get(getattr(value, "__module__", None) or "")
    for name in str(getattr(value, "__qualname__", "<none>")).split("."):
        found = getattr(found, name, None)
    return found


def _is_importable(module: object) -> bool:
    """Whether cloudpickle leaves it to the other process to import a module of this name."""
    if module in _MAIN or not isinstance(module, str) or module not in sys.modules:
        return False
    for pickler in filter(None, map(sys.modules.get, _CLOUDPICKLES)):
        if any(f"{module}.".startswith(f"{x}.") for x in pickler.list_registry_pickle_by_value()):
            return False
    return True


def _goes_by_name(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, ModuleType):
        return _is_importable(value.__name__)
    if kind is not FunctionType and not issubclass(kind, type):
        return False
    return _is_importable(value.__module__) and namesake(value) is not None


def _is_local(value: Any) -> bool:
    """Whether this belongs to a module of this process, and so is no copy."""
    if type(value) is not FunctionType:
        return issubclass(type(value), ModuleType) or _goes_by_name(value)
    module = sys.modules.get(value.__globals__.get("__name__", ""))
    return getattr(module, "__dict__", None) is value.__globals__


def _script_functions() -> Iterator[FunctionType]:
    """The functions and methods that ``__main__`` defines."""
    for value in list(vars(sys.modules["__main__"]).values()):
        is_class = issubclass(type(value), type)
        if (is_class or type(value) is FunctionType) and value.__module__ in _MAIN:
            members = list(vars(value).values()) if is_class else []
            members = [x for x in members if hasattr(type(x), "__get__")]
            found = reachable(members, through_globals=False) if is_class else [value]
            yield from filter(is_users, found)


def _has_a_name(function: Any) -> bool:
    """A function that is sent by value takes its override along, as an attribute."""
    if type(function) is FunctionType:
        return _goes_by_name(function)
    return type(function).__module__ != "ctypes"  # Those cannot be pickled.


def _declaring_modules(override: Override) -> set[str]:
    """The modules whose import declares this rule, which is the only way to send a lambda."""
    rules = filter(None, (override.vjp, override.jvp)) if isinstance(override, CustomRule) else ()
    homes = {
        rule.__module__ if "<locals>" not in getattr(rule, "__qualname__", "<locals>") else ""
        for rule in rules
    }
    return homes if all(map(_is_importable, homes)) else set()


def received_override(function: Any, *rules: Any) -> Override:
    """Register a pickled rule or marker, unless this process has declared one of its own."""
    known = overrides.override_of(function)
    if known is not None and (known not in _received or _reduced(known)[1][1:] == rules):
        return known
    override = CustomRule(function, *rules) if rules else NonDifferentiable(function)
    overrides.register(override)
    _received.add(override)
    return override


def _reduced(override: Override) -> tuple[Any, tuple[Any, ...]]:
    rules = (override.vjp, override.jvp) if isinstance(override, CustomRule) else ()
    return received_override, (override.function, *rules)


copyreg.pickle(CustomRule, _reduced)
copyreg.pickle(NonDifferentiable, _reduced)

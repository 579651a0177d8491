"""Register rules and look them up. ``options`` are the fields of ``Rule``."""

import importlib
import sys
import threading
from collections.abc import Callable, Hashable
from types import BuiltinMethodType, FunctionType
from typing import Any, TypeVar

import numpy as np

from adcompiler_rules.kinds import Composite, Elementwise, Explicit, Function, Linear, Marker, Rule

F = TypeVar("F", bound=Function)

_rules: dict[Hashable, Rule] = {}
_compiled_through: set[Hashable] = set()

# Rule modules, by the library they describe. Each loads once something else imports that library.
_unloaded: dict[str, str] = {}
_loading: set[tuple[str, int]] = set()  # Libraries, each with a thread that is loading its rules.
_ALWAYS_DESCRIBED = "adcompiler", "adcompiler_rules", "numpy", *sys.stdlib_module_names


def key_of(function: Any) -> Hashable:
    """What identifies a function. ``np.add.at`` is a new object on every access."""
    kind = type(function)
    if kind is BuiltinMethodType and isinstance(function.__self__, np.ufunc):
        return function.__self__, function.__name__
    if type(kind.__hash__) is FunctionType:  # No library function's is, and it must not be run.
        return None
    try:
        hash(function)
    except TypeError:  # A ctypes function claims to be hashable, as may a frozen dataclass.
        return None
    key: Hashable = function
    return key


def lookup(function: Any) -> Rule | None:
    key = key_of(function)
    if key not in _rules and not _unloaded.keys().isdisjoint(sys.modules.keys()):
        _load_for_imported_libraries()
    return _rules.get(key)


def registered() -> dict[Hashable, Rule]:
    _load_for_imported_libraries()
    return dict(_rules)


def describe(library: str, module: str) -> None:
    """Name the module that holds the rules for ``library``."""
    _unloaded[library] = module


def _load_for_imported_libraries() -> None:
    """A module stays listed until it has loaded: other threads wait, and interrupts lose none."""
    for library in [name for name in _unloaded.copy() if name in sys.modules]:
        attempt = library, threading.get_ident()
        if attempt not in _loading and (module := _unloaded.get(library)):
            try:
                _loading.add(attempt)
                importlib.import_module(module)
            except (ImportError, AttributeError):  # The library is not the one that it describes.
                _unloaded.pop(library, None)
                raise
            finally:
                _loading.discard(attempt)
            _unloaded.pop(library, None)


def claim(table: dict[Any, Function], key: Hashable, definition: Function, what: str) -> None:
    """Enter a definition that has no rival, so that the order of imports decides nothing.

    It may replace itself, as it does when an import that was interrupted is tried again.
    """
    if _name(table.get(key, definition)) != _name(definition):
        raise ValueError(f"{what} is claimed by {table[key]} and by {definition}")
    table[key] = definition


def _name(definition: Function) -> tuple[Any, ...]:
    return definition.__module__, getattr(definition, "__qualname__", None)


def _is_replacement(function: Any) -> bool:
    """Whether the program has put a function of its own where a library had one."""
    if type(function) is not FunctionType or not _loading:
        return False
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    libraries = {library.partition(".")[0] for library, _ in _loading.copy()}
    return package not in {*libraries, *_ALWAYS_DESCRIBED}


def register(function: Any, rule: Rule) -> None:
    if not _is_replacement(function):
        _rules[key_of(function)] = rule


def constant(*functions: Any, **options: Any) -> None:
    for function in functions:
        register(function, Marker(constant=True, **options))


def pure(*functions: Any, **options: Any) -> None:
    for function in functions:
        register(function, Marker(constant=False, **options))


def elementwise(function: Any, *partials: Function | None, **options: Any) -> None:
    register(function, Elementwise(partials, **options))


def stepwise(*functions: Any, arity: int = 1) -> None:
    """Elementwise functions that are constant between their jumps."""
    for function in functions:
        elementwise(function, *[None] * arity)


def _decorator(functions: tuple[Any, ...], make: Callable[[Function], Rule]) -> Callable[[F], F]:
    def decorate(definition: F) -> F:
        for function in functions:
            register(function, make(definition))
        return definition

    return decorate


def linear(*functions: Any, **options: Any) -> Callable[[F], F]:
    return _decorator(functions, lambda transpose: Linear(transpose, **options))


def composite(*functions: Any, **options: Any) -> Callable[[F], F]:
    return _decorator(functions, lambda definition: Composite(definition, **options))


def vjp_rule(*functions: Any, **options: Any) -> Callable[[F], F]:
    return _decorator(functions, lambda definition: Explicit("vjp", definition, **options))


def jvp_rule(*functions: Any, **options: Any) -> Callable[[F], F]:
    return _decorator(functions, lambda definition: Explicit("jvp", definition, **options))


def compiled_through(*functions: Any) -> None:
    """List functions that are differentiable with no rule of their own. Only listings read this."""
    _compiled_through.update(map(key_of, functions))


def is_compiled_through(function: Any) -> bool:
    _load_for_imported_libraries()
    return key_of(function) in _compiled_through

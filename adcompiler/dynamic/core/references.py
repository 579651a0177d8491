"""What one object refers to, as far as code that is given it could read.

Mostly that is what the garbage collector sees. A function of the user's also refers to the globals
that its bytecode names, and a class to its members. So ``lambda t: RATE * t`` refers to ``RATE``,
but to nothing else in its module. The modules and classes of libraries refer to nothing, since they
keep no differentiated values.
"""

from __future__ import annotations

import builtins
import dis
import gc
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import chain
from types import (
    CodeType,
    FunctionType,
    ModuleType,
)
from typing import Any

import numpy as np

from adcompiler.dynamic.codegen.versions import original_of
from adcompiler.dynamic.core.ledger import Ledger, Run
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects import libraries
from adcompiler.objects.parts import INERT
from adcompiler.specialize.core.requests import Gradient
from adcompiler_rules.arrays import is_device
from adcompiler_rules.callbacks import WRAPPERS

_REFLECTIVE = {"globals", "eval", "exec"}
# Code that uses one of these names can get hold of what nothing that it holds refers to.
_UNBOUNDED = {"__subclasses__", "import_module", "__import__", "exc_info", "f_locals"}
ANYTHING = object()  # What such code is taken to refer to.
_GLOBAL_READS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_names: CodeTable[tuple[set[str], set[str], set[str]]] = CodeTable()


def references_of(
    value: Any, through_globals: bool = True, by_name_only: bool = False
) -> Iterator[object]:
    """``by_name_only`` leaves out the other globals of code that calls ``eval`` or ``globals``."""
    kind = type(value)
    if kind is list or kind is tuple:
        yield from value
    elif kind is dict:  # The collector is not shown the values of an instance's dict.
        try:
            yield from chain.from_iterable(value.items())
        except RuntimeError:  # Another thread has added to it.
            yield from chain.from_iterable(value.copy().items())
    elif kind is FunctionType:
        yield from (value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value))
        if through_globals and not libraries.is_library_file(value.__code__.co_filename):
            yield from _globals_used(value.__code__, value.__globals__, by_name_only)
    elif issubclass(kind, ModuleType):
        if through_globals and not libraries.is_library_module(value):
            yield from namespace_values(vars(value))
    elif issubclass(kind, type):
        if through_globals and not libraries.is_library_class(value):
            yield from (*vars(value).values(), *value.__bases__, kind)
    elif issubclass(kind, Gradient):  # The rest is compiled code, which keeps no data.
        yield getattr(value, "primal", None)  # It has none while it is being unpickled.
    elif kind in WRAPPERS:  # The rest may be a whole compiler.
        yield WRAPPERS[kind].function_of(value)
    elif not (issubclass(kind, (Ledger, Run)) or is_device(value)):
        yield from gc.get_referents(value)
        yield from _hidden_parts(value, kind)


def _hidden_parts(value: Any, kind: type) -> Iterable[object]:
    """The references that the garbage collector is not told of."""
    if issubclass(kind, np.ndarray):
        plain = np.asarray(value)
        if plain.dtype == object and set(map(type, plain.flat)) <= INERT:
            return ()  # A column of text is long, and is passed over far more quickly like this.
        return [plain.tolist()] if plain.dtype.hasobject else ()
    if kind is ContextVar:
        return [value.get(None)]
    if kind is np.flatiter:
        return [value.base]
    if kind is np.nditer:
        return [value.operands]
    if kind is np.broadcast:
        return [value.iters]
    if issubclass(kind, weakref.ref):
        return [weakref.ref.__call__(value)]
    return [referent_of(value)] if kind in weakref.ProxyTypes else ()


def referent_of(proxy: Any) -> Any:
    try:
        return getattr(proxy.__repr__, "__self__", None)
    except ReferenceError:
        return None


def namespace_values(namespace: dict[str, Any]) -> list[object]:
    """Without what Python itself puts there, such as ``__spec__`` and the usual built-ins."""
    items = namespace.copy().items()
    values = [value for name, value in items if not name[:2] == name[-2:] == "__"]
    own = namespace.get("__builtins__")
    return [*values, own] if type(own) is dict and own is not vars(builtins) else values


def _globals_used(
    code: CodeType, namespace: dict[str, Any], by_name_only: bool
) -> Iterator[object]:
    variables, attributes, imports = _names_in(code)
    if not (by_name_only or _REFLECTIVE.isdisjoint(attributes)):
        yield from namespace_values(namespace)
    # A published package uses these to find its own parts, not the values of its caller.
    if not (_UNBOUNDED.isdisjoint(attributes) or libraries.installed_package(code.co_filename)):
        yield ANYTHING
    for value in map(namespace.get, variables):
        yield value
        if isinstance(value, ModuleType):  # Even a library's module can be given an attribute.
            yield from (x for x in map(vars(value).get, attributes) if not callable(x))
    for name in imports:
        yield _imported(name, namespace)


def _names_in(code: CodeType) -> tuple[set[str], set[str], set[str]]:
    """The globals that the code reads, every name that it uses, and the modules it imports."""
    if (names := _names.get(code)) is None:
        parts = list(nested_code(original_of(code)))
        steps = [step for part in parts for step in dis.get_instructions(part)]
        names = _names[code] = (
            {step.argval for step in steps if step.opname in _GLOBAL_READS},
            {name for part in parts for name in part.co_names},
            {step.argval for step in steps if step.opname == "IMPORT_NAME"},
        )
    return names


def _imported(name: str, namespace: dict[str, Any]) -> list[object]:
    """The module of that name, and the top package, from which a relative import starts."""
    package = str(namespace.get("__package__")).partition(".")[0]
    return [sys.modules.get(name), sys.modules.get(package)]

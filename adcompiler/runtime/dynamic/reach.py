"""What code could get hold of, given some values, if it ran uncompiled."""

from __future__ import annotations

import dis
import gc
import sys
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType, TracebackType
from typing import Any

import numpy as np

from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable
from adcompiler.runtime.dynamic import libraries
from adcompiler.runtime.dynamic.ledger import Ledger, Run
from adcompiler.runtime.dynamic.versions import original_of

GLANCE = 500  # How many objects are worth a look, where the only cost of "yes" is to compile.

_INERT = {int, bool, str, bytes, range, type(None), CodeType, FrameType, TracebackType}
_NUMBERS = {float, complex, np.float64, np.float32}
_REFLECTIVE = {"globals", "eval", "exec"}
_GLOBAL_READS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_names: CodeTable[tuple[set[str], set[str], set[str]]] = CodeTable()


def reaches_active(ledger: Ledger, roots: Sequence[object], limit: int | None = None) -> bool:
    """Whether an active value is within reach, or more than ``limit`` objects are."""
    if any(map(ledger.is_active, roots[:2])):
        return True
    count = 0
    for count, value in enumerate(islice(reachable(roots), limit), 1):  # noqa: B007
        if ledger.is_active(value):
            return True
        if isinstance(value, (bytearray, memoryview, np.void)) and any(
            id(level.owner(value)) in level.shadows for level in ledger.outwards()
        ):
            return True
        if isinstance(value, Ledger) and value.outer is not None:  # A pullback's tape is active.
            return True
        if type(value) is GeneratorType and _reads_replaced(ledger, value):
            return True
    return count == limit


def _reads_replaced(ledger: Ledger, generator: object) -> bool:
    """A generator made before the call holds the arguments themselves, not their copies."""
    replaced = ledger.run_state.replaced
    parts = reachable([generator], through_globals=False) if replaced else ()
    return any(id(part) in replaced for part in parts)


def reachable(roots: Iterable[object], through_globals: bool = True) -> Iterator[Any]:
    """The roots and all that they lead to, nearest first."""
    pending: deque[Iterable[object]] = deque([roots])
    seen: dict[int, object] = {}
    while pending:
        for value in pending.popleft():
            if type(value) in _NUMBERS:
                yield value
            elif type(value) not in _INERT and id(value) not in seen:
                seen[id(value)] = value
                yield value
                pending.append(_parts(value, through_globals))


def _parts(value: Any, through_globals: bool) -> Iterator[object]:
    kind = type(value)
    if kind is list or kind is tuple:
        yield from value
    elif kind is dict:  # The collector is not shown the values of an instance's dict.
        yield from chain.from_iterable(value.items())
    elif kind is FunctionType:
        yield from (value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value))
        if through_globals and not libraries.is_library_file(value.__code__.co_filename):
            yield from _globals_used(value.__code__, value.__globals__)
    elif issubclass(kind, ModuleType):
        if through_globals and not libraries.is_library_module(value):
            yield from namespace_values(vars(value))
    elif issubclass(kind, type):
        if through_globals and not libraries.is_library_class(value):
            yield from (*vars(value).values(), *value.__bases__, kind)
    elif not issubclass(kind, (Ledger, Run)):
        yield from gc.get_referents(value)
        yield from _hidden_parts(value, kind)


def _hidden_parts(value: Any, kind: type) -> Iterable[object]:
    """The references that the garbage collector is not told of."""
    if issubclass(kind, np.ndarray):
        return [np.ndarray.tolist(value)] if value.dtype.hasobject else ()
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
    return [value for name, value in namespace.items() if not name.startswith("__")]


def _globals_used(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    variables, attributes, imports = _names_in(code)
    if not _REFLECTIVE.isdisjoint(attributes):
        yield from namespace_values(namespace)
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

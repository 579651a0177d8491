"""The census: every object that the globals and classes of installed packages lead to.

That is tens of thousands of objects, so escape analysis cannot search them at each call. It need
not, because they hold no active value when a derivative begins, and one gets there only by a store.
``barrier.py`` reports the stores that might put one there, and only then is the census refreshed.

A refresh asks the garbage collector for the references of all the mutable members at once, compares
their addresses with last time's, and walks only what is new. So it also finds the links that
uncompiled code has made unseen. Take::

    context = package.push_context()  # Uncompiled. It appends a new object to a global stack.
    context.rate = x                  # The barrier cannot rule out that others see this object.
    package.simulate()                # A refresh finds the longer stack, the context, and x.

The census lasts from call to call, and is taken anew when it has doubled in size.
"""

from __future__ import annotations

import builtins
import dis
import gc
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adcompiler.compiling import fork_safe
from adcompiler.frontend.bytecode import nested_code
from adcompiler.objects import libraries
from adcompiler.objects.memory import owner_of
from adcompiler.objects.parts import FLOATS, INERT, Parts, traverse

CHUNK = 256  # How many members are compared, and walked again, together.
_SMALL = 20_000  # A census of fewer objects is not worth taking anew.
_BYTES_PER_OBJECT = 1000  # How much of an array counts as one, since members are kept alive.
_FIXED = {tuple, frozenset, FunctionType, MethodType, property, classmethod, staticmethod}
_HAS_REFERENCES = 1 << 14  # The flag of a class that takes part in garbage collection.
_CODE = type, ModuleType
_IMPORT = dis.opmap["IMPORT_NAME"]

_lock = fork_safe(threading.RLock())


class References:
    """What some objects referred to when they were last looked at."""

    def __init__(self) -> None:
        self.holders: list[object] = []
        self._found = np.empty(0, object)

    def have_changed(self) -> bool:
        now = gc.get_referents(*self.holders)
        # The bytes of an array of objects are addresses, so no ``__eq__`` of the user's runs.
        before, self._found = self._found, np.fromiter(now, object, len(now))
        return before.tobytes() != self._found.tobytes()


class Census:
    """``parts`` gives what one object refers to, as the exact search sees it."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.members: dict[int, object] = {}
        self.log: list[object] = []  # The members and their floats, in the order of discovery.
        self.owners: set[int] = set()  # The ids of what holds the memory of the arrays.
        self._chunks = [References()]
        self._opaque: list[object] = []  # Those with parts that the collector is not shown.
        self._weak: list[object] = []
        self._left_out: dict[int, object] = {}
        self._importable: set[str] = set()  # The names in installed code that imports.
        self._sizes = 0, 0  # Of the log and of ``sys.modules``, when imports were last walked.
        self._bytes = self._first_size = 0

    def has_doubled(self) -> bool:
        """Since the first time that this was asked. Much of it may then be garbage."""
        size = len(self.log) + self._bytes // _BYTES_PER_OBJECT
        self._first_size = self._first_size or size
        return size > max(2 * self._first_size, _SMALL)

    def add(self, root: object) -> None:
        with _lock:
            size = len(self.log)
            self._walk([root])
            if len(self.log) != size:
                self._walk_imports()

    def refresh(self) -> None:
        with _lock:
            for chunk in self._chunks:
                if chunk.have_changed():
                    self._walk(self._parts_of(chunk.holders))
            self._walk(self._parts_of(self._opaque))
            if self._sizes != (len(self.log), len(sys.modules)):
                self._walk_imports()

    def weakly_held(self) -> Iterator[object]:
        """What lies behind weak references. It is no member, since members are kept alive."""

        def is_member(value: object) -> bool:
            if id(value) in self.members or id(value) in self._left_out:
                return True
            if is_code := issubclass(type(value), _CODE):
                self.add(value)
            return is_code

        return traverse(self._parts_of(self._weak), self._parts, is_member)

    def _parts_of(self, members: list[object]) -> list[object]:
        return [part for member in members for part in self._parts(member)]

    def _walk_imports(self) -> None:
        """Add the modules that an ``import`` inside a function may give, once they are loaded."""
        while loaded := self._importable & sys.modules.keys():
            self._importable -= loaded
            self._walk(map(sys.modules.get, loaded))
        self._sizes = len(self.log), len(sys.modules)

    def _walk(self, roots: Iterable[object]) -> None:
        members, pending = self.members, list(roots)
        while pending:
            value = pending.pop()
            if (kind := type(value)) in FLOATS:
                self.log.append(value)
            elif kind in INERT or id(value) in members or id(value) in self._left_out:
                continue
            elif _is_left_out(value):
                self._left_out[id(value)] = value
            else:
                members[id(value)] = value
                self.log.append(value)
                pending += self._enter(value, kind)

    def _enter(self, value: Any, kind: type) -> Iterable[object]:
        """Arrange to notice a change in a new member, and give its parts."""
        if kind is FunctionType:
            return self._enter_function(value)
        if issubclass(kind, ModuleType):
            return [vars(value)]
        if issubclass(kind, type):
            return [*gc.get_referents(vars(value)), *value.__bases__, kind]  # Its dict comes first.
        if issubclass(kind, weakref.ref) or kind in weakref.ProxyTypes:
            parts = list(self._parts(value))
            if all(issubclass(type(part), _CODE) for part in parts):
                return parts
            self._weak.append(value)
            return ()
        parts = list(self._parts(value))
        if issubclass(kind, np.ndarray):
            self.owners.add(id(owner_of(value, ())))
            self._bytes += (plain := np.asarray(value)).nbytes
            self._opaque += [value] if plain.dtype.hasobject else []
        if kind is ContextVar:
            self._opaque.append(value)
        if kind not in _FIXED and kind.__flags__ & _HAS_REFERENCES:
            if len(self._chunks[-1].holders) == CHUNK:
                self._chunks.append(References())
            self._chunks[-1].holders.append(value)
        return parts

    def _enter_function(self, function: FunctionType) -> Iterable[object]:
        code = function.__code__
        if libraries.is_library_file(code.co_filename):
            return self._parts(function)
        is_generated = code.co_filename.startswith("<") and "__spec__" not in function.__globals__
        if not (is_generated or libraries.is_installed_function(function)):
            self._opaque.append(function)  # Only the globals that it names count.
            return self._parts(function)
        for part in nested_code(code):
            if _IMPORT in part.co_code[::2]:
                self._importable.update(x for x in part.co_names if x != "__main__")
        self._importable.add(str(function.__globals__.get("__package__")).partition(".")[0])
        own = function.__closure__, function.__defaults__, function.__kwdefaults__
        return *own, vars(function), function.__globals__


def _is_left_out(value: object) -> bool:
    """A library's namespaces, and the import system, which leads to every module there is."""
    if issubclass(type(value), _CODE):
        return libraries.is_library_namespace(value)
    return value is sys.modules or value is vars(builtins) or type(value) is ModuleSpec

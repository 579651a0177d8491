"""Prove from its source that a function of the user's is a reader, so that it can stay as Python.

Programs build meshes, parse specifications and search graphs with sets, heaps and texts, none of
which needs a type. Such a function is *pure* if it assigns no global, changes only objects of its
own making (``ownership.py``), and names only readers, plain data and other pure functions. Guards
then keep those names as they were. Whatever is in doubt counts against it.
"""

from __future__ import annotations

import bisect
import builtins
import functools
import heapq
import inspect
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler import frontend
from adcompiler.errors import CompileError
from adcompiler.ir import surface as s
from adcompiler.objects import libraries
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.inputs import CACHE, Inputs
from adcompiler.specialize.core.residual.data import has_no_code, is_from_library, is_plain_data
from adcompiler.specialize.core.residual.ownership import Ownership
from adcompiler_rules import readers

MAX_FUNCTIONS = 30
# Not readers by themselves, since they call functions or advance iterators. Here those are its own.
_ON_ITS_OWN = (
    *(zip, enumerate, map, filter, reversed, iter, next, functools.reduce, functools.partial),
    *(itertools.count, itertools.cycle, itertools.repeat, heapq.nsmallest, heapq.nlargest),
)
_CHANGES_FIRST = (
    *(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop),
    *(bisect.insort_left, bisect.insort_right, np.fill_diagonal),
)
_ADDS_ITEM = "append", "add", "appendleft", "setdefault"
_REFUSED = s.With, s.Unsupported


class _ImpureError(Exception):
    pass


class Purity:
    """``data`` are the globals and cells that the function reads, if it ``is_pure``."""

    def __init__(self, function: Source) -> None:
        self.data: list[Source] = []
        self.always_ends = True
        self._definitions: dict[Source, None] = {}
        self._functions: list[Any] = []
        try:
            self._require_pure(function)
            self.is_pure = not self._functions[0].__code__.co_flags & inspect.CO_GENERATOR
        except (_ImpureError, CompileError):
            self.is_pure = False

    def guard(self, inputs: Inputs) -> None:
        for source in self._definitions:
            inputs.guards.require("{} is {}", source, source.example)
        for function in self._functions:
            inputs.guards.require("{}.__code__ is {}", function, function.__code__)
        for source in self.data:
            inputs.guards.require("type({}) is {}", source, type(source.example))

    def _require_pure(self, source: Source) -> None:
        self._definitions[source] = None
        if type(source.example) is CACHE:
            source = source.attribute("__wrapped__")
        function = source.example
        _require(inspect.isfunction(function) and overrides.override_of(function) is None)
        if function in self._functions:
            self.always_ends = False
            return
        self._functions.append(function)
        _require(len(self._functions) <= MAX_FUNCTIONS)
        for name in "__defaults__", "__kwdefaults__":
            self.require_harmless(Source.of(function).attribute(name))
        _Body(self, function).check()

    def require_harmless(self, source: Source, count: int = 1) -> None:
        """For an object that the code names. A function is given ``count`` arguments."""
        value = source.example
        if type(value) is CACHE or (inspect.isfunction(value) and not is_from_library(value)):
            self._require_pure(source)
        elif inspect.isroutine(value) or isinstance(value, (type, np.ufunc)):
            _require(_is_harmless_callable(value, count))
            self._definitions[source] = None
        else:
            _require(is_plain_data([value]))
            self.data.append(source)

    def note(self, definition: Source) -> None:
        self._definitions[definition] = None


class _Body:
    """One function, with those that are defined inside it."""

    def __init__(self, purity: Purity, function: types.FunctionType) -> None:
        self._purity, self._function = purity, function
        self._ownership = Ownership(lambda node: (x := self._source_of(node)) and x.example)
        self._own: frozenset[str] = frozenset()

    def check(self) -> None:
        self._check_function(frontend.lower_function(self._function))
        _require(self._ownership.holds())

    def _check_function(self, function: s.Function) -> None:
        code, outer, nodes = function.code, self._own, list(s.walk(function.body))
        targets = s.walk([node.target for node in nodes if isinstance(node, s.Clause)])
        self._own |= function.local_names
        in_clauses = {x.name for x in targets if isinstance(x, s.Name)} - self._own
        _require(not any(name in code.co_names or name in code.co_freevars for name in in_clauses))
        self._own |= in_clauses
        count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & 12).bit_count()
        for name in code.co_varnames[:count]:
            self._ownership.bind(s.Name(name, position=function.position), None)
        settled: set[s.Node] = set()
        for node in nodes:
            if node not in settled:
                settled.update(self._check(node))
        self._own = outer

    def _source_of(self, node: s.Expr) -> Source | None:
        """For a variable that is not the function's own, or an attribute of a module."""
        if isinstance(node, s.Constant):
            return Source.of(node.value)
        if isinstance(node, s.Attribute):
            owner = self._source_of(node.owner)
            if owner is None or not isinstance(owner.example, (types.ModuleType, type)):
                return None
            _require(hasattr(owner.example, node.name))
            self._purity.note(owner)
            return owner.attribute(node.name)
        if not isinstance(node, s.Name) or node.name in self._own:
            return None
        function = self._function
        if node.name in (free := function.__code__.co_freevars):
            cell = Source.of(function).attribute("__closure__").item(free.index(node.name))
            self._purity.data.append(cell)
            try:
                return cell.attribute("cell_contents")
            except ValueError:
                raise _ImpureError from None
        namespace = function.__globals__ if node.name in function.__globals__ else vars(builtins)
        _require(node.name in namespace)
        return Source.of(namespace).item(node.name)

    def _check(self, node: s.Node) -> Iterable[s.Node]:
        """Gives the nodes inside it that need no check of their own."""
        _require(not isinstance(node, _REFUSED))
        if isinstance(node, s.Call):
            return self._check_call(node)
        if isinstance(node, s.Expr) and (source := self._source_of(node)) is not None:
            self._purity.require_harmless(source)
            return s.walk(node)
        if isinstance(node, s.Attribute) and readers.names_an_effect(node.name):
            self._ownership.change(node.owner)
        elif isinstance(node, s.Closure):
            self._check_function(frontend.lower(node.code, self._function.__globals__))
        elif isinstance(node, s.Update):
            self._require_own([node.target])
            self._ownership.change(node.target)
        elif isinstance(node, s.While):
            self._purity.always_ends = False
        for target, value in _bindings(node):
            self._require_own([target])
            self._ownership.bind(target, value)
        return ()

    def _check_call(self, call: s.Call) -> Iterable[s.Node]:
        _require(not any(name is None or readers.writes_by(name) for name, _ in call.keywords))
        if (callee := self._source_of(call.callee)) is None:
            if isinstance(call.callee, s.Attribute) and call.callee.name in _ADDS_ITEM:
                self._ownership.change(call.callee.owner, call.args[-1:])
                return [call.callee]
            return ()
        if libraries.is_among(callee.example, _CHANGES_FIRST) and call.args:
            self._purity.note(callee)
            self._ownership.change(call.args[0], call.args[1:])
        else:
            is_spread = any(isinstance(x, s.Starred) for x in call.args)
            self._purity.require_harmless(callee, len(call.args) + 8 * is_spread)
        return s.walk(call.callee)

    def _require_own(self, targets: list[s.Expr]) -> None:
        for target in targets:
            if isinstance(target, (s.Display, s.Starred)):
                self._require_own(target.items if isinstance(target, s.Display) else [target.value])
            _require(not isinstance(target, s.Name) or target.name in self._own)


def _bindings(node: s.Node) -> Iterator[tuple[s.Expr, s.Expr | None]]:
    match node:
        case s.Assign():
            yield from ((target, node.value) for target in node.targets[:1])
            yield from ((target, None) for target in node.targets if len(node.targets) > 1)
        case s.For() | s.Clause() | s.Delete():
            yield node.target, None
        case s.Named() | s.Handler() if node.name is not None:
            yield s.Name(node.name, position=node.position), None


def _require(condition: object) -> None:
    if not condition:
        raise _ImpureError


def _is_harmless_callable(value: Any, count: int) -> bool:
    if not is_from_library(value):
        return isinstance(value, type) and has_no_code(value)
    if libraries.is_among(value, _ON_ITS_OWN):
        return True
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    return value is not getattr and readers.is_reader(value, count, ())

"""Values from outside the call: arguments, globals, cells and whatever is reached through them.

Each is read when the code first needs it. Data becomes a parameter of the typed function, never a
constant in it, and every assumption becomes a guard.
"""

from __future__ import annotations

import enum
import inspect
import logging
import re
import sys
import types
from collections import ChainMap
from collections.abc import Hashable
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const, Var
from adcompiler.ir.types import List, Numeric, Opaque, Type, is_reference, is_unranked, type_of
from adcompiler.objects import libraries
from adcompiler.originals import is_copy, original_namespace
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.classes import (
    DICT_BASES,
    extends_dict,
    is_named_tuple,
    is_plain_class,
    slot_names,
)
from adcompiler.specialize.core.device import Twins
from adcompiler.specialize.core.guards import ABSENT, Guards, Source, class_attribute
from adcompiler.specialize.core.hints import (
    AS_PYTHON,
    FIXED_LENGTHS,
    UNROLLED_OBJECTS,
    AppendOnly,
    Hints,
)
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.list_types import common_list
from adcompiler.specialize.core.placeholders import OpenDict, Placeholder
from adcompiler.specialize.core.requests import Gradient, GradientOf
from adcompiler.specialize.core.values import (
    ITEMS,
    UNBOUND,
    Bound,
    Closure,
    Compound,
    Contents,
    Definition,
    Range,
    Record,
    SliceOf,
    Tuple,
    Value,
    constant,
)
from adcompiler_rules.arrays import is_plain_array
from adcompiler_rules.callbacks import is_from_python, wrapper_of
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.registry import lookup

MAX_FLATTENED = 64  # Longer tuples, dicts and lists of unlike items stay opaque.
MAX_PATH = 100  # Each step on the way to a value costs a guard, and time for all later steps.
MAX_FIXED = 16  # Up to this length, a list of like items is flattened as a last resort.
MAX_OBJECTS = 4  # A longer list of objects is looped over, if lines may be left as Python.
# The globals of an unpickled function hold this key. The next copy will have others like them.
COPIED_NAMESPACE = "__adcompiler_copy__"

_DEFAULTS = "__defaults__", "__kwdefaults__"
CACHE = type(cache(len))
_TEXTS = str, bytes, np.str_, np.bytes_  # A subclass may have state of its own.
_STRUCTURED = tuple, list, dict, slice, range, np.number, complex, enum.Enum
_COMPARED_BY_IDENTITY = (
    *(bool, type, type(None), type(...), type(NotImplemented), enum.Enum, logging.Logger),
    *(types.ModuleType, np.ufunc, types.MethodDescriptorType, types.WrapperDescriptorType),
)


class Partial(Compound):
    """A callable, its positional arguments, and those of the keywords in ``tag``."""


class Memoized(Compound):
    """An ``lru_cache`` function as an opaque object, and what it wraps. ``tag`` is its name."""


def is_library(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a library's module, whose numbers are constants."""
    name = str(namespace.get("__name__"))
    module = sys.modules.get(name)
    is_genuine = getattr(module, "__dict__", None) is namespace or is_copy(namespace)
    return name.partition(".")[0] in libraries.CONSTANT and is_genuine


def _list_holding(row: object) -> List | None:
    columns = tuple(map(type_of, row if type(row) is tuple and len(row) > 1 else [row]))
    return List(columns) if all(isinstance(x, Numeric) for x in columns) else None


def _has_structure(item: object) -> bool:
    """Whether typed code can know more of it than its class."""
    return item is None or isinstance(item, _STRUCTURED) or is_plain_class(type(item), True)


def _is_literal(key: object) -> bool:
    return all(map(_is_literal, key)) if type(key) is tuple else type(key) in (str, int)


def _is_member(key: object) -> bool:
    return isinstance(key, enum.Enum) and type(key).__eq__ is object.__eq__


def _is_number(key: object) -> bool:
    return type(key) is float and key == key


class Inputs:
    def __init__(self, hints: Hints) -> None:
        self.hints = hints
        self.guards = Guards()
        self.leaves: dict[Var, Source] = {}
        self.argument_names: tuple[str, ...] = ()
        self.variables: list[Source] = []  # The arguments that are differentiated.
        self.records: list[Record] = []
        self.has_assumptions = False  # Whether typing may still narrow a placeholder.
        self.twins = Twins(self.guards, self.leaves)
        self._values: dict[Source, Value] = {}
        self._slots: dict[tuple[Record, Hashable], Value] = {}
        self._handles: dict[Source, Var] = {}
        self._modules: dict[int, Record] = {}
        self.is_just_in_time = False  # Whether its guards will run, and in this process.
        self._copied: dict[int, Source] = {}

    def admit(self, source: Source) -> Value:
        if source not in self._values:
            if sum(1 for _ in source.ancestry()) > MAX_PATH:
                raise UntypableError("it follows a long chain of objects")
            self._values[source] = self._classify(source)
        return self._values[source]

    def source_of(self, value: Value) -> Source | None:
        """Where a parameter of the typed function comes from."""
        return self.leaves.get(value) if isinstance(value, Var) else None

    def handle(self, source: Source) -> Var:
        """The outside object itself, to be stored into or handed back."""
        if source not in self._handles:
            self._handles[source] = self._leaf(source, Opaque(type(source.example)))
        return self._handles[source]

    def global_value(self, namespace: dict[str, Any], name: str, by_user: bool) -> Value:
        """A module's variable, or ``UNBOUND``. Rules mean a library's as they find it."""
        is_fixed = is_library(namespace)
        if is_fixed and not by_user:
            known = ChainMap(original_namespace(namespace), namespace)
            return constant(known[name]) if name in known else UNBOUND
        if name not in namespace:
            self.guards.require("{} not in {}", name, self._namespace(namespace))
            return UNBOUND
        source = self._namespace(namespace).item(name)
        if is_fixed and not isinstance(source.example, (list, dict, np.ndarray)):
            self.guards.require("{} is {}", source, source.example)
            return constant(source.example)
        return self.admit(source)

    def module(self, namespace: dict[str, Any]) -> Record:
        """The record whose slots are those variables of a module that typed code assigns."""
        if id(namespace) not in self._modules:
            source = self._namespace(namespace)
            self._modules[id(namespace)] = Record(types.ModuleType, source, born=-1)
        return self._modules[id(namespace)]

    def class_record(self, kind: type) -> Record:
        """Likewise for the attributes of a class."""
        return self._modules.setdefault(id(kind), Record(type, Source.of(kind), born=-1))

    def _namespace(self, namespace: dict[str, Any]) -> Source:
        return self._copied.get(id(namespace)) or Source.of(namespace)

    def _leaf(self, source: Source, type_: Type) -> Var:
        self.guards.require_type(source, type_)
        var = Var(type_, self.name_of(source))
        self.leaves[var] = source
        return var

    def _record(self, source: Source) -> Record:
        self.guards.require("type({}) is {}", source, type(source.example))
        self.guards.require_class(type(source.example))
        self.records.append(Record(type(source.example), source, born=-1))
        return self.records[-1]

    def _parts(self, source: Source, *names: str) -> tuple[Value, ...]:
        self.guards.require("type({}) is {}", source, type(source.example))
        return tuple(self.admit(source.attribute(name)) for name in names)

    def _items(self, source: Source, first: int = 0) -> tuple[Value, ...]:
        size, kind = len(source.example), type(source.example)
        self.guards.require("type({0}) is {1} and len({0}) == {2}", source, kind, size)
        return tuple(self.admit(source.item(place)) for place in range(first, size))

    def _classify(self, source: Source) -> Value:
        value, kind = source.example, type(source.example)
        pinned = self.hints.is_pinned(source)
        if kind is Placeholder:
            return self._placeholder(source, pinned)
        if kind is OpenDict:
            self.records.append(Record(dict, source, born=-1))
            return self.records[-1]
        if (twin := self.twins.admit(source)) is not None:
            return twin
        is_pinned_integer = pinned and isinstance(value, int | np.integer)
        if kind in _TEXTS or isinstance(value, np.dtype) or is_pinned_integer:
            self.guards.require("type({0}) is {1} and {0} == {2}", source, kind, value)
            return Const(value)
        if is_from_python(value):  # What its function reads is hidden.
            return self.handle(source)
        if isinstance(value, _COMPARED_BY_IDENTITY) or value is ABSENT:
            self.guards.require("{} is {}", source, value)
            return Const(value)
        if isinstance(type_of(value), Numeric):
            return self._leaf(source, type_of(value))
        if callable(value) and (found := self._callable(source)) is not None:
            return found
        if AppendOnly(source) in self.hints.last_resorts:
            return self.handle(source)
        if kind is list:
            pinned |= FIXED_LENGTHS in self.hints.last_resorts and len(value) <= MAX_FIXED
            kinds = [*dict.fromkeys(map(_list_holding, value))]
            kinds += [self.hints.lists[source]] if source in self.hints.lists else []
            if not pinned and (common := common_list(kinds)):
                return self._leaf(source, common)
        if kind in (list, tuple) and self._is_looped_over(source):
            return self.handle(source)
        if kind in (list, dict, set, frozenset) and len(value) <= MAX_FLATTENED:
            if kind is list or self._has_known_keys(value):
                return self._record(source)
        elif (kind is tuple or is_named_tuple(kind)) and len(value) <= MAX_FLATTENED:
            if kind.__dictoffset__ and vars(value):
                return self.handle(source)
            items = self._items(source)
            if kind.__dictoffset__:
                self.guards.require("not {}.__dict__", source)
            return Tuple(items, kind)
        elif extends_dict(kind) and self._can_read_items(source):
            (record := self._record(source)).frozen = True
            return record
        elif kind in (slice, range):
            bounds = self._parts(source, "start", "stop", "step")
            return SliceOf(bounds) if kind is slice else Range(bounds)
        elif is_plain_class(
            kind, AS_PYTHON in self.hints.last_resorts and not self.is_in_variable(source)
        ):
            return self._record(source)
        return self.handle(source)

    def _can_read_items(self, source: Source) -> bool:
        """Of a subclass of dict, whose own code no guard may run. Constants can stay Python."""
        value, kind = source.example, type(source.example)
        readers = (
            class_attribute(kind, f"__{x}__") for x in ("getitem", "iter", "contains", "len")
        )
        if any(getattr(x, "__objclass__", None) not in DICT_BASES for x in readers):
            return False
        is_needed = AS_PYTHON not in self.hints.last_resorts or self.is_in_variable(source)
        return is_needed and len(value) <= MAX_FLATTENED and self._has_known_keys(value)

    def _is_looped_over(self, source: Source) -> bool:
        """Whether to keep a sequence opaque, so that the code for its items is written once."""
        items = source.example
        if AS_PYTHON not in self.hints.last_resorts or not items:
            return False
        if len(items) <= MAX_OBJECTS and any(map(_has_structure, items)):
            return False
        if any(isinstance(x, (*_TEXTS, int, float, np.ndarray)) or callable(x) for x in items):
            return False
        return not (self.is_in_variable(source) or self.hints.allows(UNROLLED_OBJECTS))

    def is_in_variable(self, source: Source) -> bool:
        return any(step in self.variables for step in source.ancestry())

    def _has_known_keys(self, value: Any) -> bool:
        """A set's order, and a member of an enumeration, mean nothing to another process."""
        if self.is_just_in_time:
            return all(_is_literal(key) or _is_member(key) or _is_number(key) for key in value)
        return isinstance(value, dict) and all(map(_is_literal, value))

    def _placeholder(self, source: Source, pinned: bool) -> Value:
        if pinned or source.example.fixed:
            return constant(source.example.fix(self.name_of(source)))
        self.has_assumptions |= source.example.assumed or is_unranked(source.example.type)
        var = Var(source.example.type, self.name_of(source))
        self.leaves[var] = source
        return var

    def _callable(self, source: Source) -> Value | None:
        value = source.example
        receiver = getattr(value, "__self__", None) if inspect.isroutine(value) else None
        if (override := overrides.override_of(value)) is not None:
            self.guards.require("{}({}) is {}", overrides.override_of, source, override)
            return Const(value)
        is_replaced = inspect.isfunction(value) and polyfill_of(value, Use.TYPED)
        if is_replaced or lookup(value) is not None or find_intrinsic(value) is not None:
            self.guards.require("{} == {}" if receiver is not None else "{} is {}", source, value)
            return Const(value)
        if isinstance(value, types.FunctionType):
            # Defaults are read at once, so a function that is among its own stays opaque there.
            holders = (x.parent for x in source.ancestry() if x.step in _DEFAULTS)
            is_cyclic = any(x is not None and x.example is value for x in holders)
            return self.handle(source) if is_cyclic else self.closure(source)
        if type(value) is CACHE and inspect.isfunction(getattr(value, "__wrapped__", None)):
            parts = self.handle(source), self.admit(source.attribute("__wrapped__"))
            return Memoized(parts, value.__wrapped__.__name__)
        if (wrapper := wrapper_of(value)) is not None:
            settings = wrapper.settings(value)
            condition = "type({0}) is {1} and {2}({0}) == {3}"
            self.guards.require(condition, source, type(value), wrapper.settings, settings)
            wrapped = self.admit(reduce(Source.attribute, wrapper.path, source))
            return Partial((Const(wrapper.definition), Tuple((wrapped, constant(settings)))), ())
        if isinstance(value, types.MethodType):
            return Bound(self._parts(source, "__func__", "__self__"))
        if isinstance(value, Gradient):
            primal = self._parts(source, "primal")
            self.guards.require("{}.request == {}", source, value.request)
            return GradientOf(primal, value.request)
        if type(value) is partial:
            function, args = self._parts(source, "func", "args")
            names, keywords = tuple(value.keywords), source.attribute("keywords")
            self.guards.require("tuple({}) == {}", keywords, names)
            values = (self.admit(keywords.item(name)) for name in names)
            return Partial((function, args, *values), names)
        if isinstance(value, types.BuiltinMethodType) and not inspect.ismodule(receiver):
            method = getattr(type(receiver), value.__name__, None)
            if isinstance(method, types.MethodDescriptorType):
                (owner,) = self._parts(source, "__self__")
                self.guards.require("{}.__name__ == {}", source, value.__name__)
                return Bound((Const(method), owner))
        if inspect.isroutine(value) or type(value) is type(np.sum):
            self.guards.require("{} == {}", source, value)
            return Const(value)
        return None

    def closure(self, source: Source) -> Closure:
        """A Python function. Guards see only its code, so a fresh closure over it matches too."""
        function = source.example
        code, namespace = function.__code__, function.__globals__
        fixed = source.parent is None and source.access == "object" and is_library(namespace)
        if fixed:
            defaults = [*map(constant, function.__defaults__ or ())]
            defaults += map(constant, (function.__kwdefaults__ or {}).values())
        else:
            condition = "{0}.__code__ is {1} and {0}.__globals__ is {2} and type({0}) is {3}"
            if self.is_just_in_time and COPIED_NAMESPACE in namespace:
                self._copied.setdefault(id(namespace), source.attribute("__globals__"))
            self.guards.require(
                condition, source, code, self._namespace(namespace), types.FunctionType
            )
            if overrides.may_be_overridden(code) and source.access != "object":
                self.guards.require("{}({}) is None", overrides.override_of, source)
            defaults = self._defaults(source)
        cells = [
            self._cell(source.attribute("__closure__").item(place), fixed)
            for place in range(len(code.co_freevars))
        ]
        slots = tuple((cell, "cell_contents") for cell in cells)
        keywords = tuple(function.__kwdefaults__ or ())
        return Closure(
            tuple(defaults), Definition(code, slots, keywords, namespace, function, source)
        )

    def _defaults(self, source: Source) -> list[Value]:
        defaults: list[Value] = []
        if source.example.__defaults__:  # Python ignores any that come before the first parameter.
            given, count = source.attribute("__defaults__"), source.example.__code__.co_argcount
            defaults += self._items(given, first=max(len(given.example) - count, 0))
        if names := tuple(source.example.__kwdefaults__ or ()):
            defaults += [self.admit(source.attribute("__kwdefaults__").item(x)) for x in names]
        return defaults

    def _cell(self, source: Source, fixed: bool) -> Record:
        """A ``fixed`` cell belongs to a library, so what it holds is a constant."""
        if fixed:
            record = Record(types.CellType, source, born=-1)
            self._slots[record, "cell_contents"] = constant(source.example.cell_contents)
            return record
        if source not in self._values:
            self._values[source] = self._record(source)
        cell = self._values[source]
        assert isinstance(cell, Record)
        return cell

    def load(self, record: Record, key: Hashable) -> Value:
        """What a slot of an outside record holds on entry."""
        assert record.source is not None
        if record.kind is types.ModuleType:
            return self.global_value(record.source.example, str(key), by_user=True)
        if record.kind is type:
            return self.admit(record.source.class_attribute(str(key)))
        if (record, key) not in self._slots:
            self._slots[record, key] = self._load(record.source, key, record.kind)
        return self._slots[record, key]

    def _load(self, source: Source, key: Any, kind: type) -> Value:
        value = source.example
        if type(value) is list:
            return Tuple(self._items(source))
        if type(value) is OpenDict and not value.closed:
            if key is Contents:
                raise UntypableError(
                    f"the signature does not give the keys of {self.name_of(source)}"
                )
            return self.admit(source.item(key))
        if kind in (dict, set, frozenset):
            self.guards.require("tuple({}) == {}", source, tuple(value))
            if not all(isinstance(name, (str, enum.Enum)) for name in value):  # 1 == 1.0 == True
                self.guards.require("repr(tuple({})) == {}", source, repr(tuple(value)))
            if key is Contents:
                return constant(tuple(value))
            if key not in value:
                return UNBOUND
            return self.admit(source.item(key)) if isinstance(value, dict) else constant(key)
        if key is ITEMS:  # Its stores would go through the subclass's own code again.
            return Record(dict, source, frozen=True, born=-1)
        own = vars(value) if kind.__dictoffset__ else {}
        slots = slot_names(kind)
        if key is Contents:
            if kind.__dictoffset__:
                self.guards.require("tuple({}.__dict__) == {}", source, tuple(own))
            filled = [name for name in slots if self._load(source, name, kind) is not UNBOUND]
            return constant((*own, *filled, *([ITEMS] if extends_dict(kind) else [])))
        if key not in slots and not isinstance(value, types.CellType):
            if kind.__dictoffset__:
                self.guards.require(
                    f"{{}} {'' if key in own else 'not '}in {{}}.__dict__", key, source
                )
            return self.admit(source.attribute(key)) if key in own else UNBOUND
        try:
            return self.admit(source.attribute(key))
        except (AttributeError, ValueError):
            raise UntypableError(f"{key} has no value yet") from None

    def mutable_data(self) -> tuple[set[int], set[tuple[int, str]]]:
        """The ids of the objects whose contents were read, and the module variables that were."""
        read = [record.source for record, _ in self._slots if record.source is not None]
        read += [source for var, source in self.leaves.items() if is_reference(var.type)]
        values = [source.example for source in read]
        bases = [x.base for x in values if is_plain_array(x) and x.base is not None]
        names = {(id(x.parent.example), x.step) for x in self._values if x.parent is not None}
        return set(map(id, values + bases)), names

    def namespaces(self) -> list[Source]:
        """The modules' dicts from which variables were read."""
        owners = dict.fromkeys(source.parent for source in self._values)
        known = [x for x in owners if x and x.access == "object" and type(x.example) is dict]
        return [*known, *self._copied.values()]

    def require_distinct(self, sources: list[Source], others: list[Source]) -> None:
        """Each path was typed as an object of its own. Guard that where it matters."""
        for source in sources:
            for other in others:
                if other != source and type(other.example) is type(source.example):
                    if other.example is source.example:
                        raise UntypableError("one mutable object is reached along two paths")
                    self.guards.require("{} is not {}", source, other)

    def name_of(self, source: Source) -> str:
        step, parent = source.step, source.parent
        if parent is None:
            return "owner"
        if (
            step == "cell_contents"
            and parent.parent is not None
            and parent.parent.parent is not None
        ):
            return str(parent.parent.parent.example.__code__.co_freevars[parent.step])
        if parent.step == "__defaults__" and parent.parent is not None:
            code = parent.parent.example.__code__
            return str(code.co_varnames[code.co_argcount - len(parent.example) + step])
        if isinstance(step, str):
            return re.sub(r"\W|^(?=\d)", "_", step.strip("_")) or "item"
        if is_named_tuple(type(parent.example)):
            return str(parent.example._fields[step])
        if parent.access != "call":
            return re.sub(r"\W", "_", f"{self.name_of(parent)}_{step}")
        return self.argument_names[step] if step < len(self.argument_names) else f"arg{step}"

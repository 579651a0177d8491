"""Subclasses of ``dict``, ``list`` and ``tuple``: the user's own, and those in ``collections``.

An instance is a record like any other, with one hidden attribute, ``ITEMS``, that holds a plain
container. Methods that are written in Python are inlined as usual. One that it inherits from C,
such as ``dict.get``, is applied to the hidden container.
"""

from __future__ import annotations

import operator
from collections import OrderedDict, defaultdict
from types import MethodDescriptorType, WrapperDescriptorType
from typing import Any

from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE, Const
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler.specialize.core.values import ITEMS, Record, Value, classes_of, describe, is_record
from adcompiler.specialize.datamodel.attributes import has_items, is_container_method, special
from adcompiler_rules.polyfills import Use, polyfill_of
from adcompiler_rules.stdlib.builtins.dicts import item_or_default, item_or_missing, pairs_of

_OPERATORS = {"__len__": len, "__iter__": iter, "__reversed__": reversed}
_OPERATORS |= {f"__{x}__": getattr(operator, x) for x in "contains getitem setitem delitem".split()}
_C_METHODS = MethodDescriptorType, WrapperDescriptorType
_METHODS = {"get", "setdefault", "pop", "update", "keys", "values", "items"}


@handles_any(Step.INHERITED)
def _inherited(context: Context, method: Any, args: tuple[Value, ...], kwargs: Any) -> Any:
    if args and type(method) in _C_METHODS and method.__name__ in _OPERATORS:
        # As in ``map(table.__getitem__, keys)``.
        if method.__objclass__ in (dict, list, tuple) and classes_of(args[0]) == (
            method.__objclass__,
        ):
            return context.apply(_OPERATORS[method.__name__], *args)
    if not (args and is_container_method(method) and has_items(owner := args[0])):
        return DECLINED
    name, items = method.__name__, context.read(owner, ITEMS)
    if not issubclass(owner.kind, dict):
        return _on_sequence(context, name, items, args[1:], kwargs)
    if polyfill_of(method, Use.TYPED):
        return DECLINED
    if method.__objclass__ is OrderedDict and name in ("__init__", "update"):
        # It reads a subclass through its methods, where dict would copy its items directly.
        args = owner, *(context.apply(pairs_of, x) if has_items(x) else x for x in args[1:])
    if name == "__init__":
        return _initialize(context, owner, args[1:], kwargs)
    if name == "__getitem__" and (missing := special(context, owner, "__missing__")):
        look_up = item_or_default if owner.kind is defaultdict else item_or_missing
        return context.apply(look_up, items, *args[1:], missing)
    if name in _OPERATORS:
        return context.apply(_OPERATORS[name], items, *args[1:])
    if name not in _METHODS:
        raise UntypableError(f"{name} of a {owner.kind.__name__} runs dynamically")
    return context.call(context.apply(getattr, items, Const(name)), args[1:], kwargs)


def _on_sequence(context: Context, name: str, items: Value, args: Any, kwargs: Any) -> Value:
    if name == "__init__":
        context.apply(list.clear, items)
        return context.apply(list.extend, items, *args) if args else NONE
    if name in _OPERATORS:
        return context.apply(_OPERATORS[name], items, *args)
    if name.startswith("__"):
        raise UntypableError(f"{name} of a subclass of {describe(items)} runs dynamically")
    return context.call(context.apply(getattr, items, Const(name)), args, kwargs)


def _initialize(context: Context, owner: Record, args: tuple[Value, ...], kwargs: Any) -> Value:
    """An empty dict is replaced, since ``dict`` takes keys that are known only at run time."""
    items = context.read(owner, ITEMS)
    if args and is_record(items, dict) and not context.keys(items):
        context.write(owner, ITEMS, context.apply(dict, *args, **kwargs))
    elif args or kwargs:
        context.call(context.apply(getattr, items, Const("update")), args, kwargs)
    return NONE

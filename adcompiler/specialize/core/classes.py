"""The kinds of class whose instances typed code can take apart."""

from __future__ import annotations

import inspect
import types
from collections import OrderedDict, defaultdict

from adcompiler.objects import libraries
from adcompiler.specialize.core.guards import HEAP_TYPE

DICT_BASES = dict, OrderedDict, defaultdict


def is_plain_class(kind: type, with_hooks: bool = False) -> bool:
    """Whether its instances are just attributes, read in the standard way.

    ``with_hooks`` allows a ``__new__`` of the user's, and a ``__getattr__`` for the attributes that
    are not found so.
    """
    if kind is types.SimpleNamespace:
        return True
    own = kind.__mro__[:-1]
    hooks = {"__getattribute__", "__getattr__", "__del__", "__new__"}
    if with_hooks and not libraries.is_library_class(kind):
        hooks -= {"__new__", "__getattr__"} if kind.__dictoffset__ else {"__new__"}
    return bool(own) and all(
        base.__flags__ & HEAP_TYPE and not hooks & vars(base).keys() for base in own
    )


def extends_dict(kind: type) -> bool:
    """Whether its instances are just a dict's items and attributes. ``dict`` itself is left out."""
    if kind is dict or not issubclass(kind, dict):
        return False
    own = [base for base in kind.__mro__[:-1] if base not in DICT_BASES]
    hooks = {"__getattribute__", "__del__", "__new__"}
    if issubclass(kind, OrderedDict):  # Its methods call these, where those of dict do not.
        hooks |= {"__getitem__", "__setitem__", "__delitem__", "__contains__", "__missing__"}
        hooks |= {"__iter__", "keys"}
    return all(base.__flags__ & HEAP_TYPE and not hooks & vars(base).keys() for base in own)


def extends_sequence(kind: type) -> bool:
    """The same for a subclass of ``list`` or ``tuple``."""
    *own, base = kind.__mro__[:-1] or [object]
    hooks = {"__getattribute__", "__getattr__", "__del__", "_fields"}
    is_plain = all(x.__flags__ & HEAP_TYPE and not hooks & vars(x).keys() for x in own)
    return bool(own) and base in (list, tuple) and is_plain and not libraries.is_library_class(kind)


def is_named_tuple(kind: type) -> bool:
    """Whether it was made by ``namedtuple`` or ``NamedTuple``, or only adds methods to one."""
    if kind.__bases__ == (tuple,):
        return "_fields" in vars(kind)
    if len(kind.__bases__) != 1 or not is_named_tuple(kind.__bases__[0]):
        return False
    hooks = {"__new__", "__init__", "__getattr__", "__getattribute__", "__iter__", "__del__"}
    return vars(kind).keys().isdisjoint({*hooks, "_fields", *kind._fields})  # type: ignore[attr-defined]


def slot_names(kind: type) -> list[str]:
    slotted = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
    return [name for names in slotted for name in names if inspect.ismemberdescriptor(names[name])]

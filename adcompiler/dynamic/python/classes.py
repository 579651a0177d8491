"""Class statements whose bodies can reach an active value."""

from __future__ import annotations

import abc
import builtins
import inspect
import types
import typing
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords, call_dynamically
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.objects.libraries import is_library_class
from adcompiler.specialize.core.resolution import handles
from adcompiler_rules.hooks import defines

_ONLY_STORE = type, abc.ABCMeta, vars(typing)["NamedTupleMeta"]


def namespace_of(name: str, bases: Args, namespace: dict[str, Any]) -> dict[str, Any]:
    """As a metaclass, this makes a class statement give what its body has defined."""
    return namespace


@handles(builtins.__build_class__)
def _build_class(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    body, name, *bases = args
    if not reaches_active(ledger, [body, *kwargs.values()]):
        return function(*args, **kwargs)
    defined = call_dynamically(ledger, body, (), {}) | {"__qualname__": body.__code__.co_qualname}
    names = *body.__code__.co_names, "__annotations__"  # Python 3.14 stores a function for those.
    members = {key: x for key, x in defined.items() if key in names}
    data = [x for x in members.values() if not (callable(x) or hasattr(x, "__get__"))]
    if _runs_hooks(bases, kwargs, members) and reaches_active(ledger, [*data, *kwargs.values()]):
        cause = "a metaclass or a hook such as __init_subclass__ is given a differentiated value"
        refuse(cause, "assign it after the class statement")

    def fill(namespace: dict[str, Any]) -> None:
        for key, member in members.items():  # One at a time, as `enum` needs them.
            namespace[key] = member

    return types.new_class(name, tuple(bases), kwargs, fill)


def _runs_hooks(bases: list[Any], options: Keywords, members: dict[str, Any]) -> bool:
    """Whether making the class runs Python code that could compute with its members."""
    resolved = types.resolve_bases(tuple(bases))
    hooks = (getattr(base, "__init_subclass__", None) for base in resolved)
    return (
        options.get("metaclass", type) not in _ONLY_STORE
        or any(type(base) not in _ONLY_STORE for base in resolved)
        or any(inspect.ismethod(hook) and hook.__module__ != "typing" for hook in hooks)
        or any(
            defines(x, "__set_name__") and not is_library_class(type(x)) for x in members.values()
        )
    )

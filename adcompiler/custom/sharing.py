"""Typed code reads outside data once, so a function that it calls must not be able to change it."""

from __future__ import annotations

import dis
from collections.abc import Iterable
from types import CellType, FunctionType, ModuleType
from typing import Any

from adcompiler.dynamic.core.reach import reachable
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable
from adcompiler.specialize.core.context import Context
from adcompiler_rules.arrays import is_plain_array

_assignments: CodeTable[list[tuple[str, Any]]] = CodeTable()


def shares_data(context: Context, roots: Iterable[Any]) -> bool:
    """Whether code that has the ``roots`` could change what typed code reads, or see its stores."""
    read, names = context.inputs.mutable_data()
    stored = {id(record.source.example) for record, _ in context.stored if record.source}
    namespaces, attributes = set[int](), set[str]()
    for value in reachable(roots):
        kind = type(value)
        owner = value if not is_plain_array(value) or value.base is None else value.base
        if id(owner) in stored or (id(owner) in read and kind is not CellType):
            return True
        if issubclass(kind, (type, ModuleType)):
            namespaces.add(id(value if issubclass(kind, type) else vars(value)))
        for scope, name in assignments(value) if kind is FunctionType else ():
            if scope == "ATTR":
                attributes.add(name)
            elif scope == "GLOBAL" and (id(value.__globals__), name) in names:
                return True
            elif scope == "DEREF" and name in (free := value.__code__.co_freevars):
                if id(value.__closure__[free.index(name)]) in read:
                    return True
    return any(home in namespaces and name in attributes for home, name in names)


def assignments(function: FunctionType) -> list[tuple[str, Any]]:
    """The scope and the name of each variable or attribute that it may assign or delete."""
    if (found := _assignments.get(code := function.__code__)) is None:
        steps = (step for part in nested_code(code) for step in dis.get_instructions(part))
        words = ((*step.opname.partition("_"), step.argval) for step in steps)
        found = [(scope, name) for verb, _, scope, name in words if verb in ("STORE", "DELETE")]
        _assignments[code] = found
    return found

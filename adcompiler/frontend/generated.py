"""Bodies for the methods that the standard library generates, which have no source."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from adcompiler.errors import Position
from adcompiler.frontend.bytecode import parameter_names
from adcompiler.frontend.expressions import call
from adcompiler.ir import surface as s

_ORDERS: dict[str, s.Comparison] = {"__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
_ORDERS["__eq__"] = "=="


def generated_body(function: FunctionType) -> s.Function | None:
    code = function.__code__
    at = Position(code.co_filename, code.co_firstlineno, function=function.__qualname__)
    parameters = parameter_names(code)
    names: list[s.Expr] = [s.Name(name, position=at) for name in parameters]
    body: list[s.Stmt]
    if code.co_qualname == "__create_fn__.<locals>.__init__" and (kind := _dataclass_of(function)):
        body = list(_initializer(kind, function, names[0], at))
    elif code.co_qualname.startswith("__create_fn__.<locals>.") and code.co_name in _ORDERS:
        body = [s.Return(_comparison(code, names, at), position=at)]
    elif code.co_names == ("_tuple_new",) and function.__name__ == "__new__":
        items = s.Display(tuple, names[1:], position=at)
        body = [s.Return(call(tuple.__new__, names[0], items, at=at), position=at)]
    else:
        return None
    return s.Function(code, body, frozenset(parameters), position=at)


def _comparison(code: CodeType, pair: list[s.Expr], at: Position) -> s.Expr:
    """That of a dataclass, whose code names just the compared fields."""
    fields = [name for name in code.co_names if name not in ("__class__", "NotImplemented")]
    left, right = (
        s.Display(tuple, [s.Attribute(x, name, position=at) for name in fields], position=at)
        for x in pair
    )
    own, other = (s.Attribute(x, "__class__", position=at) for x in pair)
    return s.Conditional(
        s.Compare(other, [("is", own)], position=at),
        s.Compare(left, [(_ORDERS[code.co_name], right)], position=at),
        s.Constant(NotImplemented, position=at),
        position=at,
    )


def _dataclass_of(initializer: FunctionType) -> type | None:
    """Nothing leads from a generated function to its class, so search the classes."""
    pending, seen = [object], set[int]()
    while pending:
        kind = pending.pop()
        if vars(kind).get("__init__") is initializer and "__dataclass_fields__" in vars(kind):
            return kind
        subclasses = [sub for sub in type.__subclasses__(kind) if id(sub) not in seen]
        seen.update(map(id, subclasses))
        pending += subclasses
    return None


def _initializer(kind: Any, function: FunctionType, self: s.Expr, at: Position) -> Iterator[s.Stmt]:
    parameters = inspect.signature(function).parameters
    code = function.__code__
    for field in dataclasses.fields(kind):
        value: s.Expr = s.Name(field.name, position=at)
        if field.default_factory is not dataclasses.MISSING:
            made = call(field.default_factory, at=at)
            if field.init:
                omitted = s.Constant(parameters[field.name].default, position=at)
                test = s.Compare(value, [("is", omitted)], position=at)
                value = s.Conditional(test, made, value, position=at)
            else:
                value = made
        elif not field.init:
            # Such a default stays a class attribute, unless the class has slots.
            if field.name not in (*code.co_names, *code.co_consts):
                continue
            value = s.Constant(field.default, position=at)
        if kind.__dataclass_params__.frozen:
            name = s.Constant(field.name, position=at)
            yield s.Evaluate(call(object.__setattr__, self, name, value, at=at), position=at)
        else:
            yield s.Assign([s.Attribute(self, field.name, position=at)], value, position=at)
    if "__post_init__" in code.co_names:
        stored = {field.name for field in dataclasses.fields(kind)}
        only_passed: list[s.Expr] = [
            s.Name(name, position=at)
            for name in kind.__dataclass_fields__
            if name in parameters and name not in stored
        ]
        hook = s.Attribute(self, "__post_init__", position=at)
        yield s.Evaluate(s.Call(hook, only_passed, [], position=at), position=at)

"""The arrays that a function's text stores into, for a function that has no typed form.

The targets of its stores are evaluated as far as that takes no code: through attributes, constant
keys, views and local names. The helpers that it calls by name are read in the same way.
"""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from adcompiler.custom.opaque import Call
from adcompiler.custom.usage import is_users
from adcompiler.errors import CompileError
from adcompiler.frontend.functions import CodeTable
from adcompiler.frontend.source import find_definition
from adcompiler.objects.structures import is_float_leaf
from adcompiler_rules.arrays import is_plain_array

_OUT = "out"  # By NumPy's convention, a parameter or keyword of this name is written.
_WRITERS = {"copyto", "put", "putmask", "place", "fill_diagonal", "fill"}
_VIEWERS = {"asarray", "ascontiguousarray", "atleast_1d", "reshape", "ravel", "view", "transpose"}
_DEEPEST = 4

Scope = dict[str, list[Any]]  # What each variable may hold.


class _Text:
    """What a definition stores into, assigns and calls."""

    def __init__(self, function: FunctionType) -> None:
        self.targets: list[ast.expr] = [ast.Name(_OUT)] * (_OUT in function.__code__.co_varnames)
        self.assigned: dict[str, list[ast.expr]] = defaultdict(list)
        self.rebound: set[str] = set()  # On every path, so that the argument is out of reach.
        self.calls: list[ast.Call] = []
        with suppress(CompileError):
            definition = find_definition(function.__code__, function.__globals__).site.node
            outermost = list(ast.iter_child_nodes(definition))
            for node in ast.walk(definition):
                self._read(node, node in outermost)

    def _read(self, node: ast.AST, is_sure: bool) -> None:
        match node:
            case ast.Subscript(ctx=ast.Store()):
                self.targets.append(node.value)
            case ast.AugAssign():
                self.targets.append(node.target)
            case ast.Assign(targets=[ast.Name(id=name)]):
                self.assigned[name].append(node.value)
                self.rebound.update([name] * is_sure)
            case ast.For(target=ast.Name(id=name)):
                self.assigned[name].append(node.iter)
            case ast.Call():
                self.calls.append(node)
                self.targets += [x.value for x in node.keywords if x.arg == _OUT]
                self.targets += _subjects(node, _WRITERS)


def _subjects(call: ast.Call, names: set[str]) -> list[ast.expr]:
    """The array in ``a.name(...)`` or ``np.name(a, ...)``."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr in names):
        return []
    is_module = isinstance(call.func.value, ast.Name) and call.func.value.id in ("np", "numpy")
    return call.args[:1] if is_module else [call.func.value]


_texts: CodeTable[_Text] = CodeTable()


def arrays_written_by(function: Any, call: Call) -> list[Any]:
    args, kwargs = call.arguments()
    found = _written(function, [[x] for x in args], {k: [x] for k, x in kwargs.items()}, _DEEPEST)
    return [x for x in found if is_plain_array(x) and is_float_leaf(x)]


def _written(function: Any, args: list[list[Any]], kwargs: Scope, depth: int) -> Iterator[Any]:
    if not (depth and is_users(function)):
        return
    code = function.__code__
    if (text := _texts.get(code)) is None:
        text = _texts[code] = _Text(function)
    scope: Scope = {name: [] for name in (*code.co_varnames, *code.co_cellvars)}
    scope |= dict(zip(code.co_varnames[: code.co_argcount], args, strict=False)) | kwargs
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            scope[name] = [cell.cell_contents]

    def values(node: ast.expr, open_names: tuple[str, ...] = ()) -> list[Any]:
        match node:
            case ast.Name(id=name):
                given = scope.get(name, [function.__globals__.get(name)])
                if name in open_names:
                    return given
                inner = (values(x, (*open_names, name)) for x in text.assigned.get(name, ()))
                return sum(inner, [] if name in text.rebound else given)
            case ast.IfExp():
                return values(node.body, open_names) + values(node.orelse, open_names)
            case ast.Call():
                return [x for one in _subjects(node, _VIEWERS) for x in values(one, open_names)]
            case ast.Attribute() | ast.Subscript():
                return [_part(owner, node) for owner in values(node.value, open_names)]
        return []

    for target in text.targets:
        yield from values(target)
    for call in text.calls:
        for callee in filter(is_users, values(call.func)):
            given = list(map(values, call.args))
            if isinstance(call.func, ast.Attribute) and "." in callee.__qualname__:
                given.insert(0, values(call.func.value))
            named = {x.arg: values(x.value) for x in call.keywords if x.arg}
            yield from _written(callee, given, named, depth - 1)


def _part(owner: Any, step: ast.Attribute | ast.Subscript) -> Any:
    """Part of an array stands for all of it."""
    if is_plain_array(owner):
        return owner if getattr(step, "attr", "T") in ("T", "flat", "real", "imag") else None
    if isinstance(step, ast.Attribute):
        return inspect.getattr_static(owner, step.attr, None)
    if type(owner) in (dict, list, tuple) and isinstance(step.slice, ast.Constant):
        with suppress(LookupError, TypeError):
            return owner[step.slice.value]
    return None

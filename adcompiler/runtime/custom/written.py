"""The arrays that a function's text stores into, for a function that has no typed form."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from adcompiler.errors import CompileError
from adcompiler.frontend.functions import CodeTable
from adcompiler.frontend.source import find_definition
from adcompiler.runtime.custom.opaque import Call
from adcompiler.runtime.structures import is_float_leaf
from adcompiler_rules.cupy.arrays import is_plain_array

_OUT = "out"  # By NumPy's convention, a parameter or keyword of this name is written.
_targets: CodeTable[list[ast.expr]] = CodeTable()


def arrays_written_by(function: Any, call: Call) -> list[Any]:
    if type(function) is not FunctionType:
        return []
    code, (args, kwargs) = function.__code__, call.arguments()
    if (targets := _targets.get(code)) is None:
        targets = _targets[code] = [ast.Name(_OUT)] * (_OUT in code.co_varnames)
        with suppress(CompileError):
            targets += _targets_in(find_definition(code, function.__globals__).site.node)
    scope = dict(zip(code.co_varnames[: code.co_argcount], args, strict=False)) | kwargs
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            scope[name] = cell.cell_contents

    def value(node: ast.expr) -> Any:
        """Found without running any code. Part of an array stands for all of it."""
        if isinstance(node, ast.Name):
            is_global = node.id not in (*scope, *code.co_varnames, *code.co_cellvars)
            return (function.__globals__ if is_global else scope).get(node.id)
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            return None
        if is_plain_array(owner := value(node.value)):
            return owner
        if isinstance(node, ast.Attribute):
            return inspect.getattr_static(owner, node.attr, None)
        if type(owner) in (dict, list, tuple) and isinstance(node.slice, ast.Constant):
            with suppress(LookupError, TypeError):
                return owner[node.slice.value]
        return None

    return [x for x in map(value, targets) if is_plain_array(x) and is_float_leaf(x)]


def _targets_in(definition: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(definition):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield node.value
        elif isinstance(node, ast.keyword) and node.arg == _OUT:
            yield node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr in ("copyto", "put", "putmask", "place", "fill_diagonal"):
                yield from node.args[:1]
            elif node.func.attr == "fill":
                yield node.func.value

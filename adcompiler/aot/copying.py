"""The text of a user's function, made to run in another module."""

from __future__ import annotations

import ast
import copy
import dis
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from adcompiler.errors import CompileError
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.source import find_definition
from adcompiler.objects.libraries import is_library_file
from adcompiler.targets.python.namespace import Unannotated

# A function with any of these belongs to its own module or closure, and is imported from there.
_ROOTED = ast.Global, ast.ClassDef, ast.AsyncFunctionDef
_INSTALLED = sysconfig.get_path("purelib"), sysconfig.get_path("platlib")


@dataclass
class Copy:
    """``outer`` has the value of each variable that the function reads from a module or a cell."""

    function: FunctionType
    node: ast.FunctionDef
    outer: dict[str, Any]
    local_names: set[str]

    def reached(self) -> Iterator[Any]:
        """The outer values, and what the text takes from those that are modules."""

        def value(node: ast.AST) -> Any:
            if isinstance(node, ast.Attribute) and isinstance(
                owner := value(node.value), ModuleType
            ):
                return vars(owner).get(node.attr)
            return self.outer.get(node.id) if isinstance(node, ast.Name) else None

        return (found for found in map(value, ast.walk(self.node)) if found is not None)

    def definition(
        self, name: str, spelled: Callable[[str, Any], str], literal: Callable[[Any], ast.expr]
    ) -> ast.FunctionDef:
        """``spelled`` gives the new name of an outer variable, and ``literal`` spells a default."""
        node, function = self.node, self.function
        renamed = {variable: spelled(variable, value) for variable, value in self.outer.items()}
        for inner in (x for statement in node.body for x in ast.walk(statement)):
            if isinstance(inner, ast.Name):
                inner.id = renamed.get(inner.id, inner.id)
        named = function.__kwdefaults__ or {}
        node.name, node.args.defaults = name, list(map(literal, function.__defaults__ or ()))
        node.args.kw_defaults = [
            literal(named[x.arg]) if x.arg in named else None for x in node.args.kwonlyargs
        ]
        return node


def copy_of(function: Any) -> Copy | None:
    """None for anything but a function of the user's own that means the same elsewhere."""
    if type(function) is not FunctionType or any(not x.startswith("__") for x in vars(function)):
        return None
    code, namespace = function.__code__, function.__globals__
    if is_library_file(code.co_filename) or code.co_filename.startswith(_INSTALLED):
        return None
    try:
        site = find_definition(code, namespace).site
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
    except (CompileError, ValueError):
        return None
    node = _as_definition(copy.deepcopy(site.node))
    codes = list(nested_code(code))
    read = _arguments_of("LOAD_GLOBAL", codes)
    outer = {name: namespace[name] for name in read if name in namespace}
    outer |= dict(zip(code.co_freevars, cells, strict=True))
    local_names = {name for x in codes for name in (*x.co_varnames, *x.co_cellvars)}
    is_rooted = any(
        isinstance(x, _ROOTED)
        or (isinstance(x, ast.ImportFrom) and x.level > 0)
        or (isinstance(x, ast.Nonlocal) and not outer.keys().isdisjoint(x.names))
        for x in ast.walk(site.node)
    )
    is_shadowed = not local_names.isdisjoint(outer)
    varies = not outer.keys().isdisjoint(_assigned_globals(namespace))
    if (
        site.class_name
        or is_rooted
        or is_shadowed
        or varies
        or {"globals", "eval", "exec"} & {*read}
    ):
        return None
    return Copy(function, node, outer, local_names)


def _as_definition(node: Any) -> ast.FunctionDef:
    body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
    definition: ast.FunctionDef = Unannotated().visit(ast.FunctionDef("", node.args, body, []))
    return definition


def _arguments_of(instruction: str, codes: list[CodeType]) -> list[str]:
    steps = (step for code in codes for step in dis.get_instructions(code))
    return [step.argval for step in steps if step.opname == instruction]


def _assigned_globals(namespace: dict[str, Any]) -> list[str]:
    """The variables that the module's own functions change, of which a copy would go stale."""
    functions = [x for x in namespace.values() if type(x) is FunctionType]
    codes = [
        code for x in functions if x.__globals__ is namespace for code in nested_code(x.__code__)
    ]
    return _arguments_of("STORE_GLOBAL", codes)

"""Print lowered code with CuPy's names, and its kernels as globals of the module."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Op
from adcompiler.targets.device import matrices, routines
from adcompiler.targets.device.kernels import Update
from adcompiler.targets.device.library import ROUTINES, Host
from adcompiler.targets.device.lowering import CopiedLoad
from adcompiler.targets.device.placement import is_python_number
from adcompiler.targets.printing import TallCall
from adcompiler.targets.python import syntax
from adcompiler.targets.python.expressions import Expressions
from adcompiler.targets.python.namespace import Namespace, home_of
from adcompiler.targets.python.statements import Statements
from adcompiler.targets.python.writer import Writer
from adcompiler_rules.cupy.api import PARAMETERS, SHARED
from adcompiler_rules.cupy.twins import device_path
from adcompiler_rules.registry import key_of

_ROOTS = {"cp", "cupyx", "numpy", "scipy"}


class DeviceNamespace(Namespace):
    """``np`` and a copied helper's ``scipy`` mean CuPy's. ``numpy`` is the host's library."""

    def __init__(self, helper_modules: Sequence[ModuleType]) -> None:
        super().__init__([routines, matrices, *helper_modules])
        self.names |= _ROOTS
        self._kernels: dict[routines.Kernel, str] = {}
        self.kernel_definitions: list[ast.stmt] = []

    def value(self, value: Any, wish: str | None = None) -> ast.expr:
        if isinstance(value, routines.Library):
            return syntax.name("cp")
        if isinstance(value, routines.Kernel):
            return syntax.name(self._kernels.get(value) or self._define(value))
        if isinstance(value, Host):
            if (home := home_of(value.function)) is not None:
                return self._dotted(".".join([home[0], *home[1]]))
            return syntax.name(self.bind(value.function, wish))
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "scipy":
            return self._dotted(f"cupyx.{value.__name__}")
        if callable(value) and not isinstance(value, type):
            if key_of(value) in ROUTINES:
                return self.value(ROUTINES[value])
            if (path := device_path(value)) is not None:
                return self._dotted(path.replace("cupy.", "cp.", 1))
        return super().value(value, wish)

    def _dotted(self, path: str) -> ast.expr:
        root, *steps = path.split(".")
        return syntax.attribute(syntax.name(root), *steps)

    def _define(self, kernel: routines.Kernel) -> str:
        name = self._kernels[kernel] = self.fresh(kernel.wish)
        texts: list[ast.expr] = [ast.Constant(text) for text in (*kernel.texts, name)]
        options = [ast.keyword(key, ast.Constant(text)) for key, text in kernel.options]
        made = TallCall(syntax.attribute(syntax.name("cp"), kernel.kind), texts, options)
        self.kernel_definitions.append(syntax.assign(syntax.name(name), made))
        return name


class DeviceWriter(Writer):
    def __init__(self, helper_modules: Sequence[ModuleType]) -> None:
        super().__init__(DeviceNamespace(helper_modules))
        self.stands_alone = bool(helper_modules)  # Only a module that is saved has entry points.

    def tree(self, docstring: str) -> ast.Module:
        """Respell what is left of ``np``, and import the modules that the text then names."""
        assert isinstance(self.namespace, DeviceNamespace)
        self.namespace.definitions += self.namespace.kernel_definitions
        tree = super().tree(docstring)
        for node in ast.walk(tree):  # A whole dotted name comes before its parts.
            root, _, rest = _path_of(node).partition(".")
            if root == "np":
                first = next(x for x in ast.walk(node) if isinstance(x, ast.Name))
                first.id = ("cp" if _is_in_cupy(rest) else "numpy") + first.id[2:]
        named = (x for x in ast.walk(tree) if isinstance(x, (ast.Attribute, ast.Name)))
        modules = {_module_of(path) for path in map(_path_of, named)} - {None, "cp"}
        modules -= {x.rpartition(".")[0] for x in modules if x}
        start = 1 if docstring else 0
        stop = start + sum(isinstance(x, ast.Import) for x in tree.body)
        kept = [x for x in tree.body[start:stop] if _imported(x).partition(".")[0] not in _ROOTS]
        added = [ast.Import([ast.alias(name)]) for name in sorted(filter(None, modules))]
        tree.body[start:stop] = [*kept, ast.Import([ast.alias("cupy", "cp")]), *added]
        return tree


def _imported(statement: ast.stmt) -> str:
    assert isinstance(statement, ast.Import)
    return statement.names[0].name


def _is_in_cupy(path: str) -> bool:
    steps = path.split(".")
    names = [".".join(["cupy", *steps[: count + 1]]) for count in range(len(steps))]
    return steps[0] in (*SHARED, "ndarray") or any(name in PARAMETERS for name in names)


def _path_of(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_path_of(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _module_of(path: str) -> str | None:
    """The module to import for a dotted name, if it starts with one of the libraries."""
    root = path.partition(".")[0]
    if root not in ("cupyx", "scipy"):
        return root if root in _ROOTS else None
    while "." in path and path.removeprefix("cupyx.") not in sys.modules:
        path = path.rpartition(".")[0]
    return path if path.removeprefix("cupyx.").count(".") else None


class DeviceExpressions(Expressions):
    def _never_raising(self, op: ops.Map, args: list[ast.expr]) -> ast.expr | None:
        """Its helpers would test a number that may be on the device."""
        is_python = all(map(is_python_number, op.args))
        quiet = super()._never_raising(op, args) if is_python else None
        for node in ast.walk(quiet) if quiet else ():
            if isinstance(node, ast.Name) and node.id == "cp":
                node.id = "numpy"
        return quiet

    def result_of(self, op: Op) -> ast.expr:
        result = super().result_of(op)
        return syntax.method(result, "copy") if isinstance(op, CopiedLoad) else result

    def call(self, op: ops.Call) -> ast.expr:
        if isinstance(op, Update):
            target, *operands = self.all(op.args)
            return self.namespace.call(op.function, *operands, target)
        if op.function is np.dot:
            return syntax.method(self.of(op.args[0]), "dot", self.of(op.args[1]))
        return super().call(op)

    def broadcast(self, op: ops.Broadcast) -> ast.expr:
        return self.namespace.call(np.broadcast_to, *self.all(op.args))


class DeviceStatements(Statements):
    has_numpy_scalars = False

    def noted(self, statement: ast.stmt, root: Op | None = None) -> ast.stmt:
        """``x += y`` would write to a number on the device, and so to its other names."""
        lead = root or next(iter(self.expressions.folded), None)
        super().noted(statement, root)
        if statement in self.notes and not (lead and all(map(is_python_number, lead.args))):
            self.notes[statement] = replace(self.notes[statement], rebinds=False)
        return statement

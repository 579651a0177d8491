"""Write functions of typed IR into one module."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adcompiler.errors import Origin
from adcompiler.ir.nodes import Function, Operand, Var
from adcompiler.targets.module import Module
from adcompiler.targets.printing import statement_lines, unparse
from adcompiler.targets.python import syntax, tidy
from adcompiler.targets.python.expressions import Expressions
from adcompiler.targets.python.inlining import find_inlined
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.naming import assign_names
from adcompiler.targets.python.statements import Statements


@dataclass(frozen=True)
class Style:
    """How a function is printed. See ``targets.build`` for the first three fields."""

    unpack: bool = False
    defaults: Mapping[Var, Any] = field(default_factory=dict)
    strict_errors: bool = False
    silenced: bool = True  # whether derivative arithmetic needs np.errstate to keep it quiet
    expressions: type[Expressions] = Expressions
    statements: type[Statements] = Statements
    family: Callable[[Var], Hashable] = lambda _: None  # variables that may share a name


class Writer:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.notes: tidy.Notes = {}
        self.interpreted: list[tuple[Origin, str]] = []  # as in ``Module``
        self.has_kernels = False
        self.supplied: dict[str, Any] = {}  # likewise
        self.epilogue: list[ast.stmt] = []  # what follows the functions
        self._drafts: list[tuple[ast.FunctionDef, Mapping[str, Var], Style]] = []

    def define(self, function: Function, name: str, style: Style) -> ast.FunctionDef:
        """Add ``function`` to the module, under a name that the namespace has given out."""
        expressions = style.expressions(self.namespace, find_inlined(function))
        statements = style.statements(expressions, set(function.body.uses()))

        def ending(results: Sequence[Operand]) -> list[ast.stmt]:
            values = expressions.all(results)
            value = values[0] if style.unpack else syntax.tuple_of(values)
            return [statements.noted(ast.Return(value))]

        params = function.body.params
        names = [ast.arg(expressions.variable(param).id) for param in params]
        defaults = [self.namespace.value(style.defaults[p]) for p in params if p in style.defaults]
        arguments = ast.arguments([], names, None, [], [], None, defaults)
        definition = ast.FunctionDef(name, arguments, statements.block(function.body, ending), [])
        self.notes.update(statements.notes)
        self._drafts.append((definition, expressions.variables, style))
        return definition

    def tree(self, docstring: str) -> ast.Module:
        """Local names are chosen only now, when every global that they must avoid is known."""
        for definition, variables, style in self._drafts:
            assign_names(definition, variables, self.namespace.names, style.family)
            definition.body = tidy.simplify(definition.body, self.notes)
            tidy.cite(definition.body, self.notes)
            if style.silenced:
                tidy.silence(definition.body, self.notes, style.strict_errors)
        body: list[ast.stmt] = [ast.Expr(ast.Constant(docstring))] if docstring else []
        body += [*self.namespace.imports(), *self.namespace.definitions]
        body += [definition for definition, _, _ in self._drafts]
        return ast.Module([*body, *self.epilogue], [])

    def finish(self, exports: Sequence[str], docstring: str) -> Module:
        tree = self.tree(docstring)
        source = unparse(tree)
        origins = {
            line: note.origin
            for statement, line in statement_lines(tree, source).items()
            if (note := self.notes.get(statement)) and note.origin
        }
        module = Module(source, exports, origins, self.namespace.bound)
        module.interpreted, module.supplied = self.interpreted, self.supplied
        module.has_kernels = self.has_kernels
        return module

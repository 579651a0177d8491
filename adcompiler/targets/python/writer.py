"""Write functions of typed IR into one module."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from adcompiler.errors import Origin
from adcompiler.ir.names import suggest_names
from adcompiler.ir.nodes import Function, Operand, Var
from adcompiler.targets.module import Module
from adcompiler.targets.printing import statement_lines, unparse
from adcompiler.targets.python import joining, syntax, tidy
from adcompiler.targets.python.expressions import Expressions
from adcompiler.targets.python.idioms import recover_idioms
from adcompiler.targets.python.inlining import find_inlined
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.naming import assign_names, taped_pairs
from adcompiler.targets.python.products import Product
from adcompiler.targets.python.statements import Statements
from adcompiler.targets.python.widths import limit_widths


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
    products: tuple[Product, ...] = ()  # further parameters, for a function that a retry calls
    is_called: bool = False  # Only generated code calls it, which ignores an empty result.
    is_native: bool = False  # A compiler takes the text, and plain statements cost it least.


class Writer:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.notes: tidy.Notes = {}
        self.interpreted: list[tuple[Origin, str]] = []  # as in ``Module``
        self.has_kernels = False
        self.supplied: dict[str, Any] = {}  # likewise
        self.epilogue: list[ast.stmt] = []  # what follows the functions
        self._drafts: list[tuple[ast.FunctionDef, Expressions, list[tuple[Var, Var]], Style]] = []

    def define(self, function: Function, name: str, style: Style) -> ast.FunctionDef:
        """Add ``function`` to the module, under a name that the namespace has given out."""
        params = function.body.params
        defaults = [self.namespace.value(style.defaults[p]) for p in params if p in style.defaults]
        twins: dict[Var, Operand] = {}
        function = suggest_names(replace(function, body=function.body.clone(twins)))
        originals, family = {twin: var for var, twin in twins.items()}, style.family
        style = replace(style, family=lambda var: family(originals.get(var, var)))
        recover_idioms(function, style.is_native, style.statements.has_numpy_scalars)
        limit_widths(function.body, inlined := find_inlined(function))
        expressions = style.expressions(self.namespace, inlined)
        statements = style.statements(expressions, set(function.body.uses()))

        def ending(results: Sequence[Operand]) -> list[ast.stmt]:
            values = expressions.all(results)
            value = values[0] if style.unpack else syntax.tuple_of(values)
            return [statements.noted(ast.Return(value))] if values or not style.is_called else []

        names = [ast.arg(expressions.variable(param).id) for param in function.body.params]
        names += map(ast.arg, expressions.use_variables_for(style.products))
        arguments = ast.arguments([], names, None, [], [], None, defaults)
        body = statements.block(function.body, ending)
        definition = ast.FunctionDef(name, arguments, body or [ast.Pass()], [])
        self.notes.update(statements.notes)
        self._drafts.append((definition, expressions, list(taped_pairs(function)), style))
        return definition

    def tree(self, docstring: str) -> ast.Module:
        """Local names are chosen only now, when every global that they must avoid is known."""
        for definition, expressions, taped, style in self._drafts:
            variables = expressions.variables
            assign_names(definition, variables, taped, self.namespace.names, style.family)
            definition.body = tidy.simplify(definition.body, self.notes)
            if not style.is_native:
                joining.join_lines(definition.body, self.notes)
            tidy.cite(definition.body, self.notes)
            if style.silenced:
                tidy.silence(definition.body, self.notes, style.strict_errors)
        body: list[ast.stmt] = [ast.Expr(ast.Constant(docstring))] if docstring else []
        functions = [definition for definition, *_ in self._drafts]
        body += self.namespace.imports()
        body += _in_reading_order(functions, self.namespace.definitions)
        return ast.Module([*body, *self.epilogue], [])

    def finish(self, exports: Sequence[str], docstring: str) -> Module:
        tree = self.tree(docstring)
        source = unparse(tree)
        origins = {
            line: note.origin
            for statement, lines in statement_lines(tree, source).items()
            if (note := self.notes.get(statement)) and note.origin
            for line in lines
        }
        module = Module(source, exports, origins, self.namespace.bound)
        module.interpreted, module.supplied = self.interpreted, self.supplied
        module.has_kernels = self.has_kernels
        return module


def _in_reading_order(functions: list[ast.FunctionDef], support: list[ast.stmt]) -> list[ast.stmt]:
    """The functions and then their support, except for what a ``def`` needs in order to run."""
    defined = {_defined_name(statement): statement for statement in support}
    ordered: dict[ast.stmt, None] = {}
    for function in sorted(functions, key=lambda x: bool(x.decorator_list)):
        needed: set[ast.stmt] = set()
        # A kernel's decorator looks up the routines that it calls, which are part of its cache key.
        pending: list[ast.AST] = (
            [function] if function.decorator_list else [*function.args.defaults]
        )
        while pending:
            names = map(_name_used, ast.walk(pending.pop()))
            found = {defined[name] for name in names if name in defined} - needed
            needed |= found
            pending += found
        ordered |= dict.fromkeys([*(x for x in support if x in needed), function])
    return list(ordered | dict.fromkeys(support))


def _name_used(node: ast.AST) -> str | None:
    """A text counts too, since it may be looked up in ``globals()``."""
    if type(node) is ast.Name:
        return node.id.partition(".")[0]
    return node.value if type(node) is ast.Constant and type(node.value) is str else None


def _defined_name(statement: ast.stmt) -> str:
    named = statement.targets[0] if isinstance(statement, ast.Assign) else statement
    return str(getattr(named, "id", None) or getattr(named, "name", ""))

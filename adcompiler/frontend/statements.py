"""Lower a function's definition, statement by statement."""

from __future__ import annotations

import ast
import builtins
import inspect
import sys
from collections.abc import Iterator

import gast
from gast.ast3 import Ast3ToGAst

from adcompiler.errors import Position
from adcompiler.frontend.exits import nest_after_exits
from adcompiler.frontend.expressions import BINARY, Expressions, Syntax, call, chain_of, unsupported
from adcompiler.frontend.patterns import lower_match
from adcompiler.frontend.source import Definition
from adcompiler.ir import surface as s

_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def lower_definition(definition: Definition) -> s.Function:
    code, node = definition.code, _to_gast(definition.site.node)
    statements = _Statements(definition)
    at = statements.position(node)
    body: list[s.Stmt]
    if code.co_flags & _ASYNCHRONOUS:
        reason = s.Unsupported("asynchronous code cannot be differentiated", position=at)
        body = [s.Evaluate(reason, position=at)]
    elif isinstance(node, gast.ClassDef):
        body = statements.class_body(node, at)
    elif isinstance(node, gast.Lambda):
        body = [s.Return(statements.lower(node.body), position=statements.position(node.body))]
    else:
        body = nest_after_exits(statements.block(node.body))
    local_names = frozenset(statements.bound - statements.declared)
    return s.Function(code, body, local_names, position=at)


def _to_gast(node: ast.AST) -> Syntax:
    return _Converter().visit(node)


class _Converter(Ast3ToGAst):  # type: ignore[misc]
    """gast recurses, and a sum of many terms is a deep tree."""

    def visit_BinOp(self, node: ast.BinOp) -> Syntax:
        links, first = chain_of(node, ast.BinOp)
        converted = self.visit(first)
        for link in links:
            joined = gast.BinOp(converted, self.visit(link.op), self.visit(link.right))
            converted = gast.copy_location(joined, link)
        return converted


class _Statements(Expressions):
    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self.declared: set[str] = set()  # As global or nonlocal.

    def block(self, nodes: list[Syntax]) -> list[s.Stmt]:
        return [statement for node in nodes for statement in self._statement(node)]

    def class_body(self, node: Syntax, at: Position) -> list[s.Stmt]:
        """Unlike a function's body, it stores its docstring and its annotations."""
        body: list[s.Stmt] = []
        if (text := gast.get_docstring(node, clean=False)) is not None:
            doc = s.Constant(text, position=at)
            body.append(s.Assign([self.bind("__doc__", at)], doc, position=at))
        annotations: list[tuple[s.Expr | None, s.Expr]] = []
        for statement in node.body:
            body += self._statement(statement)
            if isinstance(statement, gast.AnnAssign) and statement.simple:
                name = s.Constant(self.mangled(statement.target.id), position=at)
                annotations.append((name, self.annotation(statement.annotation)))
        if annotations:
            table = s.DictDisplay(annotations, position=at)
            body.append(s.Assign([self.bind("__annotations__", at)], table, position=at))
        return body

    def _statement(self, node: Syntax) -> Iterator[s.Stmt]:
        at = self.position(node)
        match node:
            case gast.Pass() | gast.Expr(value=gast.Constant()):
                pass
            case gast.Global() | gast.Nonlocal():
                self.declared.update(map(self.mangled, node.names))
            case gast.Expr():
                yield s.Evaluate(self.lower(node.value), position=at)
            case gast.Assign():
                targets = [self.target(target) for target in node.targets]
                yield s.Assign(targets, self.lower(node.value), position=at)
            case gast.AnnAssign():
                target = self.target(node.target)
                if node.value is not None:
                    yield s.Assign([target], self.lower(node.value), position=at)
            case gast.AugAssign():
                target, function = self.target(node.target), BINARY[type(node.op)][1]
                yield s.Update(target, function, self.lower(node.value), position=at)
            case gast.Delete():
                yield from _deletions([self.target(target) for target in node.targets])
            case gast.Return():
                yield s.Return(self.optional(node.value, at), position=at)
            case gast.Break():
                yield s.Break(position=at)
            case gast.Continue():
                yield s.Continue(position=at)
            case gast.If() | gast.While():
                kind = s.If if isinstance(node, gast.If) else s.While
                test = self.lower(node.test)
                yield kind(test, self.block(node.body), self.block(node.orelse), position=at)
            case gast.For():
                target, iterable = self.target(node.target), self.iterable(node.iter)
                body, otherwise = self.block(node.body), self.block(node.orelse)
                yield s.For(target, iterable, body, otherwise, position=at)
            case gast.Raise():
                exception, cause = (part and self.lower(part) for part in (node.exc, node.cause))
                yield s.Raise(exception, cause, position=at)
            case gast.Assert():
                error = call(AssertionError, *self.each([node.msg] if node.msg else []), at=at)
                failure = s.Raise(error, None, position=at)
                if __debug__:
                    yield s.If(self.lower(node.test), [], [failure], position=at)
            case gast.Try() | gast.TryStar():
                handlers = [self._handler(handler) for handler in node.handlers]
                body, otherwise, final = map(self.block, (node.body, node.orelse, node.finalbody))
                splits_groups = isinstance(node, gast.TryStar)
                yield s.Try(body, handlers, otherwise, final, splits_groups, position=at)
            case gast.With():
                body = self.block(node.body)
                for item in reversed(node.items):
                    name = item.optional_vars and self.target(item.optional_vars)
                    body = [s.With(self.lower(item.context_expr), name, body, position=at)]
                yield from body
            case gast.Match():
                yield from lower_match(node, self, self.block)
            case gast.FunctionDef() | gast.AsyncFunctionDef() | gast.ClassDef():
                yield s.Assign([self.bind(node.name, at)], self._definition(node, at), position=at)
            case gast.Import() | gast.ImportFrom():
                yield from (self._import(node, alias, at) for alias in node.names)
            case _:
                yield s.Evaluate(unsupported(node, at), position=at)

    def _handler(self, node: Syntax) -> s.Handler:
        at = self.position(node)
        name = node.name and self.bind(node.name.id, at).name
        kind = node.type and self.lower(node.type)
        return s.Handler(kind, name, self.block(node.body), position=at)

    def _definition(self, node: Syntax, at: Position) -> s.Expr:
        value = self.closure(node)
        if isinstance(node, gast.ClassDef):
            name = s.Constant(node.name, position=at)
            value = call(builtins.__build_class__, value, name, *self.each(node.bases), at=at)
            value.keywords = self.keywords(node.keywords)
        for decorator in reversed(self.each(node.decorator_list)):
            value = s.Call(decorator, [value], [], position=decorator.position)
        return value

    def _import(self, node: Syntax, alias: Syntax, at: Position) -> s.Stmt:
        if isinstance(node, gast.ImportFrom):
            value = _module(node.module or "", (alias.name,), node.level or 0, at)
            name, attributes = alias.name, [alias.name]
        else:
            value = _module(alias.name, (), 0, at)
            name, *attributes = alias.name.split(".")
            attributes = attributes if alias.asname else []
        for attribute in attributes:
            value = s.Attribute(value, attribute, position=at)
        return s.Assign([self.bind(alias.asname or name, at)], value, position=at)


def _module(name: str, wanted: tuple[str, ...], level: int, at: Position) -> s.Expr:
    """What ``__import__`` gives: a constant, if there is nothing left for it to load."""
    module = None if level else sys.modules.get(name)
    if module is not None and all(hasattr(module, attribute) for attribute in wanted):
        return s.Constant(__import__(name, fromlist=wanted), position=at)
    package = s.Constant("__package__", position=at), s.Name("__package__", position=at)
    rest = (s.Constant(value, position=at) for value in (None, wanted, level))
    context = s.DictDisplay([package] if level else [], position=at)
    return call(__import__, s.Constant(name, position=at), context, *rest, at=at)


def _deletions(targets: list[s.Expr]) -> Iterator[s.Stmt]:
    for target in targets:
        if isinstance(target, s.Display):
            yield from _deletions(target.items)
        else:
            yield s.Delete(target, position=target.position)

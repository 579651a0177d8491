"""Print surface expressions back as Python, with every operation routed through the ledger."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import math
import operator
import re
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from adcompiler.dynamic.codegen import liveness
from adcompiler.dynamic.codegen.formulas import Formula, extract, is_arithmetic
from adcompiler.errors import Position
from adcompiler.ir import surface as s
from adcompiler.specialize.core.observations import outcomes_of

_ORDERINGS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FORMATTERS = {"str", "repr", "format", "join", "dumps", "pformat", "array2string", "array_str"}
_COMPREHENSIONS = {"list": ast.ListComp, "set": ast.SetComp, "generator": ast.GeneratorExp}


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def no_arguments() -> ast.arguments:
    return ast.arguments([], [], None, [], [], None, [])


class Expressions:
    def __init__(self, function: s.Function) -> None:
        self.function = function
        code = function.code
        self._taken = {*liveness.mentioned(function), *function.local_names, *code.co_freevars}
        self.added_names: set[str] = set()
        self.ledger = self.new_name("ledger")
        self.table = self.new_name("formulas")
        self.formulas: dict[str, Formula] = {}  # By their text, which is their key in that table.
        self.constants: dict[str, Any] = {}
        self._constant_names: dict[int, str] = {}
        self.positions: dict[ast.AST, Position] = {}
        self._in_iterable = False
        self._holders: list[str] = []
        self.is_class = not code.co_flags & inspect.CO_OPTIMIZED
        # The variables that only this frame can assign.
        self.private = function.local_names.difference(code.co_cellvars)
        self.shared = liveness.shared(function).difference(() if self.is_class else self.private)
        self.message: ast.expr | None = None  # Set within the arguments of what may be `print`.

    def new_name(self, hint: str) -> str:
        stem = re.sub(r"\W", "", hint, flags=re.ASCII).strip("_0123456789") or "constant"
        name, count = stem, 1
        while name in self._taken or keyword.iskeyword(name):
            name, count = f"{stem}_{count + 1}", count + 1
        self._taken.add(name)
        self.added_names.add(name)
        return name

    def constant(self, value: Any, hint: str | None = None) -> ast.expr:
        literal = type(value) in (int, bool, str, bytes) or value is None or value is ...
        if literal or (type(value) is float and math.isfinite(value)):
            return ast.Constant(value)
        if id(value) not in self._constant_names:
            if hint is None and isinstance(value, CodeType):
                hint = f"{value.co_name}_code"
            name = self.new_name(hint or getattr(value, "__name__", "constant"))
            self._constant_names[id(value)], self.constants[name] = name, value
        return load(self._constant_names[id(value)])

    def routed(self, name: str, at: s.Node, *args: ast.expr) -> ast.Call:
        """``ledger.name(*args)``, which stands for the user's code at ``at``."""
        call = ast.Call(ast.Attribute(load(self.ledger), name, ast.Load()), list(args), [])
        self.positions[call] = at.position
        return call

    def capturing(self, names: Any) -> ast.expr:
        """A function that is never called: it is how Python hands over cells and globals."""
        return ast.Lambda(no_arguments(), ast.List([*map(load, names)], ast.Load()))

    def each(self, nodes: list[s.Expr]) -> list[ast.expr]:
        return [self.value(node) for node in nodes]

    def value(self, node: s.Expr) -> ast.expr:
        match node:
            case s.Constant():
                return self.constant(node.value)
            case s.Name():
                return load(node.name)
            case s.Attribute():
                return self.routed(
                    "get_attribute", node, self.value(node.owner), ast.Constant(node.name)
                )
            case s.Item():
                return self.routed("getitem", node, *self.each([node.owner, node.key]))
            case s.Operation():
                return self._operation(node)
            case s.Starred():
                return ast.Starred(self.routed("iterate", node, self.value(node.value)), ast.Load())
            case s.Call() if self.message and not formats(node):
                return self.call("call_in_message", node, self.message)
            case s.Call():
                return self.call("call", node)
            case s.Display(items=[], kind=builtins.list) | s.DictDisplay(items=[]):
                is_list = isinstance(node, s.Display)
                return self.routed(
                    "fresh", node, ast.List([], ast.Load()) if is_list else ast.Dict([], [])
                )
            case s.Display():
                return self._display(node)
            case s.DictDisplay():
                keys = [key and self._key(key) for key, _ in node.items]
                values = [self.value(x) if key else self._mapping(x) for key, x in node.items]
                return ast.Dict(keys, values)  # type: ignore[arg-type]
            case s.Conditional():
                return ast.IfExp(self.profiled_test(node), *self.each([node.then, node.otherwise]))
            case s.Logical():
                return self._logical(node)
            case s.Compare():
                return self._chain(node)
            case s.Named():
                named = ast.NamedExpr(store(node.name), self.value(node.value))
                return self.routed("rebound", node, named) if node.name in self.shared else named
            case s.Closure():
                return self._closure(node)
            case s.Comprehension():
                outer = self._in_iterable, self.private
                self._in_iterable |= self.is_class  # No part of it may assign there.
                comprehension = self._comprehension(node)
                self._in_iterable, self.private = outer
                return comprehension
            case s.Text():
                template = ast.Constant(node.template)
                return self.routed("text", node, template, *self.each(node.values))
            case s.Yield(delegates=True):
                return ast.YieldFrom(self.routed("iterate", node, self.value(node.value)))
            case s.Yield():
                return ast.Yield(self.value(node.value))
        assert isinstance(node, s.Unsupported)
        return self.unsupported(node.reason, node)

    def unsupported(self, reason: str, at: s.Node) -> ast.expr:
        return self.routed("unsupported", at, ast.Constant(reason))

    def test(self, node: s.Expr) -> ast.expr:
        if isinstance(node, s.Logical):
            return ast.BoolOp(_connective(node), [self.test(node.left), self.test(node.right)])
        if _is_boolean(node):
            return self.value(node)
        return self.routed("truth", node, self.value(node))

    def profiled_test(self, node: s.If | s.Conditional) -> ast.expr:
        truth = ast.Call(self.constant(bool), [self.test(node.test)], [])
        self.positions[truth] = node.test.position
        return ast.Subscript(self.constant(outcomes_of(node), "outcomes"), truth, ast.Load())

    def call(self, route: str, node: s.Call, *first: ast.expr) -> ast.expr:
        call = self.routed(route, node, *first, self.value(node.callee), *self.each(node.args))
        call.keywords = [
            ast.keyword(name, self.value(value) if name else self._mapping(value))
            for name, value in node.keywords
        ]
        return call

    def target(self, node: s.Expr) -> ast.expr:
        """Attributes and items are stored through proxies, so Python keeps the order of events."""
        match node:
            case s.Name():
                return store(node.name)
            case s.Attribute():
                proxy = self.routed("Attributes", node, self.value(node.owner))
                return ast.Subscript(proxy, ast.Constant(node.name), ast.Store())
            case s.Item():
                proxy = self.routed("Items", node, self.value(node.owner))
                return ast.Subscript(proxy, self.value(node.key), ast.Store())
            case s.Starred():
                return ast.Starred(self.target(node.value), ast.Store())
        assert isinstance(node, s.Display)
        return ast.Tuple([self.target(item) for item in node.items], ast.Store())

    def unpacked(self, route: str, value: ast.expr, target: s.Display) -> ast.expr:
        is_flat = all(not isinstance(item, (s.Display, s.Starred)) for item in target.items)
        if route == "unpack" and is_flat:
            return value if isinstance(value, ast.Tuple) else self.routed("iterate", target, value)
        return self.routed(route, target, value, _pattern(target))

    def items_for(self, iterable: ast.expr, target: s.Expr, at: s.Node) -> ast.expr:
        """What a loop runs over, given its target."""
        if isinstance(target, s.Display):
            return self.unpacked("unpack_each", iterable, target)
        return self.routed("iterate", at, iterable)

    def _operation(self, node: s.Operation) -> ast.expr:
        if _is_negation(node):
            return ast.UnaryOp(ast.Not(), self.test(node.operands[0]))
        if is_arithmetic(node):
            return self.formula(node)
        function, operands = self.constant(node.function), self.each(node.operands)
        if node.function is slice:
            return ast.Call(function, operands, [])
        return self.routed("call", node, function, *operands)

    def formula(self, node: s.Operation, printed: Mapping[s.Expr, ast.expr] = {}) -> ast.expr:
        """The call that evaluates a tree of operators. Some leaves may be ``printed`` already."""
        formula, leaves, names = extract(node, () if self.is_class else self.private)
        text = formula.text(names)
        if not leaves:
            return ast.parse(text, mode="eval").body
        while self.formulas.setdefault(text, formula) != formula:  # A variable may be named `_`.
            text += " "
        site = ast.Subscript(load(self.table), ast.Constant(text), ast.Load())
        call = ast.Call(site, [printed.get(leaf) or self.value(leaf) for leaf in leaves], [])
        self.positions[call] = node.position
        return call

    def _display(self, node: s.Display) -> ast.expr:
        items = self.each(node.items)
        if node.kind is set:
            return self.routed("call", node, self.constant(set), ast.List(items, ast.Load()))
        return (ast.List if node.kind is list else ast.Tuple)(items, ast.Load())

    def _key(self, node: s.Expr) -> ast.expr:
        key = self.value(node)
        return key if isinstance(node, s.Constant) else self.routed("key", node, key)

    def _mapping(self, node: s.Expr) -> ast.expr:
        return self.routed("mapping", node, self.value(node))

    def _logical(self, node: s.Logical) -> ast.expr:
        if _is_boolean(node.left):
            return ast.BoolOp(_connective(node), self.each([node.left, node.right]))
        tested, again = self._twice("left", self.value(node.left))
        arms = again, self.value(node.right)
        test = self.routed("truth", node, tested)
        return self._scoped(ast.IfExp(test, *(arms if node.kind == "or" else arms[::-1])))

    def _chain(self, node: s.Compare) -> ast.expr:
        links, left = [], self.value(node.first)
        for place, (symbol, operand) in enumerate(node.rest, 1):
            right = again = self.value(operand)
            if place < len(node.rest):
                right, again = self._twice("middle", right)
            links.append(self._comparison(symbol, left, right, node))
            left = again
        return links[0] if len(links) == 1 else self._scoped(ast.BoolOp(ast.And(), links))

    def _twice(self, hint: str, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates ``value``, and one that gives the same result again."""
        if isinstance(value, (ast.Name, ast.Constant)):
            return value, value
        name = self.new_name(hint)
        if not self._in_iterable:
            return ast.NamedExpr(store(name), value), load(name)
        self._holders.append(name)
        kept = ast.Call(
            ast.Attribute(load(self.ledger), "keep", ast.Load()), [load(name), value], []
        )
        return kept, ast.Subscript(load(name), ast.Constant(-1), ast.Load())

    def _scoped(self, value: ast.expr) -> ast.expr:
        """Python allows no assignment in a comprehension's iterable, so lists hold the values."""
        used = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
        if not (names := [name for name in self._holders if name in used]):
            return value
        self._holders = [name for name in self._holders if name not in used]
        parameters = no_arguments()
        parameters.args = [*map(ast.arg, names)]
        return ast.Call(
            ast.Lambda(parameters, value), [ast.List([], ast.Load()) for _ in names], []
        )

    def _comparison(self, symbol: str, left: ast.expr, right: ast.expr, at: s.Node) -> ast.expr:
        if symbol in _ORDERINGS:
            return self.routed("compare", at, self.constant(_ORDERINGS[symbol]), left, right)
        result = self.routed("is_in" if "in" in symbol else "is_same", at, left, right)
        return ast.UnaryOp(ast.Not(), result) if "not" in symbol else result

    def _closure(self, node: s.Closure) -> ast.expr:
        args = [self.constant(node.code), self.capturing(node.code.co_freevars)]
        if node.defaults or node.keyword_defaults:
            names: list[ast.expr | None] = [ast.Constant(name) for name, _ in node.keyword_defaults]
            args.append(ast.Tuple(self.each(node.defaults), ast.Load()))
            args.append(ast.Dict(names, [self.value(value) for _, value in node.keyword_defaults]))
        function = self.routed("closure", node, *args)
        if not node.annotations:
            return function
        names = [ast.Constant(name) for name, _ in node.annotations]
        annotations = ast.Dict(names, [self.value(value) for _, value in node.annotations])
        return self.routed("annotated", node, function, annotations)

    def _comprehension(self, node: s.Comprehension) -> ast.expr:
        clauses = []
        for clause in node.clauses:
            outer, self._in_iterable = self._in_iterable, True
            items = self.items_for(self.value(clause.iterable), clause.target, clause)
            self._in_iterable = outer
            self.private = self.private.union(liveness.bound_by(clause.target))
            tests = [*self._rebindings(node, clause), *map(self.test, clause.conditions)]
            clauses.append(ast.comprehension(self.target(clause.target), items, tests, 0))
        if node.kind == "dict":
            assert isinstance(node.element, s.Display)
            key, value = node.element.items
            return ast.DictComp(self._key(key), self.value(value), clauses)
        element = self._key(node.element) if node.kind == "set" else self.value(node.element)
        comprehension: ast.expr = _COMPREHENSIONS[node.kind](element, clauses)
        return comprehension

    def _rebindings(self, node: s.Comprehension, clause: Any) -> Iterator[ast.expr]:
        """Conditions that hold, and tell the barrier of the variables that closures capture."""
        captured = liveness.captured([node.element, node.clauses])
        for name in sorted(captured.intersection(liveness.bound_by(clause.target))):
            yield ast.UnaryOp(ast.Not(), self.routed("rebound_own", clause, self.capturing([name])))


def _connective(node: s.Logical) -> ast.boolop:
    return ast.And() if node.kind == "and" else ast.Or()


def formats(node: s.Node) -> bool:
    """Whether it looks like an operation that makes text of its operands."""
    if isinstance(node, s.Call):
        return getattr(node.callee, "name", None) in _FORMATTERS
    return isinstance(node, s.Text) or getattr(node, "function", None) is operator.mod


def _is_boolean(node: s.Expr) -> bool:
    return isinstance(node, (s.Compare, s.Constant)) or _is_negation(node)


def _is_negation(node: s.Expr) -> bool:
    return isinstance(node, s.Operation) and node.function is operator.not_


def _pattern(target: s.Expr) -> ast.expr:
    """The nesting of a target: a tuple of patterns, None for a name, or a list for a star."""
    if isinstance(target, s.Display):
        return ast.Tuple([_pattern(item) for item in target.items], ast.Load())
    if isinstance(target, s.Starred):
        return ast.List([_pattern(target.value)], ast.Load())
    return ast.Constant(None)

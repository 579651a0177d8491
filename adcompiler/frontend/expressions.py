"""Lower gast expressions to the surface IR, in the scope of one function."""

from __future__ import annotations
import __future__

import ast
import operator
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, Literal

import gast

from adcompiler.errors import Position
from adcompiler.frontend.bytecode import folded_set, parameter_names
from adcompiler.frontend.source import Definition
from adcompiler.ir import surface as s

Syntax = Any  # A gast node. gast builds its classes at run time, so they have no static types.

# Each operator, and its in-place form.
BINARY: dict[type, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]] = {
    gast.Add: (operator.add, operator.iadd),
    gast.Sub: (operator.sub, operator.isub),
    gast.Mult: (operator.mul, operator.imul),
    gast.MatMult: (operator.matmul, operator.imatmul),
    gast.Div: (operator.truediv, operator.itruediv),
    gast.FloorDiv: (operator.floordiv, operator.ifloordiv),
    gast.Mod: (operator.mod, operator.imod),
    gast.Pow: (operator.pow, operator.ipow),
    gast.LShift: (operator.lshift, operator.ilshift),
    gast.RShift: (operator.rshift, operator.irshift),
    gast.BitOr: (operator.or_, operator.ior),
    gast.BitXor: (operator.xor, operator.ixor),
    gast.BitAnd: (operator.and_, operator.iand),
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    gast.USub: operator.neg,
    gast.UAdd: operator.pos,
    gast.Invert: operator.invert,
    gast.Not: operator.not_,
}
_COMPARISONS: dict[type, s.Comparison] = {
    gast.Lt: "<",
    gast.LtE: "<=",
    gast.Gt: ">",
    gast.GtE: ">=",
    gast.Eq: "==",
    gast.NotEq: "!=",
    gast.Is: "is",
    gast.IsNot: "is not",
    gast.In: "in",
    gast.NotIn: "not in",
}
_DISPLAYS: dict[type, type] = {gast.Tuple: tuple, gast.List: list, gast.Set: set}
_COMPREHENSIONS: dict[type, Literal["list", "set", "generator"]] = {
    gast.ListComp: "list",
    gast.SetComp: "set",
    gast.GeneratorExp: "generator",
}
_LONGEST_CHAIN = 32  # A longer `a + b + ...` is cut up, since later passes recurse on its depth.


class Expressions:
    def __init__(self, definition: Definition) -> None:
        self.definition, self.code = definition, definition.code
        self.bound = set(parameter_names(self.code))
        self._inner_code = definition.inner_code()

    def position(self, node: Syntax) -> Position:
        text = self.definition.file.lines[node.lineno - 1]
        start, end = (
            node.col_offset,
            node.end_col_offset if node.end_lineno == node.lineno else None,
        )
        if not text.isascii():  # The offsets count bytes.
            start, end = (len(text.encode()[:x].decode(errors="ignore")) for x in (start, end))
        file = self.definition.file.name
        return Position(
            file, node.lineno, start, len(text) if end is None else end, self.code.co_name
        )

    def mangled(self, name: str) -> str:
        site = self.definition.site
        is_class = isinstance(site.node, ast.ClassDef)
        prefix = (self.code.co_name if is_class else site.class_name or "").lstrip("_")
        private = prefix and name.startswith("__") and not name.endswith("__")
        return f"_{prefix}{name}" if private else name

    def bind(self, name: str, at: Position) -> s.Name:
        self.bound.add(self.mangled(name))
        return s.Name(self.mangled(name), position=at)

    def temporary(self, hint: str, at: Position) -> s.Name:
        code = self.code
        taken = {*self.bound, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
        name, count = hint, 1
        while name in taken or name in code.co_names:
            name, count = f"{hint}_{count + 1}", count + 1
        return self.bind(name, at)

    def target(self, node: Syntax) -> s.Expr:
        at = self.position(node)
        match node:
            case gast.Name():
                return self.bind(node.id, at)
            case gast.Tuple() | gast.List():
                return s.Display(tuple, [self.target(item) for item in node.elts], position=at)
            case gast.Starred():
                return s.Starred(self.target(node.value), position=at)
        return self.lower(node)

    def optional(self, node: Syntax, at: Position) -> s.Expr:
        return s.Constant(None, position=at) if node is None else self.lower(node)

    def iterable(self, node: Syntax) -> s.Expr:
        """A loop or an ``in`` test reads Python's constant for a set literal without copying it."""
        return self._folded(node) or self.lower(node)

    def _folded(self, node: Syntax) -> s.Constant | None:
        """The order of a set depends on how it was built, so Python's own constant is used."""
        if not isinstance(node, gast.Set):
            return None
        members = folded_set(self.code, node.lineno, node.col_offset)
        return None if members is None else s.Constant(members, position=self.position(node))

    def each(self, nodes: list[Syntax]) -> list[s.Expr]:
        return [self.lower(node) for node in nodes]

    def keywords(self, nodes: list[Syntax]) -> list[tuple[str | None, s.Expr]]:
        return [(keyword.arg, self.lower(keyword.value)) for keyword in nodes]

    def lower(self, node: Syntax) -> s.Expr:
        at = self.position(node)
        match node:
            case gast.Constant():
                return s.Constant(node.value, position=at)
            case gast.Name():
                return s.Name(self.mangled(node.id), position=at)
            case gast.Attribute():
                return s.Attribute(self.lower(node.value), self.mangled(node.attr), position=at)
            case gast.Subscript():
                return s.Item(self.lower(node.value), self.lower(node.slice), position=at)
            case gast.Slice():
                bounds = [self.optional(part, at) for part in (node.lower, node.upper, node.step)]
                return s.Operation(slice, bounds, position=at)
            case gast.BinOp():
                return self._chain(node, at)
            case gast.UnaryOp():
                return _unary(_UNARY[type(node.op)], self.lower(node.operand), at)
            case gast.BoolOp():
                kind: Literal["and", "or"] = "and" if isinstance(node.op, gast.And) else "or"
                *earlier, result = self.each(node.values)
                for operand in reversed(earlier):  # Nested to the right, each is tested once.
                    result = s.Logical(kind, operand, result, position=at)
                return result
            case gast.Compare():
                symbols = [_COMPARISONS[type(op)] for op in node.ops]
                *inner, last = node.comparators
                final = self.iterable(last) if symbols[-1] in ("in", "not in") else self.lower(last)
                rest = list(zip(symbols, [*self.each(inner), final], strict=True))
                return s.Compare(self.lower(node.left), rest, position=at)
            case gast.IfExp():
                return s.Conditional(*self.each([node.test, node.body, node.orelse]), position=at)
            case gast.Call():
                return self._call(node, at)
            case gast.Starred():
                return s.Starred(self.lower(node.value), position=at)
            case gast.Set() if (members := self._folded(node)) is not None:
                return s.Call(s.Constant(set, position=at), [members], [], position=at)
            case gast.Tuple() | gast.List() | gast.Set():
                return s.Display(_DISPLAYS[type(node)], self.each(node.elts), position=at)
            case gast.Dict():
                keys = [key and self.lower(key) for key in node.keys]
                items = list(zip(keys, self.each(node.values), strict=True))
                return s.DictDisplay(items, position=at)
            case gast.NamedExpr():
                name = self.bind(node.target.id, at).name
                return s.Named(name, self.lower(node.value), position=at)
            case gast.Lambda():
                return self.closure(node)
            case gast.ListComp() | gast.SetComp() | gast.GeneratorExp() | gast.DictComp():
                return self._comprehension(node, at)
            case gast.JoinedStr():
                values: list[s.Expr] = []
                return s.Text(self._template(node, values), values, position=at)
            case gast.Yield() | gast.YieldFrom():
                delegates = isinstance(node, gast.YieldFrom)
                return s.Yield(self.optional(node.value, at), delegates, position=at)
        return unsupported(node, at)

    def _chain(self, node: Syntax, at: Position) -> s.Expr:
        """A long ``a + b + ...`` is made flat, as ``(t := a + ..., t := t + ..., t + ...)[-1]``."""
        links, first = chain_of(node, gast.BinOp)
        value, stages = self.lower(first), list[s.Expr]()
        name = self.temporary("partial", at) if len(links) > _LONGEST_CHAIN else None
        for count, link in enumerate(links, 1):
            operands = [value, self.lower(link.right)]
            value = s.Operation(BINARY[type(link.op)][0], operands, position=self.position(link))
            if name is not None and count % _LONGEST_CHAIN == 0:
                stages.append(s.Named(name.name, value, position=at))
                value = s.Name(name.name, position=at)
        if not stages:
            return value
        steps = s.Display(tuple, [*stages, value], position=at)
        return s.Item(steps, s.Constant(-1, position=at), position=at)

    def closure(self, node: Syntax) -> s.Expr:
        at = self.position(node)
        code = self._inner_code.get((node.lineno, node.col_offset))
        if code is None:
            return s.Unsupported("Python compiled no code for this definition", position=at)
        if {parameter.name for parameter in _type_parameters(node)} & set(code.co_freevars):
            return s.Unsupported("a type parameter is used at run time", position=at)
        if isinstance(node, gast.ClassDef):
            return s.Closure(code, [], [], position=at)
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        by_keyword = [(self.mangled(name.id), self.lower(value)) for name, value in pairs if value]
        defaults = self.each(node.args.defaults)
        annotations = self._annotations(node)
        if sys.version_info >= (3, 14) and annotations:
            annotations = self._annotator(code, at) or annotations
        return s.Closure(code, defaults, by_keyword, annotations, position=at)

    def _annotator(self, code: CodeType, at: Position) -> list[tuple[str, s.Expr]]:
        """The ``__annotate__`` function of Python 3.14, unless it reads a class's namespace."""
        codes = [x for x in self.code.co_consts if isinstance(x, CodeType)]
        before = codes[: codes.index(code)][-1:] if code in codes else []
        found = [
            x for x in before if x.co_name == s.ANNOTATE and "__classdict__" not in x.co_freevars
        ]
        return [(s.ANNOTATE, s.Closure(x, [], [], position=at)) for x in found]

    def _annotations(self, node: Syntax) -> list[tuple[str, s.Expr]]:
        """Those of a ``def`` statement, as text where it does not evaluate them."""
        if isinstance(node, gast.Lambda) or _type_parameters(node):
            return []
        given = node.args
        names = *given.args, *given.posonlyargs, given.vararg, *given.kwonlyargs, given.kwarg
        pairs = [(self.mangled(name.id), name.annotation) for name in names if name]
        pairs.append(("return", node.returns))
        return [
            (name, self.annotation(x)) for name, x in pairs if x and type(x) is not gast.Starred
        ]

    def annotation(self, node: Syntax) -> s.Expr:
        is_postponed = self.code.co_flags & __future__.annotations.compiler_flag
        if is_postponed or sys.version_info >= (3, 14):
            return s.Constant(gast.unparse(node), position=self.position(node))
        return self.lower(node)

    def _call(self, node: Syntax, at: Position) -> s.Expr:
        callee, args = self.lower(node.func), self.each(node.args)
        in_method = "__class__" in self.code.co_freevars and self.code.co_argcount
        if in_method and isinstance(callee, s.Name) and callee.name == "super" and not args:
            args = [s.Name(name, position=at) for name in ("__class__", self.code.co_varnames[0])]
        return s.Call(callee, args, self.keywords(node.keywords), position=at)

    def _comprehension(self, node: Syntax, at: Position) -> s.Expr:
        clauses = [
            s.Clause(
                self.lower(clause.target),  # Not `target`: these names are not the function's.
                self.iterable(clause.iter),
                self.each(clause.ifs),
                position=self.position(clause.iter),
            )
            for clause in node.generators
        ]
        if any(clause.is_async for clause in node.generators):
            return s.Unsupported("asynchronous code cannot be differentiated", position=at)
        if isinstance(node, gast.DictComp):
            pair = s.Display(tuple, self.each([node.key, node.value]), position=at)
            return s.Comprehension("dict", pair, clauses, position=at)
        kind = _COMPREHENSIONS[type(node)]
        return s.Comprehension(kind, self.lower(node.elt), clauses, position=at)

    def _template(self, node: Syntax, values: list[s.Expr]) -> str:
        """The ``str.format`` template of an f-string, whose fields are appended to ``values``."""
        if isinstance(node, gast.Constant):
            return str(node.value).replace("{", "{{").replace("}", "}}")
        if isinstance(node, gast.JoinedStr):
            return "".join(self._template(part, values) for part in node.values)
        values.append(self.lower(node.value))
        conversion = f"!{chr(node.conversion)}" if node.conversion >= 0 else ""
        spec = f":{self._template(node.format_spec, values)}" if node.format_spec else ""
        return f"{{{conversion}{spec}}}"


def chain_of(node: Syntax, binary: type[Any]) -> tuple[list[Syntax], Syntax]:
    """The operations down the left side of a tree, innermost first, and its first operand."""
    links = []
    while isinstance(node, binary):
        links.append(node)
        node = node.left
    return links[::-1], node


def _type_parameters(node: Syntax) -> list[Syntax]:
    return getattr(node, "type_params", None) or []


def unsupported(node: Syntax, at: Position) -> s.Unsupported:
    names = {"TypeAlias": "a type statement", "TemplateStr": "a t-string"}
    name = names.get(type(node).__name__, type(node).__name__)
    return s.Unsupported(f"{name} cannot be differentiated", position=at)


def call(function: Callable[..., Any], *args: s.Expr, at: Position) -> s.Call:
    """A call of ``function`` itself, whatever the program has done with its name."""
    return s.Call(s.Constant(function, position=at), list(args), [], position=at)


def _unary(function: Callable[[Any], Any], operand: s.Expr, at: Position) -> s.Expr:
    literal = operand.value if isinstance(operand, s.Constant) else None
    if function is operator.neg and type(literal) in (int, float, complex):
        return s.Constant(function(literal), position=at)
    return s.Operation(function, [operand], position=at)

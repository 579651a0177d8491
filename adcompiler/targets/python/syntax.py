"""Shorthand for building syntax trees."""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator, Sequence

# Those that are opposite even at a NaN.
_OPPOSITES: dict[type, type[ast.cmpop]] = {
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Is: ast.IsNot, ast.IsNot: ast.Is},
    **{ast.In: ast.NotIn, ast.NotIn: ast.In},
}


def name(text: str) -> ast.Name:
    return ast.Name(text, ast.Load())


def attribute(value: ast.expr, *path: str) -> ast.expr:
    for step in path:
        value = ast.Attribute(value, step, ast.Load())
    return value


def call(function: ast.expr, *args: ast.expr, **keywords: ast.expr) -> ast.expr:
    return ast.Call(function, list(args), [ast.keyword(k, v) for k, v in keywords.items()])


def method(receiver: ast.expr, step: str, *args: ast.expr, **keywords: ast.expr) -> ast.expr:
    return call(attribute(receiver, step), *args, **keywords)


def subscript(value: ast.expr, key: ast.expr) -> ast.Subscript:
    return ast.Subscript(value, key, ast.Load())


def tuple_of(items: Sequence[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())


def row(items: Sequence[ast.expr]) -> ast.expr:
    """One item bare, and any other number as a tuple."""
    return items[0] if len(items) == 1 else tuple_of(items)


def assign(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value)


def negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and type(test.ops[0]) in _OPPOSITES:
        return ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators)
    return ast.UnaryOp(ast.Not(), test)


def joined(operator: ast.boolop, *operands: ast.expr) -> ast.expr:
    """``a or b or c``, with no brackets around ``a or b``, and ``a < b < c``."""
    runs = (
        x.values if isinstance(x, ast.BoolOp) and type(x.op) is type(operator) else [x]
        for x in operands
    )
    values = [value for run in runs for value in run]
    match operator, values:
        case ast.And(), [
            ast.Compare(comparators=[ast.Name(middle)]) as low,
            ast.Compare(left=ast.Name(again)) as high,
        ] if middle == again:
            return ast.Compare(low.left, low.ops + high.ops, low.comparators + high.comparators)
    return ast.BoolOp(operator, values)


def without_minus(product: ast.expr) -> ast.expr | None:
    """The product or quotient without the minus sign of the constant that it starts with."""
    match product:
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as size):
            return size
        case ast.BinOp(op=ast.Mult() | ast.Div()) if left := without_minus(product.left):
            return ast.BinOp(left, product.op, product.right)
    return None


def is_identifier(text: object) -> bool:
    return isinstance(text, str) and text == identifier(text)


def identifier(text: str) -> str:
    """The nearest name that can be assigned to."""
    text = unicodedata.normalize("NFKC", text)
    if not text.isidentifier():
        text = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
        text = text if text.isidentifier() else f"v{text}"
    return f"{text}_" if keyword.iskeyword(text) or text == "__debug__" else text


def variants(base: str) -> Iterator[str]:
    """``base``, ``base_2``, ``base_3`` and so on."""
    yield base
    number = 2
    while True:
        yield f"{base}_{number}"
        number += 1


def bodies(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements nested directly in ``statement``."""
    if isinstance(statement, ast.If):
        return [statement.body, statement.orelse]
    return [statement.body] if isinstance(statement, (ast.For, ast.While, ast.With)) else []

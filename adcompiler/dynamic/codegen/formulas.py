"""Formulas: the trees of arithmetic operators that dynamic code evaluates with one call each.

``y = 2 * a * self.b + a`` becomes ``y = formulas['2 * a * _ + a'](a, <self.b>)``. The arguments are
the *leaves*: each variable once, and one ``_`` for every other operand. ``modes/rows.py`` compiles
a formula whose leaves turn out to be numbers.

All leaves are evaluated before any operator. That is Python's order, unless a leaf that may run
code or see an effect follows an operator. The tree is cut there, so ``a * b + f(x)`` is two
formulas, while ``f(x) + a * b`` is one.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

from adcompiler.ir import surface as s
from adcompiler.ir.nodes import Const

_BINARY = {
    **{"add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "truediv": ast.Div, "pow": ast.Pow},
    **{"floordiv": ast.FloorDiv, "mod": ast.Mod, "matmul": ast.MatMult, "xor": ast.BitXor},
    **{"lshift": ast.LShift, "rshift": ast.RShift, "and": ast.BitAnd, "or": ast.BitOr},
}
_IN_PLACE = {getattr(operator, f"__i{name}__"): symbol for name, symbol in _BINARY.items()}
OPERATORS: dict[Any, Any] = {
    **{getattr(operator, f"__{name}__"): symbol for name, symbol in _BINARY.items()},
    **{operator.neg: ast.USub, operator.pos: ast.UAdd, operator.invert: ast.Invert},
    **_IN_PLACE,
}


class Formula(NamedTuple):
    """``function(*operands)``. An integer there is the position of a leaf."""

    function: Callable[..., Any]
    operands: tuple[Formula | Const | int, ...]

    def expression(self, names: Sequence[str]) -> str:
        """A tree of operators as Python would evaluate it on numbers with these names."""
        return ast.unparse(self.syntax(names))

    def syntax(self, names: Sequence[str]) -> ast.expr:
        first, *rest = (_syntax(operand, names) for operand in self.operands)
        symbol = OPERATORS[self.function]()
        return ast.BinOp(first, symbol, *rest) if rest else ast.UnaryOp(symbol, first)

    def text(self, names: Sequence[str]) -> str:
        """The same for readers, who are shown an operator that works in place as such."""
        tree: Any = self.syntax(names)
        if self.function in _IN_PLACE:
            tree = ast.AugAssign(tree.left, tree.op, tree.right)
        return ast.unparse(tree)


def _syntax(operand: Formula | Const | int, names: Sequence[str]) -> ast.expr:
    if isinstance(operand, Const):  # Parsing keeps a minus sign apart from a power.
        return ast.parse(repr(operand.value), mode="eval").body
    return operand.syntax(names) if isinstance(operand, Formula) else ast.Name(names[operand])


def is_arithmetic(node: s.Expr) -> bool:
    return isinstance(node, s.Operation) and node.function in OPERATORS


def extract(root: s.Operation, private: Container[str]) -> tuple[Formula, list[s.Expr], list[str]]:
    """The largest formula at ``root``, with its leaves and their names.

    ``private`` names the variables that no other code can assign.
    """
    if any(isinstance(node, s.Named) for node in s.walk(root)):
        private = ()
    inner: set[s.Expr] = set()
    pending: list[s.Expr] = [root]
    while pending:  # In the reverse of Python's order, as far as the last leaf that may run code.
        node = pending.pop()
        # A traceback can name only one line for the whole formula.
        if is_arithmetic(node) and node.position.line == root.position.line:
            inner.add(node)
            pending += node.operands  # type: ignore[attr-defined]
        elif not (_is_literal(node) or (isinstance(node, s.Name) and node.name in private)):
            break

    leaves: list[s.Expr] = []
    names: list[str] = []

    def operand(node: s.Expr) -> Formula | Const | int:
        if isinstance(node, s.Operation) and node in inner:
            return Formula(node.function, tuple(map(operand, node.operands)))
        if isinstance(node, s.Constant) and _is_literal(node):
            return Const(node.value)
        name = node.name if isinstance(node, s.Name) else "_"
        if name != "_" and name in names:
            if name in private:
                return names.index(name)
            name = "_"
        leaves.append(node)
        names.append(name)
        return len(leaves) - 1

    return Formula(root.function, tuple(map(operand, root.operands))), leaves, names


def _is_literal(node: s.Expr) -> bool:
    value = node.value if isinstance(node, s.Constant) else None
    return type(value) is int or (type(value) is float and math.isfinite(value))

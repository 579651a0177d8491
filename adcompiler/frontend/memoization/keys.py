"""Find the comparisons by which a program decides to reuse what it kept from an earlier call.

    def loss(self, p):
        if not np.array_equal(p, self.last):    # a test of the key ``last``
            self.last, self.value = p.copy(), expensive(p)
        return self.value

A place (see ``dataflow.py``) is a *key* if its file stores there a copy of the very thing that the
test compares it with. Constructors do not count, so ``x == self.limit`` tests no key; nor does
``x == 0.0``.
"""

from __future__ import annotations

import ast
import enum
import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple, TypeGuard

from adcompiler.compiling import cached_property
from adcompiler.frontend.memoization.dataflow import Function, Root, Scope

SMALL = 1e-4  # `distance < limit` counts as a test of equality only up to this limit.
_CONSTRUCTORS = {"__init__", "__post_init__", "__new__", "__setstate__"}
_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_DISTANCES = re.compile(r"abs|norm|square|hypot|dot|\*\* 2|@")
_DIGESTS = re.compile("round|str|repr|format|dumps|hash|key")
_TOLERANCES = re.compile("tol|eps", re.IGNORECASE)


class Role(enum.Enum):
    TESTS_KEY = enum.auto()
    TESTS_PARAMETERS = enum.auto()  # As in a helper ``same(a, b)``. Its caller's role decides.


class Test(NamedTuple):
    role: Role
    inputs: frozenset[str] = frozenset()  # What a key is made of, if by rounding or as text.
    distance: int | None = None  # For ``abs(x - last) < tolerance``, which operand is the distance.


class KeyTests:
    """The tests of cache keys in one file, found on demand."""

    def __init__(self, tree: ast.Module, lines: list[str]) -> None:
        self._lines = lines
        self._functions = [x for x in ast.walk(tree) if isinstance(x, Function)]
        self._scope = lru_cache(maxsize=None)(Scope)
        self.test_at = lru_cache(maxsize=None)(self._test_at)

    @cached_property
    def _stores(self) -> dict[Root, list[tuple[Scope, ast.expr]]]:
        found = defaultdict(list)
        for node in self._functions:
            if getattr(node, "name", None) not in _CONSTRUCTORS:
                for root, value in self._scope(node).stores():
                    found[root].append((self._scope(node), value))
        return found

    def _test_at(self, line: int, column: int, end_column: int) -> Test | None:
        def columns(node: ast.expr) -> list[int]:
            end = node.end_col_offset if node.end_lineno == line else None
            text = self._lines[line - 1].encode()
            return [len(text[:x].decode(errors="ignore")) for x in (node.col_offset, end)]

        for function in self._functions:
            if function.lineno <= line <= (function.end_lineno or line):
                for node in self._scope(function).nodes:
                    if isinstance(node, ast.Compare | ast.Call | ast.Subscript):
                        if node.lineno == line and columns(node) == [column, end_column]:
                            return self._test(self._scope(function), node)
        return None

    def _test(self, scope: Scope, node: ast.Compare | ast.Call | ast.Subscript) -> Test | None:
        distance = None
        tried = (x for block in scope.nodes if isinstance(block, ast.Try) for x in block.body)
        if isinstance(node, ast.Subscript) and not any(node in ast.walk(x) for x in tried):
            return None  # Outside a `try`, no cache miss is expected.
        if any(node in ast.walk(x.test) for x in scope.nodes if _only_validates(x)):
            return None
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _ORDERINGS):
            sides = node.left, node.comparators[0]
            distance = int(_is_tolerance(sides[0]))
            text = " ".join(ast.unparse(x) for x in scope.slice(sides[distance]))
            if not (_is_tolerance(sides[1 - distance]) and _DISTANCES.search(text)):
                return None
            groups = scope.differences(sides[distance])
        elif (difference := _tested_for_zero(node)) is not None:
            groups = scope.differences(difference)
        else:
            groups = [_operands(node)]
        role = None
        for kept, new in ((a, b) for group in groups for a in group for b in group if a is not b):
            is_fetched = any(isinstance(x, ast.Call) for x in scope.slice(kept))
            if is_fetched and distance is None and scope.skips_store(node, new):
                return Test(Role.TESTS_KEY)
            for key in scope.roots(kept):
                if self._is_key(key, scope, kept, new) and not scope.ends_iteration(node, key):
                    return Test(Role.TESTS_KEY, _digested(scope.slice(new)), distance)
            kinds = [{root.kind for root in scope.roots(x)} for x in (kept, new)]
            role = Role.TESTS_PARAMETERS if kinds == [{"parameter"}] * 2 else role
        return role and Test(role, distance=distance)

    def _is_key(self, key: Root, scope: Scope, kept: ast.expr, new: ast.expr) -> bool:
        def reads(node: ast.expr) -> set[str]:
            names = (x for x in scope.slice(node) if isinstance(x, ast.Name | ast.Attribute))
            return {ast.unparse(x) for x in names if scope.roots(x) == {key}}

        if key.kind == "computed" or reads(kept) & reads(new):
            return False  # What is computed from its own old value is state, not a key.
        wanted = scope.roots(new)
        for writer, value in self._stores.get(key, ()):
            stored = writer.roots(value)
            if writer is scope and stored & wanted:
                return True
            if writer is not scope and key.kind == "place" and _unnamed(stored) & _unnamed(wanted):
                return True
        return False


def _only_validates(node: ast.AST) -> TypeGuard[ast.If | ast.Assert]:
    """One outcome of its test raises, so the other cannot be a hit that skips work."""
    is_check = isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise) and not node.orelse
    return is_check or isinstance(node, ast.Assert)


def _tested_for_zero(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Compare(left=value, comparators=[ast.Constant(value=0)]):
            return value
        case ast.Call(func=ast.Attribute(value=value, attr="any"), args=[]):
            return value
        case ast.Call(func=ast.Attribute(attr="any"), args=[value]):
            return value
    return None


def _operands(node: ast.Compare | ast.Call | ast.Subscript) -> list[ast.expr]:
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.Subscript):
        return [node.value, node.slice]
    receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
    return [x for x in receiver if ast.unparse(x) != "self"] + node.args


def _digested(nodes: list[ast.AST]) -> frozenset[str]:
    """The variables in an expression, if it may round them or make text of them."""
    calls = " ".join(ast.unparse(x.func) for x in nodes if isinstance(x, ast.Call))
    formats = any(isinstance(x, ast.JoinedStr | ast.Mod) for x in nodes)
    names = {x.id for x in nodes if isinstance(x, ast.Name)} - {"self"}
    return frozenset(names if formats or _DIGESTS.search(calls) else ())


def _unnamed(roots: set[Root]) -> set[Root]:
    """Two functions call the same argument by different names."""
    return {root._replace(name="") if root.kind == "parameter" else root for root in roots}


def _is_tolerance(node: ast.expr) -> bool:
    numbers = [x.value for x in ast.walk(node) if isinstance(x, ast.Constant)]
    is_small = any(type(x) is float and 0 < x <= SMALL for x in numbers)
    return (
        is_small or ast.unparse(node) in ("0", "0.0") or bool(_TOLERANCES.search(ast.unparse(node)))
    )

"""Flow-insensitive dataflow within one function: what an expression is a copy of, and stores.

A *place* is somewhere that outlasts a call: an attribute, a global, or a container that is handed
in. The *roots* of an expression are what is left when local variables are looked up, and copies,
conversions and tuples are seen through. After ``key = tuple(p.copy())``, the root of ``key`` is the
parameter ``p``.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.Lambda
_ADDERS = {"append", "appendleft", "add", "insert", "update", "setdefault"}


class Root(NamedTuple):
    kind: str  # "place", "parameter", or "computed"
    name: str


_ANY_ATTRIBUTE = Root("place", "*")  # One whose name is in a variable, as in a general setter.


class Scope:
    """One function, with what each of its variables may have been given."""

    def __init__(self, node: Function) -> None:
        self.node, self.nodes = node, list(_within(node))
        self.parameters = [x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)]
        self.assignments = [pair for x in self.nodes for pair in assignments_in(x)]
        outer = {n for x in self.nodes if isinstance(x, ast.Global | ast.Nonlocal) for n in x.names}
        self._values = defaultdict(list)
        for target, value in self.assignments:
            if isinstance(target, ast.Name) and target.id not in outer:
                self._values[target.id].append(value)

    def roots(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> set[Root]:
        match node:
            case ast.Constant():
                return set()
            case ast.Name(id=name) if name in self.parameters or name in self._values:
                values = () if name in seen else self._values.get(name, ())
                found = {root for value in values for root in self.roots(value, seen | {name})}
                return found | {Root("parameter", name)} if name in self.parameters else found
            case ast.Attribute(attr="__dict__") | ast.Call(func=ast.Name(id="vars")):
                return {_ANY_ATTRIBUTE}
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return {_place(name)}
            case ast.Call(func=ast.Name(id="getattr"), args=[_, name, *_]):
                return {_place(name.value) if isinstance(name, ast.Constant) else _ANY_ATTRIBUTE}
        if (parts := _copied(node)) is None:
            return {Root("computed", ast.unparse(node))}
        return {root for part in parts for root in self.roots(part, seen)}

    def slice(self, node: ast.expr) -> list[ast.AST]:
        """The nodes of an expression, and of all that its variables are computed from."""
        found, seen = list(ast.walk(node)), set()
        for part in found:
            if isinstance(part, ast.Name) and part.id not in seen:
                seen.add(part.id)
                found += [x for value in self._values.get(part.id, ()) for x in ast.walk(value)]
        return found

    def differences(self, node: ast.expr) -> list[list[ast.expr]]:
        """The operands of each subtraction that it is computed from."""
        found = (x for x in self.slice(node) if isinstance(x, ast.BinOp))
        return [[x.left, x.right] for x in found if isinstance(x.op, ast.Sub)]

    def stores(self) -> Iterator[tuple[Root, ast.expr]]:
        """Each place or parameter that is written, with what goes into it."""
        written: list[tuple[ast.expr, ast.expr]] = []
        for target, value in self.assignments:
            if isinstance(target, ast.Subscript):
                written.append((target, target.slice))
            if not (isinstance(target, ast.Name) and target.id in self._values):
                written.append((target, value))
        for node in self.nodes:
            match node:
                case ast.Call(func=ast.Attribute(attr="copyto"), args=[target, value, *_]):
                    written.append((target, value))
                case ast.Call(func=ast.Attribute(value=target, attr=name)) if name in _ADDERS:
                    written += [(target, x) for x in node.args + [x.value for x in node.keywords]]
                case ast.Call(func=function, args=[*_, key, value]) if _sets_attribute(function):
                    is_known = isinstance(key, ast.Constant)
                    yield _place(key.value) if is_known else _ANY_ATTRIBUTE, value  # type: ignore[attr-defined]
        yield from ((root, x) for target, x in written for root in self.roots(target))

    def skips_store(self, test: ast.expr, new: ast.expr) -> bool:
        """Whether ``test`` decides if the parameter ``new`` is stored, as in a setter."""
        given = {root for root in self.roots(new) if root.kind == "parameter"}
        branches = (x for x in self.nodes if isinstance(x, ast.If) and x.test is test)
        decided = {x for branch in branches for x in ast.walk(branch)}
        stored = (value for root, value in self.stores() if root.kind == "place")
        return any(value in decided and self.roots(value) & given for value in stored)

    def ends_iteration(self, test: ast.expr, key: Root) -> bool:
        """Whether it is the test of convergence of a loop that updates ``key``."""
        for loop in self.nodes:
            if isinstance(loop, ast.For | ast.While) and test in (inside := set(ast.walk(loop))):
                stops = [loop.test] if isinstance(loop, ast.While) else []
                stops += [x.test for x in inside if isinstance(x, ast.If) and _leaves(x.body)]
                is_updated = any(root == key and x in inside for root, x in self.stores())
                if is_updated and any(test in self.slice(stop) for stop in stops):
                    return True
        return False


def _within(function: Function) -> Iterator[ast.AST]:
    """The nodes of a function, without those of the functions inside it."""
    pending = list(ast.iter_child_nodes(function))
    for node in pending:
        yield node
        pending += () if isinstance(node, Function) else ast.iter_child_nodes(node)


def assignments_in(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _paired(target, node.value)
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value is not None:
        yield node.target, node.value
    elif isinstance(node, ast.For | ast.comprehension):
        yield from _paired(node.target, node.iter)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    is_zip = isinstance(value, ast.Call) and ast.unparse(value.func) == "zip"
    values = getattr(value, "args" if is_zip else "elts", [])
    values = values if len(values) == len(target.elts) else [value] * len(target.elts)
    for pair in zip(target.elts, values, strict=True):
        yield from _paired(*pair)


def _copied(node: ast.expr) -> list[ast.expr] | None:
    """What an expression copies, converts, packs or picks from. None if it computes."""
    match node:
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.BoolOp(values=parts):
            return parts
        case ast.Dict(values=parts):
            return parts
        case ast.Subscript(value=part) | ast.Starred(value=part) | ast.NamedExpr(value=part):
            return [part]
        case ast.ListComp(elt=part) | ast.GeneratorExp(elt=part) | ast.DictComp(value=part):
            return [part]
        case ast.BinOp(left=ast.Constant(value=1), op=ast.Mult(), right=part):
            return [part]
        case ast.BinOp(left=part, op=ast.Mult() | ast.Add(), right=ast.Constant(value=number)):
            return [part] if number == isinstance(node.op, ast.Mult) else None
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.Call(func=ast.Attribute(value=part, attr="get" | "astype" | "reshape")):
            return [part]
        case ast.Call(args=[ast.Constant()]):
            return None
        case ast.Call(func=ast.Attribute(value=part), args=[]) if ast.unparse(part) != "self":
            return [part]
        case ast.Call(func=ast.Name(id=name), args=parts) if name.lstrip("_")[:1].isupper():
            return parts + [x.value for x in node.keywords]  # A record of them.
        case ast.Call(args=[part] | [part, ast.Name(id="float") | ast.Attribute(attr="float64")]):
            return [part]
    return None


def _place(name: object) -> Root:
    return Root("place", str(name).strip("_"))  # A property ``k`` stands for the attribute ``_k``.


def _sets_attribute(function: ast.expr) -> bool:
    return ast.unparse(function).rpartition(".")[2] in ("setattr", "__setattr__")


def _leaves(body: list[ast.stmt]) -> bool:
    return isinstance(body[-1], ast.Break | ast.Return)

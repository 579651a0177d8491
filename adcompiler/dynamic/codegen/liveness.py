"""Liveness on the surface IR: what statements read and assign. It errs towards "is read"."""

from __future__ import annotations

from collections.abc import Iterator

from adcompiler.ir import surface as s


def mentioned(code: object) -> set[str]:
    """Every name in some nodes, whether read, assigned or captured."""
    names: set[str] = set()
    for node in s.walk(code):
        if isinstance(node, (s.Name, s.Named, s.Handler)) and node.name:
            names.add(node.name)
        elif isinstance(node, s.Closure):
            names.update(node.code.co_freevars)
    return names


def assigned(code: object) -> set[str]:
    """The names that may be assigned or deleted, other than by comprehensions for themselves."""
    names: set[str] = set()
    for node in s.walk(code):
        if isinstance(node, (s.Named, s.Handler)) and node.name:
            names.add(node.name)
        elif isinstance(node, s.Assign):
            names.update(*map(bound_by, node.targets))
        elif isinstance(node, (s.Update, s.Delete, s.For, s.With)):
            names.update(bound_by(node.target))
    return names


def captured(code: object) -> set[str]:
    """The names that a closure or a generator expression may read at any later time."""
    lazy = [
        node
        for node in s.walk(code)
        if isinstance(node, s.Closure) or getattr(node, "kind", None) == "generator"
    ]
    return mentioned(lazy)


def shared(function: s.Function) -> set[str]:
    """The names that it assigns when another function may already be able to read them."""
    names, readable = assigned(function) - function.local_names, set[str]()
    for statement in function.body:
        readable |= captured(statement)
        names |= assigned(statement) & readable
    return names


def bound_by(target: s.Expr | None) -> Iterator[str]:
    if isinstance(target, s.Name):
        yield target.name
    elif isinstance(target, s.Starred):
        yield from bound_by(target.value)
    elif isinstance(target, s.Display):
        for item in target.items:
            yield from bound_by(item)


def exposed(block: list[s.Stmt]) -> set[str]:
    """The upward-exposed names: those that may be read before the block assigns them."""
    return _flow(block)[0]


def _flow(block: list[s.Stmt]) -> tuple[set[str], set[str]]:
    """The exposed names, and those that are sure to have been assigned at the end."""
    reads: set[str] = set()
    stores: set[str] = set()
    for statement in block:
        read, stored = _statement_flow(statement)
        reads |= read - stores
        stores |= stored
    return reads, stores


def _statement_flow(statement: s.Stmt) -> tuple[set[str], set[str]]:
    match statement:
        case s.Assign():
            stores = {name for target in statement.targets for name in bound_by(target)}
            return mentioned([statement.value, *map(_places, statement.targets)]), stores
        case s.If():
            then, otherwise = _flow(statement.then), _flow(statement.otherwise)
            return mentioned(statement.test) | then[0] | otherwise[0], then[1] & otherwise[1]
        case s.While():
            inside = exposed(statement.body) | exposed(statement.otherwise)
            return mentioned(statement.test) | inside, set()
        case s.For():
            inside = exposed(statement.body) - set(bound_by(statement.target))
            header = mentioned([statement.iterable, _places(statement.target)])
            return header | inside | exposed(statement.otherwise), set()
    return mentioned(statement), set()


def _places(target: s.Expr) -> list[s.Expr]:
    """The attributes and items in a target, whose owners and keys are read."""
    return [node for node in s.walk(target) if isinstance(node, (s.Attribute, s.Item))]

"""Put a module's functions in reading order: each export, what computes it, and then the rest."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence

from adcompiler.targets.printing import Comment


def in_reading_order(
    statements: Sequence[ast.stmt], exports: Sequence[str], support: Collection[str]
) -> list[ast.stmt]:
    """``support`` names the functions that come last, although an export calls them.

    Functions only ever move up, so whatever runs on import still finds what it names. One that
    itself needs a name on import, for a decorator or a default, stays where it is.
    """
    defined = {name for statement in statements for name in _defined_by(statement)}
    movable = {
        x.name: x
        for x in statements
        if isinstance(x, ast.FunctionDef)
        and x.name not in support
        and defined.isdisjoint(_names_in(*x.decorator_list, x.args))
    }
    first: list[ast.stmt] = []

    def take(name: str) -> None:
        if (function := movable.pop(name, None)) is not None:
            first.append(function)
            for called in _names_in(function):
                if called not in exports:
                    take(called)

    for export in exports:
        take(export)
    rest = [x for x in statements if x not in first]
    return [*first, *([Comment("Support code", spaced=True)] if first and rest else []), *rest]


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    return list(_names_in(*statement.targets)) if isinstance(statement, ast.Assign) else []


def _names_in(*nodes: ast.AST) -> Iterator[str]:
    """In the order of the text. A generated name may hold dots."""
    for node in nodes:
        if isinstance(node, ast.Name):
            yield node.id.partition(".")[0]
        yield from _names_in(*ast.iter_child_nodes(node))

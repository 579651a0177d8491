"""Rewrite named statements into the forms that a person would choose."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePath

from adcompiler.errors import Position
from adcompiler.targets.printing import Comment
from adcompiler.targets.python import syntax
from adcompiler.targets.python.statements import Note

Notes = dict[ast.stmt, Note]
_MANY = 4  # statements


def simplify(body: list[ast.stmt], notes: Notes) -> list[ast.stmt]:
    """Drop the moves that naming made idle, and recover ``+=`` and ``while`` conditions."""
    simplified: list[ast.stmt] = []
    for statement in body:
        for nested in syntax.bodies(statement):
            nested[:] = simplify(nested, notes)
        for new in _rewritten(statement, notes):
            simplified.append(new)
            if statement in notes and not isinstance(statement, (ast.If, ast.While)):
                notes.setdefault(new, notes[statement])
    return simplified


def _rewritten(statement: ast.stmt, notes: Notes) -> list[ast.stmt]:
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            return _sequenced([x for x in zip(targets, values, strict=True) if not _same(*x)])
        case ast.Assign(targets=[target], value=value) if _same(target, value):
            return []
        case ast.Assign(targets=[ast.Name() as target], value=ast.BinOp() as value):
            # The product of two vectors is a scalar, but ``@=`` would work on the array in place.
            rebinds = statement in notes and notes[statement].rebinds
            if rebinds and _same(target, value.left) and not isinstance(value.op, ast.MatMult):
                return [ast.AugAssign(target, value.op, value.right)]
            if rebinds and notes[statement].derivative and (terms := _added_to(target, value)):
                return [ast.AugAssign(target, ast.Add(), terms)]
        case ast.If():
            return _flattened(statement)
        case ast.While(body=[ast.If(body=[ast.Break()], orelse=[]) as first, *rest]):
            statement.test, statement.body = syntax.negated(first.test), rest or [ast.Pass()]
            if first in notes:
                notes[statement] = notes[first]
        case ast.For(body=[]) | ast.While(body=[]) | ast.With(body=[]):
            statement.body.append(ast.Pass())
    return [statement]


def _added_to(total: ast.Name, value: ast.expr) -> ast.expr | None:
    """``a - b`` for ``total + a - b``."""
    match value:
        case ast.BinOp(left, ast.Add(), right) if _same(total, left):
            return right
        case ast.BinOp(left, ast.Add() | ast.Sub(), right) if terms := _added_to(total, left):
            return ast.BinOp(terms, value.op, right)
    return None


def _same(first: ast.AST, second: ast.AST) -> bool:
    return isinstance(first, ast.Name) and isinstance(second, ast.Name) and first.id == second.id


def _sequenced(moves: list[tuple[ast.expr, ast.expr]]) -> list[ast.stmt]:
    """One move a line, except that moves which need each other's old values stay together."""
    nodes = [node for _, value in moves for node in ast.walk(value)]
    if any(_same(target, node) for target, _ in moves for node in nodes):
        targets, values = zip(*moves, strict=True)
        return [syntax.assign(syntax.row(targets), syntax.row(values))]
    return [syntax.assign(target, value) for target, value in moves]


def _flattened(branch: ast.If) -> list[ast.stmt]:
    """Put an arm that leaves first, so that the other needs no ``else``."""

    def leaves(arm: list[ast.stmt]) -> bool:
        return bool(arm) and isinstance(arm[-1], (ast.Break, ast.Raise))

    if not branch.body or (leaves(branch.orelse) and not leaves(branch.body)):
        branch.test = syntax.negated(branch.test)
        branch.body, branch.orelse = branch.orelse or [ast.Pass()], branch.body
    if not leaves(branch.body):
        return [branch]
    rest, branch.orelse = branch.orelse, []
    return [branch, *rest]


def cite(body: list[ast.stmt], notes: Notes, current: str | None = None) -> str | None:
    """Head each group of derivative lines with the user's line that it differentiates.

    A long expansion of one line in the forward sweep is headed likewise.
    ``current`` is the citation in force, and so is the result.
    """
    cited: list[ast.stmt] = []
    expansions = _expansions(body, notes)
    for statement in body:
        note = notes.get(statement)
        if note and not note.derivative:
            cited += [Comment(expansions[statement])] if statement in expansions else []
            current = None
        elif note and note.cited and note.origin and citation(note.origin.position) != current:
            current = citation(note.origin.position)
            place = len(cited)  # It goes above the lines that only prepare for this one.
            while place and _prepares(notes.get(cited[place - 1]), current):
                place -= 1
            cited.insert(place, Comment(current))
        endings = {cite(nested, notes, current) for nested in syntax.bodies(statement) if nested}
        current = current if endings <= {current} else None
        cited.append(statement)
    body[:] = cited
    return current


def _expansions(body: list[ast.stmt], notes: Notes) -> dict[ast.stmt, str]:
    """Where a line of the user's has become so many that it is hard to recognise: its citation."""

    def line_of(statement: ast.stmt) -> str | None:
        note = notes.get(statement)
        return citation(note.origin.position) if note and note.origin else None

    own = (x for x in body if x in notes and not notes[x].derivative and line_of(x))
    runs = ((text, list(run)) for text, run in groupby(own, line_of))
    return {run[0]: str(text) for text, run in runs if len(run) >= _MANY}


def _prepares(note: Note | None, text: str) -> bool:
    is_quiet = note is not None and note.derivative and not note.cited
    return bool(note and is_quiet and note.origin and citation(note.origin.position) == text)


def citation(position: Position) -> str:
    return f"{PurePath(position.file).name}:{position.line}  {position.text.strip()}"


def silence(body: list[ast.stmt], notes: Notes, strict: bool) -> None:
    """Keep derivative arithmetic from warning. If ``strict``, let all the user's still warn."""

    def holds(statement: ast.stmt, kind: str) -> bool:
        return any(getattr(notes.get(inner), kind, False) for inner in _walk(statement))

    runs: list[list[int]] = [[]]
    for place, statement in enumerate(body):
        if strict and holds(statement, "audible"):
            for nested in syntax.bodies(statement):
                silence(nested, notes, strict)
            runs.append([])
        elif holds(statement, "silenced"):
            runs[-1].append(place)
    for run in filter(None, reversed(runs)):
        # A branch that begins the run need not be covered whole, so its quick arm pays nothing.
        while run and isinstance(first := body[run[0]], ast.If):
            is_apart = len(run) == 1 or holds(first, "audible")
            if not is_apart or (first in notes and notes[first].silenced):
                break
            for nested in syntax.bodies(first):
                silence(nested, notes, strict)
            del run[0]
        if not run:
            continue
        start, stop = run[0], run[-1] + 1
        while start > 0 and _leads_in(body[start - 1], notes):
            start -= 1
        ignoring = syntax.method(syntax.name("np"), "errstate", all=ast.Constant("ignore"))
        body[start:stop] = [ast.With([ast.withitem(ignoring, None)], body[start:stop])]


def _leads_in(statement: ast.stmt, notes: Notes) -> bool:
    """Whether it reads better inside the block that follows it."""
    return isinstance(statement, Comment) or (statement in notes and notes[statement].cited)


def _walk(statement: ast.stmt) -> Iterator[ast.stmt]:
    yield statement
    for nested in syntax.bodies(statement):
        for inner in nested:
            yield from _walk(inner)

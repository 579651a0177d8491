"""Put neighbouring statements on one line, where a person would have.

ct = math.cos(theta)               ct, st = math.cos(theta), math.sin(theta)
st = math.sin(theta)

d_a = 0.0                          d_a = d_b = 0.0
d_b = 0.0

d_w = []                           d_w = [np.zeros(w.shape) for w in weights]
for w in weights:
    d_w.append(np.zeros(w.shape))
"""

from __future__ import annotations

import ast

from adcompiler.targets.printing import one_line
from adcompiler.targets.python import syntax
from adcompiler.targets.python.iteration import same_line
from adcompiler.targets.python.tidy import Notes
from adcompiler.targets.wrapping import WIDTH

_SHORT = 34  # characters


def join_lines(body: list[ast.stmt], notes: Notes, depth: int = 1) -> None:
    room = WIDTH - 4 * (depth + 1)  # It may yet go inside a ``with``.
    joined: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.For):
            _unpack_in_header(statement, notes)
        for nested in syntax.bodies(statement):
            join_lines(nested, notes, depth + 1)
        joined.append(_comprehension(joined, statement, notes) or statement)
    body.clear()
    for statement in joined:
        both = _together(body[-1], statement, notes) if body else None
        if both is not None and len(one_line(both)) <= room:
            if note := notes.get(body[-1]) or notes.get(statement):
                notes[both] = note
            body[-1] = both
        else:
            body.append(statement)


def _names(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}


def _unpack_in_header(loop: ast.For, notes: Notes) -> None:
    """``for a, b in rows``, where the row has no other use."""
    match loop.target, loop.body:
        case ast.Name(id=row), [ast.Assign([ast.Tuple() as parts], ast.Name(id=read)), *rest]:
            is_spent = rest and read == row and not any(row in _names(x) for x in rest)
            if is_spent and (note := notes.get(loop.body[0])) and loop in notes:
                if same_line(note.origin, notes[loop].origin):
                    loop.target, loop.body = parts, rest


def _comprehension(before: list[ast.stmt], loop: ast.stmt, notes: Notes) -> ast.stmt | None:
    """A list in place of the loop that fills it. Its empty start is then taken from ``before``."""
    match loop:
        case ast.For(body=[ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item]))]):
            start = next((x for x in reversed(before) if name in _names(x)), None)
            is_new = start is not None and one_line(start) == f"{name} = []"
            if start is None or not is_new or name in _names(item) | _names(loop.iter):
                return None
            before.remove(start)
            rows = ast.ListComp(item, [ast.comprehension(loop.target, loop.iter, [], 0)])
            whole = syntax.assign(syntax.name(name), _repetition(item, loop.iter) or rows)
            if loop.body[0] in notes:
                notes[whole] = notes[loop.body[0]]
            return whole
    return None


def _repetition(item: ast.expr, indices: ast.expr) -> ast.expr | None:
    match item, indices:
        case ast.Constant(), ast.Call(func=ast.Name(id="range"), args=[count]):
            return ast.BinOp(ast.List([item], ast.Load()), ast.Mult(), count)
    return None


def _pairs(statement: ast.stmt) -> list[tuple[ast.expr, ast.expr]]:
    """The variables that it assigns, each with its value."""
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=value):
            return [] if isinstance(value, ast.Tuple) else [(target, value)]
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            return list(zip(targets, values, strict=True))
    return []


def _together(first: ast.stmt, second: ast.stmt, notes: Notes) -> ast.stmt | None:
    match first, second:
        case (
            ast.Assign(targets=[ast.Name(id=name) as target], value=ast.List(elts=items)),
            ast.Expr(value=ast.Call(func=ast.Attribute() as how, args=[ast.Name() as item])),
        ) if one_line(how) == f"{name}.append" and item.id != name:
            return syntax.assign(target, ast.List([*items, item], ast.Load()))
        case ast.Assign(value=ast.Constant() as a), ast.Assign(value=ast.Constant() as b):
            chain = [*first.targets, *second.targets]
            if repr(a.value) == repr(b.value) and all(isinstance(x, ast.Name) for x in chain):
                return ast.Assign(chain, a)
    earlier, later = _pairs(first), _pairs(second)
    assigned = {name for target, _ in earlier for name in _names(target)}
    if not (earlier and later and assigned.isdisjoint(_names(second))):
        return None
    targets, values = zip(*earlier, *later, strict=True)
    kinds = set(map(_kind, values))
    if (len(kinds) == 1 and None not in kinds) or _are_alike(first, second, notes):
        return syntax.assign(syntax.tuple_of(targets), syntax.tuple_of(values))
    return None


def _kind(value: ast.expr) -> str | None:
    """What sort of bookkeeping it is, if any."""
    match value:
        case ast.Name() | ast.Constant():
            return "move"
        case ast.List(elts=[]):
            return "list"
        case ast.Attribute(value=ast.Name(), attr="shape"):
            return "shape"
        case ast.Call(func=ast.Attribute(attr="zeros"), args=[shape]) if _kind(shape):
            return "zeros"
        case ast.Call(func=ast.Name(id="float"), args=[ast.Name()]):
            return "conversion"
    return None


def _are_alike(first: ast.stmt, second: ast.stmt, notes: Notes) -> bool:
    """Whether they come from one line, and are short, or only read, or assign the user's names."""
    a, b = notes.get(first), notes.get(second)
    if a is None or b is None or a.derivative != b.derivative or not same_line(a.origin, b.origin):
        return False
    if a.silenced != b.silenced or b.audible > a.audible:
        return False  # The line takes the note of the first.
    if (a.only_reads and b.only_reads) or all(len(one_line(x)) <= _SHORT for x in (first, second)):
        return True
    return a.named and b.named and not a.derivative

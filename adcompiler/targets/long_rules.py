"""Make a function of what one call of a library has expanded to, if that is long.

Rules are inlined so that they are optimized with the code around them. Afterwards, a long run of
operations that all come from ``np.linalg.det(a)`` becomes a call of ``det_derivative``, and runs of
the same form share one function. ``lifting.py`` then prints it.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, static_fields
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import leaves, map_leaves
from adcompiler.ir.types import Opaque, has_axes
from adcompiler.targets.python.inlining import is_arithmetic

LONG = 18  # operations, which take about six lines
SHARED = 5  # Operations on arrays. So many are worth a function if they occur twice.
MOST_PARAMETERS, MOST_RESULTS = 8, 3  # With more, the call would be harder to read than the run.


class _Rule(NamedTuple):
    """A run as a function, which is given and finds these variables of the code around it."""

    name: str
    body: Block
    given: list[Var]
    found: list[Var]
    form: Hashable
    is_long: bool


def outline_long_rules(function: Function) -> None:
    uses = Counter(function.body.uses())
    runs = (run for block in function.body.all_blocks() for run in _runs(block.ops))
    rules = {run[0]: rule for run in runs if (rule := _as_rule(run, uses))}
    counts = Counter(rule.form for rule in rules.values())
    chosen = {op: x for op, x in rules.items() if x.is_long or counts[x.form] > 1}
    _outline_in(function.body, chosen, {})


def _outline_in(block: Block, rules: dict[Op, _Rule], known: dict[Hashable, ops.Define]) -> None:
    statements, block.ops = block.ops, []
    for run in _runs(statements):
        if rule := rules.get(run[0]):
            call = _call_of(rule, run[0].origin, block, known)
            block.ops.append(call)
            continue
        block.ops += run
        for op in run:
            for nested in op.blocks:  # A function in a retry multiplies as the retry tells it to.
                _outline_in(nested, rules, {} if isinstance(op, Retry) else known)


def _runs(statements: list[Op]) -> Iterator[list[Op]]:
    """Neighbours from one expression. A shape that is measured for later does not part them."""
    run: list[Op] = []
    for op in statements:
        if run and op.origin != run[0].origin and not isinstance(op, ops.ShapeOf):
            yield from _without_last_shape(run)
            run = []
        run.append(op)
    yield from _without_last_shape(run)


def _without_last_shape(run: list[Op]) -> Iterator[list[Op]]:
    """The caller can measure the result itself."""
    place = len(run) - 1 if run and isinstance(run[-1], ops.ShapeOf) else 0
    return filter(None, (run[:place], run[place:]))


def _as_rule(run: list[Op], uses: Counter[Var]) -> _Rule | None:
    whole, origin = Block(ops=run), run[0].origin
    held = list(whole.walk())
    is_long = len(held) >= LONG
    on_arrays = sum(is_arithmetic(op) and has_axes(op.args[0].type) for op in held if op.args)
    if not (is_long or on_arrays >= SHARED) or origin is None or not (name := _callee_at(origin)):
        return None
    kinds = {op.derivative for op in held if is_arithmetic(op)}
    if len(kinds) > 1 or not all(_belongs(op, origin) for op in held):
        return None
    if any(isinstance(op, ops.Raise) for op in run):  # Nothing may follow it.
        return None
    given, inside = whole.free_variables(), Counter(whole.uses())
    found = [x for op in run for x in op.results if uses[x] > inside[x] or not x.is_temporary]
    if len(given) > MOST_PARAMETERS or len(found) > MOST_RESULTS:
        return None
    body = Block(list(given), run, list(found)).clone({})
    name += "_derivative" if True in kinds else "_forward"
    return _Rule(name, body, given, found, _form(name, body), is_long)


def _call_of(
    rule: _Rule, origin: Origin | None, block: Block, known: dict[Hashable, ops.Define]
) -> Op:
    """A function that is new is first added to ``block``."""
    if rule.form not in known:
        known[rule.form] = function = ops.Define([], rule.name, blocks=[rule.body], origin=origin)
        function.results = [Var(Opaque(), rule.name, function)]
        block.ops.append(function)
    call = ops.Invoke([known[rule.form].result, *rule.given], results=rule.found, origin=origin)
    for result in rule.found:
        result.op = call
    return call


def _belongs(op: Op, origin: Origin) -> bool:
    if isinstance(op, (ops.Define, ops.Invoke, ops.Scoping)):
        return False
    return op.origin in (None, origin) or isinstance(op, ops.ShapeOf)


def _callee_at(origin: Origin) -> str | None:
    """The last name of the function that the user's code calls there."""
    at = origin.position
    text = at.text[at.column : at.end_column]
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:  # It is a statement, or goes on to another line.
        opening = re.fullmatch(r"(?:\w+\.)+(\w+)\([^()]*", text)
        return opening[1] if opening else None
    callee = node.func if isinstance(node, ast.Call) else None
    return getattr(callee, "attr", None) or getattr(callee, "id", None)


def _form(name: str, body: Block) -> Hashable:
    """Bodies of equal form differ only in the names of their variables."""
    variables = [var for block in body.all_blocks() for var in block.definitions()]
    numbers: dict[Operand, Hashable] = {var: place for place, var in enumerate(variables)}
    form: list[object] = [name, *(var.type for var in variables)]
    for block in body.all_blocks():
        form.append(
            (len(block.params), len(block.ops), *(numbers.get(x, x) for x in block.results))
        )
        for op in block.ops:
            fields = static_fields(op)
            form += type(op), op.derivative, repr(map_leaves(fields, lambda _: None))
            form += (*map(Const, leaves(fields)), tuple(numbers.get(x, x) for x in op.args))
    return tuple(form)

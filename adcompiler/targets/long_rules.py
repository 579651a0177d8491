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

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, static_fields
from adcompiler.ir.retry import Retry
from adcompiler.ir.templates import leaves, map_leaves
from adcompiler.ir.types import Opaque
from adcompiler.targets.python.inlining import is_arithmetic

LONG = 18  # operations, which take about six lines
MOST_PARAMETERS, MOST_RESULTS = 8, 3  # With more, the call would be harder to read than the run.


def outline_long_rules(function: Function) -> None:
    _outline_in(function.body, Counter(function.body.uses()), {})


def _outline_in(block: Block, uses: Counter[Var], known: dict[Hashable, ops.Define]) -> None:
    statements, block.ops = block.ops, []
    for run in _runs(statements):
        if (call := _call_for(run, block, uses, known)) is not None:
            block.ops.append(call)
            continue
        block.ops += run
        for op in run:
            for nested in op.blocks:  # A function in a retry multiplies as the retry tells it to.
                _outline_in(nested, uses, {} if isinstance(op, Retry) else known)


def _runs(statements: list[Op]) -> Iterator[list[Op]]:
    """Neighbours from one expression. A shape that is measured for later does not part them."""
    run: list[Op] = []
    for op in statements:
        if run and op.origin != run[0].origin and not isinstance(op, ops.ShapeOf):
            yield run
            run = []
        run.append(op)
    yield from [run] if run else []


def _call_for(
    run: list[Op], block: Block, uses: Counter[Var], known: dict[Hashable, ops.Define]
) -> Op | None:
    """The call that can replace ``run``. A function that is new is first added to ``block``."""
    whole, origin = Block(ops=run), run[0].origin
    held = list(whole.walk())
    if len(held) < LONG or origin is None or not (name := _callee_at(origin)):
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
    if (form := _form(name, body)) not in known:
        name += "_derivative" if True in kinds else "_forward"
        known[form] = function = ops.Define([], name, blocks=[body], origin=origin)
        function.results = [Var(Opaque(), name, function)]
        block.ops.append(function)
    call = ops.Invoke([known[form].result, *given], results=found, origin=origin)
    for result in found:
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

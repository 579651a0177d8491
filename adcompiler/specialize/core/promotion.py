"""Uses of a joined number whose meaning depends on which of its members it is.

``max(0, a)`` is an ``int`` or a ``float``. Arithmetic on numbers need not know which, but
``np.full(3, max(0, a))`` must, since a store into an array of integers truncates. So such a use is
tried with every member, and is typed if all of them agree.

If they do not, typed code assumes a float and checks it. Native code keeps a number's value but not
its class, so the check is that the value is not whole. A call that fails it takes the dynamic
route, where the class is at hand. Numbers from the lists of the caller need no assumption, since a
guard can see their classes, and nor does a loop's variable once the first step is peeled.
"""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.inference import sample_scalar
from adcompiler.ir.nodes import ZERO, Operand, Var
from adcompiler.ir.types import Scalar, Type, dtype_of, has_kind, kind_order, members_of
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import rows_dtype
from adcompiler.specialize.core.inputs import MAX_FLATTENED

Outcome = Callable[[Sequence[Type]], Hashable]  # What a use makes of operands of exact types.
_MOST_JOINS = 6  # Among the operands of one use, each of which multiplies the trials.
_REASON = "a dtype depends on the class of a number, and that on the path taken"


def settled(context: Context, operands: Sequence[Operand], outcome: Outcome) -> list[Operand]:
    """The operands in types whose members all have one outcome."""
    types = [x.type for x in operands]
    if context.builder.derivative or not any(map(_is_join, types)):
        return list(operands)
    if len(_outcomes(outcome, _cases(types))) == 1:
        return list(operands)
    _assumed_outcome(context, operands, types, outcome)
    _require_widest(context, _joins(operands))
    return [_as_widest(context, x) if _is_join(x.type) else x for x in operands]


def answer(context: Context, operands: Sequence[Operand], outcome: Outcome) -> Any:
    """The outcome itself, for a use that only asks about types."""
    types = [x.type for x in settled(context, operands, outcome)]
    return outcome([members_of(type_)[-1] for type_ in types])


def common_dtype(context: Context, items: Sequence[Operand]) -> np.dtype[Any]:
    """That of an array of these numbers or arrays."""
    counts = Counter(x.type for x in items)
    types = [*counts]
    if context.builder.derivative or not any(map(_is_join, types)):
        return _promoted(types)
    types += [type_ for type_ in counts if counts[type_] > 1]  # They may be different members.
    found: set[np.dtype[Any]] = _outcomes(_promoted, _cases(types))
    if len(found) > 1:
        found = {_assumed_outcome(context, items, types, _promoted)}
        _require_widest(context, _joins(items))
    return found.pop()


def array_of_rows(
    context: Context, rows: Operand, types: list[Type], make: Callable[[np.dtype[Any]], Operand]
) -> Operand:
    """The array that ``make`` gives for the dtype of a run-time list of elements of ``types``."""
    if context.builder.derivative or not any(map(_is_join, types)):
        return make(_promoted(types))
    if len(found := _outcomes(_promoted, _cases(types * 2))) == 1:
        return make(found.pop())
    source = context.inputs.source_of(rows)
    if source is not None and context.is_just_in_time:
        dtype = rows_dtype(source.example)
        context.inputs.guards.require("{}({}) == {}", rows_dtype, source, dtype)
        context.final_checks.append(partial(_require_unwritten, rows.type))
        return make(dtype)
    array = make(_assumed_outcome(context, [rows], types * 2, _promoted))
    _require_widest(context, [array])
    return array


def _require_unwritten(rows: Type, context: Context) -> None:
    if any(op.writes and op.args[0].type == rows for op in context.builder.block.walk()):
        raise UntypableError(_REASON)


def _is_join(type_: Type) -> bool:
    return len(members_of(type_)) > 1


def _joins(operands: Iterable[Operand]) -> list[Operand]:
    return [x for x in operands if _is_join(x.type)]


def _promoted(types: Sequence[Type]) -> np.dtype[Any]:
    return np.result_type(*{*map(dtype_of, types)} or [float])


def _cases(types: Sequence[Type]) -> Iterator[Sequence[Type]]:
    if sum(map(_is_join, types)) > _MOST_JOINS:
        raise UntypableError(_REASON)
    return itertools.product(*map(members_of, types))


def _outcomes(outcome: Outcome, cases: Iterable[Sequence[Type]]) -> set[Any]:
    return set(map(outcome, cases))


def _assumed_outcome(
    context: Context, operands: Sequence[Operand], types: Sequence[Type], outcome: Outcome
) -> Any:
    """The one outcome of the cases in which some join is of the highest kind that any can be."""
    for origin in _origins(operands):
        _prefer_exact(context, origin)
    places = [place for place, type_ in enumerate(types) if _is_join(type_)]
    top = max(kind_order(types[place]) for place in places)
    cases = (case for case in _cases(types) if any(kind_order(case[k]) == top for k in places))
    if len(found := _outcomes(outcome, cases)) > 1:
        raise UntypableError(_REASON)
    return found.pop()


def _origins(operands: Sequence[Operand]) -> Iterator[Var]:
    """The joined numbers and the lists from which these were computed or read."""
    seen: set[Operand] = set()
    pending = [x for x in operands if _is_join(x.type) or not has_kind(x.type, "biufc")]
    while pending:
        if (var := pending.pop()) in seen or not isinstance(var, Var):
            continue
        seen.add(var)
        yield var
        if isinstance(var.op, ops.GetRow):
            pending.append(var.op.args[0])
        elif isinstance(var.op, ops.Map):
            pending += _joins(var.op.args)
        elif isinstance(var.op, ops.If):
            pending += _joins(source for source, to in ops.flows(var.op) if to is var)


def _prefer_exact(context: Context, origin: Var) -> None:
    """Take, or wish for, a way of typing in which ``origin`` is no join."""
    if (source := context.inputs.source_of(origin)) is not None:
        if type(source.example) is list and len(source.example) <= MAX_FLATTENED:
            context.hints.pin([source])
    elif origin.op in context.entered:
        context.hints.wished.add(context.entered[origin.op])
    elif origin.op is None and _is_join(origin.type):  # The loop that carries it is peeled.
        raise UntypableError(_REASON)


def _require_widest(context: Context, values: Sequence[Operand]) -> None:
    """Some element of these must be a number that no lower kind holds."""
    compute, top = context.compute, max(kind_order(x.type) for x in values)

    def is_wide(value: Operand) -> Operand:
        if has_kind(value.type, "c"):
            differs = compute(operator.ne, compute(np.imag, value), ZERO)
        else:
            differs = compute(operator.ne, value, compute(np.floor, value))
        return compute(
            bool, differs if isinstance(value.type, Scalar) else compute(np.any, differs)
        )

    tests = (is_wide(x) for x in values if kind_order(x.type) == top)
    claim = "a number that may be an integer, or real, is not"
    speculation.require(context, reduce(partial(compute, operator.or_), tests), claim)


def _as_widest(context: Context, number: Operand) -> Operand:
    assert isinstance(number.type, Scalar)
    return context.builder.map(type(sample_scalar(number.type.members[-1], 0)), number)

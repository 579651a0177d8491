"""Refuse to compute on eigenvectors and the like that a tie leaves without a derivative.

A region that hands out such an array says which parts they are (``transform/singular``). Its memory
then gets a second shadow, which holds for each element how far its order falls short of any. Code
that only picks or copies elements is run on that shadow too, so the other columns stay usable.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, references
from adcompiler.dynamic.core.programs import Program
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.jit import radicands
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.types import List, is_differentiable
from adcompiler.objects.memory import Shadow
from adcompiler.transform.singular.spectra import REMEDY, explanation
from adcompiler.transform.singular.withholding import notices
from adcompiler_rules.arrays import is_array, placed_like
from adcompiler_rules.decompositions import ANY_ORDER, FILLER

_MOVES = ops.View, ops.Load, ops.Gather, ops.Copy, ops.Bind, ops.ShapeOf


@dataclass
class _Shortfall:
    shadow: Shadow
    trouble: str
    owner: object  # A weak reference that removes the entry, or else the owner itself.


shortfalls: dict[int, _Shortfall] = {}  # By the id of the owner of the memory.


def run(ledger: Ledger, program: Program, leaves: Sequence[Any], atomic: bool) -> Sequence[Any]:
    """``ledger.run``. A program that is not ``atomic`` is turned down, to be run step by step."""
    moved = _moved_shortfalls(ledger, program, leaves, atomic) if shortfalls else None
    results = (
        radicands.run(ledger, program, leaves) if ledger.outer else ledger.run(program, leaves)
    )
    if moved:
        for result, amounts in zip(results, moved[0], strict=True):
            if is_array(result) and result.dtype.kind in "fc":
                _record(ledger, result, amounts, moved[1])
    for result in results if notices else ():
        if notice := notices.pop(id(result), None):
            orders, axis, trouble = notice
            if (orders == FILLER).any():
                state, cause = ledger.run_state, explanation(trouble, 1)
                state.deferred = state.deferred or located(cause, REMEDY)
            amounts = (ANY_ORDER - orders) * (orders != FILLER)
            amounts = amounts.reshape(-1, *[1] * (result.ndim - 1 - axis))
            amounts = amounts * (1 + 1j if result.dtype.kind == "c" else 1)
            _record(ledger, result, placed_like(amounts, result), trouble)
    return results


def _record(ledger: Ledger, array: Any, amounts: Any, trouble: str) -> None:
    owner = ledger.owner(array)
    if id(owner) not in shortfalls and amounts.any():
        kept: object
        try:
            kept = weakref.ref(owner, partial(shortfalls.pop, id(owner)))
        except TypeError:
            kept = owner
        shortfalls[id(owner)] = _Shortfall(Shadow(owner, array), trouble, kept)
    if found := shortfalls.get(id(owner)):
        found.shadow.view(array)[...] = amounts


def _moved_shortfalls(
    ledger: Ledger, program: Program, leaves: Sequence[Any], atomic: bool
) -> tuple[Sequence[Any], str] | None:
    """Those of the results, with their cause, if the program is given any. It may be refused."""
    moved = None
    for place, type_ in program.references:
        for array in filter(is_array, references(leaves[place], type_)):
            found = shortfalls.get(id(ledger.owner(array)))
            if not (found and is_differentiable(type_) and found.shadow.view(array).any()):
                continue
            reached = [found.shadow.view(array)]
            if _only_moves(program):
                given = [*leaves[:place], *reached, *leaves[place + 1 :]]
                moved = program.run(*given), found.trouble
                floats = zip(moved[0], program.result_types, strict=True)
                reached = [x for x, kind in floats if is_differentiable(kind) and not is_array(x)]
            elif not (program.writes or any(map(is_differentiable, program.result_types))):
                continue
            taken = sum(level.is_active_here(array) for level in ledger.outwards())
            if any(ANY_ORDER - float(np.real(x).max()) < taken for x in reached):
                cause = explanation(found.trouble, taken)
                raise CompileError(cause, REMEDY) if atomic else UntypableError(cause)
    return moved


def _only_moves(program: Program) -> bool:
    """Whether it takes one array of floats, and gives no floats but its elements."""
    given = [x for x in program.parameter_types if is_differentiable(x)]
    if len(given) != 1 or any(isinstance(x, List) for x in given + program.result_types):
        return False
    for op in program.function.body.walk():
        touches_floats = any(is_differentiable(x.type) for x in (*op.args, *op.results))
        takes_part = getattr(op, "function", None) in (np.real, np.imag)
        if op.has_effect or (touches_floats and not (takes_part or isinstance(op, _MOVES))):
            return False
    return True

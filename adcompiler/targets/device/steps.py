"""Lowered operations that each take one elementwise launch, in a form that can be merged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import NONE, ONE, Const, Op, Operand, Var, producer
from adcompiler.ir.types import Array, Numeric, dtype_of, is_unranked, rank_of
from adcompiler.optimize.fusion.chains import Chain, Element, element_of
from adcompiler.targets.device import formulas
from adcompiler.targets.device.kernels import Launch, Update, sign_of
from adcompiler.targets.device.library import Host
from adcompiler.targets.device.lowering import CopiedLoad
from adcompiler.targets.device.placement import Place, Placement, is_python_number


class Region(NamedTuple):
    """The memory of ``base[key]``."""

    base: Var
    key: ops.Key = ()


def region_of(array: Var) -> Region:
    op = producer(array)
    if isinstance(op, ops.Index) and isinstance(base := op.args[0], Var):
        return Region(array) if is_unranked(base.type) else Region(base, op.key)
    return Region(array)


def margins(item: object) -> tuple[int, int] | None:
    """How many elements a slice such as ``1:-2`` leaves out at each end, if it is of that form."""
    if not isinstance(item, ops.Slice) or item.step not in (NONE, ONE):
        return None
    if not (isinstance(item.start, Const) and isinstance(item.stop, Const)):
        return None
    start, stop = item.start.value or 0, item.stop.value
    return (start, -(stop or 0)) if start >= 0 and (stop is None or stop < 0) else None


@dataclass
class Step:
    """``op`` computes ``element`` of its operands, or with none passes on its one operand.

    What it computes goes to the results of ``op``, or is written to ``target`` with ``sign``.
    ``views`` make the arrays that ``op`` names only by a key.
    """

    op: Op
    operands: list[Operand]
    element: Callable[[], Element] | None = None
    target: Var | None = None
    sign: str = ""
    views: list[Op] = field(default_factory=list)

    @property
    def model(self) -> Var:
        """It has the shape that the launch runs over."""
        return self.target or self.op.results[0]

    @property
    def arrays(self) -> list[Var]:
        used = (*self.operands, self.target)
        return [x for x in used if isinstance(x, Var) and isinstance(x.type, Array)]

    @property
    def launches(self) -> bool:
        """A sum back to a shape does nothing where the shapes agree."""
        return not isinstance(self.op, ops.SumTo)


def step_of(op: Op, placement: Placement) -> Step | None:
    if is_unranked(*(x.type for x in (*op.args, *op.results))):
        return None
    step = _described(op, placement)
    if step is None:
        return None
    types = [x.type for x in (*step.operands, step.model)]
    return (
        step if all(isinstance(x, Numeric) and x.dtype in formulas.C_TYPES for x in types) else None
    )


def _described(op: Op, placement: Placement) -> Step | None:
    if isinstance(op, Launch) and (element := op.element) is not None:
        if isinstance(op, Update) and isinstance(target := op.args[0], Var):
            return Step(op, op.args[1:], lambda: element, target, op.sign)
        return Step(op, list(op.args), lambda: element)
    if isinstance(op, ops.Map) and placement[op.result] is Place.DEVICE:
        if isinstance(op.function, Host) or formulas.formula_of(op) is None:
            return None
        chain = Chain([op], op, [op.result])
        return Step(op, list(chain.inputs), lambda: element_of(chain, placement.is_uniform))
    if isinstance(op, (ops.SumTo, ops.Copy)):
        source, result = op.args[0].type, op.result.type
        is_plain = op.derivative or array_type(op.result).contiguous  # A kernel gives C order.
        alike = (dtype_of(source), rank_of(source)) == (dtype_of(result), rank_of(result))
        return Step(op, op.args[:1]) if is_plain and alike and isinstance(source, Array) else None
    if isinstance(op, (CopiedLoad, ops.Write)) and not ops.is_advanced(op.key):
        return _keyed(op, placement)
    return None


def _keyed(op: CopiedLoad | ops.Write, placement: Placement) -> Step | None:
    array, builder = op.args[0], Builder(None, op.origin, op.derivative)
    if not (isinstance(array, Var) and placement.is_host(*op.args[1 : len(op.args) - op.writes])):
        return None
    view = builder.view(array, op.key) if op.key else array
    if not isinstance(op, ops.Write):
        is_there = placement[op.result] is Place.DEVICE
        return Step(op, [view], views=builder.block.ops) if is_there else None
    source, target, sign = dtype_of(op.value.type), dtype_of(array.type), sign_of(op)
    may_cast = np.can_cast(source, target, "same_kind") and (not sign or is_python_number(op.value))
    if rank_of(op.value.type) > rank_of(index_type(array_type(array), op.key)):
        return None
    if not (source == target or (may_cast and target.kind in "fc")) or (
        sign and target.kind == "b"
    ):
        return None
    return Step(op, [op.value], None, view, sign, builder.block.ops)

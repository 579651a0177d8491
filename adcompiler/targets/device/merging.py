"""Run each group of launches as one kernel, behind a test of what the group assumes."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Hashable

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes, broadcast
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Const, Function, Operand, Var, clone_op, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, Array, Scalar, dtype_of, rank_of
from adcompiler.optimize.fusion.chains import Element
from adcompiler.targets.device import routines
from adcompiler.targets.device.call_lowering import filled
from adcompiler.targets.device.groups import Group, Planner
from adcompiler.targets.device.kernels import elementwise_kernel
from adcompiler.targets.device.placement import Placement
from adcompiler.targets.device.steps import region_of
from adcompiler.targets.device.transfers import call

_COMBINE = {"+": operator.add, "-": operator.sub}


def merge_launches(function: Function, shapes: Shapes, placement: Placement) -> None:
    planner, uses = Planner(Aliases(function), shapes, placement), Counter(function.body.uses())
    for block in list(function.body.all_blocks()):
        schedule, block.ops = list(planner.schedule(block)), []
        for item in schedule:
            if isinstance(item, Group):
                inner = Counter(x for step in item.steps for x in step.op.args)
                _emit(block, item, [x for x in item.results if uses[x] > inner[x]], planner)
            else:
                block.ops.append(item)


class _Body:
    """The steps of a group for one element. A write changes what its region stands for."""

    def __init__(self, group: Group, placement: Placement) -> None:
        self._group, self._placement = group, placement
        self.maps: list[ops.Map] = []
        self.inputs: dict[Var, Var] = {}
        self.targets: dict[Hashable, Var] = {}
        self._values: dict[Hashable, Operand] = {}
        for step in (step for step in group.steps if step.launches):
            values = list(map(self.value_of, step.operands))
            if step.element is not None:
                element = step.element()
                mapping = dict(zip(element.inputs, values, strict=True))
                body = Block(ops=list(element.body), results=element.outputs).clone(mapping)
                self.maps += [op for op in body.ops if isinstance(op, ops.Map)]
                values = body.results
            holders = [step.target] if step.target else step.op.results
            for holder, value in zip(holders, values, strict=True):
                value = self._cast(value, holder)
                if step.sign:
                    value = self._map(_COMBINE[step.sign], [self.value_of(holder), value], holder)
                self._values[region_of(holder)] = value
            if step.target:
                self.targets.setdefault(region_of(step.target), step.target)

    def _map(self, function: object, args: list[Operand], model: Var) -> Var:
        assert callable(function)
        self.maps.append(op := ops.Map(args, function))
        op.results = [Var(Scalar(dtype_of(model.type)), None, op)]
        return op.result

    def _cast(self, value: Operand, model: Var) -> Operand:
        dtype = dtype_of(model.type)
        return value if value.type == Scalar(dtype) else self._map(dtype.type, [value], model)

    def value_of(self, operand: Operand) -> Operand:
        if not isinstance(operand, Var):
            return operand
        var = self._group.original(operand)
        if region_of(var) not in self._values:
            type_ = var.type if self._placement.is_uniform(var) else Scalar(dtype_of(var.type))
            self._values[region_of(var)] = self.inputs[var] = Var(type_)
        return self._values[region_of(var)]


def _emit(block: Block, group: Group, leaving: list[Var], planner: Planner) -> None:
    statements = [step.op for step in group.steps]
    origin = next((op.origin for op in statements if not op.derivative), statements[0].origin)
    builder = Builder(block, origin, all(op.derivative for op in statements))
    block.ops += [view for step in group.steps for view in step.views]
    condition, shape = _assumptions(builder, group, planner, bool(leaving))
    if condition is None:
        for old, new in zip(leaving, _launch(builder, group, leaving, shape, planner), strict=True):
            old.op = ops.Bind([new], results=[old], origin=origin, derivative=builder.derivative)
            block.ops.append(old.op)
        return
    with builder.inside(Block()) as merged:
        merged.results = _launch(builder, group, leaving, shape, planner)
    twins: dict[Var, Operand] = {}
    apart = Block(ops=[clone_op(op, twins) for op in statements])
    apart.results = [twins[x] for x in leaving]
    builder.emit(branch := ops.If([condition], blocks=[merged, apart]))
    branch.results = leaving
    for result in leaving:
        result.op = branch


def _assumptions(
    builder: Builder, group: Group, planner: Planner, makes_arrays: bool
) -> tuple[Var | None, Operand]:
    """The test of all that is not proved, if anything, and the shape that the kernel runs over."""
    form, results = planner.form(group.steps[0].model), set(group.results)
    arrays = [x for step in group.steps for x in step.arrays if x not in results]
    given = [step.op.args[1] for step in group.steps if not step.launches]
    full = {planner.extents(x): x for x in (*given, *arrays) if planner.form(x) == form}
    smaller = {
        planner.extents(x): x
        for x in arrays
        if planner.form(x) != form
        and not any(broadcast([y, planner.extents(x)]) == y for y in full)
    }
    pairs = {frozenset(map(region_of, pair)): pair for pair in group.must_be_apart}
    is_proved = len(full) < 2 and not smaller and not pairs
    if is_proved and not (form and makes_arrays):
        return None, Const(())
    shapes, others = (
        [builder.shape_of(x) if isinstance(x.type, Array) else x for x in found.values()]
        for found in (full if form else {}, smaller)
    )
    shape = shapes[0] if shapes else Const(())
    if is_proved:
        return None, shape
    lists = {"smaller": others, "apart": list(pairs.values())}
    test = filled(ops.Call([], routines.fit), tuple(shapes), {k: x for k, x in lists.items() if x})
    return builder.value(test, BOOL), shape


def _launch(
    builder: Builder, group: Group, leaving: list[Var], shape: Operand, planner: Planner
) -> list[Operand]:
    """Emit the kernel's call, and give what stands for each of ``leaving``."""
    body, results = _Body(group, planner.placement), set(group.results)
    new = list(dict.fromkeys(x for x in map(group.original, leaving) if x in results))
    targets = list(body.targets.values())
    outputs = [body.value_of(x) for x in (*new, *targets)]
    element = Element(list(body.inputs.values()), body.maps, outputs)
    in_place = not body.targets.keys().isdisjoint(map(region_of, body.inputs))
    kernel = elementwise_kernel("fused", element, [*body.inputs], new + targets, in_place=in_place)
    # A kernel takes all of its outputs or none, and only they are sure to have the whole shape.
    made = {
        x: call(builder, x.type, np.empty, shape if rank_of(x.type) else (), dtype_of(x.type).type)
        for x in new
    }
    operands: list[Operand] = [*body.inputs, *made.values(), *targets]
    builder.emit(ops.Call(operands, kernel, (HOLE,) * len(operands), returns=None, effect=True))
    return [made.get(x, x) for x in variables(map(group.original, leaving))]

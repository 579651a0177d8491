"""Rewrites of a loop's body into forms that can be vectorized. Each keeps the steps as they are."""

from __future__ import annotations

import operator
from collections import Counter
from functools import partial, reduce

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.nodes import NONE, ZERO, Block, Const, Op, Operand, Undef, Var, producer
from adcompiler.ir.types import Scalar, dtype_of, has_kind
from adcompiler.transform import calculus
from adcompiler.transform.vectorizing.independence import ADDING, SUBTRACTING, offset_from, unnamed
from adcompiler.transform.vectorizing.lanes import give_up, give_up_if, raises

# The coefficient of each product of integer variables.
Polynomial = Counter[tuple[Var, ...]]

_FEWEST_OPERATIONS = 4  # With fewer in a step, copying a list costs more than is saved.


def prepare(body: Block, before: Builder, loop: ops.Loop, aliases: Aliases) -> None:
    """``body`` is a copy of that of ``loop``, and ``before`` writes what is to precede it."""
    span = aliases.start[loop], aliases.end[loop]
    steady = {x for x in body.free_variables() if not aliases.is_written_between(x, *span)}
    _drop_messages(body)
    if sum(isinstance(op, (ops.Map, ops.Call)) for op in body.walk()) >= _FEWEST_OPERATIONS:
        _read_lists_from_arrays(body, before, steady)
    uses = Counter(body.uses())
    for block in list(body.all_blocks()):
        _find_accumulations(block, uses)
        _gather_windows(block, steady)


def _drop_messages(body: Block) -> None:
    """Any exception leads to the plain loop, so no message need be made from a step's values."""
    for op in body.walk():
        for arm in filter(raises, op.blocks if isinstance(op, ops.If) else ()):
            arm.results = [Undef(x.type) for x in op.results]
            if arm.free_variables():
                arm.ops = []
                give_up(Builder(arm, op.origin))


def _read_lists_from_arrays(body: Block, before: Builder, steady: set[Var]) -> None:
    """Copy each list of numbers that the loop goes through into an array for each column."""
    arrays: dict[Operand, list[Var]] = {}
    for block in body.all_blocks():
        for op in [x for x in block.ops if isinstance(x, ops.GetRow) and x.args[0] in steady]:
            rows, index = op.args
            are_numbers = all(isinstance(x.type, Scalar) for x in op.results)
            if not are_numbers or offset_from(body.params[0], index) is None:
                continue
            if rows not in arrays:
                arrays[rows] = _as_arrays(before, rows)
            loads: list[Op] = []
            for array, result in zip(arrays[rows], op.results, strict=True):
                result.op = ops.Load([array, index], ("index",), results=[result], origin=op.origin)
                loads.append(result.op)
            place = block.ops.index(op)
            block.ops[place : place + 1] = loads


def _as_arrays(builder: Builder, rows: Operand) -> list[Var]:
    shape = builder.make_shape([length := builder.length(rows)])
    arrays = [builder.allocate(shape, dtype_of(x), NONE) for x in columns_of(rows)]
    with builder.for_each(length) as index:
        for array, value in zip(arrays, builder.get_row(rows, index), strict=True):
            builder.store(array, (index,), value)
    return arrays


def _find_accumulations(block: Block, uses: Counter[Var]) -> None:
    """Rewrite ``a[k] = a[k] + v`` as the accumulation that it is."""
    for store in [op for op in block.ops if isinstance(op, ops.Store)]:
        total = producer(store.value)
        if not (isinstance(total, ops.Map) and total.function in (*ADDING, *SUBTRACTING)):
            continue
        load = producer(total.args[0])
        if not (isinstance(load, ops.Load) and load in block.ops and total in block.ops):
            continue
        between = Block(ops=block.ops[block.ops.index(load) : block.ops.index(store)])
        if (
            (load.pattern, load.args) == (store.pattern, store.args[:-1])
            and uses[load.result] == uses[total.result] == 1
            and total.result.type == load.result.type
            and not any(op.writes for op in between.walk())
        ):
            subtract = total.function in SUBTRACTING
            added = ops.Accumulate([*load.args, total.args[1]], load.pattern, subtract)
            added.origin, added.derivative = store.origin, store.derivative
            block.ops[block.ops.index(store)] = added
            block.ops = [op for op in block.ops if op is not load and op is not total]
    # In ``a[i] += row``, the view is kept only to raise, which the write does too.
    written = [(op.pattern, op.args[:-1]) for op in block.ops if isinstance(op, ops.Write)]
    unread = [op for op in block.ops if isinstance(op, ops.Index) and not uses[op.result]]
    repeated = [op for op in unread if (op.pattern, op.args) in written]
    block.ops = [op for op in block.ops if op not in repeated]


def _gather_windows(block: Block, steady: set[Var]) -> None:
    """Rewrite ``a[k : k + n]`` as ``a[k + arange(n)]``, if ``n`` is the same in every step."""
    for op in [x for x in block.ops if isinstance(x, ops.Index) and x.args[0] in steady]:
        window, *others = op.key or [None]
        if not isinstance(window, ops.Slice) or any(isinstance(x, Operand) for x in others):
            continue
        start, stop, step = window
        if step != NONE or stop == NONE or not isinstance(start, Var) or start in steady:
            continue
        length = _polynomial(stop, steady)
        length.subtract(_polynomial(start, steady))
        terms: list[list[Operand]] = [[Const(k), *factors] for factors, k in length.items() if k]
        if not terms or not all(steady.issuperset(term[1:]) for term in terms):
            continue
        builder, array = Builder(origin=op.origin), op.args[0]
        products: list[Operand] = [reduce(partial(builder.map, operator.mul), x) for x in terms]
        size = reduce(partial(builder.map, operator.add), products)
        offsets = calculus.apply(builder, np.arange, size)
        # A slice would stop at the array's end, and count a negative bound from there.
        give_up_if(builder, builder.map(operator.lt, builder.map(min, start, stop), ZERO))
        taken = builder.index(array, (builder.map(operator.add, start, offsets), *others))
        assert taken.op is not None
        taken.op.results, op.result.op = op.results, taken.op
        place = block.ops.index(op)
        block.ops[place : place + 1] = builder.block.ops


def _polynomial(number: Operand, atoms: set[Var]) -> Polynomial:
    if isinstance(number, Const):
        return Counter({(): int(number.value)})
    assert isinstance(number, Var)
    op = None if number in atoms else producer(number := unnamed(number))
    if not (isinstance(op, ops.Map) and all(has_kind(x.type, "i") for x in op.args)):
        return Counter({(number,): 1}) if isinstance(number, Var) else _polynomial(number, atoms)
    if op.function not in (operator.add, operator.sub, operator.mul):
        return Counter({(op.result,): 1})
    first, second = (_polynomial(x, atoms) for x in op.args)
    if op.function is not operator.mul:
        (first.update if op.function is operator.add else first.subtract)(second)
        return first
    product: Polynomial = Counter()
    for one, j in first.items():
        for other, k in second.items():
            product[tuple(sorted(one + other, key=lambda x: x.serial))] += j * k
    return product

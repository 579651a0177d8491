"""Choose the runs of operations that become kernels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    NONE,
    Block,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    producer,
    variables,
)
from adcompiler.ir.types import (
    Array,
    List,
    Numeric,
    Shape,
    Type,
    dtype_of,
    is_unranked,
    rank_of,
)
from adcompiler.optimize.fusion.expansion import always_raises
from adcompiler.optimize.fusion.nodes import NoKernelError
from adcompiler.optimize.fusion.overlap import Overlap, root_of
from adcompiler.targets.native import library
from adcompiler.targets.native.lowering import Kernel, lower
from adcompiler.targets.native.scalars import F32, F64, FLAG, I64, meaning_of
from adcompiler.targets.native.sharing import Sharing
from adcompiler.targets.native.tapes import LIST_OPS

# Compile time is counted in scalar operations, each of which takes about 5 ms.
ARRAY_OPERATION_COST = 5
KERNEL_COST = 60
MAX_KERNEL_COST = 2000
# Kernels without a loop gain much less, so those of one function share a budget.
STRAIGHT_BUDGET = 800
MIN_ARRAY_OPERATIONS = 5  # A launch costs about as much as this many calls of NumPy.
_FREE = (ops.View, ops.Bind, ops.ShapeOf, ops.MakeShape, ops.Extent)
_FOREIGN = (ops.Fetch, ops.Pack, ops.Raise)

Run = tuple[Block, list[Op]]


@dataclass
class Region:
    """Consecutive operations of ``block``, and the kernels that can stand in for them."""

    block: Block
    ops: list[Op]
    inputs: list[Var]
    tapes: list[Var]
    outputs: list[Var]
    views: list[Op]  # Python takes these again from the outputs, as results of the region.
    kernel: Kernel
    stretching: Kernel | None  # for inputs in which an axis of extent 1 is broadcast


def _has_native_type(type_: Type) -> bool:
    if is_unranked(type_):
        return False
    if isinstance(type_, List):
        return bool(type_.columns) and all(map(_has_native_type, type_.columns))
    if isinstance(type_, Numeric):
        return type_.dtype in (F64, F32) or (type_.dtype.kind in "biu" and type_.dtype != np.uint64)
    return isinstance(type_, Shape)


def _is_native_alone(op: Op, in_loop: bool) -> bool:
    """Whether ``op`` has a native form, apart from the blocks in it."""
    literals = type(op) is ops.Call
    operands = [x for x in op.args if not (x == NONE or (literals and isinstance(x, Const)))]
    operands += [x for block in op.blocks for x in block.results]
    if isinstance(op, (*_FOREIGN, ops.Foreign, ops.ConstantCall)) or not all(
        _has_native_type(x.type) for x in (*operands, *op.results)
    ):
        return False
    if any(isinstance(x, Const) and type(x.value) is int and abs(x.value) >> 62 for x in operands):
        return False
    if isinstance(op, ops.Map):
        return meaning_of(op) is not None
    if isinstance(op, ops.Contract) and all(rank_of(arg.type) > 1 for arg in op.args):
        return in_loop and rank_of(op.result.type) == 2
    if type(op) is ops.Call:
        return library.has_form(op) and (in_loop or op.function not in library.DENSE)
    if isinstance(op, (ops.Call, ops.SumTo, ops.Accumulate, ops.Copy, ops.Store)):
        target = dtype_of((op.args[0] if op.writes else op.result).type)
        moves = isinstance(op, (ops.Copy, ops.Store)) and dtype_of(op.args[-1].type) == target
        return moves or target in (F64, F32, I64, FLAG)
    return True


def _is_blocked(loop: ops.Loop) -> bool:
    """Whether it takes long strides, as a loop does that hands large blocks to a library."""
    step = loop.bounds[2]
    return isinstance(step, Const) and abs(step.value) >= 32


def _nested(run: list[Op]) -> Iterator[Op]:
    return Block(ops=run).walk()


def _mentions(op: Op) -> list[Operand]:
    return [*op.args, *op.results, *(x for block in op.blocks for x in block.results)]


def _is_array_work(op: Op) -> bool:
    if op.blocks or isinstance(op, (*_FREE, *LIST_OPS, ops.Load)):
        return False
    return any(rank_of(x.type) for x in (*op.args[op.writes :], *op.results))


def _cost(run: list[Op]) -> int:
    work = (op for op in _nested(run) if not isinstance(op, _FREE))
    return sum(ARRAY_OPERATION_COST if _is_array_work(op) else 1 for op in work)


def _has_loop(run: list[Op]) -> bool:
    return any(isinstance(op, ops.Loop) for op in _nested(run))


def _pays(run: list[Op]) -> bool:
    """Whether it repeats arithmetic, or has enough operations on arrays to fuse."""
    loops = (op for op in _nested(run) if isinstance(op, ops.Loop))
    repeats = any(not isinstance(op, (*_FREE, *LIST_OPS)) for x in loops for op in x.body.walk())
    return repeats or sum(map(_is_array_work, _nested(run))) >= MIN_ARRAY_OPERATIONS


class Planner:
    """Grows runs of native operations, and shrinks them around whatever then fails to lower."""

    def __init__(self, function: Function, sharing: Sharing) -> None:
        self.overlap = Overlap(function)
        self.function, self.aliases, self.sharing = function, sharing.aliases, sharing
        self.uses = Counter(function.body.uses())
        self.rejected: set[Op] = set()
        self._hidden: set[Operand] = set()  # what exists only inside some kernel

    def regions(self) -> list[Region]:
        while True:
            runs = list(self._runs(self.function.body))
            stuck = {op for _, run in runs for op in self._stuck_on_lists(run)}
            stuck.update(op for _, run in runs for op in self._costly_to_undo(run))
            if stuck <= self.rejected:  # Any others are in arms at which a kernel gives up.
                break
            self.rejected.update(stuck)
        runs = self._affordable(runs)
        for _, run in runs:
            returned, views = self._exports(run)
            defined = {var for op in _nested(run) if op not in views for var in op.results}
            self._hidden |= defined.difference(returned)
        return [region for block, run in runs for region in self._lowered(block, run)]

    def _affordable(self, runs: list[Run]) -> list[Run]:
        """Of the runs without a loop, keep those that run most often, and then the longest."""
        straight = [run for _, run in runs if not _has_loop(run)]
        straight.sort(key=lambda run: (len(self.aliases.loops[run[0]]), _cost(run)), reverse=True)
        left, dropped = STRAIGHT_BUDGET, set()
        for run in straight:
            if KERNEL_COST + _cost(run) <= left:
                left -= KERNEL_COST + _cost(run)
            else:
                dropped.add(run[0])
        return [(block, run) for block, run in runs if run[0] not in dropped]

    def is_native(self, op: Op, in_loop: bool = False) -> bool:
        if op in self.rejected or not _is_native_alone(op, in_loop):
            return False
        in_loop = in_loop or (isinstance(op, ops.Loop) and not _is_blocked(op))
        foreign = [arm for arm in op.blocks if not all(self.is_native(x, in_loop) for x in arm.ops)]
        return all(self._is_exceptional(op, arm, len(foreign)) for arm in foreign)

    def _is_exceptional(self, op: Op, arm: Block, foreign: int) -> bool:
        """Whether a kernel may give up here: at an error, or at a rule's singular case."""
        if not isinstance(op, ops.If):
            return False
        # A test that repeats one of the user's is derivative code too, but it has no origin.
        test = producer(op.args[0])
        by_rule = isinstance(test, (ops.Map, ops.Reduce)) and test.derivative and bool(test.origin)
        return always_raises(arm) or (by_rule and foreign == 1 and bool(self.aliases.loops[op]))

    def _runs(self, block: Block) -> Iterator[Run]:
        runs, size = [list[Op]()], 0
        for op in block.ops:
            own = _cost([op])
            if own <= MAX_KERNEL_COST and self.is_native(op):
                if size + own > MAX_KERNEL_COST:
                    runs, size = [*runs, []], 0
                runs[-1].append(op)
                size += own
            else:
                runs, size = [*runs, []], 0
                for nested in op.blocks:
                    yield from self._runs(nested)
        yield from ((block, run) for run in runs if _pays(run))

    def _outputs(self, run: list[Op]) -> list[Var]:
        inside = Counter(Block(ops=run).uses())
        return [var for op in run for var in op.results if self.uses[var] > inside[var]]

    def _stuck_on_lists(self, run: list[Op]) -> Iterator[Op]:
        """The operations that must stay in Python because a list of theirs is used there too."""
        for rows in *Block(ops=run).free_variables(), *self._outputs(run):
            if not isinstance(rows.type, List):
                continue
            users = [op for op in _nested(run) if rows in _mentions(op)]
            is_hot = any(op not in run for op in users)
            kinds = set(map(type, users))
            if not (is_hot and self.sharing.is_shareable(rows)) or kinds >= {ops.Pop, ops.Append}:
                yield from users
            else:
                yield from (op for op in users if not isinstance(op, LIST_OPS[2:]))

    def _costly_to_undo(self, run: list[Op]) -> Iterator[Op]:
        """Small writes into outside arrays, which each launch would first have to copy whole."""
        if self.aliases.loops[run[0]] and not _has_loop(run):
            outside = set(map(root_of, Block(ops=run).free_variables()))
            for op in _nested(run):
                if isinstance(op, ops.Write) and (root := root_of(op.args[0])) in outside:
                    if "index" in op.pattern or root is not op.args[0]:
                        yield op

    def _lowered(self, block: Block, run: list[Op]) -> Iterator[Region]:
        try:
            yield self._region(block, run)
        except NoKernelError:
            for op in run:
                for nested in op.blocks:
                    for inner in self._runs(nested):
                        if not any(self._stuck_on_lists(inner[1])):
                            yield from self._lowered(*inner)

    def _exports(self, run: list[Op]) -> tuple[list[Var], list[Op]]:
        """What the kernel returns, and the views that Python then takes of that."""
        wanted, views = dict.fromkeys(self._outputs(run)), list[Op]()
        defined = {var for op in run for var in op.results}
        for op in reversed(run):
            if isinstance(op, ops.View) and op.result in wanted and _is_repeatable(op):
                del wanted[op.result]
                views.insert(0, op)
                wanted.update(dict.fromkeys(var for var in variables(op.args) if var in defined))
        return list(wanted), views

    def _region(self, block: Block, run: list[Op]) -> Region:
        wanted, views = self._exports(run)
        whole = Block(ops=self._with_descriptions(run), results=list(wanted))
        body = whole.clone({})
        for old, new in list(zip(whole.walk(), body.walk(), strict=True)):
            for arm, twin in zip(old.blocks, new.blocks, strict=True):
                if not all(self.is_native(op, True) for op in arm.ops):
                    twin.ops, twin.results = (
                        [ops.Raise([NONE])],
                        [Undef(x.type) for x in new.results],
                    )
        inputs = [var for var in body.free_variables() if not isinstance(var.type, List)]
        tapes = [var for var in body.free_variables() if isinstance(var.type, List)]
        body.params = [*inputs, *tapes]
        source = Function(self.function.name, body.clone({}))
        source.overlaps = self._overlaps(inputs, source)
        kernel = lower(source)
        stretching = lower(source, stretching=True) if kernel.rigid else None
        return Region(block, run, inputs, tapes, wanted, views, kernel, stretching)

    def _overlaps(self, inputs: list[Var], source: Function) -> tuple[tuple[int, ...], ...]:
        """The inputs that may share memory with one that is written, as a single group."""
        aliases, params = Aliases(source), source.body.params
        arrays = [k for k, var in enumerate(inputs) if isinstance(var.type, Array)]
        pairs = [(j, k) for j in arrays if aliases.is_written(params[j]) for k in arrays if j != k]
        group = {x for j, k in pairs if self.overlap(inputs[j], inputs[k]) for x in (j, k)}
        return (tuple(sorted(group)),) if group else ()

    def _with_descriptions(self, run: list[Op]) -> list[Op]:
        """The run, after the views and shapes that it takes, which tell how its inputs relate."""
        earlier: set[Op] = set()
        pending = Block(ops=run).free_variables()
        while pending:
            op = pending.pop().op
            if op is None or op in earlier or not self._hidden.isdisjoint(op.args):
                continue
            if _is_repeatable(op) and self.is_native(op):
                earlier.add(op)
                pending += variables(op.args)
        return [*sorted(earlier, key=self.aliases.start.__getitem__), *run]


def _is_repeatable(op: Op) -> bool:
    return isinstance(op, _FREE) and (not isinstance(op, ops.Reshape) or op.is_exact)

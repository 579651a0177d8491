"""Choose the *regions* that become kernels: runs of consecutive operations in one block.

A run grows until an operation has no native form, or until it would take too long to compile. A
loop that cannot be held whole is searched for runs of its own. A run is kept if it has a loop, or
enough array operations to repay a launch. Operations on a list that Python code also needs may have
to stay in Python, which splits runs, so the search repeats until it rejects nothing more.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.layouts import layout_makers
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables
from adcompiler.ir.types import Array, List, is_differentiable, rank_of
from adcompiler.optimize.fusion.nodes import NoKernelError
from adcompiler.optimize.fusion.overlap import Overlap, root_of
from adcompiler.targets.native.eligibility import Eligibility
from adcompiler.targets.native.lowering import Kernel, Options, lower
from adcompiler.targets.native.scalars import VECTORISED, meaning_of
from adcompiler.targets.native.sharing import Sharing
from adcompiler.targets.native.tapes import LIST_OPS

# Compile time is counted in scalar operations. Each takes about 10 ms, and more in a long kernel.
ARRAY_OPERATION_COST = 5
KERNEL_COST = 60  # The fixed cost of compiling any kernel.
MAX_KERNEL_COST = 2000
# Code outside loops gains much less, so a kernel holds less of it, and a function has a budget.
MAX_STRAIGHT_COST = 900
STRAIGHT_BUDGET = MAX_KERNEL_COST + KERNEL_COST
MIN_ARRAY_OPERATIONS = 5  # A launch costs about as much as this many calls of NumPy.
FAULTS = (AssertionError, AttributeError, LookupError, TypeError, ValueError)
_FREE = (ops.View, ops.Bind, ops.ShapeOf, ops.MakeShape, ops.Extent)

Run = tuple[Block, list[Op]]


@dataclass
class Region:
    """Consecutive operations of ``block``, and the kernels that can run in their place."""

    block: Block
    ops: list[Op]
    inputs: list[Var]
    tapes: list[Var]
    outputs: list[Var]
    views: list[Op]  # Python takes these again from the outputs, as results of the region.
    kernel: Kernel
    stretching: Kernel | None  # for inputs in which an axis of extent 1 is broadcast

    @property
    def edited(self) -> tuple[int, ...]:
        """The places of the tapes whose rows it may replace."""
        lists = {op.args[0] for op in _nested(self.ops) if isinstance(op, ops.SetRow)}
        return tuple(place for place, tape in enumerate(self.tapes) if tape in lists)


def _nested(run: list[Op]) -> Iterator[Op]:
    return Block(ops=run).walk()


def _usual_blocks(op: Op) -> list[Block]:
    """A rare arm would not repay the time to compile it."""
    return op.blocks[isinstance(op, ops.If) and op.rare :]


def _mentions(op: Op) -> list[Operand]:
    return [*op.args, *op.results, *(x for block in op.blocks for x in block.results)]


def _is_array_work(op: Op) -> bool:
    if op.blocks or isinstance(op, (*_FREE, *LIST_OPS, ops.Load)):
        return False
    return any(rank_of(x.type) for x in (*op.args[op.writes :], *op.results))


def _has_loop(run: list[Op]) -> bool:
    return any(isinstance(op, ops.Loop) for op in _nested(run))


def _only_keeps_books(held: list[Op]) -> bool:
    """Whether it only works on lists, like a step on a heap, which is quicker than a launch."""
    others = [op for op in held if not (op.blocks or isinstance(op, LIST_OPS))]
    computes = any(
        _is_array_work(op) or any(is_differentiable(x.type) for x in op.results) for op in others
    )
    return not computes and any(isinstance(op, LIST_OPS) for op in held)


def _gain(op: Op) -> int:
    """What native code saves on an operation outside a loop, in calls of NumPy."""
    if isinstance(op, ops.Contract) and min(rank_of(arg.type) for arg in op.args) > 1:
        return rank_of(op.result.type) > 2  # A product of two matrices goes back to NumPy.
    is_slow = isinstance(op, ops.Map) and meaning_of(op) in VECTORISED
    return _is_array_work(op) * (MIN_ARRAY_OPERATIONS - 1 if is_slow else 1)


class Planner:
    """Grows runs of native operations, and shrinks them around whatever then fails to lower."""

    def __init__(self, function: Function, sharing: Sharing, is_part: bool) -> None:
        self.overlap = Overlap(function)
        self.function, self.aliases, self.sharing = function, sharing.aliases, sharing
        self.uses = Counter(function.body.uses())
        self.layout_makers = layout_makers(function, self.aliases, is_part)
        self.eligibility = Eligibility(self.aliases)
        self.eligibility.reject(self.layout_makers)
        self._hidden: set[Operand] = set()  # what exists only inside some kernel

    def regions(self) -> list[Region]:
        while True:
            runs = list(self._runs(self.function.body))
            stuck = {op for _, run in runs for op in self._stuck_on_lists(run)}
            stuck.update(op for _, run in runs for op in self._costly_to_undo(run))
            if stuck <= self.eligibility.rejected:  # Those are in arms at which a kernel gives up.
                break
            self.eligibility.reject(stuck)
        runs = self._affordable(runs)
        for _, run in runs:
            returned, views = self._exports(run)
            defined = {var for op in _nested(run) if op not in views for var in op.results}
            self._hidden |= defined.difference(returned)
        return [region for block, run in runs for region in self._lowered(block, run)]

    def _affordable(self, runs: list[Run]) -> list[Run]:
        """Of the runs without a loop, keep those that run most often, and then the longest.

        If most of the outermost ones must stay in Python, the rest would gain too little.
        """
        straight = [run for _, run in runs if not _has_loop(run)]
        costs = {run[0]: KERNEL_COST + self._cost(run) for run in straight}
        straight.sort(key=lambda x: (len(self.aliases.loops[x[0]]), costs[x[0]]), reverse=True)
        outermost = {op for op in costs if not self.aliases.loops[op]}
        is_futile = sum(costs[op] for op in outermost) > 2 * STRAIGHT_BUDGET
        left, dropped = STRAIGHT_BUDGET, set()
        for run in straight:
            if costs[run[0]] <= left and not (is_futile and run[0] in outermost):
                left -= costs[run[0]]
            else:
                dropped.add(run[0])
        return [(block, run) for block, run in runs if run[0] not in dropped]

    def _cost(self, run: list[Op]) -> int:
        work = (op for op in self.eligibility.expanded(run, False) if not isinstance(op, _FREE))
        return sum(ARRAY_OPERATION_COST if _is_array_work(op) else 1 for op in work)

    def _pays(self, run: list[Op]) -> bool:
        """Whether it repeats arithmetic of its own, or has enough operations on arrays to fuse."""
        held = list(self.eligibility.expanded(run, False))
        idle = set(filter(self.eligibility.is_called_back, _nested(run)))
        idle.update(op for op in held if isinstance(op, (*_FREE, *LIST_OPS)))
        loops = (op for op in held if isinstance(op, ops.Loop))
        if _only_keeps_books(held) and self.aliases.loops[run[0]]:
            return False
        repeats = any(op not in idle for loop in loops for op in loop.body.walk())
        return repeats or sum(_gain(op) for op in held if op not in idle) >= MIN_ARRAY_OPERATIONS

    def _runs(self, block: Block) -> Iterator[Run]:
        runs, size, straight = [list[Op]()], 0, 0
        tied = self._tied_by_lists(block)
        for op in block.ops:
            if self.eligibility.can_hold(op) and (own := self._cost([op])) <= MAX_KERNEL_COST:
                outside = 0 if _has_loop([op]) else own
                is_long = straight + outside > MAX_STRAIGHT_COST and op not in tied
                if size + own > MAX_KERNEL_COST or is_long:
                    runs, size, straight = [*runs, []], 0, 0
                runs[-1].append(op)
                size, straight = size + own, straight + outside
            else:
                runs, size, straight = [*runs, []], 0, 0
                for nested in _usual_blocks(op):
                    yield from self._runs(nested)
        parts = (part for run in runs for part in self._parts(run, tied))
        yield from ((block, part) for part in parts if self._pays(part))

    def _tied_by_lists(self, block: Block) -> set[Op]:
        """The operations before which a cut would leave a list, and its loops, to Python."""
        made = {x for op in block.ops for x in op.results if isinstance(x.type, List)}
        made = {x for x in made if x.op not in self.eligibility.rejected}
        spans: dict[Var, list[int]] = {x: [] for x in made if not self.sharing.is_shareable(x)}
        for place, op in enumerate(block.ops if spans else ()):
            for rows in spans.keys() & {*op.results, *Block(ops=[op]).uses()}:
                spans[rows].append(place)
        return {op for places in spans.values() for op in block.ops[places[0] + 1 : places[-1] + 1]}

    def _parts(self, run: list[Op], tied: set[Op]) -> Iterator[list[Op]]:
        """Split a run at callbacks, except where that would expose the lists of its loops."""
        loops = [place for place, op in enumerate(run) if _has_loop([op])]
        start = 0
        for place, op in enumerate(run):
            is_inside = loops and (op in tied or loops[0] < place < loops[-1])
            if not (self.eligibility.is_native(op) or is_inside):
                yield run[start:place]
                start = place + 1
        yield run[start:]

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
                for nested in _usual_blocks(op):
                    for inner in self._runs(nested):
                        if not any(self._stuck_on_lists(inner[1])):
                            yield from self._lowered(*inner)
        except FAULTS as error:
            warn_of_fault(error)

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
        body = self.eligibility.copied(whole, {})
        inputs = [var for var in body.free_variables() if not isinstance(var.type, List)]
        tapes = [var for var in body.free_variables() if isinstance(var.type, List)]
        body.params = [*inputs, *tapes]
        source = Function(self.function.name, body.clone({}))
        source.overlaps = self._overlaps(inputs, source)
        kernel = lower(source, Options())
        stretching = lower(source, Options(stretching=True)) if kernel.rigid else None
        if stretching and is_too_long(stretching, kernel):
            stretching = None  # With many extents in doubt, it would take minutes to compile.
        return Region(block, run, inputs, tapes, wanted, views, kernel, stretching)

    def _overlaps(self, inputs: list[Var], source: Function) -> tuple[tuple[int, ...], ...]:
        """The inputs that may share memory with one that is written, as a single group."""
        aliases, params = Aliases(source), source.body.params
        arrays = [k for k, var in enumerate(inputs) if isinstance(var.type, Array)]
        pairs = [(j, k) for j in arrays if aliases.is_written(params[j]) for k in arrays if j != k]
        group = {x for j, k in pairs if self.overlap(inputs[j], inputs[k]) for x in (j, k)}
        return (tuple(sorted(group)),) if group else ()

    def _with_descriptions(self, run: list[Op]) -> list[Op]:
        """The run, preceded by the views and shapes that it reads, which show how inputs relate."""
        earlier: set[Op] = set()
        pending = Block(ops=run).free_variables()
        while pending:
            op = pending.pop().op
            if op is None or op in earlier or not self._hidden.isdisjoint(op.args):
                continue
            if _is_repeatable(op) and self.eligibility.is_native(op):
                earlier.add(op)
                pending += variables(op.args)
        return [*sorted(earlier, key=self.aliases.start.__getitem__), *run]


def warn_of_fault(error: Exception) -> None:
    """A kernel only saves time, so its loss must not cost the result."""
    message = f"adcompiler failed to build a kernel, so it runs on NumPy: {error!r}"
    warnings.warn(message, stacklevel=1)


def is_too_long(variant: Kernel, usual: Kernel) -> bool:
    size, base = (sum(1 for _ in x.function.body.walk()) for x in (variant, usual))
    return size > max(2 * base, MAX_KERNEL_COST)


def _is_repeatable(op: Op) -> bool:
    return isinstance(op, _FREE) and (not isinstance(op, ops.Reshape) or op.is_exact)

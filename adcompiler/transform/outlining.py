"""Turn inlined calls of a helper back into calls of one function, so that it is derived once.

The specializer inlines, since that is how it sees through tuples, objects and closures. What is
left of a call is a run of operations with that call in their origins. Two runs have the same *form*
if they differ only in the outer variables and the constants that they use, and if those agree in
type and in activity. So

    t = Map<mul>(x, 0.5)      # from helper(x, 0.5)
    u = Map<mul>(y, 0.7)      # from helper(y, 0.7)

become two calls of ``helper(a, b): Map<mul>(a, b)``. The largest forms are outlined first, and the
search is repeated, since calls nested in them have become fewer. The steps of a loop that had to be
unrolled count as calls too, so its body is derived and printed once.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases, is_loose
from adcompiler.analysis.influence import Influence
from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.checkpoints import has_marks
from adcompiler.ir.jitted import any_jitted
from adcompiler.ir.nodes import (
    Block,
    Const,
    Function,
    Hint,
    Op,
    Operand,
    Var,
    clone_op,
    producer,
    static_fields,
    variables,
)
from adcompiler.ir.templates import leaves, map_leaves
from adcompiler.ir.types import Array, Opaque, has_axes, has_kind, is_reference
from adcompiler.transform.parameter_names import name_parameters
from adcompiler.transform.singular.editing import calls_in
from adcompiler.transform.singular.ties import is_unexamined

# Sizes count operations.
CALL_SIZE = 5  # A call and its row on a tape take as long as so many on numbers.
MIN_SAVING = 30
MIN_SAVING_IN_LOOPS = 100  # There a call can add a fifth to the time of a small helper.
MIN_SAVING_IN_STEPS = 200  # Unrolled, they are quicker, and share their work.
LARGE = 40  # Such a helper is a function even for one call, so that the source mirrors the user's.
MOST_OF_ALL = 0.7  # One that has this share of all operations is the function, in a thin wrapper.
# Kernels end at a call. Outside loops that costs little, and they take 40 ms for each operation.
MIN_NATIVE_SAVING = 250
MIN_NATIVE_SAVING_IN_LOOPS = 1000  # No kernel would hold the reverse of so many.
_POWERS = operator.pow, np.power, np.float_power


def outline(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None, native: bool
) -> None:
    """Change the function in place. The arguments say which derivative will be taken, and where."""
    if has_marks(function):  # A replay is a stretch of one block, with all that it calls.
        return
    while _Round(function, active, wanted, native).run():
        pass


class _Run(NamedTuple):
    """The operations of ``block`` that came from the call at ``site``."""

    block: Block
    ops: list[Op]
    site: Origin
    name: str
    size: int
    is_step: bool = False


class _Instance(NamedTuple):
    run: _Run
    inputs: list[Operand]  # Each outer variable once, and then every constant that may vary.
    slots: list[tuple[list[Operand], int]]  # Where each of those constants stands.
    outputs: list[Var]  # All that it defines in its block.
    used: list[bool]  # Which of those are used after it.


class _Round:
    def __init__(
        self,
        function: Function,
        active: Sequence[bool],
        wanted: Sequence[bool] | None,
        native: bool,
    ) -> None:
        self.function, self.active, self.wanted, self.native = function, active, wanted, native

    def run(self) -> bool:
        """Outline what pays, except inside what has just been outlined. False if nothing does."""
        named = self.named = defaultdict[str, list[_Run]](list)
        for run in *_runs(self.function.body, 0), *_steps(self.function.body):
            named[run.name].append(run)
        promising = [runs for runs in named.values() if _pays_in_python(runs, MIN_SAVING)]
        if not promising:
            return False
        self._analyse()
        forms: dict[Hashable, list[_Instance]] = defaultdict(list)
        for run in (run for runs in promising for run in runs):
            form, instance = self._described(run)
            forms[form].append(instance)
        moved: set[Op] = set()
        for group in sorted(forms.values(), key=lambda group: -_rank(group[0].run)):
            held = [op for x in group for op in Block(ops=x.run.ops).walk()]
            if moved.isdisjoint(held) and self._pays(group) and self._is_feasible(group):
                self._outline(group)
                moved.update(held)
        return bool(moved)

    def _analyse(self) -> None:
        body = self.function.body
        self.aliases, self.uses = Aliases(self.function), Counter(body.uses())
        inputs = compress(body.params, self.active)
        outputs = body.results if self.wanted is None else compress(body.results, self.wanted)
        self.activity = Activity(self.function, self.aliases, inputs, outputs, checked=False)
        self.outermost = set(body.definitions())
        factors = [x for _, op in calls_in(body, is_unexamined) for x in op.results]
        self.spectral = Influence(self.function, self.aliases, factors) if factors else ()

    def _described(self, run: _Run) -> tuple[Hashable, _Instance]:
        """The form of a run, and what it has in the places that the form leaves open."""
        whole = Block(ops=run.ops)
        free, inside = whole.free_variables(), Counter(whole.uses())
        outputs = [x for op in run.ops for x in op.results]
        own = [var for block in whole.all_blocks() for var in block.definitions()]
        numbers: dict[Operand, Hashable] = {var: k for k, var in enumerate((*free, *own))}
        form: list[Hashable] = [run.name, *(var.type for var in (*free, *own))]
        form += map(self._role, free)
        form += [(self.activity.is_varied(x), x in self.activity) for x in outputs]
        slots: list[tuple[list[Operand], int]] = []

        def describe(operands: list[Operand], fixed: Sequence[int]) -> None:
            for place, x in enumerate(operands):
                if isinstance(x, Const) and has_kind(x.type, "iufc") and place not in fixed:
                    slots.append((operands, place))
                    form.append(x.type)
                else:
                    form.append(numbers.get(x, x))

        for op in whole.walk():
            form.append((len(op.args), _position(op, run), _details(op)))
            describe(op.args, _fixed_places(op))
            for block in op.blocks:
                form.append((len(block.params), len(block.ops), len(block.results)))
                describe(block.results, ())
        constants = [operands[place] for operands, place in slots]
        used = [self.uses[x] > inside[x] for x in outputs]
        return tuple(form), _Instance(run, [*free, *constants], slots, outputs, used)

    def _role(self, var: Var) -> Hashable:
        """Analyses join the operands of all calls, which loses nothing if these agree."""
        activity, aliases = self.activity, self.aliases
        memory = is_reference(var.type) and (aliases.is_written(var), activity.is_storage(var))
        return activity.is_varied(var), activity.is_useful(var), memory

    def _pays(self, group: list[_Instance]) -> bool:
        runs = [instance.run for instance in group]
        if runs[0].is_step and _saving(runs) < MIN_SAVING_IN_STEPS:
            return False
        repeated = [run for run in runs if self.aliases.loops[run.ops[0]]]
        if self.native or any_jitted(Block(ops=runs[0].ops).walk()):
            return _saving(runs) >= (MIN_NATIVE_SAVING_IN_LOOPS if repeated else MIN_NATIVE_SAVING)
        if len(self.named[runs[0].name]) > 1 and any(map(self._has_invariant_work, repeated)):
            return _saving(runs) >= MIN_NATIVE_SAVING  # In line, it may reuse an earlier call's.
        is_all_there_is = runs[0].size > MOST_OF_ALL * len(self.aliases.start)
        least = MIN_SAVING_IN_LOOPS if repeated else MIN_SAVING
        return _pays_in_python(runs, least) and not is_all_there_is

    def _has_invariant_work(self, run: _Run) -> bool:
        """Whether it computes the same array in each iteration of the loop around it."""
        aliases, loop = self.aliases, self.aliases.loops[run.ops[0]][-1]
        steady: set[Var] = set()
        for op in run.ops:
            given = set(variables(op.args)) - steady
            changes = not isinstance(op, ops.ShapeOf) and any(map(aliases.is_written, given))
            if op.blocks or changes or not all(aliases.is_defined_before(x, loop) for x in given):
                continue
            if isinstance(op, (ops.Map, ops.Call)) and any(has_axes(x.type) for x in op.results):
                return True
            steady.update(op.results)
        return False

    def _is_feasible(self, group: list[_Instance]) -> bool:
        """Whether the calls can be differentiated as well, and as cheaply, as the runs."""
        first, aliases = group[0], self.aliases
        if any(isinstance(op, (ops.Raise, ops.Scoping)) for op in first.run.ops):
            return False
        for column in *_inputs(group), *_outputs(group):
            if isinstance(producer(column[0]), ops.Define):
                return False
            if any(is_reference(x.type) and x in self.spectral for x in column):
                return False  # The passes for ties follow eigenvectors through no call.
            if any(map(aliases.is_written, column)):  # They will count as one piece of memory.
                if any(is_loose(var.op) for x in column for var in aliases.sharers(x)):
                    return False
        return not any(
            self._is_table(x, instance.run)
            for column in _inputs(group)
            if not self._is_common(column)
            for x, instance in zip(column, group, strict=True)
        )

    def _is_table(self, x: Operand, run: _Run) -> bool:
        """Whether a loop only picks from this array. Each call would give a whole cotangent."""
        if not (isinstance(x, Var) and isinstance(x.type, Array) and has_axes(x.type)):
            return False
        aliases, loops = self.aliases, self.aliases.loops[run.ops[0]]
        if not loops or x not in self.activity or self.activity.is_storage(x):
            return False
        users = [op for op in Block(ops=run.ops).walk() if x in op.args]
        is_older = aliases.is_defined_before(x, loops[-1])
        return is_older and all(isinstance(op, (ops.Keyed, ops.ShapeOf)) for op in users)

    def _is_common(self, column: Sequence[Operand]) -> bool:
        """Whether every call has this same operand, and the function can use it where it is."""
        first = column[0]
        return len(set(column)) == 1 and (isinstance(first, Const) or first in self.outermost)

    def _outline(self, group: list[_Instance]) -> None:
        first, columns = group[0], _inputs(group)
        params = {
            x: Var(x[0].type, getattr(x[0], "name", None))
            for x in columns
            if not self._is_common(x)
        }
        count = len(columns) - len(first.slots)
        for (operands, place), column in zip(first.slots, columns[count:], strict=True):
            operands[place] = params.get(column, column[0])
        mapping: dict[Var, Operand] = {
            x[0]: param for x, param in params.items() if isinstance(x[0], Var)
        }
        body = Block(list(params.values()), [clone_op(op, mapping) for op in first.run.ops])
        results = _outputs(group)
        body.results = [mapping[column[0]] for column in results]
        name_parameters(body)
        origin = first.run.site.caller if first.run.is_step else first.run.site
        function = ops.Define([], first.run.name, blocks=[body], origin=origin)
        function.results = [Var(Opaque(), function.name, function)]

        calls = []
        for place, (run, *_) in enumerate(group):
            outputs = [column[place] for column in results]
            args = [function.result, *(column[place] for column in params)]
            calls.append(call := ops.Invoke(args, results=outputs, origin=run.site))
            for var in outputs:
                var.op = call
                if len(outputs) == 1 and var.name and var.is_temporary:
                    var.name = Hint(run.name)
            start = run.block.ops.index(run.ops[0])
            run.block.ops[start : start + len(run.ops)] = [call]
        statements, wanted = self.function.body.ops, set(calls)
        users = (k for k, op in enumerate(statements) if wanted & set(Block(ops=[op]).walk()))
        statements.insert(next(users), function)


def _rank(run: _Run) -> float:
    """A step that is little more than a call gives way to it, since that has the better name."""
    return run.size * (MOST_OF_ALL if run.is_step else 1)


def _inputs(group: list[_Instance]) -> list[tuple[Operand, ...]]:
    """For each open place of the form, what each call has there."""
    return list(zip(*(instance.inputs for instance in group), strict=True))


def _outputs(group: list[_Instance]) -> list[tuple[Var, ...]]:
    """The same for each result that some call uses."""
    used = map(any, zip(*(instance.used for instance in group), strict=True))
    return list(compress(zip(*(instance.outputs for instance in group), strict=True), used))


def _runs(block: Block, depth: int) -> Iterator[_Run]:
    """The calls in ``block``, which is itself ``depth`` calls deep, and those nested in them."""

    def split(statements: list[Op], depth: int) -> Iterator[_Run]:
        for _, group in groupby(statements, partial(_call_of, depth)):
            members = list(group)
            if isinstance(function := members[0], ops.Define):
                yield from _runs(function.body, len(tuple(function.origin or ())))
                continue
            held = list(Block(ops=members).walk())
            inner = next(filter(None, (_site(op, depth + 1) for op in held)), None)
            site = _site(members[0], depth)
            if site is None or inner is None or inner.caller is not site:
                # They are no call, though their blocks may hold some.
                for op in members:
                    for nested in op.blocks:
                        yield from _runs(nested, depth)
                continue
            size = sum(not isinstance(op, ops.Bind) for op in held)
            if size > CALL_SIZE:
                if all(_site(op, depth) in (None, site) for op in held):
                    name = inner.position.function.rpartition(".")[2].strip("<_>")
                    yield _Run(block, members, site, name, size)
                yield from split(members, depth + 1)

    return split(block.ops, depth)


def _steps(block: Block) -> Iterator[_Run]:
    """The steps of unrolled loops in ``block`` and the blocks inside it."""

    def split(statements: list[Op], level: int) -> Iterator[_Run]:
        for _, group in groupby(statements, lambda op: [*map(id, _steps_around(op)[level:][:1])]):
            members = list(group)
            if not (steps := _steps_around(members[0])[level:]):
                yield from (run for op in members for x in op.blocks for run in _steps(x))
                continue
            is_whole = len(members) == len(block.ops)  # The block itself is in this step.
            if not (is_whole or any(isinstance(op, ops.Define) for op in members)):
                size = sum(not isinstance(op, ops.Bind) for op in Block(ops=members).walk())
                name = steps[0].position.function.rpartition(".")[2].strip("<_>")
                yield _Run(block, members, steps[0], f"{name}_step", size, is_step=True)
            yield from split(members, level + 1)

    return split(block.ops, 0)


def _steps_around(op: Op) -> list[Origin]:
    """The outermost comes first."""
    steps, origin = list[Origin](), op.origin
    while origin is not None and (origin := origin.step) is not None:
        steps.insert(0, origin)
    return steps


def _call_of(depth: int, op: Op) -> int:
    return id(op if isinstance(op, ops.Define) else _site(op, depth))


def _site(op: Op, depth: int) -> Origin | None:
    """Where the operation is, as seen from the function that is ``depth`` calls deep."""
    chain, origin = [], op.origin
    while origin is not None:
        chain.append(origin)
        origin = origin.caller
    return chain[-1 - depth] if depth < len(chain) else None


def _position(op: Op, run: _Run) -> Hashable:
    """Its lines inside the call. Runs from different lines would be blamed on the first's."""
    return tuple(op.origin or ())[: run.is_step - len(tuple(run.site)) or None]


def _details(op: Op) -> Hashable:
    fields = [type(op), op.derivative, *static_fields(op)]
    values = (x if isinstance(x, Origin) else Const(x) for x in leaves(fields))
    return repr(map_leaves(fields, lambda _: None)), *values


def _pays_in_python(runs: list[_Run], least_saving: int) -> bool:
    return _saving(runs) >= least_saving or max(run.size for run in runs) >= LARGE


def _saving(runs: list[_Run]) -> int:
    sizes = [run.size for run in runs]
    return sum(sizes) - max(sizes) - CALL_SIZE * len(sizes)


def _fixed_places(op: Op) -> Sequence[int]:
    """The operands at which a rule or a pass may need to see the value of a constant."""
    if isinstance(op, ops.Map):
        return [1] if op.function in _POWERS else []
    if isinstance(op, ops.Keyed) and "slice" not in op.pattern:
        return []
    moves = ops.Assemble, ops.Append, ops.Bind, ops.GetRow, ops.SetRow, ops.Private
    return [] if isinstance(op, moves) else range(len(op.args))

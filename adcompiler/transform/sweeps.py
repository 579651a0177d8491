"""The drivers of forward mode (``push_forward``) and reverse mode (``pull_back``).

Both first optimize a clone of the function, and find its active values. Forward mode then follows
each active operation with one for its tangent. Reverse mode takes four steps:

- ``Recorder`` turns the function into the *forward sweep*, by adding shadows and copies of the
  arrays that will be overwritten.
- ``Adjoints`` writes the *reverse sweep*, which reads forward variables as if all were in scope.
- The two are optimized together, so that only what the reverse sweep really reads is left.
- ``Saver`` tapes or recomputes those of its variables that belong to a loop or a branch.

For ``for i in range(n): s = s * x`` the result is, in short,

    for i in range(n):
        tape.append(s)
        s = s * x
    for i in reversed(range(n)):
        d_x += d_s * tape[i]
        d_s = d_s * x

The output is ordinary typed IR, so it can be differentiated again. A derivative that the program
itself takes is a ``Differentiate`` operation, which ``expand`` replaces by the same transforms.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, compress

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.checkpoints import has_marks, remove_marks
from adcompiler.ir.functions import inline_calls, require_no_functions
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, substituted, variables
from adcompiler.ir.types import Array, List, Type, has_axes, is_differentiable, is_reference
from adcompiler.optimize import optimize
from adcompiler.transform import calculus
from adcompiler.transform.adjoints import Adjoints, cotangent_type
from adcompiler.transform.checkpoints import Note, Planner, Replay, split_loops
from adcompiler.transform.cotangents import Cotangents
from adcompiler.transform.foreign import inline_rules
from adcompiler.transform.jacobians.batching import batch
from adcompiler.transform.outlining import outline
from adcompiler.transform.overlapping_stores import buffer_stores
from adcompiler.transform.recording import Recorder
from adcompiler.transform.saving import Saver
from adcompiler.transform.singular.editing import calls_in
from adcompiler.transform.singular.guards import drop_guards
from adcompiler.transform.singular.squares import cancel_squares
from adcompiler.transform.singular.ties import is_unexamined, treat_ties
from adcompiler.transform.singular.updates import remove_writes
from adcompiler.transform.tangents import Tangents


@dataclass(frozen=True)
class Setting:
    """The circumstances in which a derivative will run."""

    shared: bool = False  # The caller owns the shadows of array and list parameters.
    volatile: bool = False  # Parameters and results may be written between the two sweeps.
    repeatable: bool = False  # The reverse sweep may run more than once.
    native: bool = False  # The target is native code.
    outlines: bool = False  # Helpers that are called from many places become functions.
    replayed: bool = False  # The caller knows that inactive parameters get no cotangent.
    nested: bool = False  # It is inside a program, of which another derivative may be taken.
    gradient: bool = False  # The one output is the first result, a number that is usually finite.
    notes: list[Note] = field(default_factory=list)  # It gains what is found about checkpoints.


@dataclass
class Sweeps:
    """``backward`` may use any variable defined directly in ``forward``.

    It takes the cotangents of the results marked in ``outputs``. It gives those of the parameters
    marked in ``inputs``, except where the caller owns a shadow. A list has one for each column of
    floats.
    """

    forward: Block
    backward: Block
    inputs: tuple[bool, ...]
    outputs: tuple[bool, ...]


class _Backward(Op):
    """Holds the reverse sweep while it is optimized together with the forward one."""

    @property
    def has_effect(self) -> bool:
        return True


def _prepared(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None, setting: Setting
) -> Function:
    function = buffer_stores(expand(function.clone(), setting))
    if setting.replayed:  # It is part of a function that has been prepared.
        return optimize(function)
    # The passes for singular points follow values from where they are made, but through no call.
    has_ties = bool(calls_in(function.body, is_unexamined))
    if has_ties:
        inline_calls(function)
        require_no_functions(function, "ties among eigenvalues are not followed through it")
    if setting.outlines and not setting.nested:
        outline(function, active, wanted, setting.native)
    decompositions = [op for _, op in calls_in(optimize(function).body, is_unexamined)]
    if decompositions and remove_writes(function, decompositions):
        optimize(function)
    if (decompositions or setting.shared or setting.nested) and cancel_squares(function, active):
        optimize(function)
    if treat_ties(function, active, wanted, setting.shared, setting.nested):
        optimize(expand(function, setting))
    if setting.outlines and setting.nested and not has_ties:
        outline(function, active, wanted, setting.native)
    return function


def _analyse(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None, setting: Setting
) -> tuple[Aliases, Activity]:
    body, aliases = function.body, Aliases(function, setting.volatile)
    outputs: list[Operand] = list(
        body.results if wanted is None else compress(body.results, wanted)
    )
    if setting.shared:
        seen = compress(body.params, active) if setting.replayed else body.params
        outputs += [param for param in seen if aliases.holds_written(param)]
    return aliases, Activity(function, aliases, compress(body.params, active), outputs)


def value_types(type_: Type) -> list[Type]:
    """The types of the derivatives that stand for a value outside the function."""
    if isinstance(type_, List):
        floats = filter(is_differentiable, type_.columns)
        return [List((x,)) for column in floats for x in value_types(column)]
    return [calculus.derivative_type(type_)]


def push_forward(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None, setting: Setting
) -> tuple[Function, tuple[bool, ...], tuple[bool, ...]]:
    """The function with tangents appended to its parameters and results, and which have them.

    Unless shadows are shared, those are exactly the ``active`` and the ``wanted`` ones.
    """
    function = _prepared(function, active, wanted, setting)
    aliases, activity = _analyse(function, active, wanted, setting)
    body, tangents = function.body, Tangents(function, aliases, activity)
    params, results, builder = list(body.params), list(body.results), tangents.builder
    inputs = tuple(x in activity for x in params) if setting.shared else tuple(active)
    for param, given in zip(params, inputs, strict=True):
        if given and setting.shared:
            body.params += tangents.new_twins(param)
        elif given:
            twins = [Var(x, calculus.derivative_name(param)) for x in value_types(param.type)]
            body.params += twins
            if param in activity:
                tangents.name_twins(param, _as_storage(builder, param, twins, activity))
        elif param in activity:
            tangents.name_twins(param, calculus.zero_shadows(builder, param))
    _mirror_overlaps(function, len(params))
    prologue = builder.block.ops
    tangents.rewrite(body)
    body.ops[:0] = prologue

    outputs = tuple(x in activity for x in results) if wanted is None else tuple(wanted)
    with builder.inside(body):
        for result in compress(results, outputs):
            known = tangents.twins.get(result) if isinstance(result, Var) else None
            body.results += known or calculus.zero_shadows(builder, result)
    return expand(function, setting), inputs, outputs


def _mirror_overlaps(function: Function, first: int) -> None:
    """Where parameters may overlap so may their shadows, which are those from ``first`` on."""
    if function.overlaps:
        function.overlaps += (tuple(range(first, len(function.body.params))),)


def _as_storage(
    builder: Builder, param: Var, twins: Sequence[Var], activity: Activity
) -> list[Operand]:
    """Tangents that may be written, where the caller's must be left alone."""
    if not activity.is_storage(param):
        return list(twins)
    if isinstance(param.type, Array):
        return [builder.copy(twins[0], order="C")]
    copies: list[Operand] = []
    for twin, type_ in zip(twins, calculus.shadow_types(param.type), strict=True):
        copies.append(builder.value(ops.NewList([]), type_))
        with builder.for_each(builder.length(twin)) as index:
            (row,) = builder.get_row(twin, index)
            builder.append(
                copies[-1], [builder.copy(row, order="C") if is_reference(row.type) else row]
            )
    return copies


def pull_back(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None, setting: Setting
) -> Sweeps:
    """Reverse mode. Unless shadows are shared, the inputs and outputs are those asked for."""
    function = _prepared(function, active, wanted, setting)
    split_loops(function)
    aliases, activity = _analyse(function, active, wanted, setting)
    replays = _replays(function, aliases, activity, setting)
    body, recorder = function.body, Recorder(aliases, activity)
    params = list(body.params)
    inputs = tuple(x in activity for x in params) if setting.shared else tuple(active)
    outputs = tuple(x in activity for x in body.results) if wanted is None else tuple(wanted)
    for param in params:
        if setting.shared and param in activity and is_reference(param.type):
            shadows = [
                Var(x, calculus.derivative_name(param)) for x in calculus.shadow_types(param.type)
            ]
            recorder.name_twins(param, list(shadows))
            body.params += shadows
        elif recorder.twin_types(param):
            recorder.name_twins(param, calculus.zero_shadows(recorder.builder, param))
    _mirror_overlaps(function, len(params))
    entry = recorder.builder.block
    recorder.rewrite(body)
    for replay in replays:
        replay.save(recorder.twins, recorder.snapshots)

    cotangents = Cotangents(function, aliases, activity, recorder.twins, setting.repeatable)
    adjoints = Adjoints(cotangents, recorder.records, Shapes(function), replays)
    backward = cotangents.reversal[body] = cotangents.builder.block
    for result in compress(body.results, outputs):
        backward.params += _seed(adjoints, result)
    adjoints.reverse(body)
    adjoints.builder.origin = None
    for param, is_input in zip(params, inputs, strict=True):
        if setting.shared and is_reference(param.type):
            continue
        if is_input:
            backward.results += _gradient(adjoints, param, entry)
        elif setting.repeatable and param in recorder.twins:
            _gradient(adjoints, param, entry)  # Taking it clears the shadow for the next sweep.
    body.ops[:0] = entry.ops

    remove_marks(function)
    body.ops.append(holder := _Backward([], blocks=[backward]))
    expand(function, setting)
    optimize(function, setting.volatile, unsaved=True)
    if setting.gradient:
        drop_guards(function, body.results[0], backward, cotangents.reversal)
    aliases = Aliases(function, setting.volatile)
    body.ops.remove(holder)
    Saver(body, backward, aliases, setting.native, setting.repeatable).connect(cotangents.reversal)
    return Sweeps(body, backward, inputs, outputs)


def _replays(
    function: Function, aliases: Aliases, activity: Activity, setting: Setting
) -> list[Replay]:
    if not has_marks(function):
        return []
    inner = Setting(shared=True, native=setting.native, replayed=True, notes=setting.notes)
    differentiate = partial(pull_back, setting=inner)
    planner = Planner(function, aliases, activity, setting.volatile, differentiate)
    replays = planner.replays()
    setting.notes.extend(planner.notes)
    return replays


def review_checkpoints(
    function: Function, active: Sequence[bool], wanted: Sequence[bool] | None
) -> list[Note]:
    """What reverse mode finds for the ``wanted`` results; with None, in inner derivatives only."""
    setting = Setting()
    if wanted is None:
        expand(function.clone(), setting)
    else:
        pull_back(function, active, wanted, setting)
    return setting.notes


def _seed(adjoints: Adjoints, result: Operand) -> list[Var]:
    """Parameters for the cotangent of a result, added to it."""
    builder, name = adjoints.builder, calculus.derivative_name(result) or "d_result"
    if not isinstance(result.type, List):
        seed = Var(cotangent_type(result), name)
        adjoints.d.add(result, seed)
        return [seed]
    seeds = [Var(type_, name) for type_ in value_types(result.type)]
    if result in adjoints.activity:
        for seed, shadow in zip(seeds, adjoints.shadows_of(result), strict=True):
            with builder.for_each(builder.length(seed)) as index:
                adjoints.add_to_row(shadow, index, builder.get_row(seed, index)[0])
    return seeds


def _gradient(adjoints: Adjoints, param: Var, entry: Block) -> list[Operand]:
    builder, name = adjoints.builder, calculus.derivative_name(param)
    if not isinstance(param.type, List):
        found = [calculus.like_value(builder, adjoints.d.take_or_zero(param), param.type)]
    else:
        # The shadows as on entry: later rows, and arrays put in their place, do not count.
        with builder.inside(entry):
            count = builder.length(param)
            is_active = param in adjoints.activity
            shadows = (
                adjoints.shadows_of(param) if is_active else calculus.zero_shadows(builder, param)
            )
            if adjoints.d.aliases.is_written(param):
                shadows = [
                    builder.value(ops.CopyList([x]), x.type)
                    if is_reference(columns_of(x)[0])
                    else x
                    for x in shadows
                ]
        # Shadows that nothing else can name, or will use again, serve as the gradient themselves.
        is_spent = not (adjoints.d.repeatable or adjoints.d.aliases.is_written(param))
        found = []
        columns = filter(is_differentiable, param.type.columns)
        for shadow, column in zip(shadows, columns, strict=True):
            found.append(builder.new_list([calculus.derivative_type(column)]))
            with builder.for_each(count) as index:
                if is_spent and isinstance(column, Array):
                    d: Operand = builder.get_row(shadow, index)[0]
                else:
                    d = calculus.like_value(builder, adjoints.take_row(shadow, index), column)
                builder.append(found[-1], [d])
    for d in found:
        if isinstance(d, Var) and d.name is None:
            d.name = name
    return found


def expand(function: Function, setting: Setting) -> Function:
    """Replace each ``Differentiate`` by the derivative of its block, innermost first."""
    inline_rules(function)
    holders = [
        b
        for b in function.body.all_blocks()
        if any(isinstance(x, ops.Differentiate) for x in b.ops)
    ]
    if not holders:
        return function
    aliases = Aliases(function)
    nested = {
        b
        for op in function.body.walk()
        if isinstance(op, ops.Differentiate)
        for b in op.blocks[0].all_blocks()
    }
    replaced: dict[Var, Operand] = {}
    for block in holders:
        if block not in nested:
            statements, block.ops = block.ops, []
            for op in statements:
                if isinstance(op, ops.Differentiate):
                    values = _inline_derivative(
                        op, Builder(block, op.origin, True), aliases, setting
                    )
                    replaced.update(zip(op.results, substituted(values, replaced), strict=True))
                else:
                    block.ops.append(op)
    function.body.substitute(replaced)
    return function


def _inline_derivative(
    op: ops.Differentiate, builder: Builder, aliases: Aliases, outer: Setting
) -> list[Operand]:
    (block,) = op.blocks
    free, count = block.free_variables(), len(block.params)
    values, seeds = [*op.args[:count], *free], op.args[count:]
    references = [var for var in variables(values) if is_reference(var.type)]
    if any(
        not aliases.are_disjoint(first, second) and _is_written_in(op, first, aliases)
        for first, second in combinations(references, 2)
    ):
        raise UntypableError(
            "a differentiated function writes an array that has two names", op.origin
        )
    lifted = Function("inner", Block([*block.params, *free], block.ops, block.results))
    active = [place < count for place in range(len(values))]
    wanted = [place < op.outputs for place in range(len(block.results))]
    setting = Setting(native=outer.native, outlines=outer.outlines, nested=True, notes=outer.notes)

    def splice(code: Block, given: Sequence[Operand]) -> list[Operand]:
        mapping.update(zip(code.params, given, strict=True))
        code.substitute(mapping)
        builder.block.ops += code.ops
        return code.results

    mapping: dict[Var, Operand] = {}
    if op.mode == "directions":
        derived = optimize(remove_marks(push_forward(lifted, active, wanted, setting)[0]))
        return splice(batch(derived, count, op.outputs).body, [*values, *seeds])
    models = block.params if op.mode == "forward" else block.results[: op.outputs]
    seeds = [
        _conformed(builder, seed, model.type, op.mode)
        for seed, model in zip(seeds, models, strict=True)
    ]
    if op.mode == "reverse":
        sweeps = pull_back(lifted, active, wanted, setting)
        return [*splice(sweeps.forward, values), *splice(sweeps.backward, seeds)]
    results = splice(push_forward(lifted, active, wanted, setting)[0].body, [*values, *seeds])
    primal, tangents = results[: len(wanted)], results[len(wanted) :]
    return primal + [
        calculus.like_value(builder, d, x.type)
        for d, x in zip(tangents, block.results, strict=False)
    ]


def _conformed(builder: Builder, seed: Operand, model: Type, mode: str) -> Operand:
    seed = calculus.with_dtype(builder, seed, model)
    wants_array = isinstance(model, Array) and (mode == "forward" or has_axes(model))
    if isinstance(seed.type, Array) == wants_array:
        return seed
    return (
        builder.broadcast(seed, builder.make_shape([])) if wants_array else builder.index(seed, ())
    )


def _is_written_in(op: Op, reference: Operand, aliases: Aliases) -> bool:
    return aliases.is_written_between(reference, aliases.start[op], aliases.end[op])

"""Let a loop's variable keep one name, where its old value is needed after the new one is made.

    level_2 = decay * level + x                  old_level = level
    tape.append((level, ...))                    level = decay * level + x
    level = level_2                              tape.append((old_level, ...))

In a reverse sweep it is enough to make the new value last.
"""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer
from adcompiler.targets.python.inlining import must_precede
from adcompiler.targets.python.iteration import same_line, step_of
from adcompiler.targets.python.overlap import private_arrays


def keep_names_in_loops(function: Function) -> None:
    private = private_arrays(function)
    for loop in [op for op in function.body.walk() if isinstance(op, ops.Loop)]:
        step = step_of(loop)
        for old, new in zip(loop.carried, loop.updated, strict=True):
            if loop.derivative and (update := producer(new)) in step.ops:
                _update_last(step, update, private)
            elif not old.is_temporary:
                _tape_under_another_name(step, old)


def _reads(op: Op, var: Var) -> bool:
    return var in Block(ops=[op]).uses()


def _update_last(step: Block, update: Op, private: set[Operand]) -> None:
    """Move it past the writes of the same line, whose values may be printed inside them."""
    if not isinstance(update, ops.Map):
        return
    place = end = step.ops.index(update)
    for k, later in enumerate(step.ops[place + 1 :], place + 1):
        is_apart = later.blocks or not same_line(later.origin, update.origin)
        if is_apart or _reads(later, update.result) or must_precede(update, later, private):
            break
        end = k if later.writes else end
    step.ops.insert(end, step.ops.pop(place))


def _tape_under_another_name(step: Block, old: Var) -> None:
    assignments = (k for k, op in enumerate(step.ops) if old.name in (x.name for x in op.results))
    place = next(assignments, len(step.ops))
    match [op for op in step.ops[place + 1 :] if _reads(op, old)]:
        case [ops.Append(derivative=True) as append] if old not in step.results:
            kept = ops.Bind([old], derivative=True)
            kept.results = [Var(old.type, f"old_{old.name}", kept)]
            append.args = [kept.result if x is old else x for x in append.args]
            step.ops.insert(place, kept)

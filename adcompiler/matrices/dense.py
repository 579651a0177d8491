"""Dense Jacobians: by columns in forward mode, or by rows in reverse mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adcompiler import dynamic, nans
from adcompiler.errors import CompileError
from adcompiler.matrices.directions import TypedBasis, TypedDirections
from adcompiler.matrices.linearization import Linearization, Problem
from adcompiler.matrices.vectors import Vector, require_room
from adcompiler.runtime import dispatch
from adcompiler.runtime.typed import Args, Task
from adcompiler_rules import floating_errors
from adcompiler_rules.arrays import is_array, is_numpy

FEW_INPUTS = 16  # Forward mode costs little for so few, however few the outputs are.
_MANY_INPUTS = 32  # From here on, scattering a few numbers costs less than whole rows do.


class Matrix(NamedTuple):
    entries: Any
    outputs: Vector
    aux: Any
    compiled: TypedDirections | None = None  # What gave it, in forward mode.


def task_by_columns(problem: Problem) -> Task:
    task, inputs = problem.task, problem.inputs
    skips_zeros = inputs.size >= _MANY_INPUTS and is_numpy(inputs.library) and task.target != "cupy"
    return replace(task, mode=TypedBasis) if skips_zeros else task


def directions_for(problem: Problem, task: Task) -> tuple[TypedDirections, Args] | None:
    """The typed code that takes many directions, if the call has any."""
    if problem.inputs.dtype.kind == "c" or nans.is_debugging():
        return None
    task = replace(task, strict_errors=floating_errors.are_heard())
    compiled, leaves = dispatch.typed(task, problem.callee, problem.args, problem.kwargs)
    return (compiled, leaves) if isinstance(compiled, TypedDirections) else None


def products(
    problem: Problem, compiled: TypedDirections, leaves: Args, directions: list[Any], count: int
) -> Matrix | None:
    """The Jacobian times a matrix, or None if typed code gives the call up."""
    try:
        value, tangent, *aux = compiled.call(problem.args, problem.kwargs, leaves, directions)
    except Exception as error:
        if compiled.specialization.gives_up(error):
            return None
        raise
    outputs = problem.outputs_of(value)
    dtype, found = np.result_type(outputs.dtype, problem.inputs.dtype), outputs.found_in(tangent)
    if is_array(tangent) and tangent.base is None and tangent.dtype == dtype:
        entries = tangent.reshape(outputs.size, count)
    else:
        entries = problem.inputs.library.zeros((outputs.size, count), dtype)
        for part, leaf in found:
            entries[part.span].reshape(leaf.shape)[...] = leaf
    return Matrix(entries, outputs, aux[0] if aux else None, compiled)


def by_columns(problem: Problem, only_if_tall: bool) -> Matrix | None:
    """A function that may run again takes its directions in batches, which bounds the memory."""
    inputs = problem.inputs
    compiled, leaves = directions_for(problem, task_by_columns(problem)) or (None, ())
    if compiled is None or not inputs.size:
        return None
    step = compiled.directions_in_a_pass(leaves)
    if compiled.specialization.has_effects:
        if inputs.size > 8 * step:
            return None
        step = inputs.size
    whole = None
    for start in range(0, inputs.size, step):
        count = min(step, inputs.size - start)
        basis = compiled.along_basis(leaves, inputs, start, count)
        batch = products(problem, compiled, leaves, basis, count)
        if batch is None or count == inputs.size:
            return batch
        # Auto mode turns to reverse beyond four inputs for each output, which a batch has counted.
        if only_if_tall and 4 * batch.outputs.size < inputs.size:
            return None
        whole = whole or batch._replace(entries=_zeros(batch.outputs, inputs))
        whole.entries[:, start : start + count] = batch.entries
    return whole


def dense(problem: Problem, mode: str, expects_tall: bool) -> Matrix:
    """``expects_tall`` guesses that there are about as many outputs as inputs, or more."""
    inputs = problem.inputs
    is_forward = mode == "forward" or (mode == "auto" and expects_tall)
    if is_forward and (found := by_columns(problem, mode == "auto")) is not None:
        return found
    linear = (Linearization.on_the_ledger if is_forward else Linearization.on_either_route)(problem)
    outputs = linear.outputs
    entries = _zeros(outputs, inputs)
    is_tall = inputs.dtype.kind == "f" and 2 * inputs.size < outputs.size
    if is_forward and is_tall and not dynamic.is_running():
        # A pullback that cannot be transposed, such as one that calls C, still gives the rows.
        with suppress(CompileError):
            linear.right_products(_basis(inputs), entries.T)
            return Matrix(entries, outputs, linear.aux)
    linear.left_products(_basis(outputs), entries)
    return Matrix(entries, outputs, linear.aux)


def _zeros(outputs: Vector, inputs: Vector) -> Any:
    dtype = np.result_type(outputs.dtype, inputs.dtype)
    require_room(outputs.size, inputs.size, dtype)
    return inputs.library.zeros((outputs.size, inputs.size), dtype)


def _basis(layout: Vector) -> Iterator[Any]:
    for place in range(layout.size):
        yield layout.library.eye(1, layout.size, place)[0]

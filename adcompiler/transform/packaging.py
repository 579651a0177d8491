"""Derivatives as whole functions, optimized and verified, ready for a target."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir.builder import Builder
from adcompiler.ir.checkpoints import remove_marks
from adcompiler.ir.names import label_variables, suggest_names
from adcompiler.ir.nodes import Const, Function, Var
from adcompiler.ir.types import dtype_of, is_reference
from adcompiler.ir.verify import verify
from adcompiler.optimize import optimize
from adcompiler.optimize.ieee import follow_ieee
from adcompiler.optimize.last_steps import skip_last_products
from adcompiler.transform.checkpoints.swaps import with_swaps_recomputed
from adcompiler.transform.foreign import inline_functions
from adcompiler.transform.overlapping_stores import buffer_stores
from adcompiler.transform.singular.retry import with_retry
from adcompiler.transform.sweeps import Setting, expand, pull_back, push_forward


@dataclass
class Forward:
    """``function(*params, *tangents) -> (*results, *tangents)``.

    ``inputs`` and ``outputs`` say which parameters and results have tangents.
    """

    function: Function
    inputs: tuple[bool, ...]
    outputs: tuple[bool, ...]


@dataclass
class Reverse:
    """``forward(*params, *shadows) -> (*results, *saved)``; ``backward(*saved, *cotangents)``.

    ``Sweeps`` says what ``inputs`` and ``outputs`` mean, and what ``backward`` gives.
    """

    forward: Function
    backward: Function
    inputs: tuple[bool, ...]
    outputs: tuple[bool, ...]


def options_for(target: str) -> dict[str, Any]:
    """What the transforms need to know of the target of a whole call. The device has no calls."""
    return {"native": target == "numba", "outlines": target != "cupy"}


def finish(function: Function) -> Function:
    """Make it ready for a target: no inner derivatives, no marks, and IEEE arithmetic."""
    function = inline_functions(expand(function, Setting()))
    function = optimize(buffer_stores(remove_marks(function)))
    return verify(follow_ieee(skip_last_products(function)))


def _overlapping(function: Function, overlap: tuple[int, ...]) -> Function:
    """Set which parameters share memory. The caller knows, having seen the actual arrays."""
    return replace(function, overlaps=(overlap,) if overlap else ())


def _named(function: Function) -> Function:
    """A copy whose variables all have names, after which their derivatives are named."""
    return label_variables(suggest_names(function.clone()))


def _with_shadows(derived: Function, overlap: tuple[int, ...]) -> Function:
    return _overlapping(derived, overlap and tuple(range(len(derived.body.params))))


def forward(
    function: Function,
    active: Sequence[bool],
    shared: bool = True,
    overlap: tuple[int, ...] = (),
    wanted: Sequence[bool] | None = None,
    native: bool = False,
    outlines: bool = False,
) -> Forward:
    function = _overlapping(_named(function), overlap)
    setting = Setting(shared, native=native, outlines=outlines)
    derived, inputs, outputs = push_forward(function, active, wanted, setting)
    derived.name += "_jvp"
    return Forward(finish(_with_shadows(derived, overlap)), inputs, outputs)


def reverse(
    function: Function,
    active: Sequence[bool],
    shared: bool = True,
    overlap: tuple[int, ...] = (),
    wanted: Sequence[bool] | None = None,
    native: bool = False,
    outlines: bool = False,
) -> Reverse:
    """Two functions, of which the second may run any number of times and at any later time."""
    function = with_swaps_recomputed(_overlapping(_named(function), overlap))
    setting = Setting(shared, volatile=True, repeatable=True, native=native, outlines=outlines)
    sweeps = pull_back(function, active, wanted, setting)
    first, second = sweeps.forward, sweeps.backward
    saved = second.free_variables()
    first.results += saved
    second.params[:0] = saved
    recording = _with_shadows(
        replace(function, name=f"{function.name}_forward", body=first), overlap
    )
    backward = Function(f"{function.name}_backward", second, _sharing(recording, saved)).clone()
    return Reverse(finish(recording), finish(backward), sweeps.inputs, sweeps.outputs)


def _sharing(function: Function, values: Sequence[Var]) -> tuple[tuple[int, ...], ...]:
    """Groups of the values that may hold the same memory."""
    aliases, groups = Aliases(function), defaultdict(list)
    for place, value in enumerate(values):
        for memory in aliases.memory.reachable(value) if is_reference(value.type) else ():
            groups[memory].append(place)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


def gradient(function: Function, active: Sequence[bool], target: str) -> Function:
    """``(*params) -> (*results, *gradients)`` of the first result, a scalar. Not yet finished."""
    wanted = [place == 0 for place in range(len(function.body.results))]
    # Guarded products cost little in a kernel, and a test for NaN would wait for a GPU.
    may_retry = target == "numpy"
    setting = Setting(repeatable=may_retry, gradient=True, **options_for(target))
    sweeps = pull_back(_named(function), active, wanted, setting)
    body, backward = sweeps.forward, sweeps.backward
    seed = backward.params.pop()
    start = Builder(derivative=True)
    is_named = seed.name != "d_result" and not seed.is_temporary
    dtype = dtype_of(seed.type)
    one = Const(1.0 if dtype == np.float64 else dtype.type(1))  # Python's would widen np.where.
    backward.substitute({seed: start.bind(one, str(seed.name)) if is_named else one})
    backward.ops[:0] = start.block.ops
    backward = with_retry(backward) if may_retry else backward
    body.ops += backward.ops
    body.results += backward.results
    return Function(function.name, body)

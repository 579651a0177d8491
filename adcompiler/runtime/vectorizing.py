"""When a call's long loops may become whole-array operations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from adcompiler.dynamic.escapes.screening import Screen
from adcompiler.ir.jitted import may_repay_a_kernel
from adcompiler.objects.structures import float_leaves
from adcompiler.specialize import Specialization
from adcompiler.transform.vectorizing import Goal, vectorize

Call = tuple[Any, tuple[Any, ...], dict[str, Any]]

MOST_ELEMENTS = 2**22  # In one array, over all the steps of a loop.


def vectorized(
    typed: Specialization, active: Sequence[bool], target: str, call: Call, directions: bool = False
) -> Specialization:
    """The code is chosen by the sizes in ``call``, and serves other sizes too.

    Vectorized code raises where it is in doubt, and the call is then made again. So the call may
    have no effects. CuPy reports no floating-point errors, on which that relies. With
    ``directions``, each value will have a tangent for every active number.
    """
    function = typed.function
    native = target == "numba"
    if target == "cupy" or not (typed.has_loop or native) or may_repay_a_kernel(function):
        return typed
    if typed.has_effects or typed.stores or (leaves := typed.match(*call)) is None:
        return typed
    numbers = (x for leaf in compress(leaves, active) for _, x in float_leaves(leaf))
    width = sum(map(np.size, numbers)) if directions else 1
    room = MOST_ELEMENTS // max(width, 1)
    goal = Goal(room, native, predicates=native and not directions, is_final=not any(active))
    found = vectorize(function, leaves, goal)
    if found is None:
        return typed
    Screen(function).check(leaves, tuple(active))  # It knows lines only as they were written.
    return replace(typed, function=found, skips_handlers=True)

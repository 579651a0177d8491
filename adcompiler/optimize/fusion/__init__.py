"""Loop fusion: turn whole-array operations into loops over scalars, for any target with kernels.

``Expander`` (``operations.py``) gives each array operation a nest of ``AxisLoop`` of its own, and
``fuse`` merges the nests and removes the temporaries between them. So ``y = a * b + c`` becomes

    for i in range(n):
        y[i] = a[i] * b[i] + c[i]

Both speculate. What they assume about shapes and indices, here that all three have length ``n``,
becomes a ``Guard``. A kernel whose guard fails deoptimizes: the original code runs instead.

Read ``nodes.py`` first. ``Expander`` is built in layers, each a subclass of the one before:
``integers.py``, ``views.py``, ``expansion.py``, ``operations.py``.
"""

from __future__ import annotations

from adcompiler.ir.nodes import Function
from adcompiler.optimize.fusion.forwarding import forward_values, remove_dead_code
from adcompiler.optimize.fusion.merging import Pace, PaceOf, merge_loops
from adcompiler.optimize.fusion.overlap import Overlap
from adcompiler.optimize.fusion.temporaries import contract_temporaries, hoist_allocations


def fuse(function: Function, pace_of: PaceOf = lambda _: Pace.CHEAP) -> None:
    """Optimise an expanded function in place."""
    remove_dead_code(function)
    merge_loops(function.body, Overlap(function), pace_of)
    contract_temporaries(function.body)
    forward_values(function, Overlap(function))
    remove_dead_code(function)
    hoist_allocations(function.body)

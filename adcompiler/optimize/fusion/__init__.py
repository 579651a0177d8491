"""Turn whole-array operations into fused loops over scalars, for any target that has kernels.

``Expander`` gives each array operation a nest of ``AxisLoop`` loops of its own. ``fuse`` then merges
the nests and removes the temporaries between them. Both speculate: what they assume about shapes
and indices becomes a ``Guard``, and a kernel whose guard fails is abandoned for the original code.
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

"""Run the passes until they find nothing more."""

from __future__ import annotations

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir.nodes import Function
from adcompiler.optimize.copies import elide_copies
from adcompiler.optimize.dead_code import remove_dead_code
from adcompiler.optimize.dead_stores import merge_refills, remove_dead_stores
from adcompiler.optimize.hoisting import hoist_invariants
from adcompiler.optimize.simplify import simplify

MAX_ROUNDS = 8  # A bound on compile time. Stopping early only leaves the code less tidy.


def optimize(function: Function, volatile: bool = False, unsaved: bool = False) -> Function:
    """Optimize in place. ``volatile`` is as for ``Aliases``.

    ``unsaved`` is for a reverse sweep that still refers to forward variables directly, before they
    are taped. Positions then say nothing about lifetimes, so nothing is hoisted and no copy is
    elided.
    """
    for _ in range(MAX_ROUNDS):
        changed = simplify(function, Aliases(function, volatile))
        aliases = Aliases(function, volatile)
        changed |= remove_dead_code(function, aliases)
        if not unsaved:
            # Either pass outdates the analysis for the other.
            changed |= remove_dead_stores(function, aliases) or merge_refills(function, aliases)
            changed |= hoist_invariants(function)
            changed |= elide_copies(function, Aliases(function, volatile))
        if not changed:
            break
    return function

"""Passes that make typed IR cheaper and shorter. Each changes a function in place.

``pipeline.py`` repeats four of them: local rewrites with common subexpression elimination
(``simplify.py``), dead code elimination, loop-invariant hoisting and copy elision. ``ieee.py`` and
``last_steps.py`` run once, on a finished derivative. Targets that have kernels call ``fusion``.
"""

from adcompiler.optimize.pipeline import optimize

__all__ = ["optimize"]

"""Iterative solves, differentiated as the solutions that they converge to.

The derivative of the steps themselves need not have converged when the steps stop.
"""

import inspect
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.scipy.sparse.entries import constant_copy, dense, entries_of, is_sparse
from adcompiler_rules.scipy.sparse.solvers import Factorization, Iteration

NAMES = "cg bicg bicgstab cgs gmres lgmres gcrotmk minres qmr tfqmr".split()
REMEDY = "use spsolve or splu"


def _follow(method: Any) -> None:
    signature = inspect.signature(method)

    @follows(method)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        A, b = given["A"], given["b"]
        if not (is_sparse(A) or type(A) is np.ndarray) or not tracker.varies(b, A):
            return PASS  # A LinearOperator is followed step by step.
        if given.get("callback") or given.get("shift") or tracker.varies(given.get("shift")):
            tracker.refuse(f"{method.__name__} is given a callback or a shift", REMEDY)
        x, status = method(**given | {"A": constant_copy(A)})
        if status != 0:
            tracker.refuse(f"{method.__name__} did not converge", "raise maxiter, or " + REMEDY)
        b = tracker.follow(np.ravel, tracker.follow(np.asarray, dense(tracker, b), x.dtype))
        matrix = sparse.csr_array(constant_copy(A), dtype=x.dtype)
        # An operator is the user's code, which must not run more often than in a plain call.
        fixed = constant_copy(given.get("M")) if is_sparse(given.get("M")) else None
        iteration = Iteration(method, matrix, b, x, fixed)
        solver = Factorization(tracker, iteration, entries_of(tracker, A), x.dtype)
        return tracker.follow(solver.solve, b), status


for _name in NAMES:
    _follow(getattr(linalg, _name))

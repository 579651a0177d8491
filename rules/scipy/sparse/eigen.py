"""``eigsh``, ``eigs`` and ``svds``. SciPy finds each pair, and Newton steps give it derivatives.

A pair solves ``A v = w M v``, with the length of v fixed along SciPy's own vector u. Each step with
the constant Jacobian of that system makes one more order of derivatives right::

    [ A - w M   -M u ] [ dv ]   [ w M v - A v ]
    [ (M u)^H     0  ] [ dw ] = [      0      ]

The right side is taken to be zero in value, so the matrix is factored only if a derivative of a
vector is needed. A Hermitian eigenvalue is the Rayleigh quotient, which gains an order with no
step. Singular triplets are the eigenpairs of ``[[0, A], [A^H, 0]]``.
"""

import inspect
import operator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from adcompiler_rules.containers import PASS, Arguments, Keywords, Tracker, follows
from adcompiler_rules.containers.storage import Array, like
from adcompiler_rules.helpers import conj
from adcompiler_rules.primitives import frozen
from adcompiler_rules.scipy.sparse.entries import (
    Entries,
    constant_copy,
    entries_of,
    is_sparse,
    together,
)
from adcompiler_rules.scipy.sparse.products import product
from adcompiler_rules.scipy.sparse.solvers import Deferred, solve

REMEDY = "convert the matrix with .toarray(), and use the dense function"
REPEATED = "has found a repeated value, which has no derivative of its own"
Matrix = tuple[Array, Array, Array]  # Rows, columns and values.


def _times(matrix: Matrix, v: Array) -> Any:
    return product("coo", *matrix, len(v), len(v), v)


def _stepped(
    solver: Any, scale: float, a: Matrix, m: Matrix, w: Any, v: Array
) -> tuple[Any, Array]:
    right = np.append(w * _times(m, v) - _times(a, v), np.zeros(1, v.dtype))
    nowhere = np.zeros(0, np.intp)
    step = solve(solver, nowhere, nowhere, np.zeros(0, v.dtype), right - frozen(right), "N")
    return w + scale * step[-1], v + step[:-1]


def _quotient(a: Matrix, m: Matrix, v: Array) -> Any:
    return np.vdot(v, _times(a, v)) / np.vdot(v, _times(m, v))


def _normalized(m: Matrix, v: Array) -> Any:
    return v / np.sqrt(np.real(np.vdot(v, _times(m, v))))


def _jacobian(a: Any, m: Any, w: Any, u: Array, scale: float) -> Any:
    """``scale`` brings the border to the size of the rest, so that no units spoil the condition."""
    border = (m @ u * scale)[:, None]
    blocks = [[a - w * m, -border], [border.conj().T, None]]
    return sparse.block_array(blocks, format="csc", dtype=u.dtype)


def _pairs(
    tracker: Tracker,
    name: str,
    a: Entries,
    m: Entries | None,
    w: Array,
    v: Array,
    has_vectors: bool,
) -> tuple[Array, Array]:
    """The values and the columns of vectors, with their derivatives."""
    follow, size, is_hermitian = tracker.follow, len(v), name != "eigs"
    m = m or Entries(np.arange(size), np.arange(size), np.ones(size, v.real.dtype))
    plain_a, plain_m = (sparse.csr_array((x.values.copy(), x[:2]), (size, size)) for x in (a, m))
    rounding = 1e3 * np.finfo(v.dtype).eps * abs(plain_a).max() / abs(plain_m).max()
    if np.any(np.abs(w - w[:, None])[np.triu_indices(len(w), 1)] <= rounding):
        tracker.refuse(f"{name} {REPEATED}", REMEDY)
    if has_vectors or tracker.order > is_hermitian:
        tracker.refuse_at_nan(f"{name} {REPEATED}", REMEDY)
    matrices = tuple(a), tuple(m)
    values, vectors = np.zeros(len(w), v.dtype), np.zeros(v.shape, v.dtype)
    for k in range(len(w)):
        value, vector = v.dtype.type(w[k]), np.array(v[:, k])
        scale = float(abs(plain_a).max() / np.abs(plain_m @ vector).max())
        solver = Deferred(partial(_jacobian, plain_a, plain_m, value, vector, scale))
        for _ in range(tracker.order - is_hermitian):
            value, vector = follow(_stepped, solver, scale, *matrices, value, vector)
        quotient = follow(_quotient, *matrices, vector) if is_hermitian else value
        follow(operator.setitem, values, k, quotient)
        if has_vectors:
            if is_hermitian:
                _, vector = follow(_stepped, solver, scale, *matrices, value, vector)
            follow(
                operator.setitem,
                vectors,
                (slice(None), k),
                follow(_normalized, matrices[1], vector),
            )
    return values.real if is_hermitian else values, vectors


def _solved(
    tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords, flag: str
) -> tuple[Keywords, Any, Any]:
    """The arguments, SciPy's result, and that with its vectors, which may take a second solve."""
    seed = {name: kwargs.pop(name) for name in ("rng", "random_state") if name in kwargs}
    signature = inspect.signature(function)
    given = dict(signature.bind(*args, **kwargs).arguments)
    for matrix in given["A"], given.get("M"):
        if not (matrix is None or is_sparse(matrix) or isinstance(matrix, np.ndarray)):
            tracker.refuse(f"{function.__name__} is given an operator", "pass a sparse matrix")
    constants = {name: constant_copy(value) for name, value in given.items()}
    result = function(**constants, **seed)
    if isinstance(result, tuple):
        return given, result, result
    # The second solve must not draw from the program's generator.
    seed = dict.fromkeys([x for x in ("rng", "random_state") if x in signature.parameters][:1], 0)
    return given, result, function(**constants | seed | {flag: True})


def _matching(wanted: Array, found: Array) -> Array:
    """The order of the values depends on whether vectors are asked for."""
    places: Array = np.argmin(np.abs(wanted[:, None] - found), axis=1)
    return places


def _follow_eigenproblem(function: Any) -> None:
    @follows(function)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        if not tracker.varies(*args, *kwargs.values()):
            return PASS
        given, result, (w, v) = _solved(tracker, function, args, kwargs, "return_eigenvectors")
        if given.get("mode") == "buckling":
            tracker.refuse("eigsh is called in buckling mode", "swap the matrices")
        has_vectors, a = isinstance(result, tuple), entries_of(tracker, given["A"])
        m = None if given.get("M") is None else entries_of(tracker, given["M"])
        values, vectors = _pairs(tracker, function.__name__, a, m, w, v, has_vectors)
        if has_vectors:
            return like(tracker, w, values, a.values), like(tracker, v, vectors)
        values = tracker.follow(operator.getitem, values, _matching(result, w))
        return like(tracker, result, values, a.values)


_follow_eigenproblem(linalg.eigsh)
_follow_eigenproblem(linalg.eigs)


@follows(linalg.svds)
def svds(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
    if not tracker.varies(*args, *kwargs.values()):
        return PASS
    given, result, (u, s, vh) = _solved(
        tracker, linalg.svds, args, kwargs, "return_singular_vectors"
    )
    if isinstance(wanted := given.get("return_singular_vectors", True), str):
        tracker.refuse("svds is asked for the vectors of one side", "ask for both")
    rows, columns, values = entries_of(tracker, given["A"])
    if np.any(s <= 1e3 * np.finfo(s.dtype).eps * np.abs(values).max(initial=0)):
        tracker.refuse("svds has found a singular value of zero, where it has a kink", "lower k")
    lower = Entries(columns + len(u), rows, tracker.follow(conj, values))
    a = together(tracker, Entries(rows, columns + len(u), values), lower)
    stacked = np.concatenate([u, vh.conj().T]) / 2**0.5
    values, vectors = _pairs(tracker, "svds", a, None, s, stacked, bool(wanted))
    if not wanted:
        return like(tracker, result, tracker.follow(operator.getitem, values, _matching(result, s)))
    vectors = tracker.follow(operator.mul, vectors, 2**0.5)
    right = tracker.follow(conj, vectors[len(u) :].T)
    return like(tracker, u, vectors[: len(u)]), like(tracker, s, values), like(tracker, vh, right)

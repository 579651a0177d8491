"""Decompositions near a matrix whose values are close, as Taylor polynomials of degree two.

Vectors of close values turn without bound as the matrix changes. So within each *joined* pair they
are held still, and ``V^H A V`` is left with a *coupling* off its diagonal. This is the
Schrieffer-Wolff transformation. Its variable is ``change(a)``, which is zero and has the
derivatives of ``a``, so the polynomials give the decomposition itself and its first two
derivatives.

An expansion gives the values, the coupling, and the vectors of each factor as columns. Unless it is
to be differentiated ``twice``, it leaves out the terms of degree two.
"""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import adjoint
from adcompiler_rules.numpy.ties import is_null
from adcompiler_rules.primitives import frozen
from adcompiler_rules.registry import vjp_rule


def change(x: Any) -> Any:
    return x - frozen(x)


def with_value(value: Any, carrier: Any) -> Any:
    """A copy of ``value`` that has the derivatives of ``carrier``."""
    return +value


@vjp_rule(with_value)
def with_value_rule(value: Any, carrier: Any) -> Any:
    return with_value(value, carrier), lambda d: (None, d)


def turning_rates(values: Any, joined: Any) -> Any:
    gaps = values[..., None, :] - values[..., None]
    return np.where(joined | (gaps == 0), 0, 1 / gaps)


def on_diagonal(values: Any, block: Any, joined: Any) -> Any:
    """The values and the coupling, given the change in ``V^H A V``."""
    return values + np.real(np.diagonal(block, 0, -2, -1)), np.where(joined, block, 0)


def hermitian_expansion(a: Any, b: Any, values: Any, vectors: Any, joined: Any, twice: bool) -> Any:
    """Of ``a v = w b v``, where ``b`` may be None."""
    if b is not None:
        excess = change(adjoint(vectors) @ b @ vectors)
        vectors = vectors + vectors @ (0.375 * (excess @ excess) - 0.5 * excess)
    block, rates = change(adjoint(vectors) @ a @ vectors), turning_rates(values, joined)
    turn = rates * block
    if twice:
        product = np.where(rates == 0, block, 0.5 * block) @ turn
        second = product + adjoint(product)
        block, turn = block + second, turn + rates * second + 0.5 * (turn @ turn)
    return (*on_diagonal(values, block, joined), vectors + vectors @ turn)


def singular_expansion(a: Any, u: Any, s: Any, vh: Any, joined: Any, twice: bool) -> Any:
    """By the eigenvectors ``(u, v)`` and ``(u, -v)`` of ``[[0, a], [a^H, 0]]``, of values s and -s.

    The other eigenvalues are zero. Their vectors are not formed, since ``outside`` lies among them.
    """
    m, k, v, null = a.shape[-2], s.shape[-1], adjoint(vh), is_null(s)
    top = np.concatenate([u[..., :k], u[..., :k]], -1) * 0.5**0.5
    bottom = np.concatenate([v[..., :k], -v[..., :k]], -1) * 0.5**0.5
    basis = np.concatenate([top, bottom], -2)
    image = np.concatenate([change(a) @ bottom, adjoint(change(a)) @ top], -2)
    block = adjoint(basis) @ image
    outside = image - basis @ block

    values, across = np.concatenate([s, -s], -1), null[..., None] & null[..., None, :]
    halves = np.concatenate([joined, across], -1), np.concatenate([across, joined], -1)
    rates = turning_rates(values, np.concatenate(halves, -2))
    inverses = np.where(np.concatenate([null, null], -1), 0, 1 / values)[..., None, :]
    turn, tilt = rates * block, outside * inverses
    moved, back = basis @ turn + tilt, -basis
    if twice:
        inner = np.where(rates == 0, block, 0.5 * block)
        outer = np.where(inverses == 0, outside, 0.5 * outside)
        product = inner @ turn + adjoint(outer) @ tilt
        second, further = product + adjoint(product), (outer @ turn - tilt @ inner) * inverses
        block, back = block + second, back - 0.5 * moved
        bend = basis @ (rates * second - 0.5 * (adjoint(tilt) @ tilt)) + further
        moved, tilt = moved + 0.5 * (moved @ turn) + bend, tilt + further

    def factor(whole: Any, rows: slice) -> Any:
        thin, filler = whole[..., :k] + 2**0.5 * moved[..., rows, :k], whole[..., k:]
        filler = filler + back[..., rows, :] @ (adjoint(tilt[..., rows, :]) @ filler)
        return np.concatenate([thin, filler], -1)

    factors = factor(u, slice(None, m)), factor(v, slice(m, None))
    return (*on_diagonal(s, block[..., :k, :k], joined), *factors)


def mixed(vectors: Any, mixing: Any) -> Any:
    """``vectors @ mixing``, where the columns that fill out a basis give zeros."""
    k = mixing.shape[-1]
    return np.concatenate([vectors[..., :k] @ mixing, np.zeros_like(vectors[..., k:])], -1)


def second_mixing(values: Any, coupling: Any) -> Any:
    """It gives the terms of a divided difference that hold f'' at one end."""
    return coupling @ coupling / 6 - (values[..., None, :] - values[..., None]) * coupling / 12


def squared_couplings(coupling: Any) -> Any:
    return np.sum(np.real(coupling * np.conjugate(coupling)), axis=-1)

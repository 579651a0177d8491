"""``eigsh``, ``eigs`` and ``svds``."""

import numpy as np
import pytest
from container_checks import check, weighted
from scipy import sparse
from scipy.sparse import linalg

import adcompiler as ad

K = np.random.default_rng(0).uniform(1.0, 2.0, 9)


def chain(k, below=-1.0, above=-1.0):
    return sparse.diags([k[:-1] + k[1:], below * k[1:-1], above * k[1:-1]], [0, -1, 1]).tocsc()


def values_alone(k):
    return weighted(linalg.eigsh(chain(k), 3, sigma=0.0, return_eigenvectors=False))


def modes_with_masses(k):
    w, v = linalg.eigsh(1e9 * chain(k), 2, sparse.diags(1e-3 * k[1:] ** 2).tocsc(), sigma=0.0)
    return weighted(1e-11 * w) + weighted(1e-3 * v**2)


def complex_modes(k):
    w, v = linalg.eigsh(chain(k, 1j, -1j), 2, which="LA")
    return np.sum(w**2) + weighted(np.sum(v * v[:1].conj(), axis=1))


def unsymmetric(k):
    w, v = linalg.eigs(chain(k, 0.9, -1.3), 2)
    return np.sum(np.abs(w) ** 2) + weighted(np.sum(np.abs(v) ** 2, axis=1))


def low_rank(k):
    u, s, vh = linalg.svds(chain(k, 0.5)[:6], 2)
    return weighted((u * s) @ vh)


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "f",
    [
        values_alone,
        modes_with_masses,
        *(pytest.param(f, marks=pytest.mark.slow) for f in (complex_modes, unsymmetric, low_rank)),
    ],
)
def test_pairs(f, order):
    check(f, K, order=order)


def test_the_gradient_of_an_eigenvalue_factors_nothing(monkeypatch):
    def f(k):
        return linalg.eigsh(chain(k), 1)[0][0]

    monkeypatch.setattr(linalg, "splu", None)
    check(f, K)


@pytest.mark.parametrize("count", [1, 2])
def test_a_repeated_eigenvalue_is_refused(count):
    def f(d):
        return np.sum(linalg.eigsh(sparse.diags(d).tocsr(), count, sigma=0.9)[1] ** 4 * d[:, None])

    with pytest.raises(
        ad.CompileError, match=r"test_eigenpairs.py:\d+: eigsh has found a repeated"
    ):
        ad.grad(f)(np.array([1.0, 1.0, 2.0, 3.0, 4.0]))

"""The memory that a gradient takes, beside that of the inputs."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import distance

import adcompiler as ad

pytestmark = pytest.mark.parametrize(
    "target", ["numpy", pytest.param("numba", marks=[pytest.mark.slow, pytest.mark.exhaustive])]
)


def peak_bytes(function, x):
    function(x)
    tracemalloc.start()
    try:
        function(x)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_of_a_tall_pseudoinverse(target):
    a = np.random.default_rng(0).normal(size=(3000, 4))
    gradient = ad.grad(lambda a: np.sum(np.linalg.pinv(a) ** 2), target=target)
    assert peak_bytes(gradient, a) < 50 * a.nbytes


@pytest.mark.parametrize("metric", ["cosine", "cityblock"])
def test_memory_of_distances(target, metric):
    x = np.random.default_rng(0).normal(size=(150, 400))
    gradient = ad.grad(lambda x: np.sum(distance.cdist(x, x + 0.1, metric)), target=target)
    assert peak_bytes(gradient, x) < 50 * x.nbytes


def test_memory_of_a_running_maximum(target):
    x = np.random.default_rng(0).normal(size=2**16)
    gradient = ad.grad(lambda x: np.sum(np.maximum.accumulate(x) ** 2), target=target)
    assert peak_bytes(gradient, x) < 20 * x.nbytes


def test_memory_of_a_sparse_matrix_times_many_columns(target):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, 2000, (2, 60000))
    dense = rng.normal(size=(2000, 100))

    def loss(entries):
        a = sparse.csr_array((entries, (rows, columns)), shape=(2000, 2000))
        return np.sum((a @ dense) ** 2)

    assert peak_bytes(ad.grad(loss, target=target), rng.normal(size=60000)) < 20 * dense.nbytes

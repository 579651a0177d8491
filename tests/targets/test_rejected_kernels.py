"""Kernels that Numba or LLVM is particular about, and what happens if they reject one."""

import warnings

import numpy as np
import pytest

import adcompiler as ad

numba = pytest.importorskip("numba")

X = np.array([0.4, 0.7, 1.3])


def test_sums_of_flags(launches):
    def f(x):
        linked = np.outer(x, x) > 1
        for _ in range(2):
            x = x * (linked @ (x > 0.5)) + np.sin(x) * ((x > 1) @ linked) + x * ((x > 1) @ (x > 0))
        return x.sum()

    np.testing.assert_allclose(ad.grad(f, target="numba")(X), ad.grad(f)(X))
    assert launches == [True]


@pytest.mark.slow
def test_a_stack_of_rows_times_a_matrix(launches):
    def f(cube, m):
        return np.sum((cube[:, :, None, :] @ m) ** 2)

    cube, m = np.ones((64, 64, 160)), np.ones((160, 96))
    gradient = ad.grad(f, argnums=(0, 1), target="numba")(cube, m)
    np.testing.assert_allclose(gradient[0], 2 * 160 * 96)
    assert launches == [True]


def test_a_kernel_that_llvm_rejects_is_tried_once(monkeypatch):
    def doomed(x):
        for _ in range(3):
            x = np.sin(x)
        return x.sum()

    attempts = []

    def fail(*args, **options):
        attempts.append(args)
        raise RuntimeError("LLVM IR parsing error")

    monkeypatch.setenv("ADCOMPILER_CACHE", "off")
    monkeypatch.setattr(numba.core.compiler, "compile_extra", fail)
    gradient = ad.grad(doomed, target="numba")
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for _ in range(2):
            np.testing.assert_allclose(gradient(X), ad.grad(doomed)(X))
    assert len(attempts) == len(caught) == 1 and "Numba rejected" in str(caught[0].message)

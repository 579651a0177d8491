"""Functions of a matrix at equal and close eigenvalues and singular values."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from spectral_checks import (
    IDENTITY,
    WEIGHTS,
    check,
    exact_function,
    exact_singular_function,
    exact_trace,
    exact_weighted,
    general,
    go_dynamic,
    symmetric,
)

import adcompiler as ad

GAPS = 0, 3e-14, 1e-10, 1e-7, 1e-5, 2e-4, 1e-2
SYMMETRIC = [IDENTITY, *(symmetric(1, 1 + gap, 2) for gap in GAPS)]
GENERAL = [IDENTITY, *(general(2, 1 + gap, 1) for gap in GAPS)]
STATE = np.array([0.6, -0.3 + 0.5j, 0.2j])


def hermitian_part(a):
    return (a + a.conj().T) / 2


def logarithm(a):
    w, v = np.linalg.eigh(hermitian_part(a))
    return (v * np.log(w)) @ v.T


def scaled_columns(a):
    return np.sum(WEIGHTS * logarithm(a))


def through_a_diagonal(a):
    w, v = linalg.eigh(hermitian_part(a))
    return np.sum(WEIGHTS * (v @ np.diag(np.log(w)) @ v.T))


def sorted_einsum(a):
    w, v = np.linalg.eigh(hermitian_part(a))
    order = np.argsort(-w)
    return np.einsum("ik,k,jk,ij->", v[:, order], np.log(w[order]), v[:, order], WEIGHTS)


def in_a_stack(a):
    w, v = np.linalg.eigh(np.stack([np.diag([1.0, 2.0, 3.0]), hermitian_part(a)]))
    return np.sum(WEIGHTS * ((v * np.log(w)[:, None]) @ np.swapaxes(v, 1, 2))[1])


def written_in_place(a):
    w, v = np.linalg.eigh(hermitian_part(a))
    w[w < 1e-3] = 1e-3
    logs = np.log(w)
    logs /= 2
    return 2 * np.sum(WEIGHTS * ((v * logs) @ v.T))


def in_a_loop(a):
    w, v = np.linalg.eigh(hermitian_part(a))
    total = 0.0
    for k in range(len(a)):
        total += WEIGHTS[k] @ v @ (np.log(w) * v[k])
    return total


def in_a_helper_of_dynamic_code(a):
    go_dynamic()
    return np.sum(WEIGHTS * logarithm(a))


def checkpointed(a):
    return np.sum(WEIGHTS * ad.checkpoint(logarithm)(a))


def exact_logarithm(a):
    return exact_weighted(exact_function(mpmath.log, a))


@pytest.mark.parametrize(
    "f",
    [
        scaled_columns,
        through_a_diagonal,
        sorted_einsum,
        in_a_stack,
        written_in_place,
        in_a_loop,
        in_a_helper_of_dynamic_code,
    ],
)
def test_the_logarithm_however_it_is_written(f):
    check(f, exact_logarithm, SYMMETRIC if f is scaled_columns else SYMMETRIC[:3])


@pytest.mark.parametrize("f", [scaled_columns, pytest.param(checkpointed, marks=pytest.mark.slow)])
def test_second_derivative_of_the_logarithm(f):
    check(f, exact_logarithm, [*SYMMETRIC, symmetric(1, 1 + 1e-4, 1 + 2e-4)], order=2)


def test_the_scale_is_that_of_the_function_and_not_of_the_matrix():
    def exponential(a):
        w, v = np.linalg.eigh(hermitian_part(a))
        return np.sum(WEIGHTS * ((v * np.exp(w)) @ v.T))

    check(exponential, lambda a: exact_weighted(exact_function(mpmath.exp, a)), [1e-12 * WEIGHTS])
    check(scaled_columns, exact_logarithm, [np.diag([1e-9, 2e-9, 1.0])])


def survival(h):
    w, v = np.linalg.eigh(hermitian_part(h))
    return np.abs(STATE.conj() @ v @ (np.exp(-0.7j * w) * (v.conj().T @ STATE))) ** 2


def exact_survival(h):
    state = mpmath.matrix(STATE)
    return abs((state.H * exact_function(lambda w: mpmath.expj(-0.7 * w), h) * state)[0]) ** 2


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_state_evolves_under_a_degenerate_hamiltonian(order):
    check(survival, exact_survival, [0j * IDENTITY, symmetric(1, 1, 2) + 0j], order)


@pytest.mark.parametrize("order", [1, 2])
def test_the_density_of_a_filled_shell(order):
    def density(a):
        _, v = np.linalg.eigh(hermitian_part(a))
        return np.sum(v[:, :2] ** 2, axis=1) @ WEIGHTS[0]

    def exact(a):
        return sum(x * exact_function(lambda w: w < 1.5, a)[k, k] for k, x in enumerate(WEIGHTS[0]))

    check(density, exact, SYMMETRIC[1:], order)


def nearest_rotation(a):
    u, _, vh = np.linalg.svd(a)
    return np.sum(WEIGHTS * (u @ np.diag([1, 1, np.linalg.det(u @ vh)]) @ vh))


def nearest_rotation_in_place(a):
    u, _, vh = linalg.svd(a)
    if np.linalg.det(u @ vh) < 0:
        vh[-1] *= -1
    return np.sum(WEIGHTS * (u @ vh))


@pytest.mark.parametrize("f", [nearest_rotation, nearest_rotation_in_place])
def test_the_nearest_rotation(f):
    check(f, lambda a: exact_weighted(exact_singular_function(lambda s: 1, a)), GENERAL[:4])
    flipped = [general(2, 2, -1)]
    check(
        f,
        lambda a: exact_weighted(exact_singular_function(lambda s: 2 * (s > 1.5) - 1, a)),
        flipped,
    )


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_function_of_the_singular_values_of_a_tall_matrix(order):
    def f(a):
        u, s, vh = np.linalg.svd(a, full_matrices=False)
        return np.sum(WEIGHTS * ((u * np.tanh(s)) @ vh)[:3])

    points = [np.vstack([0.8 * a, 0.6 * a]) for a in GENERAL]
    check(f, lambda a: exact_weighted(exact_singular_function(mpmath.tanh, a)), points, order)


def test_the_projector_on_a_null_space():
    def f(a):
        basis = linalg.null_space(a)
        return np.sum(WEIGHTS * (basis @ basis.T))

    check(f, lambda a: -exact_weighted(a.T * a) / (a * a.T)[0], [WEIGHTS[:1]])


def test_a_generalized_problem_and_part_of_its_spectrum():
    def f(a):
        w, v = linalg.eigh(2 * IDENTITY, hermitian_part(a), subset_by_index=[1, 2])
        return np.sum(WEIGHTS * ((v * w) @ v.T))

    check(
        f,
        lambda a: exact_weighted(exact_function(lambda w: (w < 1.5) * 2 / w**2, a)),
        SYMMETRIC[1:3],
    )


@pytest.mark.slow
def test_second_derivative_of_a_sum_and_a_product_of_eigenvalues():
    def f(a):
        w = np.linalg.eigvalsh(hermitian_part(a))
        return np.sum(w * np.log(w)) + np.prod(w)

    def exact(a):
        entropy = exact_trace(exact_function(lambda w: w * mpmath.log(w), a))
        return entropy + mpmath.det((a + a.T) / 2)

    check(f, exact, SYMMETRIC, order=2)


@pytest.mark.parametrize("target", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def test_stiffness_from_principal_stretches_at_rest(target):
    def energy(f):
        return np.sum((np.linalg.svd(f, compute_uv=False) - 1) ** 2)

    product = ad.hvp(energy, target=target)(np.eye(3), WEIGHTS)
    assert_allclose(product, WEIGHTS + WEIGHTS.T, atol=1e-9)


def test_a_sum_of_values_costs_nothing_more_at_first_order():
    source = ad.grad(lambda a: np.sum(np.linalg.eigvalsh(a) ** 3)).source(IDENTITY)
    assert "are_close" not in source

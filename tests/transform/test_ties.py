"""What is refused where a decomposition is not determined, and what still works beside it."""

import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from spectral_checks import IDENTITY, WEIGHTS, check, general, go_dynamic, symmetric

import adcompiler as ad

TALL = np.array([[0.7, -1.3], [0.4, 0.9], [-1.1, 0.2], [0.6, 1.5]])


def logarithm_by_columns(a):
    w, v = np.linalg.eigh(a)
    return sum(np.log(w[k]) * np.outer(v[:, k], v[:, k]) for k in range(3))[0, 1]


def logarithm_through_a_list(a):
    w, v = np.linalg.eigh(a)
    return ((v * np.array([math.log(x) for x in w])) @ v.T)[0, 1]


def logarithm_from_two_calls(a):
    v = np.linalg.eigh(a)[1]
    return ((v * np.log(np.linalg.eigvalsh(a))) @ v.T)[0, 1]


def logarithm_after_a_loop(a):
    for _ in range(len(a)):
        w, v = np.linalg.eigh(a)
        a = a @ a
    return ((v * np.log(w)) @ v.T)[0, 1]


def logarithm_in_dynamic_code(a):
    go_dynamic()
    w, v = np.linalg.eigh(a)
    return ((v * np.log(w)) @ v.T)[0, 1]


def logarithm_of_any_matrix(a):
    w, v = np.linalg.eig(a)
    return ((v * np.log(w)) @ np.linalg.inv(v))[0, 1].real


def overlap_of_two_bases(a):
    (p, u), (q, v) = np.linalg.eigh(a), np.linalg.eigh(a + np.diag([0.0, 1.0, 2.0]))
    return np.log(p) @ (u.T @ v) ** 2 @ q


def filler_in_dynamic_code(a):
    go_dynamic()
    return np.linalg.svd(a)[0][1, 2]


UNDETERMINED = {
    # The cotangent of the vectors is zero in these, although the derivative is not.
    "by columns": (logarithm_by_columns, IDENTITY),
    "through a list": (logarithm_through_a_list, IDENTITY),
    "from two calls": (logarithm_from_two_calls, IDENTITY),
    "after a loop": (logarithm_after_a_loop, IDENTITY),
    "in dynamic code": (logarithm_in_dynamic_code, IDENTITY),
    "of any matrix": (logarithm_of_any_matrix, IDENTITY),
    "two bases": (overlap_of_two_bases, IDENTITY),
    "a near tie": (logarithm_by_columns, symmetric(1, 1 + 1e-12, 2)),
    "one vector": (lambda a: np.linalg.eigh(a)[1][0, 1], np.eye(2)),
    "a tie hidden by rounding": (lambda a: linalg.eigh(a)[1][1, 0], np.ones((3, 3)) + IDENTITY),
    "half of a level": (lambda a: np.sum(np.linalg.eigh(a)[1][0, 1:] ** 2), symmetric(1, 1, 2)),
    "a basis that is filled out": (lambda a: np.linalg.svd(a)[0][1, 2], TALL),
    "the same in dynamic code": (filler_in_dynamic_code, TALL),
    "a dependent column": (lambda a: np.linalg.qr(a)[0][1, 1], np.ones((3, 2))),
    "a defective eigenvalue": (lambda a: np.linalg.eigvals(a)[0].real, np.triu(np.ones((2, 2)))),
    "a hidden defect": (lambda a: np.linalg.eigvals(a)[0].real, np.array([[5.0, 4], [-1, 1]])),
    "a repeated root": (lambda p: np.roots(p)[0].real, np.array([1, -0.6, 0.09])),
    "a pencil": (lambda a: np.sum(linalg.eig(np.roll(a, 1, 0), a)[1].real), IDENTITY),
    "a singular slogdet": (lambda a: np.exp(np.linalg.slogdet(a)[1]), np.ones((2, 2))),
    "a singular polar factor": (lambda a: linalg.polar(a)[0][0, 1], np.ones((3, 2))),
}


@pytest.mark.parametrize(("f", "a"), UNDETERMINED.values(), ids=UNDETERMINED)
def test_both_modes_refuse_at_the_line(f, a):
    with pytest.raises(ad.CompileError, match=r"test_ties\.py:\d+"):
        ad.grad(f)(a)
    with pytest.raises(ad.CompileError, match=r"test_ties\.py:\d+"):
        ad.jvp(f, (a,), (np.arange(a.size).reshape(a.shape) ** 2.0,))


def test_a_result_that_depends_on_an_arbitrary_phase_is_refused():
    with pytest.raises(ad.CompileError, match="phase"):
        ad.grad(lambda a: np.linalg.eigh(a + 0j)[1][1, 1].imag)(np.diag([1.0, 2.0]))


def test_the_order_decides_for_values_that_are_taken_apart():
    def area(a):
        x, y, z = np.linalg.svdvals(a)
        return x * y + y * z + z * x

    assert_allclose(ad.grad(area)(IDENTITY), 2 * IDENTITY)
    with pytest.raises(ad.CompileError, match="second derivative"):
        ad.hvp(area)(IDENTITY, WEIGHTS)


@pytest.mark.slow
def test_a_third_derivative_is_refused_only_at_a_tie():
    def trace_of_cube(t, a):
        return np.sum(np.linalg.eigvalsh(a + t * np.ones((3, 3))) ** 3)

    third = ad.grad(ad.grad(ad.grad(trace_of_cube)))
    assert_allclose(third(0.0, np.diag([1.0, 2.0, 4.0])), 6 * 27)
    with pytest.raises(ad.CompileError, match="order 3"):
        third(0.0, IDENTITY)


def top_state(a):
    _, v = np.linalg.eigh((a + a.T) / 2)
    return v[:, -1] @ WEIGHTS @ v[:, -1]


def top_state_in_another_order(a):
    w, v = np.linalg.eigh((a + a.T) / 2)
    state = v[[2, 0, 1], np.argmax(w)]
    return state[[1, 2, 0]] @ WEIGHTS @ state[[1, 2, 0]]


def top_state_in_dynamic_code(a):
    go_dynamic()
    w, v = np.linalg.eigh((a + a.T) / 2)
    v = v[:, np.argsort(w)[::-1]]
    return v[:, 0] @ WEIGHTS @ v[:, 0]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("f", [top_state, top_state_in_another_order, top_state_in_dynamic_code])
def test_ties_among_vectors_that_are_not_used_do_no_harm(f, order):
    def exact(a):
        v = mpmath.eigh((a + a.T) / 2)[1][:, 2]
        return (v.T * mpmath.matrix(WEIGHTS) * v)[0]

    check(f, exact, [symmetric(1, 1, 2)], order)


def test_columns_that_fill_out_a_basis_may_be_multiplied_by_zero():
    def rebuilt(a):
        u, s, vh = np.linalg.svd(a)
        sigma = np.zeros(a.shape)
        sigma[:2] = np.diag(s)
        return (u @ sigma @ vh)[3, 1]

    check(rebuilt, lambda a: a[3, 1], [TALL])


def test_columns_that_fill_out_q_follow_the_reflections():
    check(lambda a: np.linalg.qr(a, "complete")[0][1, 3], lambda a: mpmath.qr(a)[0][1, 3], [TALL])


@pytest.mark.slow
def test_a_cut_off_holds_where_it_drops_an_exact_zero():
    def exact(a):
        values, vectors = mpmath.eigh(a.T * a)
        kept = mpmath.diag([1 / w if w > 0.1 else 0 for w in values])
        return (vectors * kept * vectors.T * a.T)[0, 1]

    check(lambda a: np.linalg.pinv(a, 0.1)[0, 1], exact, [general(2, 1, 0)], order=2)


def test_cho_factor_leaves_the_other_triangle():
    value, tangent = ad.jvp(
        lambda a: linalg.cho_factor(a)[0][2, 0], (symmetric(1, 2, 3),), (WEIGHTS,)
    )
    assert (value, tangent) == (symmetric(1, 2, 3)[2, 0], WEIGHTS[2, 0])

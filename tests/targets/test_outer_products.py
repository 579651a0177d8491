"""Sums of outer products, which the NumPy target leaves to one matrix product."""

import numpy as np
import pytest

import adcompiler as ad

RNG = np.random.default_rng(0)
W, INPUTS = RNG.normal(size=(3, 3)), RNG.normal(size=(5, 3))


def recurrent(w, inputs):
    state = np.ones(3)
    for x in inputs:
        state = np.tanh(w @ state + x)
    return state @ state


def overwrites_the_vector(w, inputs):
    state = np.ones(3)
    for x in inputs:
        state[:] = np.tanh(w @ state + x)
    return state @ state


def changes_the_matrix(w, inputs):
    w, state = w.copy(), np.ones(3)
    for x in inputs:
        state = np.tanh(w @ state + x)
        w *= 0.5
    return state @ state


def two_terms(w, inputs):
    return np.tanh(w @ inputs[0]) @ np.sin(w @ inputs[1])


def forward_mode(f, w, inputs):
    directions = np.eye(w.size).reshape(-1, *w.shape)
    slopes = [ad.jvp(f, (w, inputs), (v, np.zeros_like(inputs)))[1] for v in directions]
    return np.reshape(slopes, w.shape)


@pytest.mark.parametrize(
    ("f", "is_summed"),
    [
        (recurrent, True),
        (overwrites_the_vector, True),
        (two_terms, True),
        (changes_the_matrix, False),
    ],
)
def test_the_gradient_is_that_of_forward_mode(f, is_summed):
    gradient = ad.grad(f)
    np.testing.assert_allclose(gradient(W, INPUTS), forward_mode(f, W, INPUTS), atol=1e-13)
    assert ("outer_sum(" in gradient.source(W, INPUTS)) == is_summed


def test_a_loop_of_no_steps():
    np.testing.assert_array_equal(ad.grad(recurrent)(W, INPUTS[:0]), np.zeros((3, 3)))


def test_a_zero_cotangent_beats_an_infinite_factor():
    def unused_row(w, inputs):
        total = 0.0
        for x in inputs:
            total += np.tanh(w @ x)[0]
        return total

    inputs = INPUTS.copy()
    inputs[2, 1] = np.inf
    np.testing.assert_array_equal(ad.grad(unused_row)(W, inputs)[1:], 0.0)

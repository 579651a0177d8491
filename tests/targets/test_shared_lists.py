"""Lists and views that both kernels and Python use."""

import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.7, -0.4, 0.3, 1.1])


def check(f, *args):
    """It agrees with the NumPy target; gives the reasons for what stays in Python."""
    derivative = ad.value_and_grad(f, target="numba")
    for ours, theirs in zip(derivative(*args), ad.value_and_grad(f)(*args), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)
    return [entry.reason for entry in derivative.explain(*args).interpreted]


def test_the_gradient_of_a_list_survives_a_kernel_that_starts_again(interpreted, launches):
    def f(weights, steps):
        total = 1.0
        for k in range(steps):
            total = np.sin(total * weights[k % len(weights)])
        return total

    assert check(f, [1.5, 1.2, 1.9], 50) == []
    assert launches and all(launches)


def test_a_kernel_that_gives_up_leaves_the_rows_of_a_list_as_they_were(interpreted, launches):
    def f(x, angle):
        rows = [0.0 * x[0] for _ in range(len(x))]
        print(end="")
        for k in range(len(x)):
            rows[k] += x[k] ** 2
        wave = np.sum(np.sin(angle * np.ones(2)))
        return sum(rows) * wave

    check(f, X, 1e10)
    assert False in launches


def test_ragged_data_is_read_in_a_kernel(interpreted, launches):
    def f(x, tracks):
        total = 0.0
        for times, heights in tracks:
            total += np.sum((x[0] * times + x[1] - heights) ** 2)
        return total

    tracks = [(np.arange(n * 1.0), np.cos(np.arange(n))) for n in (3, 0, 5)]
    assert check(f, X, tracks) == []
    assert launches == [True]


def test_arrays_of_a_list_are_not_copied_if_they_are_written(interpreted):
    def f(x, buffers):
        total = 0.0
        for buffer in buffers:
            buffer += 1.0
            total += buffer @ x
        return total

    buffers = [np.zeros(4), np.ones(4)]
    assert ad.grad(f, target="numba")(X, buffers).tolist() == [3] * 4
    assert [buffer[0] for buffer in buffers] == [1, 2]


def test_a_solve_between_loops_does_not_part_them(interpreted, launches):
    def f(x):
        states = [x]
        for _ in range(len(x)):
            states.append(np.sin(states[-1]))
        matrix = np.stack(states[1:]) + 3 * np.identity(len(x))
        return np.linalg.solve(matrix, x) @ x

    assert not any("list" in reason for reason in check(f, X))
    assert all(launches)


@pytest.mark.parametrize("step", [1, 2])
def test_a_reshape_that_is_a_view_sees_later_writes(step, interpreted):
    def f(x, data):
        base = np.exp(np.sin(np.cos(data)) + 1)
        view = base[::step].reshape(2, -1)
        scale = np.sum(np.exp(np.sin(x)))
        print(end="")
        base[0] = 5.0
        return scale * np.sum(view)

    data = np.arange(8.0)
    assert ad.value_and_grad(f, target="numba")(X, data)[0] == pytest.approx(f(X, data))

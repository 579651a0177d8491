"""Functions of a vector that between them use every kind of linear operation."""

import math

import numpy as np
from scipy import linalg, sparse

X = np.array([0.7, -0.4, 0.3, 1.1, -0.6, 0.9])
A = np.cos(np.arange(36.0)).reshape(6, 6) + 3 * np.eye(6)
LAPLACIAN = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(6, 6)).tocsr()
PROGRAMS = []


def program(f):
    PROGRAMS.append(f)
    return f


@program
def stencil(x):
    out = np.zeros_like(x)
    out[1:-1] = x[2:] - 2 * x[1:-1] ** 2 + np.sin(x[:-2])
    out[0] += x[-1] * x[0]
    return out


@program
def scalar_loop(x):
    out, level = np.ones(len(x)), 0.0
    for k in range(len(x)):
        level = 0.5 * level + math.sin(x[k]) if x[k] > 0 else float(x[k]) * x[k - 1]
        out[k] *= level
    return out


@program
def gathers_and_scatters(x):
    out, places = np.zeros((3, 2)), np.array([2, 0, 2, 1])
    np.add.at(out, (places, 1), x[places + 2] ** 2)
    out[places, 0] = x[:4] * x[1:5]
    out[out > 0.2] *= 2
    return out.T


@program
def products(x):
    m = x.reshape(2, 3)
    stack = np.stack([m, m**2]) @ m.T
    return np.concatenate(
        [m @ x[:3], x[:2] @ m, (m @ m.T @ stack).ravel(), x[:2] @ stack[0], [x @ x]]
    )


@program
def stacked_vectors(x):
    stack = np.sin(x[:, None] * A[0]).reshape(3, 2, 6)
    return stack @ x + (x[:2] @ stack)[:, :2]


@program
def reductions_and_scans(x):
    m = x.reshape(2, 3)
    return np.cumsum(m**2, axis=1) * m.sum(axis=0) + np.max(m, axis=1, keepdims=True) * np.prod(
        x[:2]
    )


@program
def library_calls(x):
    matrix = A + np.diag(x)
    factor = np.linalg.cholesky(matrix @ matrix.T)
    solved = linalg.solve_triangular(factor, np.outer(x, x[:2]), lower=True)
    spectrum = np.abs(np.fft.rfft(x)[1:3])
    return solved * spectrum + np.linalg.solve(matrix, x)[:, None] + np.tril(matrix)[:, :2]


@program
def lists_and_swapped_buffers(x):
    old, new, history = x.copy(), np.zeros(len(x)), [x[0] * 1.0]
    for _ in range(len(x) // 2):
        new[1:] = np.tanh(old[:-1])
        old, new = new, old
        history.append(history[-1] * old[-1])
    return history


@program
def a_list_with_constants(x):
    return [[x[1], 0], [-np.sin(x[0]) * x[2], 1.5]]


@program
def the_argument_itself(x):
    return x


@program
def a_scalar(x):
    return np.sum(np.where(x > 0, x**3, 0.0)) * x[1]


@program
def complex_values(x):
    return np.exp(1j * x[:3]) * x[3:] + complex(x[0], x[1])


@program
def sparse_product(x):
    return LAPLACIAN @ np.exp(x)


def dynamically(f):
    def wrapper(x):
        try:
            return f(x)
        finally:
            id(None)  # This has no typed form.

    return wrapper

"""Central finite differences, which tests take as the reference for a derivative."""

import numpy as np


def slope_at_zero(at, step=1e-6, order=2):
    """That of ``at(h)``, with an error of the second or the fourth ``order`` in the step."""

    def across(h):
        return np.asarray(at(h)) - np.asarray(at(-h))

    if order == 2:
        return across(step) / (2 * step)
    return (8 * across(step) - across(2 * step)) / (12 * step)


def slope_along(f, x, v, step=1e-6, order=2):
    return slope_at_zero(lambda h: f(x + h * v), step, order)


def slopes(f, x, step=1e-6, order=2):
    """The Jacobian of ``f`` at an array, with the axes of ``x`` last."""
    units = np.eye(x.size).reshape(x.size, *x.shape)
    columns = np.stack([slope_along(f, x, v, step, order) for v in units], axis=-1)
    return columns.reshape(*columns.shape[:-1], *x.shape)

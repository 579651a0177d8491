"""Choose the nodes and weights with which an integral's derivatives are summed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from adcompiler.objects.memory import Array

_NODES, _WEIGHTS = legendre.leggauss(21)
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, 20))
_TO_ENDS = legendre.legvander(np.array([-1.0, 1.0]), 20) @ _TO_SERIES
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
# The first terms of the Legendre series, of which the very first is the mean, and its last two.
HEAD_AND_TAIL = np.vstack([_WEIGHTS, _TO_SERIES[[1, 2, -2, -1]]])
LOOSEST = 1e-5  # The relative tolerance of a derivative is at most this.
_SPLIT = 0.4871  # Not a half, which would often fall on a jump and hide it.
_MOST_INTERVALS = 4000
_SHORT_END = 1e-2


class Path(NamedTuple):
    """Maps the unit interval to ``anchor + span * offset``."""

    anchor: float
    span: float
    is_infinite: bool
    is_graded: bool = False  # Crowding the nodes at the ends makes a singular root smooth.

    def offsets(self, u: Array) -> tuple[Array, Array]:
        """The offset of each, and its rate of change in size."""
        rate = np.ones_like(u)
        if self.is_graded:
            u, rate = u * u * (3 - 2 * u), 6 * u * (1 - u)
        return ((1 - u) / u, rate / u / u) if self.is_infinite else (u, rate)

    def points(self, u: Array) -> Array:
        return self.anchor + self.span * self.offsets(u)[0]


class Rule(NamedTuple):
    edges: Array  # Of the intervals, within the unit interval.
    offsets: Array
    weights: Array
    errors: Array  # For each row of the jet, beside the integral of its magnitude.
    hard_ends: tuple[bool, bool]


def gauss_nodes(lefts: Array, widths: Array) -> Array:
    """A row for each interval. ``HEAD_AND_TAIL`` takes the values there."""
    return lefts[:, None] + widths[:, None] * _NODES


def adapted(jets: Callable[[Array], Array], path: Path, tolerance: float) -> Rule:
    """Split intervals until the Legendre series of every row of the jet has died away on each.

    A path that is not graded gives up early at an end that looks singular.
    """

    def measured(lefts: Array, widths: Array) -> Array:
        offsets, rates = path.offsets(gauss_nodes(lefts, widths))
        values = jets((path.anchor + path.span * offsets).ravel())
        values = values.reshape(len(values), *offsets.shape, -1) * rates[..., None]
        return np.moveaxis(values, 0, 2)  # By interval, node, row and element.

    edges = np.array([0.0, 1.0])
    values = measured(edges[:1], edges[1:])
    while True:
        widths = np.diff(edges)
        errors = _errors(values, widths)
        worst = errors.max(axis=1)
        is_bad = (worst > tolerance / len(widths)) & (errors.sum(axis=0).max() > tolerance)
        hard = is_bad[[0, -1]] & (widths[[0, -1]] < _SHORT_END)
        ends = path.points(edges)
        # Next to a place other than zero, floats run out.
        is_bad &= ~(np.abs(np.diff(ends)) < 1e-10 * np.abs(ends[:-1]))
        is_bad &= (widths > 1e-13 * edges[1:]) & (widths > 1e-40) & (worst >= 1e-3 * worst.max())
        if not is_bad.any() or len(widths) > _MOST_INTERVALS or (hard.any() and not path.is_graded):
            break
        places = np.flatnonzero(is_bad)
        edges = np.insert(edges, places + 1, edges[places] + _SPLIT * widths[places])
        values, is_new = np.repeat(values, 1 + is_bad, axis=0), np.repeat(is_bad, 1 + is_bad)
        values[is_new] = measured(edges[:-1][is_new], np.diff(edges)[is_new])
    offsets, rates = path.offsets(gauss_nodes(edges[:-1], widths))
    weights = widths[:, None] * _WEIGHTS * rates
    return Rule(edges, offsets.ravel(), weights.ravel(), errors.sum(axis=0), (hard[0], hard[1]))


def _errors(values: Array, widths: Array) -> Any:
    """For each interval and row, as a share of the row's whole."""
    by_node = np.moveaxis(values, 1, -1)
    errors = np.abs(by_node @ _TO_SERIES[-2:].T).max(axis=(2, 3))
    # A jump can hide between the last node of an interval and the first of the next.
    ends = by_node @ _TO_ENDS.T
    gaps = np.abs(ends[:-1, ..., 1] - ends[1:, ..., 0]).max(axis=2, initial=0) * _NODES[0]
    errors[:-1] += gaps
    errors[1:] += gaps
    sizes = widths @ (np.abs(by_node).max(axis=2) @ _WEIGHTS)
    # A derivative that is zero but for rounding never settles.
    sizes = np.maximum(sizes, 1e-5 * sizes.max()) + np.finfo(float).tiny
    return np.nan_to_num(errors * widths[:, None] / sizes, nan=np.inf)

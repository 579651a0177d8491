"""Sums and integrals for each element of an array, for derivatives that have no closed form.

They are written in operations that have rules, so they can be differentiated again. Their limits
are rounded, and so are constants.
"""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import CHUNK, as_result, where

NEGLIGIBLE = 38.0  # An integrand may be dropped where it has fallen by this power of e.

# Gauss and Legendre's rule in u on [0, 1], for a variable of u ** 2. That puts more nodes near the
# start of a tail, which is where the singularities of the beta density come closest.
_roots, _weights = np.polynomial.legendre.leggauss(36)
NODES = tuple((((1 + _roots) / 2) ** 2).tolist())
WEIGHTS = tuple((_weights * (1 + _roots) / 2).tolist())
PANEL_NODES, PANEL_WEIGHTS = (tuple(x.tolist()) for x in np.polynomial.legendre.leggauss(16))


def summed(term: Any, count: Any, *args: Any) -> Any:
    """The sum of ``term(k, *args)`` over ``k < count``. The arguments broadcast."""
    columns = [np.asarray(x)[..., None] for x in args]
    total = np.zeros(np.shape(sum(args[1:], args[0])), term(np.arange(0), *columns).dtype)
    step = max(CHUNK // max(total.size, 1), 1)
    for start in range(0, count, step):
        total += np.sum(term(np.arange(start, min(start + step, count)), *columns), axis=-1)
    return as_result(total)


def rounded_up(x: Any) -> Any:
    """A positive number, rounded up by less than a tenth."""
    return np.exp2(np.ceil(8 * np.log2(x)) / 8)


def largest(x: Any) -> Any:
    """Of the finite elements, and at least zero. It says how many terms an array needs."""
    return np.max(np.append(where(np.isfinite(x), x, 0.0), 0.0))


def panelled(integrand: Any, length: Any, count: Any, *args: Any) -> Any:
    """The integral of ``integrand(t, *args)`` from 0 to ``length``, over ``count`` equal panels."""
    nodes, weights, size = np.array(PANEL_NODES), np.array(PANEL_WEIGHTS), len(PANEL_NODES)

    def term(k: Any, width: Any, *args: Any) -> Any:
        return weights[k % size] * integrand(width * (k // size + (1 + nodes[k % size]) / 2), *args)

    return length / count / 2 * summed(term, size * count, length / count, *args)


def tail_integral(integrand: Any, rate: Any, *args: Any) -> Any:
    """The integral of ``factor * exp(-fall)`` over s > 0, where ``integrand(s, *args)`` is both.

    ``fall`` rises from zero, and reaches 1 at about ``1 / rate``.
    """
    reach = 128 * rounded_up(1 / rate)
    for k in range(5):  # Bisection of the logarithm
        shorter = reach * 8.0 ** -(0.5**k)
        reach = where(integrand(shorter, *args)[1] > NEGLIGIBLE, shorter, reach)
    nodes, weights = np.array(NODES), np.array(WEIGHTS)

    def term(k: Any, reach: Any, *args: Any) -> Any:
        factor, fall = integrand(reach * nodes[k], *args)
        return weights[k] * factor * np.exp(-fall)

    return reach * summed(term, len(NODES), reach, *args)

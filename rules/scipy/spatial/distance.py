"""Distances. Where one is zero and has a kink, its derivative is zero."""

import math
from typing import Any

import numpy as np
from scipy import spatial, special
from scipy.spatial import distance

from adcompiler_rules.helpers import (
    as_array,
    as_inexact,
    as_result,
    cast,
    in_chunks,
    rounded_into,
    squared_magnitude,
)
from adcompiler_rules.kinds import Function
from adcompiler_rules.primitives import matmul_times, times, unsupported
from adcompiler_rules.registry import composite, vjp_rule
from adcompiler_rules.scipy.support import double

# Metrics over the last axis, which broadcast over the others


def weighted(terms: Any, w: Any) -> Any:
    if w is not None and np.any(as_array(w) < 0):
        raise ValueError("Input weights should be all non-negative")
    return terms if w is None else double(as_array(w)) * terms


def sqeuclidean(u: Any, v: Any, w: Any = None) -> Any:
    return np.sum(weighted(squared_magnitude(u - v), w), axis=-1)


def euclidean(u: Any, v: Any, w: Any = None) -> Any:
    return np.sqrt(sqeuclidean(double(u), v, w))


def cityblock(u: Any, v: Any, w: Any = None) -> Any:
    return np.sum(weighted(np.abs(u - v), w), axis=-1)


def chebyshev(u: Any, v: Any, w: Any = None) -> Any:
    return np.max(np.abs(u - v) if w is None else np.abs(u - v) * (as_array(w) != 0), axis=-1)


def minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    if p <= 0:
        raise ValueError("p must be greater than 0")
    if p == np.inf:
        return cast(chebyshev(u, v, w), np.result_type(u, v, p, 0.0 if w is None else as_array(w)))
    sizes = np.where((u == v) & (p > 1), u - v, np.abs(u - v))  # The power has no kink at zero.
    return np.sum(weighted(sizes**p, w), axis=-1) ** (1 / p)


def seuclidean(u: Any, v: Any, V: Any) -> Any:
    return euclidean(u, v, 1 / as_array(V))


def mahalanobis(u: Any, v: Any, VI: Any) -> Any:
    return np.sqrt(np.sum(((u - v) @ np.atleast_2d(VI)) * (u - v), axis=-1))


def correlation(u: Any, v: Any, w: Any = None, centered: bool = True) -> Any:
    if centered:
        u, v = [x - np.sum(weighted(x, w), -1, keepdims=True) / total_weight(x, w) for x in (u, v)]
    lengths = np.sqrt(sqeuclidean(u, 0, w)) * np.sqrt(sqeuclidean(v, 0, w))
    return rounded_into(1 - np.einsum("...k,...k->...", weighted(u, w), v) / lengths, 0, 2)


def total_weight(x: Any, w: Any) -> Any:
    return x.shape[-1] if w is None else np.sum(as_array(w))


def cosine(u: Any, v: Any, w: Any = None) -> Any:
    return correlation(u, v, w, centered=False)


def braycurtis(u: Any, v: Any, w: Any = None) -> Any:
    u, v = double(u), double(v)
    return cityblock(u, v, w) / cityblock(u, -v, w)


def canberra(u: Any, v: Any, w: Any = None) -> Any:
    sizes = np.abs(u) + np.abs(double(v))
    return np.sum(weighted(np.abs(u - double(v)) / np.where(sizes == 0, 1, sizes), w), axis=-1)


def jensenshannon(p: Any, q: Any) -> Any:
    p, q = p / np.sum(p, axis=-1, keepdims=True), q / np.sum(q, axis=-1, keepdims=True)
    mean = (p + q) / 2
    return np.sqrt(np.sum(special.rel_entr(p, mean) + special.rel_entr(q, mean), axis=-1) / 2)


METRICS = tuple(
    (metric.__name__, metric)
    for metric in (
        *(braycurtis, canberra, chebyshev, cityblock, correlation, cosine, euclidean),
        *(jensenshannon, mahalanobis, minkowski, seuclidean, sqeuclidean),
    )
)


def real(x: Any, rank: int) -> Any:
    x = as_array(x)
    if np.iscomplexobj(x) or x.ndim != rank:
        unsupported(f"an argument is complex, or does not have {rank} axes")
    return x


def of_two_vectors(metric: Function) -> Function:
    def definition(u: Any, v: Any, *args: Any, **options: Any) -> Any:
        return metric(as_inexact(real(u, 1)), as_inexact(real(v, 1)), *args, **options)

    return definition


for _name, _metric in METRICS:
    composite(getattr(distance, _name))(of_two_vectors(_metric))


@composite(distance.jensenshannon)
def jensenshannon_along(p: Any, q: Any, base: Any = None, *, axis: int = 0) -> Any:
    p, q = [np.moveaxis(as_inexact(as_array(x)), axis, -1) for x in (p, q)]
    return as_result(jensenshannon(p, q) / (1 if base is None else math.log(base) ** 0.5))


# All pairs

NEAR = 1e-3  # Of the extent of the points. A product of matrices would cancel for closer pairs.


def euclidean_pairs(a: Any, b: Any, is_squared: bool) -> Any:
    return distance.cdist(a, b, "sqeuclidean" if is_squared else "euclidean")


def squared_pairs(a: Any, b: Any, is_squared: bool) -> Any:
    squares = euclidean_pairs(a, b, True)
    return squares * squares if is_squared else squares


@vjp_rule(euclidean_pairs, static=("is_squared",), square=squared_pairs)
def euclidean_pairs_rule(a: Any, b: Any, is_squared: bool) -> Any:
    y = euclidean_pairs(a, b, is_squared)

    def pullback(d: Any) -> Any:
        centre = np.sum(b, axis=0) / max(len(b), 1)
        left, right = a - centre, b - centre
        d_a, d_b = np.zeros(a.shape), np.zeros(b.shape)
        if is_squared:
            pull = 2 * d
        else:
            is_near = y <= NEAR * np.sqrt(np.sum(right * right) / max(len(b), 1))
            pull = times(d, 1 / np.where(is_near, np.inf, y))
            places = np.flatnonzero(is_near)
            rows, columns = places // max(len(b), 1), places % max(len(b), 1)
            apart = np.where(y[rows, columns] == 0, np.inf, y[rows, columns])
            exact = times(d[rows, columns][:, None], (a[rows] - b[columns]) / apart[:, None])
            np.add.at(d_a, rows, exact)
            np.subtract.at(d_b, columns, exact)
        return (
            d_a + times(np.sum(pull, axis=1)[:, None], left) - matmul_times(pull, right),
            d_b + times(np.sum(pull, axis=0)[:, None], right) - matmul_times(pull.T, left),
            None,
        )

    return y, pullback


def measure(name: Any, points: Any, options: dict[str, Any]) -> Function:
    """The named metric. Those that scale take their default from ``points``."""
    found = [metric for known, metric in METRICS if known == name]
    if not found:
        unsupported("the metric is a function, an abbreviation, or one for booleans")
    if name == "seuclidean" and options.get("V") is None:
        options = {"V": np.var(points, axis=0, ddof=1)}
    if name == "mahalanobis" and options.get("VI") is None:
        centred = points - np.mean(points, axis=0)
        if len(points) <= points.shape[1]:
            raise ValueError("there are too few observations for their covariance to be regular")
        options = {"VI": np.linalg.inv(centred.T @ centred / (len(points) - 1))}
    return lambda u, v: found[0](u, v, **options)


def directions(x: Any, is_centred: bool) -> Any:
    x = x - np.mean(x, axis=1, keepdims=True) if is_centred else x
    return x / np.sqrt(np.sum(x * x, axis=1, keepdims=True))


def has_product_form(metric: Any, options: dict[str, Any]) -> bool:
    return metric in ("euclidean", "sqeuclidean", "cosine", "correlation") and not options


def by_products(a: Any, b: Any, metric: str) -> Any:
    if metric in ("euclidean", "sqeuclidean"):
        return euclidean_pairs(a, b, metric == "sqeuclidean")
    left, right = [directions(x, metric == "correlation") for x in (a, b)]
    return rounded_into(1 - left @ right.T, 0, 2)


@composite(distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = double(real(XA, 2)), double(real(XB, 2))
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns")
    if has_product_form(metric, options):
        return by_products(a, b, metric)
    between = measure(metric, np.concatenate([a, b]), options)
    return in_chunks(lambda rows: between(a[rows, None], b), np.zeros((len(a), len(b))), b.size)


@composite(distance.pdist)
def pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = double(real(X, 2))
    if has_product_form(metric, options):
        return distance.squareform(by_products(x, x, metric), checks=False)
    between, (first, second) = measure(metric, x, options), np.triu_indices(len(x), 1)
    return in_chunks(
        lambda pairs: between(x[first[pairs]], x[second[pairs]]), np.zeros(len(first)), x.shape[1]
    )


@composite(spatial.distance_matrix)
def distance_matrix(x: Any, y: Any, p: Any = 2) -> Any:
    a, b = double(real(x, 2)), double(real(y, 2))
    return cdist(a, b) if p == 2 else cdist(a, b, "minkowski", p=p)


def squareform_result(X: Any, force: Any = "no", checks: Any = True) -> Any:
    return distance.squareform(X, force, checks=False)


@vjp_rule(distance.squareform, result=squareform_result, moves=True)
def squareform(X: Any, force: Any = "no", checks: Any = True) -> Any:
    def pullback(d: Any) -> Any:
        """Of a matrix, SciPy reads the upper triangle."""
        if X.ndim == 1:
            return distance.squareform(d + d.T, checks=False), None, None
        return np.triu(distance.squareform(d))[: len(X), : len(X)], None, None

    return distance.squareform(X, force, checks), pullback

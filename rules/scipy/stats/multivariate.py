"""Distributions of vectors."""

import math
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from adcompiler_rules.containers import PASS, Tracker, container_composite, follows
from adcompiler_rules.helpers import as_result
from adcompiler_rules.primitives import frozen, unsupported, unsupported_if
from adcompiler_rules.scipy.stats.discrete import LARGEST_LOG
from adcompiler_rules.scipy.stats.family import where

NORMAL, STUDENT = type(stats.multivariate_normal), type(stats.multivariate_t)
DIRICHLET, MULTINOMIAL = type(stats.dirichlet), type(stats.multinomial)

NEGLIGIBLE = 1e6 * np.finfo(float).eps  # SciPy takes a relatively smaller eigenvalue for zero.


class Ellipse:
    """A centre and a positive semidefinite matrix, of which only the lower triangle is read."""

    def __init__(self, centre: Any, matrix: Any, allow_singular: Any) -> None:
        if isinstance(matrix, stats.Covariance):
            matrix = matrix.covariance
        matrix = np.asarray(1.0 if matrix is None else matrix, float)
        if centre is None:
            self.is_scalar = matrix.ndim < 2
            centre = np.zeros(len(matrix) if matrix.ndim > 1 else 1)
        else:
            self.is_scalar = np.ndim(centre) == 0
        self.centre = np.atleast_1d(np.asarray(centre, float))
        self.size = len(self.centre)
        if matrix.ndim < 2:
            matrix = np.diag(matrix) if matrix.ndim else matrix * np.eye(self.size)
        if self.centre.ndim != 1 or matrix.shape != (self.size, self.size):
            raise ValueError("Dimension mismatch between the mean and the covariance.")
        if not np.all(np.isfinite(matrix)):
            raise ValueError("array must not contain infs or NaNs")
        spectrum = np.linalg.eigvalsh(frozen(matrix))
        self.matrix, self.rank, self.basis = matrix, self.size, np.zeros((self.size, 0))
        self.may_be_flat, self.thickness = allow_singular, 1e3 * NEGLIGIBLE * spectrum[-1]
        if spectrum[0] <= NEGLIGIBLE * spectrum[-1]:
            if spectrum[0] < -NEGLIGIBLE * np.abs(spectrum[-1]):
                raise ValueError("The input matrix must be symmetric positive semidefinite.")
            if not allow_singular:
                raise np.linalg.LinAlgError("The input matrix must be symmetric positive definite.")
            self.rank = int(np.sum(spectrum > NEGLIGIBLE * spectrum[-1]))
            self.basis, matrix = restricted(matrix, self.rank)
        self.root = np.linalg.cholesky(matrix)
        self.log_volume = np.sum(np.log(np.diagonal(self.root)))

    def is_flat(self) -> Any:
        return bool(self.may_be_flat) and self.rank < self.size

    def squared_distances(self, points: Any, is_confined: bool = False) -> Any:
        """If ``is_confined``, a point that is off a flat ellipse's subspace is infinitely far."""
        offsets = points - self.centre
        columns = offsets if offsets.ndim == 1 else np.reshape(offsets, (-1, self.size)).T
        inside = self.basis.T @ columns if self.is_flat() else columns
        white = linalg.solve_triangular(self.root, inside, lower=True, check_finite=False)
        squares = np.sum(white * white, axis=0)
        if is_confined and self.is_flat():
            gaps = np.linalg.norm(columns - self.basis @ inside, axis=0)
            squares = where(gaps < self.thickness, squares, np.inf)
        return as_result(np.reshape(squares, offsets.shape[:-1]))


def restricted(matrix: Any, rank: Any) -> tuple[Any, Any]:
    """An orthonormal basis of a singular matrix's range, and the matrix in that basis.

    The range is spanned by the images of constant vectors, which follow it among the matrices of
    that rank. Eigenvectors themselves would have no derivative at a repeated eigenvalue.
    """
    unsupported_if(rank == 0, "the covariance is zero")
    matrix = np.tril(matrix) + np.tril(matrix, -1).T
    basis = np.linalg.qr(matrix @ frozen(np.linalg.eigh(frozen(matrix))[1][:, -rank:]))[0]
    return basis, basis.T @ matrix @ basis


def at_points(formula: Any, ellipse: Ellipse, x: Any, is_confined: bool = False) -> Any:
    """SciPy drops every axis of extent 1, so only a single point has a result of known rank."""
    x = np.asarray(x, float)
    if x.ndim == 0 or (x.ndim == 1 and not ellipse.is_scalar):
        is_many = ellipse.size == 1 and x.size != 1
        unsupported_if(is_many, "points of one dimension need a scalar mean, or to be a column")
        return formula(ellipse.squared_distances(x, is_confined))
    points = x[:, None] if x.ndim == 1 else x
    return as_result(np.squeeze(formula(ellipse.squared_distances(points, is_confined))))


# The normal distribution


def normal_logpdf(ellipse: Ellipse, x: Any) -> Any:
    constant = ellipse.log_volume + ellipse.rank * math.log(math.tau) / 2
    return at_points(lambda squares: -0.5 * squares - constant, ellipse, x, True)


@container_composite(NORMAL.logpdf)
def logpdf(self: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    return normal_logpdf(Ellipse(mean, cov, allow_singular), x)


@container_composite(NORMAL.pdf)
def pdf(self: Any, x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    return np.exp(logpdf(self, x, mean, cov, allow_singular))


@container_composite(NORMAL.entropy)
def entropy(self: Any, mean: Any = None, cov: Any = 1) -> Any:
    ellipse = Ellipse(mean, cov, True)
    return ellipse.log_volume + ellipse.rank * (1 + math.log(math.tau)) / 2


# Student's distribution


def student_logpdf(ellipse: Ellipse, x: Any, df: Any) -> Any:
    if not df > 0:
        raise ValueError("'df' must be greater than zero.")
    unsupported_if(df == np.inf and ellipse.is_flat(), "df is infinite, and the shape is singular")
    df = np.minimum(np.float64(df), 1e100)  # Infinity is valid, and gives the normal distribution.
    half = ellipse.size / 2
    constant = special.gammaln(half) - special.betaln(df / 2, half) - half * np.log(df * np.pi)
    constant = constant - ellipse.log_volume
    return at_points(
        lambda squares: constant - (df / 2 + half) * np.log1p(squares / df), ellipse, x
    )


@container_composite(STUDENT.logpdf)
def t_logpdf(self: Any, x: Any, loc: Any = None, shape: Any = 1, df: Any = 1) -> Any:
    return student_logpdf(Ellipse(loc, shape, True), x, 1 if df is None else df)


@container_composite(STUDENT.pdf)
def t_pdf(
    self: Any, x: Any, loc: Any = None, shape: Any = 1, df: Any = 1, allow_singular: Any = False
) -> Any:
    ellipse = Ellipse(loc, shape, allow_singular)
    return np.exp(student_logpdf(ellipse, x, 1 if df is None else df))


# Frozen distributions. SciPy's own would keep only an eigendecomposition, which has no derivative
# at a repeated eigenvalue, such as those of the identity.


class Frozen:
    """A normal distribution, or with ``df`` Student's."""

    def __init__(self, ellipse: Ellipse, df: Any) -> None:
        self._ellipse, self.dim = ellipse, ellipse.size
        if df is None:
            self.mean, self.cov = ellipse.centre, ellipse.matrix
        else:
            self.loc, self.shape = ellipse.centre, ellipse.matrix
        self.df = df

    def logpdf(self, x: Any) -> Any:
        if self.df is None:
            return normal_logpdf(self._ellipse, x)
        return student_logpdf(self._ellipse, x, self.df)

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def entropy(self) -> Any:
        if self.df is not None:
            unsupported("the entropy of multivariate_t has no rule")
        return entropy(None, self.mean, self.cov)

    def rvs(self, *args: Any, **kwargs: Any) -> Any:
        unsupported("draws of a frozen distribution of vectors have no rule")

    def cdf(self, *args: Any, **kwargs: Any) -> Any:
        unsupported("the distribution function of vectors is a quadrature, which has no rule")

    logcdf = cdf


@follows(NORMAL.__call__)
def freeze_normal(
    tracker: Tracker,
    self: Any,
    mean: Any = None,
    cov: Any = 1,
    allow_singular: Any = False,
    *_: Any,
    **__: Any,
) -> Any:
    if not tracker.varies(mean, cov):
        return PASS
    return Frozen(tracker.follow(Ellipse, mean, cov, allow_singular), None)


@follows(STUDENT.__call__)
def freeze_student(
    tracker: Tracker,
    self: Any,
    loc: Any = None,
    shape: Any = 1,
    df: Any = 1,
    allow_singular: Any = False,
    seed: Any = None,
) -> Any:
    if not tracker.varies(loc, shape, df):
        return PASS
    return Frozen(tracker.follow(Ellipse, loc, shape, allow_singular), df)


# Distributions on a simplex


@container_composite(DIRICHLET.logpdf)
def dirichlet_logpdf(self: Any, x: Any, alpha: Any) -> Any:
    x, alpha = np.asarray(x), np.asarray(alpha)
    if alpha.ndim != 1 or np.min(alpha) <= 0:
        raise ValueError("The parameters must be a vector of numbers greater than 0.")
    if len(x) + 1 == len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    if len(x) != len(alpha):
        raise ValueError("Vector 'x' must have as many entries as 'alpha', or one fewer.")
    is_off = np.any(np.abs(np.sum(x, axis=0) - 1) > 1e-9) or np.min(x) < 0 or np.max(x) > 1
    if is_off or np.any((x.T == 0) & (alpha < 1)):
        raise ValueError("The input vector 'x' must lie within the normal simplex.")
    constant = special.gammaln(np.sum(alpha)) - np.sum(special.gammaln(alpha))
    result = constant + np.sum(special.xlogy(alpha - 1, x.T), axis=-1)
    return result if x.ndim == 1 else as_result(np.squeeze(result))


@container_composite(DIRICHLET.pdf)
def dirichlet_pdf(self: Any, x: Any, alpha: Any) -> Any:
    return np.exp(dirichlet_logpdf(self, x, alpha))


def multinomial_parts(x: Any, n: Any, p: Any) -> Any:
    """The counts, the logarithm of the number of their orders, and where all is invalid."""
    x, n = np.asarray(x, float), np.trunc(np.asarray(n, float))
    if x.ndim == 0 or x.shape[-1] != p.shape[-1]:
        raise ValueError("Size of each quantile should be size of p.")
    is_off = np.any(np.abs(np.sum(p, axis=-1) - 1) > 1e-13)
    unsupported_if(is_off, "what p means if it does not sum to 1 differs between SciPy's releases")
    counts = np.floor(np.abs(x))
    orders = special.gammaln(n + 1) - np.sum(special.gammaln(counts + 1), axis=-1)
    is_impossible = np.any(counts != x, axis=-1) | (np.sum(counts, axis=-1) != n)
    return counts, np.where(is_impossible, -np.inf, orders), np.any(p < 0, axis=-1) | (n < 0)


@container_composite(MULTINOMIAL.logpmf)
def multinomial_logpmf(self: Any, x: Any, n: Any, p: Any) -> Any:
    p = np.asarray(p, float)
    counts, orders, is_invalid = multinomial_parts(x, n, p)
    result = where(orders == -np.inf, -np.inf, orders + np.sum(special.xlogy(counts, p), axis=-1))
    return np.where(is_invalid, np.nan, result)


@container_composite(MULTINOMIAL.pmf)
def multinomial_pmf(self: Any, x: Any, n: Any, p: Any) -> Any:
    p = np.asarray(p, float)
    counts, orders, is_invalid = multinomial_parts(x, n, p)
    # A power of zero stays out of the logarithm, through which it would lose its slope.
    zeros = np.prod(np.where(p == 0, p, 1.0) ** counts, axis=-1)
    total = orders + np.sum(special.xlogy(counts, np.where(p == 0, 1.0, p)), axis=-1)
    return as_result(np.where(is_invalid, np.nan, zeros * np.exp(np.minimum(total, LARGEST_LOG))))

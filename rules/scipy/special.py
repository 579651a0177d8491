"""``scipy.special``."""

import math
from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import as_array, as_inexact
from adcompiler_rules.numpy.reductions import logsumexp, safe_shift
from adcompiler_rules.partials import LN2, LN10, TWO_BY_ROOT_PI
from adcompiler_rules.primitives import times, unsupported
from adcompiler_rules.registry import composite, elementwise

ROOT_TAU = math.sqrt(math.tau)

# Logistic functions

elementwise(special.expit, lambda x, y: y * (1 - y))
elementwise(special.log_expit, lambda x, y: special.expit(-x))
elementwise(special.logit, lambda p, y: 1 / (p * (1 - p)))


composite(special.logsumexp)(logsumexp)


@composite(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = as_inexact(as_array(x))
    terms = np.exp(x - safe_shift(x, axis, np.max))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@composite(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_inexact(as_array(x))
    shifted = x - safe_shift(x, axis, np.max)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


# The error function and the normal distribution

elementwise(special.erf, lambda x, y: TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfc, lambda x, y: -TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfi, lambda x, y: TWO_BY_ROOT_PI * np.exp(x * x))
elementwise(special.erfcx, lambda x, y: 2 * x * y - TWO_BY_ROOT_PI)
elementwise(special.erfinv, lambda x, y: np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.erfcinv, lambda x, y: -np.exp(y * y) / TWO_BY_ROOT_PI)
elementwise(special.dawsn, lambda x, y: 1 - 2 * x * y)
elementwise(special.wofz, lambda z, y: 1j * TWO_BY_ROOT_PI - 2 * z * y)
elementwise(special.ndtr, lambda x, y: np.exp(-0.5 * x * x) / ROOT_TAU)
elementwise(special.log_ndtr, lambda x, y: 2 / ROOT_TAU / special.erfcx(-x / math.sqrt(2)))
elementwise(special.ndtri, lambda p, y: ROOT_TAU * np.exp(0.5 * y * y))

# The gamma function and its relatives


def unknown(*_: Any) -> Any:
    unsupported("the derivative in this parameter has no closed form")


def beta_density(a: Any, b: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def gamma_density(a: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


elementwise(special.gamma, lambda x, y: y * special.psi(x))
elementwise(special.rgamma, lambda x, y: -y * special.psi(x))
elementwise(special.gammaln, lambda x, y: special.psi(x))
elementwise(special.loggamma, lambda x, y: special.psi(x))
elementwise(special.psi, lambda x, y: special.polygamma(1, x), real_only=True)
elementwise(special.polygamma, unknown, lambda n, x, y: special.polygamma(n + 1, x))
elementwise(
    special.betaln,
    lambda a, b, y: special.psi(a) - special.psi(a + b),
    lambda a, b, y: special.psi(b) - special.psi(a + b),
)
elementwise(
    special.beta,
    lambda a, b, y: y * (special.psi(a) - special.psi(a + b)),
    lambda a, b, y: y * (special.psi(b) - special.psi(a + b)),
)
elementwise(
    special.binom,
    lambda n, k, y: y * (special.psi(n + 1) - special.psi(n - k + 1)),
    lambda n, k, y: y * (special.psi(n - k + 1) - special.psi(k + 1)),
)
elementwise(special.gammainc, unknown, lambda a, x, y: gamma_density(a, x))
elementwise(special.gammaincc, unknown, lambda a, x, y: -gamma_density(a, x))
elementwise(special.betainc, unknown, unknown, lambda a, b, x, y: beta_density(a, b, x))

# Entropies and elementary functions

elementwise(special.xlogy, lambda a, x, y: np.log(x), lambda a, x, y: times(a, 1 / x))
elementwise(special.xlog1py, lambda a, x, y: np.log1p(x), lambda a, x, y: times(a, 1 / (1 + x)))
elementwise(special.entr, lambda x, y: -1 - np.log(x))
elementwise(special.rel_entr, lambda p, q, y: np.log(p / q) + 1, lambda p, q, y: times(p, -1 / q))
elementwise(special.kl_div, lambda p, q, y: np.log(p / q), lambda p, q, y: 1 - times(p, 1 / q))
elementwise(
    special.huber,
    lambda delta, r, y: np.maximum(np.abs(r) - delta, 0),
    lambda delta, r, y: np.clip(r, -delta, delta),
)
elementwise(special.expm1, lambda x, y: np.exp(x))
elementwise(special.log1p, lambda x, y: 1 / (1 + x))
elementwise(special.exp2, lambda x, y: LN2 * y)
elementwise(special.exp10, lambda x, y: LN10 * y)
elementwise(special.cbrt, lambda x, y: 1 / (3 * y * y))
elementwise(special.expi, lambda x, y: np.exp(x) / x)
elementwise(special.exp1, lambda x, y: -np.exp(-x) / x)

# Bessel functions. The recurrences that divide by x are avoided, since they fail at 0.

elementwise(special.j0, lambda x, y: -special.j1(x))
elementwise(special.j1, lambda x, y: (special.j0(x) - special.jv(2, x)) / 2)
elementwise(special.y0, lambda x, y: -special.y1(x))
elementwise(special.y1, lambda x, y: (special.y0(x) - special.yv(2, x)) / 2)
elementwise(special.i0, lambda x, y: special.i1(x))
elementwise(special.i1, lambda x, y: (special.i0(x) + special.iv(2, x)) / 2)
elementwise(special.i0e, lambda x, y: special.i1e(x) - np.sign(x) * y)
elementwise(special.i1e, lambda x, y: (special.i0e(x) + special.ive(2, x)) / 2 - np.sign(x) * y)
elementwise(
    special.ive,
    unknown,
    lambda v, x, y: (special.ive(v - 1, x) + special.ive(v + 1, x)) / 2 - np.sign(x) * y,
    real_only=True,
)
elementwise(special.k0, lambda x, y: -special.k1(x))
elementwise(special.k1, lambda x, y: -(special.k0(x) + special.kv(2, x)) / 2)
elementwise(special.jv, unknown, lambda v, x, y: (special.jv(v - 1, x) - special.jv(v + 1, x)) / 2)
elementwise(special.yv, unknown, lambda v, x, y: (special.yv(v - 1, x) - special.yv(v + 1, x)) / 2)
elementwise(special.iv, unknown, lambda v, x, y: (special.iv(v - 1, x) + special.iv(v + 1, x)) / 2)
elementwise(special.kv, unknown, lambda v, x, y: -(special.kv(v - 1, x) + special.kv(v + 1, x)) / 2)

# Orthogonal polynomials

elementwise(special.eval_legendre, unknown, lambda n, x, y: special.eval_gegenbauer(n - 1, 1.5, x))
elementwise(
    special.eval_gegenbauer,
    unknown,
    unknown,
    lambda n, alpha, x, y: 2 * alpha * special.eval_gegenbauer(n - 1, alpha + 1, x),
)

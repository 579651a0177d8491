"""Distribution functions, their complements and their inverses."""

from typing import Any

import numpy as np
from scipy import special

from adcompiler_rules.helpers import where
from adcompiler_rules.kinds import Elementwise, Function
from adcompiler_rules.primitives import times
from adcompiler_rules.registry import elementwise, lookup
from adcompiler_rules.scipy.special.gamma import psi_rise
from adcompiler_rules.scipy.special.incomplete import (
    beta_density,
    beta_shape_slope,
    capped,
    gamma_density,
    gamma_shape_slope,
    log_of_share,
)
from adcompiler_rules.scipy.support import available, double, unknown


def negated(partial: Function) -> Function:
    return lambda *values: -partial(*values)


def distribution(function: Any, complement: Any, *partials: Function | None) -> None:
    """The partials may not use the value, since that of the complement differs."""
    elementwise(function, *partials)
    elementwise(complement, *[partial and negated(partial) for partial in partials])


def inverse(name: str, own_parameters: str, function: Any, parameters: str) -> None:
    """Derive the rule of a function that solves ``function(parameters) = p`` for one of them."""
    rule, given = lookup(function), own_parameters.split()
    assert isinstance(rule, Elementwise)
    partials = dict(zip(parameters.split(), rule.partials, strict=True))
    (sought,) = partials.keys() - given
    places = tuple([*given, sought].index(x) for x in [*partials, "p"])
    steepness: Any = partials[sought]

    def implicit(partial: Function) -> Function:
        def slope(*values: Any) -> Any:
            args = [values[place] for place in places]
            return -times(partial(*args), 1 / steepness(*args))

        return slope

    partials["p"] = lambda *_: -1.0
    for found in available(special, name):
        elementwise(found, *[(slope := partials[x]) and implicit(slope) for x in given])


# The gamma family

distribution(
    special.gammainc,
    special.gammaincc,
    lambda a, x, y: gamma_shape_slope(a, x),
    lambda a, x, y: gamma_density(a, x),
)
distribution(
    special.chdtr,
    special.chdtrc,
    lambda df, x, y: gamma_shape_slope(df / 2, x / 2) / 2,
    lambda df, x, y: gamma_density(df / 2, x / 2) / 2,
)
distribution(
    special.gdtr,
    special.gdtrc,
    lambda rate, a, x, y: times(x, gamma_density(a, rate * x)),
    lambda rate, a, x, y: gamma_shape_slope(a, rate * x),
    lambda rate, a, x, y: times(rate, gamma_density(a, rate * x)),
)
distribution(special.pdtr, special.pdtrc, None, lambda k, m, y: -gamma_density(np.floor(k) + 1, m))

inverse("gammaincinv", "a p", special.gammainc, "a x")
inverse("gammainccinv", "a p", special.gammaincc, "a x")
inverse("chdtri", "df p", special.chdtrc, "df x")
inverse("chdtriv", "p x", special.chdtr, "df x")
inverse("gdtria", "p a x", special.gdtr, "rate a x")
inverse("gdtrib", "rate p x", special.gdtr, "rate a x")
inverse("gdtrix", "rate a p", special.gdtr, "rate a x")
inverse("pdtri", "k p", special.pdtr, "k m")


def noncentral_density(x: Any, df: Any, nc: Any) -> Any:
    """The first form overflows for a large ``nc * x``, and the second is 0 / 0 at zero."""
    x, df, nc = capped(x), double(df), double(nc)
    is_small = nc * x < 100 * (1 + df)
    series = special.hyp0f1(df / 2, where(is_small, nc * x / 4, 0.0))
    small = gamma_density(df / 2, x / 2) * np.exp(-nc / 2) * series
    exponent = (df / 4 - 0.5) * np.log(x / nc) - (np.sqrt(x) - np.sqrt(nc)) ** 2 / 2
    large = times(np.exp(exponent), special.ive(df / 2 - 1, np.sqrt(nc * x)))
    return where(is_small, small, large) / 2


elementwise(
    special.chndtr,
    lambda x, df, nc, y: noncentral_density(x, df, nc),
    unknown,
    lambda x, df, nc, y: -noncentral_density(x, df + 2, nc),
)
inverse("chndtrix", "p df nc", special.chndtr, "x df nc")

# The beta family. SciPy truncates the counts of the binomial distributions.

distribution(
    special.betainc,
    special.betaincc,
    lambda a, b, x, y: beta_shape_slope(a, b, x, 1 - double(x)),
    lambda a, b, x, y: -beta_shape_slope(b, a, 1 - double(x), x),
    lambda a, b, x, y: beta_density(a, b, x),
)


def binomial_slope(k: Any, n: Any, p: Any, y: Any) -> Any:
    k, n = np.floor(k), np.floor(n)
    return where((k < 0) | (k >= n), 0.0, -beta_density(k + 1, n - k, p))


distribution(special.bdtr, special.bdtrc, None, None, binomial_slope)
distribution(
    special.nbdtr,
    special.nbdtrc,
    None,
    None,
    lambda k, n, p, y: beta_density(np.floor(n), np.floor(k) + 1, p),
)

inverse("betaincinv", "a b p", special.betainc, "a b x")
inverse("betainccinv", "a b p", special.betaincc, "a b x")
inverse("btdtria", "p b x", special.betainc, "a b x")
inverse("btdtrib", "a p x", special.betainc, "a b x")
inverse("bdtri", "k n p", special.bdtr, "k n x")
inverse("nbdtri", "k n p", special.nbdtr, "k n x")

# Fisher's and Student's distributions


def shares(odds: Any) -> Any:
    """Two numbers in this ratio that sum to 1."""
    return where(odds > 1, 1 / (1 + 1 / odds), odds / (1 + odds)), 1 / (1 + odds)


def fisher_density(m: Any, n: Any, x: Any) -> Any:
    m, n = double(m), double(n)
    share, rest = shares(m / n * x)
    powers = times(m / 2 - 1, log_of_share(share, rest)) + (n / 2 + 1) * log_of_share(rest, share)
    return m / n * np.exp(powers - special.betaln(m / 2, n / 2))


def fisher_freedom_slope(m: Any, n: Any, share: Any, rest: Any) -> Any:
    """In m, which is both a shape of the beta function and a factor of the odds."""
    powers = m / 2 * log_of_share(share, rest) + n / 2 * log_of_share(rest, share)
    through_odds = np.exp(powers - special.betaln(m / 2, n / 2)) / m
    return beta_shape_slope(m / 2, n / 2, share, rest) / 2 + through_odds


distribution(
    special.fdtr,
    special.fdtrc,
    lambda m, n, x, y: fisher_freedom_slope(double(m), double(n), *shares(double(x) * m / n)),
    lambda m, n, x, y: -fisher_freedom_slope(double(n), double(m), *shares(n / double(x) / m)),
    lambda m, n, x, y: fisher_density(m, n, x),
)
inverse("fdtri", "m n p", special.fdtr, "m n x")


def student_density(df: Any, t: Any) -> Any:
    df, t = capped(df), double(t)
    peak = special.poch(df / 2, 0.5) / np.sqrt(np.pi * df)
    return peak * np.exp(-(df + 1) / 2 * np.log1p(t * t / df))


def student_freedom_slope(df: Any, t: Any, y: Any) -> Any:
    """t squared has Fisher's distribution, which at zero hides the slope in t."""
    df, t = double(df), double(t)
    central = t * student_density(df, 0.0) * (psi_rise(df / 2, 0.5) - 1 / df)
    folded = -np.sign(t) * fisher_freedom_slope(df, 1.0, *shares(df / t / t))
    return where(np.abs(t) < 1e-7, central, folded) / 2


elementwise(special.stdtr, student_freedom_slope, lambda df, t, y: student_density(df, t))
inverse("stdtrit", "df p", special.stdtr, "df t")

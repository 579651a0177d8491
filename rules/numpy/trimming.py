"""Functions that drop the zeros at the ends of a sequence, as polynomials do with coefficients.

A zero that moves with the variables would come back under any change, and there is no place left
for its derivative. So what is kept gets a slope of NaN in it, and the call is refused if that NaN
reaches the derivative. It stops at a zero that is constant, or is multiplied by one.
"""

from typing import Any

import numpy as np
from numpy.polynomial import polyutils

from adcompiler_rules.containers import Tracker, follows
from adcompiler_rules.helpers import as_inexact
from adcompiler_rules.polyfills import polyfill
from adcompiler_rules.primitives import frozen, times, unsupported, unsupported_if


def without(kept: Any, dropped: Any) -> Any:
    """``kept``, with no derivative in the elements ``dropped``, which are nearly zero."""
    unsupported_if(len(dropped) > 0, "a zero is dropped from the end of a sequence")
    return kept


def with_unknown_slope(kept: Any, dropped: Any) -> Any:
    return kept + np.sum(times(dropped - frozen(dropped), np.nan))


@follows(without)
def follow_without(tracker: Tracker, kept: Any, dropped: Any) -> Any:
    if len(dropped) == 0 or not tracker.varies(dropped):
        return kept
    tracker.refuse_at_nan(
        "a zero is dropped from the end of a sequence, although it varies with the arguments",
        "keep the coefficients in an array, for np.polyval, np.convolve or Polynomial(c)(x)",
    )
    return tracker.follow(with_unknown_slope, kept, dropped)


def like(sequence: Any, a: Any) -> Any:
    return a if isinstance(sequence, np.ndarray) else type(sequence)(a.tolist())


def nonzero_span(a: Any) -> tuple[int, int]:
    found = np.flatnonzero(a)
    return (int(found[0]), int(found[-1]) + 1) if len(found) else (0, 0)


@polyfill(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    stop = max(nonzero_span(seq)[1], 1)
    return seq if stop >= len(seq) else like(seq, without(*np.split(np.asarray(seq), [stop])))


@polyfill(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    a, trim = np.asarray(filt), trim.lower()
    if trim not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    if a.ndim != 1 or axis not in (None, 0, -1):
        unsupported("np.trim_zeros is followed only for one dimension")
    start, stop = nonzero_span(a)
    if start == stop and len(a) > 0:
        unsupported("np.trim_zeros drops every element, and their derivatives with them")
    start, stop = start if "f" in trim else 0, stop if "b" in trim else len(a)
    kept = without(a[start:stop], np.concatenate([a[:start], a[stop:]]))
    return like(filt, kept)


def as_coefficients(p: Any) -> Any:
    return np.atleast_1d(np.asarray(p))


def without_leading_zeros(p: Any) -> Any:
    """One coefficient is always left."""
    start = nonzero_span(p)[0] if np.any(p) else len(p) - 1
    return without(p[start:], p[:start]) if len(p) else np.zeros(1, p.dtype)


@polyfill(np.poly1d.__init__)
def make_poly1d(self: Any, c_or_r: Any, r: bool = False, variable: Any = None) -> None:
    """NumPy's own puts a constant in the place of coefficients that are all zero."""
    if isinstance(c_or_r, np.poly1d):
        coefficients, variable = c_or_r.coeffs, variable or c_or_r.variable
    else:
        coefficients = as_coefficients(np.poly(c_or_r) if r else c_or_r)
        if coefficients.ndim > 1:
            raise ValueError("Polynomial must be 1d only.")
        coefficients = without_leading_zeros(coefficients)
    vars(self).update(vars(np.poly1d(0, variable=variable)), coeffs=coefficients)


@polyfill(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    product = np.convolve(*[without_leading_zeros(as_coefficients(p)) for p in (a1, a2)])
    is_class = isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d)
    return np.poly1d(product) if is_class else product


@polyfill(np.polydiv)
def polydiv(u: Any, v: Any) -> Any:
    dividend, divisor = as_inexact(as_coefficients(u)), as_inexact(as_coefficients(v))
    rest = dividend.astype(np.result_type(dividend, divisor))
    steps = max(len(dividend) - len(divisor) + 1, 0)
    quotient = np.zeros(max(steps, 1), rest.dtype)
    for k in range(steps):
        quotient[k] = 1 / divisor[0] * rest[k]
        rest[k : k + len(divisor)] -= quotient[k] * divisor
    # The first `steps` elements cancel whatever the coefficients are.
    start = min(int(np.argmax(np.append(np.abs(rest) > 1e-8, True))), len(rest) - 1)
    rest = without(rest[start:], rest[steps:start])
    is_class = isinstance(u, np.poly1d) or isinstance(v, np.poly1d)
    return (np.poly1d(quotient), np.poly1d(rest)) if is_class else (quotient, rest)

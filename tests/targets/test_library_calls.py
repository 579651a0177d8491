"""Library calls inside kernels: those with a definition of their own, and those called back."""

import cmath
import math
from bisect import bisect_left, bisect_right

import numpy as np
import pytest
from scipy import linalg, signal, special

import adcompiler as ad
from adcompiler_rules.kernels import arrays
from adcompiler_rules.kernels import special as special_definitions

RNG = np.random.default_rng(0)
M, BINS = RNG.uniform(0.1, 0.9, (6, 5)), np.array([0, 2, 2, 7, 1])


def stack(m, n):
    return np.resize(np.sin(7 * m), (3, n, n)) + 2 * np.eye(n)


def square(m):
    return m[:5] + np.identity(5)


def knots(m):
    return [0.2 * k for k in range(len(m) - 2)]


DEFINED = {
    "extremes": lambda m: m[0, np.argmax(m[1])] * m[2, np.argmin(m[:, 0]) % 5],
    "bincount": lambda m: np.bincount(BINS, weights=m[0]) + np.bincount(BINS % 3, m[1], 8),
    "stacked det": lambda m: np.linalg.det(stack(m, 3)),
    "stacked inv": lambda m: np.linalg.inv(stack(m, 2)),
    "stacked solve": lambda m: np.linalg.solve(stack(m, 3), m.reshape(3, 5, 2)[:, :3]),
    "large stacks": lambda m: np.linalg.inv(stack(m, 9)) * np.linalg.det(stack(m, 9))[0],
    "slogdet": lambda m: np.linalg.slogdet(square(m))[1] * np.linalg.slogdet(-square(m))[0],
    "tiny slogdet": lambda m: np.linalg.slogdet(1e-35 * square(m))[1],
    "triangular": lambda m: linalg.solve_triangular(square(m), m[5], lower=True),
    "transposed": lambda m: linalg.solve_triangular(square(m), m.T, "T", unit_diagonal=True),
    "cho_solve": lambda m: linalg.cho_solve((np.linalg.cholesky(m.T @ m), True), m[0]),
    "same": lambda m: signal.convolve2d(m, m[:2, :3], mode="same"),
    "full": lambda m: signal.convolve2d(m, m[:3, :4]),
    "valid": lambda m: signal.correlate2d(m, m[2:, 1:3], mode="valid"),
    "swapped": lambda m: signal.convolve(m[:2, :2], m, "same"),
    "ndtr": lambda m: special.ndtr(m - 0.5) + special.ndtr(m[0, 0]),
    "xlogy": lambda m: special.xlogy(BINS, m) + special.xlog1py(m[0, 0], m[1, 1]),
    "gammaln": lambda m: special.gammaln(m[0, 0]) + special.gammaln(30 * m[0, 1]),
    "real fft": lambda m: np.fft.irfft(np.fft.rfft(m[0], 8) ** 2 + 1j),
    "complex fft": lambda m: np.abs(
        np.fft.ifft(np.fft.fft(m[0] * 1j, 4, norm="ortho") + m[1, 0], 16)
    ),
    "odd fft": lambda m: (
        np.fft.irfft(np.fft.rfft(m[0], norm="forward") ** 2, 7) + np.fft.fft(m[1]).imag[1]
    ),
    "cropped fft": lambda m: (
        np.fft.irfft(m[0] + 1j * m[1], 4, norm="ortho") + np.fft.irfft(m[2, :2])[1]
    ),
    "vector convolutions": lambda m: (
        np.convolve(m[0, :2], m[1], "same") * np.correlate(m[2], m[3, :4])[1]
        + np.convolve(m[0], m[1, :3])[2:]
    ),
    "bisect": lambda m: m[bisect_left(knots(m), 0.3), bisect_right(knots(m), knots(m)[1])],
    "positions": lambda m: m[0, np.where(m[1] > 0.4)].sum() * m.ravel()[np.flatnonzero(m > 0.5)],
    "rounding": lambda m: (5 * m - np.round(5 * m)) * np.round(np.float64(2.5)),
    "closeness": lambda m: (
        m * np.isclose(m, m[0], atol=0.1)
        + m * np.allclose(m, m + 1e-7) * np.isclose(np.inf * m, np.inf)
        + m[1] * math.isclose(m[0, 0], m[0, 1], rel_tol=0.9) * (not math.isclose(m[0, 0], 1))
    ),
    "polar": lambda m: cmath.phase(cmath.rect(m[0, 0], 9 * m[0, 1]) + m[1, 1]),
    "ranges": lambda m: np.arange(1, 10, 2) * m + np.trace(m),
}
CALLED_BACK = {
    "fft": lambda m: np.fft.irfft(np.fft.rfft(m) ** 2, 5),
    "sort": lambda m: np.sort(m, axis=0)[1],
    "several results": lambda m: np.linalg.eigh(m.T @ m)[0],
    "scalar": lambda m: special.i0(m[0, 0]) * np.count_nonzero(m > 0.5),
    "broadcast": lambda m: special.betaln(m[0], m[:, :1]),
    "view": lambda m: np.lib.stride_tricks.sliding_window_view(m[0], 2),
    "single": lambda m: special.erfinv(m.astype(np.float32)) * np.cbrt(np.float32(m[0, 0])),
    "filter": lambda m: signal.lfilter(m[0, :2], m[1, :2] + np.array([1, 0]), m[2]),
}
EXPRESSIONS = DEFINED | CALLED_BACK
QUICK = "stacked inv", "same", "triangular", "fft", "real fft", "bisect"


def repeated(m, expression):
    total = 0.0
    for _ in range(len(m) // 3):
        m = 0.9 * m
        total += np.sum(np.sin(expression(m)))
    return total


def check(f, name, launches):
    derivative = ad.value_and_grad(f, target="numba")
    found = derivative(M, EXPRESSIONS[name])
    expected = ad.value_and_grad(repeated)(M, EXPRESSIONS[name])
    tolerance = 1e-5 if name == "single" else 1e-10
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    assert launches == [True]
    reasons = [entry.reason for entry in derivative.explain(M, EXPRESSIONS[name]).interpreted]
    assert bool(reasons) == (name in CALLED_BACK), reasons
    assert all("native code calls it" in reason for reason in reasons), reasons


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in EXPRESSIONS]
)
def test_the_loop_stays_in_one_kernel(name, interpreted, launches):
    check(repeated, name, launches)


@pytest.mark.parametrize(
    "name",
    [
        "sort",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("single", "odd fft", "complex fft")),
    ],
)
def test_compiled_code_calls_back(name, launches):
    # A function of its own, or the code that was made with the JIT off would serve.
    check(lambda m, expression: repeated(m, expression), name, launches)


def test_an_error_in_a_call_is_that_of_a_plain_call(interpreted, launches):
    def f(x, log):
        for k in range(len(x)):
            log[k] = 1.0
            x = x + np.fft.irfft(x, 2 - k)[0]
        return x.sum()

    log = np.zeros(4)
    with pytest.raises(ValueError, match="Invalid number of FFT data points"):
        ad.grad(f, target="numba")(np.ones(4), log)
    assert launches == [False] and log.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (lambda m: linalg.solve_triangular(m[:5] - m[0, 0], m[5]), np.linalg.LinAlgError),
        (lambda m: linalg.solve_triangular(m, m[5]), ValueError),
        (lambda m: np.bincount(BINS - 1, m[0]), ValueError),
    ],
)
def test_a_definition_leaves_errors_to_the_library(expression, error, interpreted, launches):
    with pytest.raises(error):
        ad.grad(repeated, target="numba")(M, expression)
    assert launches == [False]


def test_definitions_match_their_functions_at_extremes():
    for x in 1e-300, 1e-3, 1.0, 1.41, 1.46, 1.52, 7.5, 1e8, 1e200, -2.5:
        assert special_definitions.psi(x) == pytest.approx(special.psi(x), rel=1e-13)
    x = np.array([-37.0, -5.0, 0.0, 9.0, np.inf])
    np.testing.assert_allclose(special_definitions.ndtr(x), special.ndtr(x), rtol=1e-12)
    for values in [1.0, np.nan, 3.0, np.nan], [np.nan, 1.0], [2.0, 3.0, 3.0, 2.0], [-np.inf] * 2:
        assert arrays.first_extreme(1)(np.array(values)) == np.argmax(values)
        assert arrays.first_extreme(-1)(np.array(values)) == np.argmin(values)

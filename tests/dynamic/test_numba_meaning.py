"""A function that the user compiled with Numba keeps Numba's meaning. Numba is the oracle."""

import importlib
import math
import sys
import types
from unittest import mock

import numba
import numpy as np
import pytest
from differences import slopes
from numba import njit
from numba.extending import overload, register_jitable

import adcompiler as ad
from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.array([0.4, 0.7, 1.3])
GOLDEN = 0x9E3779B97F4A7C15
PIXELS, MASK = np.array([200, 100, 250], np.uint8), np.array([True, True, False])


@njit
def wrapping(x):
    seed, total = 12345, 0.0
    for i in range(3):
        seed = seed * 6364136223846793005 + 1442695040888963407
        total += x[i] * ((seed >> 33) % 1000)
    return total


@njit
def mixed(z):
    z = z + GOLDEN
    return (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)


@njit
def unsigned(x):
    total = 0
    for i in range(3):
        total += x[i] ** 2 * (mixed(np.uint64(i)) % 97 + (mixed(np.uint64(i)) >> 50))
    return total


def unsigned_in_python(x):
    return x[0] * (-mixed(np.uint64(5)) % 13)


@njit
def outside_domains(x):
    a, b, c = math.log(x[0] - 1), (-x[2]) ** 0.5, math.exp(1e4 * x[0])
    return x[0] * x[1] if math.isnan(a) and b != b and math.isinf(c) else a


@njit
def inverse(a):
    return 1.0 / a


@njit(error_model="numpy")
def quiet_division(x):
    zero = len(x) - 3
    return x[1] * (7 // zero + 1) + x[2] * min(inverse(0.0), 3.0)


@njit
def ratio(x):
    return x[0] / (x[1] - x[1])


def caught_division(x):
    try:
        return ratio(x)
    except ZeroDivisionError:
        return x[1] ** 2


@njit
def weigh(x, p, m):
    numbers = x[0] * (p[0] + p[2]) + x[1] * (p[0] * 2) + x[0] * (p[1] - p[0] > 5)
    numbers += np.sum(x * np.add(p, 100) + x * np.where(p > 150, p, -1))
    return numbers + x[2] * (m[0] + m[1]) + x[1] * ~m[0] + np.sum(x * (p * 3))


def small_integers(x):
    return weigh(x, PIXELS, MASK)


@njit
def powers(x):
    n = -len(x)
    return x[0] * (2**n + round(2.675, 2)) + x[1] * (-1) ** n + x[2] * (np.float32(0.1) > 0.1)


@njit
def stores(x):
    state, total = np.full(1, 12345, numba.uint32), 0.0
    for i in range(3):
        state[0] = state[0] * 1664525 + 1013904223
        state[0] ^= state[0] << 5
        total += x[i] * state[0] / 2**32 + numba.float64(np.int8(200 + i)) * x[i]
    return total


@njit
def scaled_row(x, at):
    table = np.ones((2, 3)) * x
    row = table[at]
    row[0] *= x[1]
    return table[1, 0] * table[0, at]


def index_of_rank_0(x):
    return scaled_row(x, np.array(1))


@register_jitable
def hashed(k):
    return k * 6364136223846793005 % 17


def replaced(a):
    return a


overload(replaced)(lambda a: lambda a: 3 * a * a)


@njit
def callees(x):
    def inner(k):
        return k * 2**62 * 4 + 1

    return x[0] * hashed(5) + replaced(x[1]) + sum([x[i] * inner(i + 1) for i in range(3)])


@numba.vectorize
def scrambled(a, k):
    return a * (k * 6364136223846793005 % 101)


def vectorized(x):
    return scrambled(x, np.arange(3, 6)).sum()


def on_the_ledger(derivative, x):
    with mock.patch.object(regions, "try_function", lambda *_: DECLINED):
        return derivative.call_dynamically(x)


def check(f, found):
    expected = [f(X), *slopes(f, X)]
    np.testing.assert_allclose(np.hstack(found), expected, rtol=1e-6, atol=1e-6)


QUICK = wrapping, unsigned, unsigned_in_python, outside_domains, quiet_division, caught_division
SLOW = small_integers, powers, stores, callees, vectorized, index_of_rank_0


@pytest.mark.parametrize("f", [*QUICK, *(pytest.param(f, marks=pytest.mark.slow) for f in SLOW)])
def test_both_routes_agree_with_numba(f):
    derivative = ad.value_and_grad(f)
    check(f, derivative(X))
    check(f, on_the_ledger(derivative, X))
    assert not derivative.explain(X).dynamic


@njit
def strided(x, n):
    total = 0
    for i in range(n):
        for j in range(n):
            k = (i * n + j) % len(x)
            total += math.log(x[k]) / (1 + i * j)
    return total


@pytest.mark.slow
@pytest.mark.parametrize("f", [wrapping, lambda x: strided(x, 3)])
def test_native_code_agrees_with_numba(f):
    derivative = ad.value_and_grad(f, target="numba")
    check(f, derivative(X))
    assert "@native" in derivative.source(X)


def test_a_large_argument_is_unsigned():
    gradient = ad.grad(njit(lambda a, seed: a * (seed >> 60) * (seed % 7)))
    assert [gradient(1.0, seed) for seed in (2**62, GOLDEN)] == [16, 9 * ((GOLDEN - 2**64) % 7)]


def test_second_derivatives():
    expected = np.diag(ad.grad(unsigned)(X) / X)
    np.testing.assert_allclose(ad.hessian(unsigned)(X), expected)


def test_an_overflow_that_numba_may_widen_is_refused():
    @njit
    def doubled(x, p):
        return np.sum(x * (p + p))

    gradient = ad.grad(doubled)
    assert gradient(X, PIXELS // 2).tolist() == PIXELS.tolist()
    with pytest.raises(ad.CompileError, match=r"test_numba_meaning\.py:\d+: small integers"):
        gradient(X, PIXELS)


def test_an_integer_that_numba_rounds_is_refused():
    @njit
    def stepped(a, factor):
        state = 7
        for _ in range(3):
            state = np.uint64(state) * np.uint64(factor)
        return a * (state % 1000)

    gradient = ad.grad(stepped)
    assert gradient(1.0, 11) == stepped(1.0, 11)
    with pytest.raises(ad.CompileError, match=r"test_numba_meaning\.py:\d+: Numba rounds"):
        gradient(1.0, 6364136223846793005)


def test_a_global_that_is_rebound_is_refused():
    @njit
    def scaled(a):
        return scale * a

    scale, gradient = 2.0, ad.grad(scaled)
    assert gradient(1.0) == 2.0
    scale = 3.0  # Numba has not compiled it yet.
    assert gradient(1.0) == scaled(1.0) == 3.0
    scale = 4.0
    with pytest.raises(ad.CompileError, match=r"test_numba_meaning\.py:\d+: scale has changed"):
        gradient(1.0)
    assert ad.grad(lambda a: a * scaled(1.0))(1.0) == 3.0


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"parallel": True, "fastmath": True}])
@pytest.mark.parametrize("name", ["weights", "settings.count"])
def test_data_that_changes_in_place_is_refused(name, options):
    weights, settings = np.array([1.0, 2.0, 3.0]), types.ModuleType("settings")
    settings.count = 5

    @njit(**options)
    def weighted(x):
        return settings.count * weights[1] * np.sum(x**2)

    check(weighted, (weighted(X), ad.grad(weighted)(X)))
    weights[1] += name == "weights"
    settings.count += name != "weights"
    with pytest.raises(ad.CompileError, match=f"{name} .*has changed"):
        ad.grad(weighted)(X)


@pytest.mark.slow
def test_code_from_numbas_cache_is_checked_too(tmp_path, monkeypatch):
    text = "import os, numba\nRATE = float(os.environ['RATE'])\n"
    text += "@numba.njit(cache=True)\ndef decay(a):\n    return RATE * a\n"
    (tmp_path / "cached_decay.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)

    def loaded(rate):
        monkeypatch.setenv("RATE", rate)
        monkeypatch.delitem(sys.modules, "cached_decay", raising=False)
        decay = importlib.import_module("cached_decay").decay
        assert decay(1.0) == 2.5
        return ad.grad(decay)

    assert loaded("2.5")(1.0) == loaded("2.5")(1.0) == 2.5
    with pytest.raises(ad.CompileError, match="RATE has changed"):
        loaded("3.5")(1.0)

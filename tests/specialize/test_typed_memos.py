"""Typed code calls an lru_cache function through its cache, unless an active value reaches it."""

import functools

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad

SETTINGS = {"scale": 1.0}


@functools.lru_cache
def quadrature(n, length=2.0):
    points, weights = np.polynomial.legendre.leggauss(n)
    return length * (points + 1) / 2, (weights, n * length)


def integrated(x):
    points, (weights, scale) = quadrature(len(x), length=3.0)
    own = weights.copy()
    own *= x
    return own @ np.exp(x * points) / scale


def test_it_is_typed_and_its_body_runs_once():
    quadrature.cache_clear()
    check_typed(integrated)
    assert quadrature.cache_info().misses == 1
    np.testing.assert_allclose(quadrature(5, length=3.0)[1][0].sum(), 2.0)


@functools.cache
def ramp(n):
    return np.arange(n) * SETTINGS["scale"]


def test_a_result_that_is_out_of_date_stays_as_in_a_plain_call(monkeypatch):
    derivative = ad.grad(lambda x: ramp(len(x)) @ x)
    ramp.cache_clear()
    assert derivative.explain(X).dynamic == []
    assert derivative(X)[1] == 1
    monkeypatch.setitem(SETTINGS, "scale", 3.0)
    assert derivative(X)[1] == 1
    ramp.cache_clear()
    assert derivative(X)[1] == 3


def test_a_cached_value_of_another_type_is_used_as_it_is(monkeypatch):
    ramp.cache_clear()
    monkeypatch.setitem(SETTINGS, "scale", 1j)
    ramp(5)
    SETTINGS["scale"] = 1.0
    assert ad.grad(lambda x: np.imag(ramp(5) @ x))(X).tolist() == [0, 1, 2, 3, 4]


@functools.cache
def scratch(n):
    return np.zeros(n)


def active_argument(x):
    return quadrature(3, x[0])[0] @ x[1:4]


def active_setting(x):
    SETTINGS["scale"] = x[0]
    return ramp(5) @ x


def written_result(x):
    scratch(5)[:] = x
    return scratch(5) @ x


def written_under_another_name(x, buffer):
    buffer[:] = x
    return scratch(5) @ x


@pytest.mark.parametrize(
    "f", [active_argument, active_setting, written_result, written_under_another_name]
)
def test_what_a_constant_result_would_get_wrong(f, monkeypatch):
    def afresh(function, x):
        monkeypatch.setitem(SETTINGS, "scale", 1.0)
        for cached in quadrature, ramp, scratch:
            cached.cache_clear()
        return function(x, scratch(5)) if f is written_under_another_name else function(x)

    assert afresh(ad.grad(f), X) @ V == pytest.approx(slope_of(functools.partial(afresh, f)))

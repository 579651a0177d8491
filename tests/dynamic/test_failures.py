"""A fault of the compiler's costs speed or ends in a refusal. The user's exceptions are theirs."""

import numpy as np
import pytest

import adcompiler as ad
from adcompiler import transform
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.python import operators
from adcompiler.specialize.core.resolution import DECLINED
from adcompiler_rules.registry import vjp_rule


@pytest.fixture(autouse=True)
def as_for_users(monkeypatch):
    monkeypatch.delenv("ADCOMPILER_STRICT")
    monkeypatch.setattr(regions, "_operations", {})


def broken(*args, **kwargs):
    return {}["missing"]


broken.__code__ = broken.__code__.replace(co_filename=transform.__file__)


def assert_refused_at(text, differentiate):
    with pytest.raises(ad.CompileError, match="the compiler failed") as caught:
        differentiate()
    assert text in caught.value.origin.position.text


def test_a_failure_on_the_typed_route_leaves_the_dynamic_one(monkeypatch):
    monkeypatch.setattr(transform, "gradient", broken)
    gradient = ad.grad(lambda x: x * x * x)
    assert gradient(2.0) == 12.0
    assert "KeyError" in gradient.explain(2.0).dynamic[0].reason


def test_it_escapes_in_strict_mode(monkeypatch):
    monkeypatch.setattr(transform, "gradient", broken)
    monkeypatch.setenv("ADCOMPILER_STRICT", "1")
    with pytest.raises(KeyError):
        ad.grad(lambda x: x * x)(2.0)


def test_a_failure_on_every_route_is_a_refusal(monkeypatch):
    def f(x):
        return np.arcsinh(x).sum()

    monkeypatch.setattr(transform, "forward", broken)
    assert_refused_at("arcsinh", lambda: ad.jvp(f, (np.ones(2),), (np.ones(2),)))


def test_a_handler_does_not_swallow_one(monkeypatch):
    def fails(*args):
        raise AssertionError

    def f(x):
        try:
            return x * [x].pop()
        except Exception:
            return 0.0

    fails.__code__ = fails.__code__.replace(co_filename=operators.__file__)
    monkeypatch.setattr(operators, "operate", fails)
    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
    assert_refused_at("x * [x]", lambda: ad.grad(f).call_dynamically(2.0))


def test_a_pullback_that_raises_is_a_refusal():
    def flattened(a):
        return a + 1.0

    @vjp_rule(flattened)
    def rule(a):
        return flattened(a), lambda d: (d @ np.linalg.inv(0 * a),)

    def f(a):
        return np.sum(flattened(a))

    assert_refused_at("flattened(a)", lambda: ad.grad(f)(np.eye(2)))
    assert_refused_at("flattened(a)", lambda: ad.vjp(f, np.eye(2))[1](1.0))


def test_the_exceptions_of_a_plain_call_and_of_wrong_usage_keep_their_types():
    with pytest.raises(np.linalg.LinAlgError):
        ad.grad(lambda a: np.linalg.inv(a).sum())(np.zeros((2, 2)))
    with pytest.raises(TypeError, match="real scalar"):
        ad.grad(lambda a: a * 2).source(np.ones(2))

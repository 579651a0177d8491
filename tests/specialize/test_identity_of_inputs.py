"""Typed code settles ``is`` when it compiles, which must not hide a cache hit."""

from types import SimpleNamespace

import pytest

import adcompiler as ad


class Model:
    parameters = None

    def energy(self, spring):
        if spring is not self.parameters:
            self.parameters, self.value = spring, spring.k**3
        return self.value


def test_a_result_that_is_kept_for_the_same_object():
    model, spring = Model(), SimpleNamespace(k=2.0)
    model.energy(spring)
    assert ad.grad(model.energy)(spring).k == pytest.approx(12.0)


def test_surplus_defaults_are_ignored():
    def scaled(a, b=2.0):
        return a * b

    scaled.__defaults__ = 0.0, 1.0, 5.0, 3.0
    assert ad.grad(lambda x: scaled(x) + scaled() * x)(1.0) == 18.0

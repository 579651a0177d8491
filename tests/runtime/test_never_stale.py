"""Whatever compiled code assumed is checked again on each call.

Each program is linear in ``x``, so a plain call at 1 gives the slope. Each change alters it.
"""

import abc
import builtins
import collections
import enum
import math
import types
import typing

import numpy as np
import pytest

import adcompiler as ad


def follows(f, *changes):
    gradient, slopes = ad.grad(f), []
    for change in (lambda: None, *changes):
        change()
        slopes.append(f(1.0))
        assert gradient(1.0) == slopes[-1]
    assert len(set(slopes)) == len(slopes)


def setting(owner, name, value):
    return lambda: setattr(owner, name, value)


def test_code_and_defaults():
    def helper(x, a=2.0, *, b=1.0):
        return a * b * x

    follows(
        lambda x: helper(x),
        setting(helper, "__defaults__", (3.0,)),
        lambda: helper.__kwdefaults__.update(b=5),
        setting(helper, "__code__", (lambda x, a, *, b: (a + b) * x).__code__),
    )


def test_a_patched_library(monkeypatch):
    monkeypatch.setattr(builtins, "gain", 2.0, raising=False)
    follows(
        lambda x: np.negative(x) * math.e * gain,  # noqa: F821
        lambda: monkeypatch.setattr(math, "e", 3.0),
        lambda: monkeypatch.setattr(builtins, "gain", 5.0),
        lambda: monkeypatch.setattr(np, "negative", lambda x: 7.0 * x),
    )


def test_members_of_classes_and_instances():
    class Base:
        k = 2.0

        def scale(self, x):
            return self.k * x

    class Other:
        def scale(self, x):
            return 11.0 * x

    class Child(Base):
        def scale(self, x):
            return super().scale(x)

    child = Child()
    follows(
        lambda x: child.scale(x),
        setting(Base, "k", 3.0),
        setting(Child, "k", 4.0),
        setting(child, "k", 5.0),
        setting(Child, "k", property(lambda self: 6.0)),
        setting(Child, "__bases__", (Other,)),
        setting(child, "scale", lambda x: 8.0 * x),
    )


def test_hooks_added_to_a_class():
    class Base:
        def __init__(self, k=1.0):
            self.k = k

        def __mul__(self, other):
            return 2.0

    class Child(Base):
        pass

    base, child = Base(), Child()
    follows(lambda x: (base * child) * x, setting(Child, "__rmul__", lambda *_: 5.0))
    follows(lambda x: x if callable(base) else 2.0 * x, setting(Base, "__call__", print))
    follows(lambda x: getattr(child, "j", 2.0) * x, setting(Child, "__getattr__", lambda *_: 3.0))
    doubled = staticmethod(lambda _, k: types.SimpleNamespace(k=2.0 * k))
    follows(lambda x: Base(x).k, setting(Base, "__new__", doubled))


def test_a_class_attribute_that_becomes_a_property():
    class Box:
        k = 0.0

    def f(x):
        box.k = x
        return box.k

    box = Box()
    tripled = property(lambda self: self.j, lambda self, k: setattr(self, "j", 3.0 * k))
    follows(f, setting(Box, "k", tripled))


def test_isinstance_of_abstract_classes_and_protocols():
    class Shape(abc.ABC):  # noqa: B024
        pass

    @typing.runtime_checkable
    class Sized(typing.Protocol):
        def size(self): ...

    class Square:
        pass

    square = Square()
    follows(lambda x: x if isinstance(square, Shape) else 2.0 * x, lambda: Shape.register(Square))
    follows(lambda x: x if isinstance(square, Sized) else 2.0 * x, setting(square, "size", len))


def test_the_users_methods_on_constants_are_not_run_when_compiling():
    state = {"k": 2.0}

    class Mode(enum.Enum):
        FAST = 1

        def __mul__(self, other):
            return state["k"] * other

        def __bool__(self):
            return state["k"] > 3.0

    class Meta(type):
        k = property(lambda _: state["k"])

    class Settings(metaclass=Meta):
        k = 0.0

    follows(lambda x: (Mode.FAST * 2.0) * x, lambda: state.update(k=3.0))
    follows(lambda x: x if Mode.FAST else 2.0 * x, lambda: state.update(k=4.0))
    follows(lambda x: Settings.k * x, lambda: state.update(k=5.0))


def test_defaults_of_a_named_tuple():
    pair = collections.namedtuple("Pair", "a b")
    pair.__new__.__defaults__ = (2.0,)
    follows(lambda x: pair(x).a * pair(x).b, setting(pair.__new__, "__defaults__", (5.0,)))


def test_values_that_are_equal_but_not_the_same():
    class Unit(str):
        pass

    def unit(k):
        made = Unit("m")
        made.k = k
        return made

    held = types.SimpleNamespace(unit=unit(2.0), table={1: None})
    follows(lambda x: held.unit.k * x, setting(held, "unit", unit(3.0)))
    follows(
        lambda x: sum(x if isinstance(key, int) else 2.0 * x for key in held.table),
        setting(held, "table", {1.0: None}),
    )


def test_an_attribute_written_under_another_name():
    class Box:
        pass

    first, second = Box(), Box()
    first.k = second.k = 2.0
    held = types.SimpleNamespace(items={"k": 0.0})

    def through_an_instance(x):
        first.k = 0.0
        second.k = 3.0 * x
        return first.k + x

    def through_a_dict(x):
        first.k = 0.0
        held.items["k"] = 3.0 * x
        return first.k + x

    follows(through_a_dict, setting(held, "items", vars(first)))
    follows(through_an_instance, setting(second, "__dict__", vars(first)))


def test_a_global_written_through_the_modules_dict():
    settings = types.ModuleType("settings")
    settings.k, items = 0.0, vars(settings)

    def f(x):
        items["k"] = 3.0 * x
        return settings.k

    follows(f)


def test_an_array_whose_elements_share_memory():
    held = types.SimpleNamespace(u=np.zeros(6)[::2])

    def f(x):
        held.u[0] = x
        return np.sum(held.u)

    follows(f)
    held.u = np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,))
    assert ad.jvp(f, (1.0,), (1.0,)) == (3.0, 3.0)
    with pytest.raises(ad.CompileError, match="two indices name one element"):
        ad.grad(f)(1.0)


def test_parameters_that_change_places():
    def f(a, b):
        return a * b * b

    gradient = ad.grad(f, argnames="a")
    assert gradient(1.0, 3.0) == 9.0
    f.__code__ = (lambda b, a: a * b * b).__code__
    assert gradient(1.0, 3.0) == 1.0


def test_a_closure_in_an_argument_that_leads_back_to_it():
    def model(own, captured):
        return types.SimpleNamespace(weights=own, penalty=lambda: captured[0] ** 2)

    gradient, weights = ad.grad(lambda m: m.penalty() * m.weights[0]), [2.0]
    assert gradient(model(weights, [2.0])).weights == [4.0]
    assert gradient(model(weights, weights)).weights == [12.0]

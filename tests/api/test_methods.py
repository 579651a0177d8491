"""Derivatives follow the declared order of parameters, ``self`` first, however a method is reached.

No type check can see two cotangents of one type change places, so every operand here has a value
and a slope of its own. The method is always ``x * x * other + other``.
"""

import operator
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad
from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED

MINE, THEIRS = 3.0, 10.0
VALUE, SLOPES = 100.0, (60.0, 10.0)
RULE_SCALE = 7.0  # A custom rule claims this multiple of the slopes, which shows that it was used.


@dataclass
class Crate:
    x: float


def number(operand):
    """The float in a value, a tangent or a gradient."""
    return getattr(operand, "x", operand)


def formula(mine, theirs):
    return number(mine) * number(mine) * number(theirs) + number(theirs)


def like(model, x):
    return x if isinstance(model, float) else type(model)(x)


def slopes(mine, theirs):
    return RULE_SCALE * 2.0 * mine.x * number(theirs), RULE_SCALE * (mine.x * mine.x + 1.0)


def vjp_of_formula(self, other):
    def pullback(d):
        by_self, by_other = slopes(self, other)
        return like(self, d * by_self), like(other, d * by_other)

    return formula(self, other), pullback


def jvp_of_formula(self, other):
    def differential(d_self, d_other):
        by_self, by_other = slopes(self, other)
        return d_self.x * by_self + number(d_other) * by_other

    return formula(self, other), differential


def vjp_on_the_class(cls, mine, other):
    value, pullback = vjp_of_formula(mine, other)
    return value, lambda d: (None, *pullback(d))


def jvp_on_the_class(cls, mine, other):
    value, differential = jvp_of_formula(mine, other)
    return value, lambda d_cls, d_mine, d_other: differential(d_mine, d_other)


def classes(derivative):
    @dataclass
    class Box:
        x: float

        def combine(self, other):
            return formula(self, other)

        def __mul__(self, other):
            return formula(self, other)

        def __rsub__(self, other):
            return formula(self, other)

        def __call__(self, other):
            return formula(self, other)

        @staticmethod
        def static(self, other):
            return formula(self, other)

        @classmethod
        def on_class(cls, mine, other):
            return formula(mine, other)

    class Child(Box):
        def combine(self, other):
            return super().combine(other)

        def __mul__(self, other):
            return super(Child, self).__mul__(other=other)  # noqa: UP008

    if derivative != "generated":
        register = getattr(ad, derivative)
        plain, with_class = {
            "vjp_rule": (vjp_of_formula, vjp_on_the_class),
            "jvp_rule": (jvp_of_formula, jvp_on_the_class),
        }[derivative]
        for method in Box.combine, Box.__mul__, Box.__rsub__, Box.__call__, Box.static:
            register(method)(plain)
        register(Box.on_class)(with_class)
    return Box, Child


CLASSES = {name: classes(name) for name in ("generated", "vjp_rule", "jvp_rule")}

# Each takes the receiver first, whatever the order in which the call is written.
REACHES = {
    "bound": lambda a, b: a.combine(b),
    "unbound": lambda a, b: type(a).combine(a, b),
    "keyword": lambda a, b: a.combine(other=b),
    "keywords reversed": lambda a, b: type(a).combine(other=b, self=a),
    "operator": lambda a, b: a * b,
    "operator function": lambda a, b: operator.mul(a, b),
    "reflected": lambda a, b: b - a,
    "call": lambda a, b: a(b),
    "super": lambda a, b: a.combine(b),
    "super operator": lambda a, b: a * b,
    "static": lambda a, b: a.static(a, b),
    "static on the other": lambda a, b: type(a).static(other=b, self=a),
    "class method": lambda a, b: type(a).on_class(a, b),
    "class method on an instance": lambda a, b: a.on_class(other=b, mine=a),
}


def dynamically(f):
    def wrapper(a, b):
        try:
            return f(a, b)
        finally:
            id(None)  # This has no typed form.

    return wrapper


def operands(derivative, reach, other):
    box, child = CLASSES[derivative]
    kind = child if reach.startswith("super") else box
    if other == "same" and reach == "reflected":  # Python reflects only between different classes.
        return child(MINE), box(THEIRS)
    return kind(MINE), (kind if other == "same" else Crate)(THEIRS)


def check(f, args, scale=1.0, target=None, subsets=((0,), (1,), (0, 1))):
    expected = [scale * slope for slope in SLOPES]
    for subset in subsets:
        value, pullback = ad.vjp(f, *args, argnums=subset, target=target)
        found = pullback(2.0)
        assert value == VALUE
        assert found == tuple(
            like(args[k], 2.0 * expected[k]) if k in subset else None for k in (0, 1)
        )
        weights = 1.0, 1000.0
        tangents = [like(args[k], weights[k]) if k in subset else None for k in (0, 1)]
        total = sum(weights[k] * expected[k] for k in subset)
        assert ad.jvp(f, args, tangents, target=target) == (VALUE, total)


@pytest.mark.parametrize("route", ["typed", "dynamic"])
@pytest.mark.parametrize("other", ["same", "different"])
@pytest.mark.parametrize("reach", REACHES)
@pytest.mark.parametrize("derivative", CLASSES)
def test_the_matrix(derivative, reach, other, route, monkeypatch):
    f, args = REACHES[reach], operands(derivative, reach, other)
    if route == "dynamic":  # With no typed regions, dispatch is the dynamic route's own.
        monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
        f = dynamically(f)
    check(f, args, 1.0 if derivative == "generated" else RULE_SCALE)
    assert ("Dynamic code" in ad.source(f, *args)) == (route == "dynamic")


@pytest.mark.parametrize("derivative", CLASSES)
def test_methods_handed_in_directly(derivative):
    box, child = CLASSES[derivative]
    scale = 1.0 if derivative == "generated" else RULE_SCALE
    for f in box.combine, box.__rsub__, box.static, box.on_class, operator.mul:
        check(f, (box(MINE), box(THEIRS)), scale)
    check(child.combine, (child(MINE), child(THEIRS)), scale)
    for f in REACHES["reflected"], dynamically(REACHES["reflected"]), box.combine:
        check(f, (box(MINE), THEIRS), scale)
    by_other, by_self = ad.grad(box.combine, (1, 0))(box(MINE), box(THEIRS))
    assert (by_self.x, by_other.x) == (scale * SLOPES[0], scale * SLOPES[1])


@pytest.mark.parametrize("derivative", CLASSES)
def test_a_bound_method_does_not_count_self(derivative):
    box, _ = CLASSES[derivative]
    mine, theirs = box(MINE), box(THEIRS)
    by_self, by_other = (
        box(x * (1.0 if derivative == "generated" else RULE_SCALE)) for x in SLOPES
    )
    assert ad.grad(mine.combine)(theirs) == ad.grad(mine.combine)(other=theirs) == by_other
    assert ad.grad(mine)(theirs) == by_other
    assert ad.vjp(mine.combine, theirs)[1](1.0) == (by_other,)
    assert ad.jvp(mine.combine, (theirs,), (box(1.0),)) == (VALUE, by_other.x)
    assert ad.grad(mine.combine, argnames="self")(theirs) == by_self
    assert ad.grad(box.combine, argnames="self")(mine, theirs) == by_self
    assert ad.grad(box.combine, argnames="self")(other=theirs, self=mine) == by_self
    assert ad.grad(mine.combine, argnames=("other", "self"))(theirs) == (by_other, by_self)
    assert ad.grad(mine.on_class)(mine, theirs) == by_self
    with pytest.raises(TypeError, match="argument 1"):
        ad.grad(mine.combine, 1)(theirs)


@dataclass
class Decorated:
    x: float

    @ad.grad
    def by_self(self, other):
        return formula(self, other)

    @ad.grad(argnames="self")
    def by_name(self, other):
        return formula(self, other)

    @ad.value_and_grad(argnums=(1, 0))
    def by_both(self, other):
        return formula(self, other)

    @staticmethod
    @ad.grad
    def static(mine, other):
        return formula(mine, other)

    @classmethod
    @ad.grad(argnums=2)
    def on_class(cls, mine, other):
        return formula(mine, other)


def test_self_is_position_zero_in_a_class_body():
    mine, theirs = Decorated(MINE), Decorated(THEIRS)
    by_self, by_other = map(Decorated, SLOPES)
    assert mine.by_self(theirs) == Decorated.by_self(mine, theirs) == by_self
    assert mine.by_name(other=theirs) == Decorated.by_name(other=theirs, self=mine) == by_self
    assert mine.by_both(theirs) == (VALUE, (by_other, by_self))
    assert theirs.static(mine, theirs) == by_self
    assert mine.on_class(mine, theirs) == by_other


@pytest.mark.parametrize("wrap", [lambda f: f, dynamically], ids=["typed", "dynamic"])
@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        (lambda a, b: a.by_self(b).x, (20.0, 6.0)),
        (lambda a, b: a.by_both(b)[1][0].x, (6.0, 0.0)),
        (lambda a, b: ad.grad(a.plain)(b).x, (6.0, 0.0)),
        (lambda a, b: ad.grad(a.plain, argnames="self")(b).x, (20.0, 6.0)),
        (lambda a, b: ad.grad(a.plain, argnames=("other", "self"))(b)[1].x, (20.0, 6.0)),
        (lambda a, b: ad.grad(type(a).plain, 1)(a, b).x, (6.0, 0.0)),
    ],
)
def test_positions_are_the_same_inside_a_differentiated_function(inner, expected, wrap):
    class Nested(Decorated):
        def plain(self, other):
            return formula(self, other)

    gradients = ad.grad(wrap(inner), (0, 1))(Nested(MINE), Nested(THEIRS))
    assert gradients == tuple(map(Nested, expected))


@pytest.mark.parametrize("derivative", CLASSES)
def test_one_object_as_both_operands_is_two_variables(derivative):
    box, _ = CLASSES[derivative]
    scale, both = 1.0 if derivative == "generated" else RULE_SCALE, box(MINE)
    for f in box.combine, dynamically(box.combine):
        assert ad.grad(f, (0, 1))(both, both) == (box(18.0 * scale), box(10.0 * scale))
    assert ad.grad(both.combine)(both) == box(10.0 * scale)
    assert ad.grad(lambda a: a.combine(a))(both) == box(28.0 * scale)


def test_a_subclass_on_the_right_goes_first_and_ignores_the_rule_it_overrides():
    box, _ = CLASSES["vjp_rule"]

    class Eager(box):
        def __rmul__(self, other):
            return formula(self, other)

        def combine(self, other):
            return formula(self, other)

    for f in (lambda a, b: b * a), (lambda a, b: a.combine(b)):
        check(f, (Eager(MINE), box(THEIRS)))
        check(dynamically(f), (Eager(MINE), box(THEIRS)))


@dataclass
class Field:
    x: np.ndarray

    def __rmatmul__(self, other):
        total = 0.0
        for i in range(len(self.x)):
            total += self.x[i] * self.x[i] * other.x[i] + other.x[i]
        return total


class Source(Field):
    pass


@pytest.mark.parametrize("wrap", [lambda f: f, dynamically], ids=["typed", "dynamic"])
def test_on_numba(wrap):
    pytest.importorskip("numba")
    f, args = wrap(lambda a, b: b @ a), (Field(np.array([MINE])), Source(np.array([THEIRS])))
    by_self, by_other = ad.vjp(f, *args, target="numba")[1](1.0)
    assert (type(by_self), by_self.x[0], type(by_other), by_other.x[0]) == (Field, 60, Source, 10)
    assert ad.jvp(f, args, (None, Source(np.ones(1))), target="numba") == (VALUE, 10.0)


@pytest.mark.parametrize("derivative", ["vjp_rule", "jvp_rule"])
def test_rules_on_numba(derivative):
    pytest.importorskip("numba")
    args = operands(derivative, "reflected", "different")
    check(REACHES["reflected"], args, RULE_SCALE, "numba", subsets=[(0, 1)])

"""Differentiated arguments with links to themselves, odd classes and state."""

import collections
import functools
import math
import types
import typing
import weakref

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


class Particle:
    __slots__ = ("x", "v", "__weakref__", "partner")

    def __init__(self, x, v):
        self.x, self.v = x, v


def drift(particles):
    for p in particles:
        p.x += 0.1 * p.v * p.partner().x
    return sum(p.x**2 for p in particles)


def case_argument_with_weak_links():
    a, b = Particle(0.7, 1.1), Particle(-0.4, 0.3)
    a.partner, b.partner = weakref.ref(b), weakref.ref(a)
    return dict(f=drift, args=([a, b],), may_refuse=True)


class Scaler:
    def __init__(self, k):
        self.k = k
        self.apply = lambda v: self.k * v
        self.table = {"apply": functools.partial(Scaler.run, self)}

    def run(self, v):
        return np.sin(self.k * v)


def case_argument_holds_closures_over_itself():
    return dict(f=lambda s, v: s.apply(v) * s.table["apply"](v), args=(Scaler(0.7), 1.3))


class Pushing:
    def __init__(self):
        self.items = [0.7, 1.2]
        self.push, self.get = self.items.append, self.items.__getitem__


def push_and_read(p):
    p.push(p.get(0) * p.items[1])
    return p.items[-1] ** 2


def case_argument_holds_builtin_methods_of_its_list():
    return dict(f=push_and_read, args=(Pushing(),), may_refuse=True)


def self_containing(d):
    return d["me"]["me"]["k"] ** 2 * d["list"][1][0]


def case_argument_contains_itself():
    d = {"k": 0.7, "list": [1.3]}
    d["me"] = d
    d["list"].append(d["list"])
    return dict(f=self_containing, args=(d,))


def swap_fields(s):
    s.a, s.b = s.b, s.a
    s.a *= 2
    s.c = s.b[1:]
    s.c += s.a[1:]
    return score(s.a) * score(s.b)


def case_argument_fields_swapped_then_written():
    return dict(f=swap_fields, args=(types.SimpleNamespace(a=vector(), b=vector() ** 2),))


class AttrDict(dict):
    def __init__(self, **k):
        super().__init__(**k)
        self.__dict__ = self


def attr_dict(p):
    p.a = p.a * p["b"]
    return p["a"] ** 2


def case_attrdict_argument():
    return dict(f=attr_dict, args=(AttrDict(a=0.7, b=1.3),))


class Frozen:
    def __init__(self, v):
        object.__setattr__(self, "v", v)

    def __setattr__(self, *a):
        raise TypeError("frozen")

    def __hash__(self):
        return 1

    def __bool__(self):
        raise TypeError

    def __eq__(self, o):
        raise TypeError

    def __repr__(self):
        raise TypeError


def case_hostile_argument():
    return dict(f=lambda o, k: o[0].v ** 2 * k.v, args=([Frozen(0.7)], Frozen(1.3)))


def case_ordered_dict_argument_reordered():
    def f(d):
        d.move_to_end("a")
        d["c"] = d.popitem(last=False)[1] ** 2
        return sum((k + 1) * v for k, v in enumerate(d.values()))

    return dict(f=f, args=(collections.OrderedDict(a=0.7, b=1.3),))


class Vec(typing.NamedTuple):
    u: float
    v: float = 2.0

    def __add__(self, o):
        return Vec(self.u + o.u, self.v + o.v)

    def __mul__(self, k):
        return Vec(self.u * k, self.v * k)

    @property
    def norm(self):
        return math.hypot(*self)


def case_namedtuple_with_operators():
    return dict(
        f=lambda p, q: (p + q * p.u).norm + (2 * p)[3] + np.sum(np.asarray(q) ** 2) + p[::-1][0],
        args=(Vec(0.7, 1.3), Vec(0.4)),
    )


class Stack:
    def __init__(self, layers):
        self.layers = layers

    def __iter__(self):
        yield from self.layers

    def __call__(self, v):
        for layer in self:
            v = layer(v)
        return v


class Dense:
    def __init__(self, k):
        self.w, self.activation = np.cos(np.arange(25.0) * k).reshape(5, 5), np.tanh

    def __call__(self, v):
        self.last = self.activation(self.w @ v)
        return self.last


def case_shared_layer_used_twice():
    shared = Dense(1.0)
    return dict(
        f=lambda net, x: score(net(x)), args=(Stack([shared, Dense(2.0), shared]), vector())
    )


class Filter:
    def __init__(self):
        self.state = np.zeros(2)

    def step(self, x):
        self.state = 0.5 * self.state + x[:2] * x[2]
        self.state[0] *= x[3]
        return score(self.state)


def case_bound_method_keeps_state_between_calls():
    return dict(f=Filter().step, args=(vector(),))


def mixed_leaves(p):
    return p[0] * p[1] * np.abs(p[2]) * p[3].sum() * p[4] + len(p[5]) + p[7].real


def case_leaves_of_every_kind():
    return dict(
        f=mixed_leaves,
        args=(
            [
                np.float32(0.5),
                np.array(1.5),
                1 + 2j,
                np.ones((1, 1), np.float16),
                3,
                "ab",
                None,
                np.complex64(1 + 1j),
            ],
        ),
        rtol=2e-2,
    )

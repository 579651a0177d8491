"""Special methods that Python, NumPy and ``math`` call on the user's classes."""

# ruff: noqa: B007, B024

import abc
import bisect
import cmath
import collections
import collections.abc
import dataclasses
import functools
import math
import typing

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


class Positive:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner=None):
        return self if instance is None else np.exp(getattr(instance, self.name))

    def __set__(self, instance, value):
        setattr(instance, self.name, np.log(value))


class Kernel:
    length = Positive()

    def __init__(self, length):
        self.length = length


def stretch(kernel, t):
    kernel.length *= t
    return np.sin(kernel.length)


def case_data_descriptor_on_an_argument():
    return dict(f=stretch, args=(Kernel(1.7), 0.6))


class Registry(type):
    gain = 1.0

    def __call__(cls, value):
        made = super().__call__(value * value)
        made.extra = value * cls.gain
        return made

    def __getitem__(cls, k):
        return cls.gain * k

    def __mul__(cls, k):
        return cls.gain * k * k

    def __iter__(cls):
        return iter([cls.gain * 2.0])


class Registered(metaclass=Registry):
    def __init__(self, value):
        self.value = value


def metaclass_call(x):
    Registered.gain = x[1]
    r = Registered(x[0])
    return r.value * r.extra + Registered * x[2] + sum(Registered)


def case_metaclass_call():
    return dict(f=metaclass_call, args=(vector(),))


def metaclass_getitem(x):
    Registered.gain = x[1]
    return Registered[3.0] * x[0]


def case_metaclass_getitem():
    return dict(f=metaclass_getitem, args=(vector(),))


class Table:
    scale = 1.0

    def __class_getitem__(cls, k):
        return cls.scale * k


def class_getitem(x):
    Table.scale = x[1]
    return Table[3.0] * x[0]


def case_class_getitem():
    return dict(f=class_getitem, args=(vector(),))


class Metres(float):
    def __new__(cls, value):
        return super().__new__(cls, value)

    def squared(self):
        return self * self


def float_subclass_constant(x):
    return Metres(2.0) * x[0] + np.sum(x * Metres(3.0).squared()) + math.hypot(Metres(1.0), x[1])


def case_float_subclass_constant():
    return dict(f=float_subclass_constant, args=(vector(),))


class Angle(float):
    def __add__(self, other):
        return Angle(super().__add__(other) % math.tau)

    def __rmul__(self, other):
        return Angle(float.__rmul__(self, other))


def float_subclass_operators(x):
    a = 3.0 * (Angle(x[0]) + x[3])
    return float(
        math.sin(a) * a
        + float(a) * np.cos(a)
        + score(np.array([a, -a]) * a)
        + max(a, 0.0)
        + sum([a, a])
        + a.real
        + abs(a)
        + score(x * a)
        + round(a)
    )


def case_float_subclass_operators():
    return dict(f=float_subclass_operators, args=(vector(),))


class Quantity:
    def __init__(self, value):
        self.value = value

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        plain = [v.value if isinstance(v, Quantity) else v for v in inputs]
        return Quantity(getattr(ufunc, method)(*plain, **kwargs))

    def __array_function__(self, function, kinds, args, kwargs):
        return Quantity(
            function(*[v.value if isinstance(v, Quantity) else v for v in args], **kwargs)
        )


def array_ufunc_protocol_through_operator(x):
    return score((x * Quantity(x)).value)


def case_array_ufunc_protocol_through_operator():
    return dict(f=array_ufunc_protocol_through_operator, args=(vector(),))


def array_function_protocol(x):
    return score(np.cumsum(Quantity(x * x)).value)


def case_array_function_protocol():
    return dict(f=array_function_protocol, args=(vector(),))


class Mixed(np.lib.mixins.NDArrayOperatorsMixin, Quantity):
    pass


def operators_mixin(x):
    return score((Mixed(x) * x).value) + (2.0 - Mixed(x[0])).value


def case_operators_mixin():
    return dict(f=operators_mixin, args=(vector(),))


class Samples(collections.abc.Sequence):
    def __init__(self, x):
        self.x = x

    def __len__(self):
        return 3

    def __getitem__(self, k):
        return self.x[:3][k] ** 2


def array_from_sequence_object(x):
    return score(np.array(Samples(x))) + np.sum(Samples(x))


def case_array_from_sequence_object():
    return dict(f=array_from_sequence_object, args=(vector(),))


class Squares(dict):
    def __getitem__(self, k):
        return super().__getitem__(k) ** 2


def dict_subclass_is_copied_without_its_getitem(x):
    s = Squares(a=x[0])
    return dict(s)["a"] * x[1] + {**s}["a"] + s["a"] + s.get("a")


def case_dict_subclass_is_copied_without_its_getitem():
    return dict(f=dict_subclass_is_copied_without_its_getitem, args=(vector(),))


class Number:
    def __init__(self, v):
        self.v = v

    def __float__(self):
        return float(self.v * self.v)

    def __complex__(self):
        return complex(self.v, self.v * 2)


def math_calls_dunder_float(x):
    return math.sin(Number(x[0])) + cmath.exp(Number(x[1])).imag


def case_math_calls_dunder_float():
    return dict(f=math_calls_dunder_float, args=(vector(),))


def store_calls_dunder_float(x):
    a = np.zeros(2)
    a[0] = Number(x[0])
    return a[0] * x[1] + np.float64(Number(x[2]))


def case_store_calls_dunder_float():
    return dict(f=store_calls_dunder_float, args=(vector(),))


class Grid:
    def __init__(self, values):
        self.data = np.zeros(len(values) + 2)
        self.inner = values

    @property
    def inner(self):
        return self.data[1:-1]

    @inner.setter
    def inner(self, values):
        self.data[1:-1] = 0.5 * values


def augmented_property_runs_setter(x):
    g = Grid(x)
    g.inner *= x
    g.inner[::2] += g.inner[1::2].sum()
    return score(g.data)


def case_augmented_property_runs_setter():
    return dict(f=augmented_property_runs_setter, args=(vector(),))


@functools.total_ordering
class Money:
    def __init__(self, v):
        self.v = v

    def __eq__(self, o):
        return self.v == o.v

    def __lt__(self, o):
        return self.v < o.v

    def __add__(self, o):
        return Money(self.v + o.v) if isinstance(o, Money) else NotImplemented

    def __radd__(self, o):
        return self if o == 0 else NotImplemented

    def __abs__(self):
        return Money(abs(self.v))

    def __round__(self, n=None):
        return Money(self.v * 2)

    def __divmod__(self, o):
        return Money(self.v / o), Money(self.v * o)

    def __pow__(self, o, m=None):
        return Money(self.v**o * (m or 1))

    def __format__(self, spec):
        return format(self.v, spec)


def three_argument_pow(x):
    return pow(Money(x[0]), 2, x[1]).v


def case_three_argument_pow():
    return dict(f=three_argument_pow, args=(vector(),))


def total_ordering(x):
    ms = [Money(v) for v in x]
    ms.remove(Money(x[1]))
    print(f"{ms[0]:.2f}")
    return (
        max(ms).v * sum(map(abs, ms)).v * (ms[0] >= ms[1])
        + round(ms[0]).v
        + divmod(ms[1], x[0])[1].v
        + ms.count(ms[0])
        + ms[bisect.bisect(sorted(ms), ms[1])].v
    )


def case_total_ordering():
    return dict(f=total_ordering, args=(vector(),))


def class_body_in_full(x):
    k = x[0]

    class Base(abc.ABC):
        """Doc."""

        __hidden = k * x[1]
        weights = [v * k for v in x if 0 < abs(v) < 1 or v > 1]
        first = weights and weights[0]
        for step in range(2):
            first = first * first

        def __init__(self):
            self._v = self.__hidden

        @property
        def v(self):
            return self._v * k

        @v.setter
        def v(self, new):
            self._v = new * self.first

        @functools.cached_property
        def total(self):
            return sum(self.weights)

        class Inner:
            rate = k * 3

    @dataclasses.dataclass
    class Child(Base):
        a: float = k * k
        n: typing.ClassVar[int] = 2

        def __post_init__(self):
            super().__init__()

    class Pair(typing.NamedTuple):
        u: float
        w: float = k / 2

    c = Child()
    c.v = c.v
    return (
        c.v * c.a
        + c.total * Base.Inner.rate
        + len(Base.__doc__) * Pair(1.0).w
        + len(Child.__qualname__) * x[2]
        + len([n for n in vars(Base) if not n.startswith("_")]) * x[3]
    )


def case_class_body_in_full():
    return dict(f=class_body_in_full, args=(vector(),))


def class_body_descriptor_set_name(x):
    class Field:
        def __set_name__(self, owner, name):
            owner.twice = owner.k * 2

    k0 = x[0]

    class Local:
        k = k0
        f = Field()

    return Local.twice * x[2]


def case_class_body_descriptor_set_name():
    return dict(f=class_body_descriptor_set_name, args=(vector(),), may_refuse=True)


class Ring:
    def __init__(self, n):
        self.buffer, self.at = np.zeros(n), 0

    def __lshift__(self, v):
        self.buffer[self.at % len(self.buffer)] += v
        self.at += 1
        return self

    def __neg__(self):
        return self.buffer[::-1]


def operators_return_self_and_a_view(x):
    ring = Ring(3)
    backwards = -ring
    for v in x:
        ring << v * v << backwards[0] * v
    return score(backwards)


def case_operators_return_self_and_a_view():
    return dict(f=operators_return_self_and_a_view, args=(vector(),))

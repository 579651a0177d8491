"""Built-in functions, ``math``, ``cmath`` and ``operator``, called in their less usual forms."""

import abc
import cmath
import collections
import decimal
import fractions
import functools
import math
import operator
import typing

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def pow_keywords(x):
    return pow(base=x[0], exp=x[3]) + pow(x[2], 2) * pow(3, 4, 5)


def case_pow_keywords():
    return dict(f=pow_keywords, args=(vector(),))


def round_digits(x):
    return round(x[0] * 1.013, 1) * x[1] + round(float(x[3])) * x[2] + round(x[4], ndigits=0)


def case_round_digits():
    return dict(f=round_digits, args=(vector(),))


def complex_constructor(x):
    z = complex(real=x[0], imag=x[1]) * complex(x[2]) + complex(1j * x[3], x[4])
    return abs(z) + z.conjugate().imag * z.real


def case_complex_constructor():
    return dict(f=complex_constructor, args=(vector(),))


def float_methods(x):
    a = float(x[0])
    return (
        a.real * a.conjugate()
        + a.imag
        + a.__mul__(float(x[1]))
        + float.__add__(a, 2.0)
        + a.__neg__()
        + a.is_integer()
        + np.float64(a).is_integer()
    )


def case_float_methods():
    return dict(f=float_methods, args=(vector(),))


def math_various(x):
    m, e = math.frexp(x[3] * 5)
    f, i = math.modf(x[3] * 2)
    return (
        m * e
        + f * i
        + math.ldexp(x[0], 3)
        + math.hypot(*x)
        + math.dist(x[:2], [1, x[4]])
        + math.log(x[3], 2)
        + math.fmod(x[3], x[0])
    )


def case_math_various():
    return dict(f=math_various, args=(vector(),))


def math_dist_of_iterators(x):
    return math.dist(iter(x[:2]), (v * v for v in x[2:4])) + math.prod(v + 2 for v in x)


def case_math_dist_of_iterators():
    return dict(f=math_dist_of_iterators, args=(vector(),))


def operator_functions(x):
    a = operator.concat([x[0]], [x[1]])
    operator.iconcat(a, [x[2] * x[3]])
    return (
        operator.neg(a[2]) * operator.countOf(a, 9.0)
        + operator.indexOf(a, a[1]) * a[2]
        + operator.length_hint(a) * operator.abs(x[4])
        + operator.is_not(a, x)
    )


def case_operator_functions():
    return dict(f=operator_functions, args=(vector(),))


def constant_fractions(x):
    return (
        x[0] * fractions.Fraction(1, 3)
        + fractions.Fraction(2, 7) * float(x[1])
        + float(x[2]) ** fractions.Fraction(1, 2)
        + float(decimal.Decimal("1.5")) * x[3]
    )


def case_constant_fractions():
    return dict(f=constant_fractions, args=(vector(),))


def reduce_of_compositions(x):
    fs = [
        functools.partial(operator.mul, x[0]),
        math.sin,
        x[1].__add__,
        lambda v: v * v,
        np.float64,
    ]
    return functools.reduce(lambda f, g: lambda v: g(f(v)), fs)(x[2])


def case_reduce_of_compositions():
    return dict(f=reduce_of_compositions, args=(vector(),))


def map_with_unbound_methods(x):
    rows = np.outer(x, x[:2])
    return (
        sum(map(np.ndarray.sum, rows**2))
        + sum(map(x.__getitem__, [0, 0, 1]))
        + sum(map(float.__abs__, x.tolist()))
        + sum(map(np.dot, rows, rows[::-1]))
        + x.item(3) * x.take(1)
    )


def case_map_with_unbound_methods():
    return dict(f=map_with_unbound_methods, args=(vector(),))


def case_sorted_ties_are_stable():
    return dict(
        f=lambda x: (
            sorted(x)[0]
            + 10 * sorted(x, reverse=True)[0]
            + 100 * max(x, key=abs)
            + 1000 * min(iter(x))
        ),
        args=([1.0, 1.0],),
        expect=([1111.0, 0.0],),
    )


def case_hypot_at_origin():
    return dict(
        f=lambda x: math.hypot(x[0], x[1]) + math.dist(x, [0, 0]) + abs(complex(*x)) + x[0],
        args=([0.0, 0.0],),
        expect=([1.0, 0.0],),
    )


def case_fsum_cancellation():
    return dict(
        f=lambda x: math.fsum(v for v in [1e100, x[0], -1e100, x[1] * x[0]]), args=([0.7, 1.3],)
    )


def case_steps_give_zero():
    return dict(
        f=lambda x: (
            math.floor(x)
            + round(x, 3)
            + int(x)
            + np.sign(x)
            + x // 0.3
            + math.trunc(x)
            + float(np.int32(x))
            + bool(x)
            + np.rint(x)
            + np.trunc(x)
        ),
        args=(1.7,),
        expect=(0.0,),
    )


def single(x):
    total = np.float32(0)
    for v in x:
        try:
            total += math.sin(v) * v**2 + max(v, 0.0)
        except ValueError:
            pass
    return total + sum(x.tolist()) * x[0].item()


def case_float32_through_python_numbers():
    return dict(f=single, args=(vector().astype(np.float32),), rtol=1e-3)


def spin(state):
    z = state["z"]
    for k in range(3):
        z = z * cmath.exp(1j * state["t"]) + z.conjugate() ** 2 / (k + 2)
    state["z"] = z
    return abs(z) + cmath.phase(z) + (z ** state["t"]).real + (2**z).imag


def case_python_complex_in_a_dict():
    return dict(f=spin, args=({"z": 0.3 + 0.4j, "t": 0.7},))


def variable_becomes_complex(x):
    z = 1
    for v in x:
        z = z * v + (1j * v if v < 0 else v)
    return abs(z)


def case_variable_becomes_complex():
    return dict(f=variable_becomes_complex, args=(vector(),))


def cmath_of_reals_and_ints(x):
    return (
        (
            cmath.exp(x[0]) * cmath.log(x[1], 2) * cmath.acos(x[3])
            + cmath.log(2, x[3])
            + cmath.rect(1, x[0])
            + cmath.rect(x[2], 1)
            + cmath.atanh(x[2])
            + cmath.phase(x[1])
        ).real
        + cmath.polar(x[1])[0]
        + cmath.asin(x[3]).imag
        + cmath.acosh(x[1]).real
    )


def case_cmath_of_reals_and_ints():
    return dict(f=cmath_of_reals_and_ints, args=(vector(),))


def power_of_negative_handled(x):
    b = float(x[1])
    return b**2.0 + b ** float(len(x)) + abs(b) ** float(x[0]) + (-b) ** 0.5


def case_power_of_negative_handled():
    return dict(f=power_of_negative_handled, args=(vector(),))


def case_returns_int_on_one_path():
    return dict(f=lambda x: 0 if x < 0 else x * x, args=(-1.0,), expect=(0.0,))


class Abstract(abc.ABC):
    @abc.abstractmethod
    def f(self, v): ...


class Concrete(Abstract, typing.Generic[typing.AnyStr]):
    def __init__(self, k):
        self.k = k

    def f(self, v):
        return self.k * v * v


def generic_alias_call(x):
    return (
        Concrete[str](x[0]).f(x[1]) + sum(list[float](x * x)) + collections.deque[float]([x[0]])[0]
    )


def case_generic_alias_call():
    return dict(f=generic_alias_call, args=(vector(),))


class TD(typing.TypedDict):
    a: float


Length = typing.NewType("Length", float)


def typed_dict_and_newtype(x):
    return TD(a=x[0] * x[1])["a"] * Length(x[2])


def case_typed_dict_and_newtype():
    return dict(f=typed_dict_and_newtype, args=(vector(),))

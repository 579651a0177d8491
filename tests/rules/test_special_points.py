"""Every elementwise rule against mpmath, where finite differences in 64 bits say nothing.

Each argument in turn goes through tails, huge and tiny magnitudes, whole numbers, and both sides of
the axes of the complex plane. A point counts if the library's value is right there, and the
function is smooth on each side on which it is defined. Beside a seed of 1, each mode gets the one
that a neighbour in a program would give it: a tangent of x, as after ``exp``, and a cotangent of
1 / y, as before ``log``.
"""

import cmath
import contextlib
import math
import operator
import re
from dataclasses import dataclass
from types import SimpleNamespace

import mpmath as mp
import numpy as np
import pytest
from references import ELEMENTARY, SPECIAL
from rule_checks import TARGET, load
from rule_examples import RULES, Example
from scipy import special

import adcompiler as ad
from adcompiler_rules.kinds import Elementwise
from adcompiler_rules.stdlib.math import standard_quantile

pytestmark = pytest.mark.filterwarnings("ignore")

# The first call of each function is on x, y, z and w in turn. These need other arguments, or more.
CALLS = """
x / y; 1 / x; x ** y; x ** -1; x ** -2.5; x ** 0.5; x ** 3; 2 ** x; np.power(x, -y); abs(x)
np.log(1 / (1 + np.exp(-x))); np.log((1 + np.exp(-x)) ** -1); np.log(np.reciprocal(np.cosh(x)))
np.sinc(x); np.i0(x); np.angle(x); math.dist((x, 0, y), (0, 0, 0))
math.log(x); math.log(x, y); cmath.log(x); cmath.log(x, y); math.hypot(x, y); standard_quantile(x)
"""
SPECIAL_CALLS = """
softplus(x); lambertw(x); lambertw(x, -1); fresnel(x)[0]; fresnel(x)[1]; expn(0, x); expn(2, x)
sici(x)[0]; sici(x)[1]; shichi(x)[0]; shichi(x)[1]; polygamma(1, x); zeta(x); zeta(1 + x, y)
ndtri_exp(-x); beta(x, y); beta(x, 3); beta(x, 0.5); binom(x, y); binom(x, 2); binom(2, x)
poch(x, y); poch(x, 2); poch(x, -2); betaln(x, y); betaln(x, 2)
pdtr(2, x); pdtrc(0, x); bdtr(1, 4, x); bdtrc(0, 4, x); nbdtr(2, 3, x); nbdtrc(0, 1, x)
gammainc(x, y); gammainc(1, x); gammainc(2, x); betainc(x, y, z); betainc(2, 1, x)
jv(1, x); jv(0.3, x); yv(0.3, x); yn(2, x); kn(2, x); jve(2, x); yve(0.3, x); iv(x, y); iv(1, x)
ive(x, y); ive(1, x); ive(2, x); hankel1(0.3, x); hankel2(0.3, x); hankel1e(0.3, x)
hankel2e(0.3, x); spherical_jn(0, x); spherical_jn(1, x); spherical_yn(1, x); spherical_in(2, x)
spherical_kn(1, x); airy(x)[0]; airy(x)[3]; airye(x)[0]; ellipj(x, y)[0]; ellipj(x, y)[2]
hyp0f1(1.5, x); hyp1f1(0.3, 2, x); hyperu(0.3, 1.4, x); hyp2f1(0.3, 0.5, 2.7, x)
eval_gegenbauer(3, 0.7, x); eval_legendre(3, x); eval_chebyt(3, x); eval_chebyu(3, x)
eval_chebyc(3, x); eval_chebys(3, x); eval_jacobi(3, 0.5, 1, x); eval_sh_legendre(3, x)
eval_sh_chebyt(3, x); eval_sh_chebyu(3, x); eval_sh_jacobi(3, 2.5, 1.5, x); eval_laguerre(3, x)
eval_genlaguerre(3, 0.5, x); eval_hermite(3, x); eval_hermitenorm(3, x)
lpmv(0, 3, x); lpmv(1, 3, x); lpmv(2, 3, x); lpmv(-2, 3, x); lpmv(4, 5, x); lpmv(2, 2.5, x)
"""
SLOW = r"special|c?math"
UNCHECKED = {
    "It is linear in each argument, between its jumps and kinks.": """add sub subtract mul multiply
        times neg negative pos positive mod remainder fmod copysign ldexp nextafter fma min max
        minimum maximum fmin fmax where select heaviside deg2rad rad2deg degrees radians radian
        float float16 float32 float64 longdouble complex complex64 complex128 clongdouble""",
    "It is the slope of tanh, and is checked as that.": "tanh_slope",
    "Its rule is made from that of the function it inverts, as that of gammaincinv is.": """
        gammainccinv chdtri chdtriv gdtria gdtrib gdtrix pdtri chndtrix betainccinv btdtria btdtrib
        bdtri nbdtri fdtri stdtrit""",
    "mpmath lacks it, and a quadrature to so many digits takes minutes.": """
        owens_t chndtr wright_bessel""",
}

LEFT_OUT = {
    r"fresnel\(x\)\[1": [400, -400, 1e9],  # The rounding of the phase is all that is left.
    r"lpmv\(1": [1e-9, -1e-9, 1e-30, -1e-30],  # SciPy rounds the next degree to zero.
    "voigt_profile": [-1e-9],  # A negative width
    r"betainc\w*\(x": [0],  # A shape of zero has a slope, but its second derivative cancels.
    # mpmath takes minutes.
    r"ive?\(x": [-30, -400],
    r"\.ke[ri]": [400, 1e9],
}

ORDINARY = dict(x=0.63, y=0.27, z=0.41, w=0.85)


def signed(*sizes):
    return [*sizes, *[-x for x in sizes]]


POINTS = [0.0, *signed(1e-9, 0.5, 1.0, 2.0, 3.0, 30.0, 400.0)]
POINTS += [
    z
    for x in (0.5, 2.0, -2.0)
    for zero in signed(0.0)
    for z in (complex(x, zero), complex(zero, x))
]
# Those for a function of one variable, and for one that mpmath computes quickly.
FURTHER_POINTS = [*signed(1e-30, 0.02, 1 - 1e-9), 1e9, 30 + 0j, -400j]
FURTHEST_POINTS = [*signed(1e-200, 1e200, 1e200 + 0j), -1e9, 1e200j]
TOLERANCE = 1e-9
EPS = np.finfo(float).eps

LIBRARIES = dict(np=np, math=math, cmath=cmath, operator=operator, special=special)
NAMESPACE = LIBRARIES | dict(standard_quantile=standard_quantile)
REFERENCES = ELEMENTARY | dict.fromkeys(LIBRARIES, SimpleNamespace(**ELEMENTARY, **SPECIAL))


# The calls


def example(text):
    return Example(text, "", ORDINARY, NAMESPACE, frozenset())


def split(text):
    return [call.strip() for call in re.split(r"[;\n]", text) if call.strip()]


def is_special(example):
    return not SPECIAL.keys().isdisjoint(re.findall(r"\w+", example.text))


def examples():
    calls = [f"special.{x}" for x in split(SPECIAL_CALLS) if hasattr(special, x.split("(")[0])]
    found = list(map(example, split(CALLS) + calls))
    named = {f for x in found if x.text.count("(") == 1 for f in x.functions}
    for prefix, library in LIBRARIES.items():
        for name in ELEMENTARY | SPECIAL:
            rule = RULES.get(function := getattr(library, name, None))
            if isinstance(rule, Elementwise) and function not in named:
                named.add(function)
                found.append(example(f"{prefix}.{name}({', '.join('xyzw'[: len(rule.partials)])})"))
    return found


EXAMPLES = examples()


def test_every_elementwise_rule_has_a_reference_or_a_reason():
    checked = {f for x in EXAMPLES for f in x.functions} | {abs}
    excused = " ".join(UNCHECKED.values()).split()
    sloped = [
        f for f, rule in RULES.items() if isinstance(rule, Elementwise) and any(rule.partials)
    ]
    assert [f for f in sloped if f not in checked and f.__name__ not in excused] == []


# The reference


def exact(x):
    """mpmath has no signed zero, so one in a complex number becomes a nudge off the axis."""
    if not isinstance(x, complex):
        return mp.mpf(x)
    return mp.mpc(*[part or math.copysign(1e-45, part) * abs(x) for part in (x.real, x.imag)])


@dataclass
class Jet:
    """Derivatives along a line. At the end of a domain there is only the first."""

    first: object
    second: object = None
    error: object = 0  # Of the first


def chords(f, step, precisions):
    """The slopes to each side on which ``f`` is defined, with as many digits as they need."""
    for digits in precisions:
        with mp.workdps(digits):
            y, moved = f(0), {h: f(h) for h in (step, -step)}
            rises = {h: value - y for h, value in moved.items() if value is not None}
            if all(abs(rise) > abs(y) * mp.mpf(10) ** (35 - digits) for rise in rises.values()):
                break
    else:  # It is flat, or too nearly so to tell.
        return {}
    with mp.workdps(digits):
        for h in list(rises)[: len(rises) == 1 or y == 0]:  # An odd function hides a cusp.
            rises[2 * h] = f(2 * h) - y
        return {h: rise / h for h, rise in rises.items()}


def jet(f, step, precisions):
    """Of a function of one real number at 0, or None unless it is smooth there."""
    slopes = chords(f, step, precisions)
    with mp.workdps(precisions[-1]):
        spread = max((abs(a - b) for a in slopes.values() for b in slopes.values()), default=0)
        if not slopes or spread > 1e-9 * max(1, *map(abs, slopes.values())):
            return None
        if step in slopes and -step in slopes:
            right, left = slopes[step], slopes[-step]
            return Jet((right + left) / 2, (right - left) / step)
        return Jet(next(iter(slopes.values())), error=10 * spread)


def reference(example, args, place, direction, value):
    """None where the library's value is not accurate: there its slope need not be."""
    code, x = compile(example.text, "", "eval"), args[place]

    def f(t):
        moved = [exact(arg) + t * direction * (k == place) for k, arg in enumerate(args)]
        try:
            y = eval(code, REFERENCES | dict(zip(example.names, moved, strict=True)))
        except (ArithmeticError, TypeError, ValueError, mp.libmp.NoConvergence):
            return None
        is_outside = not mp.isfinite(y) or (not np.iscomplexobj(value) and mp.im(y) != 0)
        return None if is_outside else y

    with mp.workdps(60):
        if (y := f(0)) is None or abs(y - value) > 1e-11 * abs(y):
            return None
    precisions = (70, 140) if is_special(example) else (70, 300, 700)
    more = 2 * abs(round(math.log10(abs(x)))) if 1e-99 < abs(x) < 1e99 else 0
    return jet(f, mp.mpf(1e-20) * (min(abs(x), 1) or 1), [n + more for n in precisions])


# The check


def is_normal(x):
    return x == 0 or 1e-300 < abs(x) < 1e300


def first_order_faults(f, args, place, direction, expected):
    x, y = args[place], f(*args)

    def forward(seed):
        tangents = [type(x)(seed * direction) if k == place else None for k in range(len(args))]
        return ad.jvp(f, args, tuple(tangents), target=TARGET)[1]

    def reverse(seed):
        pullback = ad.vjp(f, *args, target=TARGET)[1]
        units = (1, 1j) if np.iscomplexobj(y) else (1,)
        parts = [pullback(np.ones_like(y) * seed * unit)[place] for unit in units]
        return complex(*[part.real if direction == 1 else part.imag for part in parts])

    size = abs(x) or 1
    allowed = TOLERANCE * abs(expected.first) + expected.error + rounding(x, expected)
    if isinstance(x, complex) or x in range(-3, 4):  # Here the slope may be exactly zero.
        allowed += mp.mpf(1e-35) / size
    for mode, seed in (forward, 1), (reverse, 1), (forward, size), (reverse, 1 / (abs(y) or 1)):
        if is_normal(seed) and is_normal(wanted := expected.first * seed):
            if not abs((got := mode(seed)) - wanted) <= allowed * seed:
                yield f"{mode.__name__} of {seed:.3g} at {args}: {got}, not {mp.nstr(wanted, 12)}"


def rounding(x, expected):
    """What some roundings of the argument would do to the slope."""
    return 100 * EPS * abs(x) * abs(expected.second or 0)


def second_order_faults(slope, args, place, expected):
    """The second derivative is that of a rounded slope, so it is judged on that scale too."""
    size, wanted = max(abs(args[place]), 1), expected.second
    if wanted is None or not (is_normal(wanted) and is_normal(expected.first)):
        return
    tangents = tuple(1.0 if k == place else None for k in range(len(args)))
    got = ad.jvp(slope, args, tangents, target=TARGET)[1]
    scale = abs(wanted) + abs(expected.first) / size + 1e-6 * (size <= 3)
    share = 100 * TOLERANCE + rounding(args[place], expected) / (abs(expected.first) or 1)
    if not abs(got - wanted) <= share * scale:
        yield f"second order at {args}: {got}, not {mp.nstr(wanted, 12)}"


def points(example, place):
    left_out = [x for key, xs in LEFT_OUT.items() if re.search(key, example.text) for x in xs]
    chosen = [ORDINARY[example.names[place]], *POINTS]
    chosen += FURTHER_POINTS * (len(example.names) == 1 or not is_special(example))
    for point in chosen + FURTHEST_POINTS * (not is_special(example)):
        if point not in left_out:
            yield tuple(point if k == place else arg for k, arg in enumerate(example.args))


def value_at(f, args):
    try:
        value = f(*args)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return value if np.isfinite(value) and is_normal(value) else None


@pytest.mark.parametrize(
    "example",
    [pytest.param(x, marks=[pytest.mark.slow] * bool(re.match(SLOW, x.text))) for x in EXAMPLES],
    ids=str,
)
def test_rule_at_special_points(example, tmp_path):
    f, faults = load(example, tmp_path).f, []
    for place in range(len(example.names)):
        slope, count = ad.grad(f, place, target=TARGET), 0
        for args in points(example, place):
            x, value = args[place], value_at(f, args)
            direction = 1j if x.imag else 1
            if value is None or not (expected := reference(example, args, place, direction, value)):
                continue
            count += 1
            # The generic test knows which rules may decline complex numbers.
            with contextlib.suppress(*[ad.CompileError] * isinstance(x, complex)):
                faults += first_order_faults(f, args, place, direction, expected)
            if not np.iscomplexobj(x + value) and (x == 0 or 1e-99 < abs(x) < 1e99):
                faults += second_order_faults(slope, args, place, expected)
        assert count >= 3, "the reference is not of this function"
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("exponent", [3, 0, -2])
@pytest.mark.parametrize("kind", [float, np.float64, np.float32, np.array, int, np.int64, np.int8])
def test_a_power_of_numbers_with_every_kind_of_exponent(kind, exponent):
    def f(x, n):
        return x**n + np.array(x) ** n

    gradient = ad.grad(f)
    assert gradient(1.5, kind(exponent)) == pytest.approx(2 * exponent * 1.5 ** (exponent - 1))

"""Ufuncs, operators, and the functions of ``math`` and ``cmath``."""

import builtins
import cmath
import math
import operator

import numpy as np

from adcompiler_rules.primitives import select, times

NAMESPACE = dict(select=select, times=times)
DEFAULTS_FOR = {"np": np, "math": math, "cmath": cmath, "operator": operator, "": builtins}

EXAMPLES = """
np.arccosh(1 + x); math.acosh(1 + s); np.absolute(v); np.fabs(v); abs(-s); abs(v); np.arcsinh(v)
np.copysign(v, w); np.arctan2(v, w); np.remainder(v, 0.3 * w); np.fmod(v, 0.3 * w); np.cbrt(v)
np.power(x, y); np.power(v, 3); np.power(v, i); np.power(2, v); v ** 2; s ** n; 10 ** s; x ** -0.5
x + s; x - y; x * i[:3]; x / y; n / x; x % y; x // y; -v; +v; s * t; s / t; v * (w > 0)
np.ldexp(v, i); math.ldexp(s, n); np.heaviside(i, v); np.nextafter(v, w); np.sinc(v)
np.where(v > 0, A, s); np.where(i, v, w); select(s > t, s, t); select(s < t, s, t); times(x, y)
min(s, t); min(t, s); max(s, t); max(t, s); pow(s, t); divmod(s, t); np.divmod(x, y); round(s, 1)
complex(s); complex(s, t); math.log(s); math.log(s, t); cmath.log(s); cmath.log(s, t)
math.gamma(-3 * s); math.lgamma(s); math.lgamma(40 * s); cmath.acosh(1 + s); cmath.polar(s)
math.modf(3 * s); math.frexp(3 * s); np.modf(3 * v); np.frexp(3 * v); math.hypot(s, -t, r)
math.fsum(v); math.fsum([s, t, 1.0]); math.prod(v); math.prod((s, t), start=r); math.dist(v, w)
np.conjugate(v); np.real(v); np.imag(v); np.angle(v); np.angle(v + 1j * w, deg=True)
np.clip(v, -s, s); np.clip(A, v, None); np.clip(t, 0.0, s); np.clip(v, max=t); v.clip(min=0)
np.clip(v, -s, s, out=w * 1); np.dot(A, v, out=u * 1)
np.select([v > 0.8, v > 0], [w, A], s); np.nan_to_num(np.where(i, v, np.nan), nan=s)
np.unwrap(5 * A); np.unwrap(3 * A, axis=0, period=2 * s)
np.sinc(x / 40); np.longdouble(s); np.clongdouble(s)
v / (i + 1); v.real; v.imag; v.conj(); v.conjugate(); (s + 1j * t).conjugate()
np.float16(s); np.float32(s); np.complex64(s)
math.sumprod(v, w); math.sumprod([s, t], (r, 2)); np.log(np.i0(30 * v))
"""

NEEDS = {"python>=3.12": "sumprod", "numpy>=2.1": r"np\.clip\(v, max"}

EXCEPTIONS = {
    "real": r"clip\(|imum\.|np\.fm(ax|in)|math\.dist",
    "repetitive": r"(?<!hypot)(?<!divide)\.(outer|reduce|reduceat|accumulate|at)\b",
    "narrowing": r"^np\.(float16|float32|complex64)\(",
}

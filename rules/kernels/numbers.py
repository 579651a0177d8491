"""Functions of ``math`` and ``cmath``."""

import cmath
import math
from typing import Any

from adcompiler_rules.polyfills import Use, polyfill


@polyfill(math.isclose, use=Use.KERNEL_IN_LOOP)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if not (rel_tol >= 0 and abs_tol >= 0 and math.isfinite(a - b)):
        raise ValueError
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@polyfill(cmath.phase, use=Use.KERNEL_IN_LOOP)
def phase(z: Any, /) -> Any:
    return math.atan2(z.imag, z.real)


@polyfill(cmath.rect, use=Use.KERNEL_IN_LOOP)
def rect(r: Any, phi: Any, /) -> Any:
    if not math.isfinite(r * phi):
        raise ValueError
    return complex(r * math.cos(phi), r * math.sin(phi))

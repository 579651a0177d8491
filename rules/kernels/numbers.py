"""Functions of ``math`` and ``cmath``."""

import cmath
import math
from typing import Any

from adcompiler_rules.kernels import defines


@defines(math.isclose, only_in_loops=True)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if not (rel_tol >= 0 and abs_tol >= 0 and math.isfinite(a - b)):
        raise ValueError
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@defines(cmath.phase, only_in_loops=True)
def phase(z: Any, /) -> Any:
    return math.atan2(z.imag, z.real)


@defines(cmath.rect, only_in_loops=True)
def rect(r: Any, phi: Any, /) -> Any:
    if not math.isfinite(r * phi):
        raise ValueError
    return complex(r * math.cos(phi), r * math.sin(phi))

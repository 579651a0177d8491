"""Eigenvalues and roots, which NumPy makes real or complex according to their values.

They have no type. But their parts and magnitudes do, and are the same either way.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from adcompiler.ir.nodes import Const
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Compound, Value
from adcompiler_rules.primitives import real_if

_BLIND_TO_DTYPE = abs, operator.abs, len, np.absolute, np.real, np.imag
_ATTRIBUTES = [(Const(name),) for name in ("real", "imag", "shape", "size")]


class Spectrum(Compound):
    """A complex array, which in a plain call may have been real."""


@intrinsic(real_if)
def _real_if(context: Context, condition: Value, z: Value) -> Value:
    if isinstance(condition, Const):
        return context.apply(np.real, z) if condition.value else z
    return Spectrum((z,))


def item(context: Context, spectrum: Spectrum, key: Value) -> Value:
    return Spectrum((context.apply(operator.getitem, *spectrum.parts, key),))


def unwrapped(function: Any, args: tuple[Value, ...]) -> tuple[Value, ...]:
    """The arguments, with the complex array for a spectrum if the function cannot tell."""
    if not (args and isinstance(args[0], Spectrum)):
        return args
    is_blind = len(args) == 1 and any(function is x for x in _BLIND_TO_DTYPE)
    is_blind |= function is getattr and args[1:] in _ATTRIBUTES
    return (*args[0].parts, *args[1:]) if is_blind else args

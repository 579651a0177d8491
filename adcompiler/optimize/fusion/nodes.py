"""The operations that exist only in kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.nodes import Op


class NoKernelError(Exception):
    """The code has no form as a kernel, and stays as whole-array operations."""


@dataclass(eq=False)
class AxisLoop(ops.Loop):
    """A loop over one axis of an array operation, from 0 in steps of 1.

    Unless ``serial``, its iterations are independent apart from the sums that ``Fold`` makes.
    Merging may tie them together again, so only ``independence.py`` has the last word.
    """

    serial: bool = False
    is_independent: bool = False


class Fold(ops.Map):
    """``total, term -> total + term``, in a sum whose order is free."""


class Guard(Op):
    """``condition ->``. If it is false the kernel deoptimizes, and its work is discarded."""

    @property
    def has_effect(self) -> bool:
        return True


class DeferredGuard(Guard):
    """A guard that protects no memory access, so that it can wait until its block ends."""


@dataclass(eq=False)
class Fill(Op):
    """``out, operands... -> scalars...``: a routine that updates ``out`` in place."""

    function: Callable[..., Any]
    writes = True


class Carve(Op):
    """``buffer, start, shape -> array``: part of a flat buffer, which no other live array uses."""

    total = True

"""The ``"numpy"`` target for code that calls one of the user's ``numba.njit`` functions.

Such a function was written for native code, and its derivative would cost hundreds of calls as
Python. So the runs of operations that hold a part of it become kernels, as on ``"numba"``. The code
around them stays NumPy's, and takes no time to compile.
"""

from __future__ import annotations

from collections.abc import Sequence

from adcompiler.ir import ops
from adcompiler.ir.jitted import any_jitted, is_jitted
from adcompiler.ir.nodes import Block, Function, Op
from adcompiler.targets import native
from adcompiler.targets.native.regions import Planner
from adcompiler.targets.native.sharing import Sharing
from adcompiler.targets.python.writer import Style, Writer

writer = native.writer


class JittedPlanner(Planner):
    def __init__(self, function: Function, sharing: Sharing, is_part: bool) -> None:
        super().__init__(function, sharing, is_part)
        # A loop of Python's that merely stands beside such a call is no part of its kernel.
        loops = [op for op in function.body.ops if isinstance(op, ops.Loop)]
        self.eligibility.reject({op for op in loops if _is_pythons(op)})

    def _pays(self, run: list[Op]) -> bool:
        return any_jitted(Block(ops=run).walk()) and super()._pays(run)


def _is_pythons(loop: ops.Loop) -> bool:
    """One with no arithmetic may just fill a tape for the kernel."""
    held = list(loop.body.walk())
    return any(isinstance(op, ops.Map) and op.origin for op in held) and not any_jitted(held)


def define(into: Writer, functions: Sequence[Function], style: Style) -> list[str]:
    names = native.define(into, functions, style, JittedPlanner)
    into.interpreted = [(origin, why) for origin, why in into.interpreted if is_jitted(origin)]
    return names

"""For diagnostics: which of the user's operations the native target leaves in Python, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from adcompiler.errors import Origin
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Op
from adcompiler.ir.types import Numeric
from adcompiler.optimize.fusion.expansion import always_raises
from adcompiler.targets.native.regions import Planner, Region

_BOUNDARY = ops.Fetch, ops.Pack, ops.Bind


def obstacles(planner: Planner, regions: Sequence[Region]) -> list[tuple[Origin, str]]:
    """Each such operation's origin, with the reason."""
    covered = {op for region in regions for op in region.ops}

    def called_back(op: Op) -> Iterator[tuple[Origin, str]]:
        for x in planner.eligibility.expanded([op], False, defined=False):
            if x.origin is not None and planner.eligibility.is_called_back(x):
                yield x.origin, f"{_why_operation_stays(x)}, and native code calls it"

    def visit(block: Block) -> Iterator[tuple[Origin, str]]:
        for op in block.ops:
            if op in covered:
                yield from called_back(op)
            if op in covered or isinstance(op, _BOUNDARY):
                continue
            inner = [x for arm in op.blocks if not always_raises(arm) for x in visit(arm)]
            yield from inner
            if op.origin is None:
                continue
            if isinstance(op, ops.Loop):
                yield op.origin, _why_loop_stays(op, inner)
            elif op in planner.layout_makers:
                yield op.origin, "its result may not be in C order, and later code could tell"
            elif op in planner.eligibility.rejected:
                yield op.origin, "it uses a list that Python code uses too"
            elif not (op.blocks or planner.eligibility.is_native(op)):
                yield op.origin, _why_operation_stays(op)

    return list(visit(planner.function.body))


def _why_loop_stays(loop: ops.Loop, inner: Sequence[tuple[Origin, str]]) -> str:
    if not inner:
        return "the loop is too large for one kernel, or needs memory in a form that kernels lack"
    origin, reason = inner[0]
    return f"the loop holds line {origin.position.line}" if origin != loop.origin else reason


def _why_operation_stays(op: Op) -> str:
    function = getattr(op, "function", None)
    name = getattr(function, "__name__", None) or f"this {type(op).__name__.lower()}"
    name += " in its derivative" if op.derivative else ""
    types = ", ".join(str(x.type) for x in op.args if isinstance(x.type, Numeric))
    return f"{name} is left to Python and NumPy" + (f" for ({types})" if types else "")

"""Give ``det`` its second derivative where the matrix is singular, or nearly so.

The rule multiplies the determinant by the inverse, and the derivative of that product cancels. So
where a second derivative may follow, such a matrix gets a Taylor polynomial in the rule's place.
``slogdet`` has no derivative at a singular matrix, and is refused there.
"""

from __future__ import annotations

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand
from adcompiler.specialize.numpy.library import emit_refusal
from adcompiler.transform import calculus
from adcompiler.transform.singular.editing import Insertions, differentiate_as, only_if
from adcompiler.transform.singular.spectra import require_order
from adcompiler_rules.numpy import determinants


def is_determinant(op: ops.Call, twice: bool) -> bool:
    return not op.derivative and op.function in (np.linalg.slogdet, *[np.linalg.det] * twice)


def treat_determinant(op: ops.Call, new: Insertions) -> None:
    (_expand if op.function is np.linalg.det else _require_regular)(op, new)
    op.derivative = True  # An outer derivative need not do so again.


def _require_regular(op: ops.Call, new: Insertions) -> None:
    builder = new.after(op)
    with only_if(builder, calculus.apply(builder, determinants.has_zero, op.results[0])):
        cause = "the matrix is singular, so the logarithm of its determinant has no derivative"
        emit_refusal(builder, cause, "use np.linalg.det, or move away from this point")


def _expand(op: ops.Call, new: Insertions) -> None:
    builder, (a,) = new.after(op), op.args
    value = builder.value(held := ops.Detach([op.result]), op.result.type)
    suspect = calculus.apply(builder, determinants.may_be_singular, a, value)

    def expansion() -> Operand:
        require_order(builder, a, Const(2), "the matrix is singular, or nearly so")
        return calculus.apply(builder, determinants.expansion, a)

    differentiate_as(
        builder,
        op,
        suspect,
        lambda: (calculus.apply(builder, determinants.is_singular, a), expansion),
    )
    held.args = list(op.results)  # The old result now belongs to the branch.

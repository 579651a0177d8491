"""Give ``det`` its second derivative where the matrix is singular, or nearly so.

The rule multiplies the determinant by the inverse, and the derivative of that product cancels. So
where a second derivative may follow, such a matrix gets a Taylor polynomial in the rule's place.
"""

from __future__ import annotations

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Operand
from adcompiler.transform import calculus
from adcompiler.transform.editing import Insertions, differentiate_as
from adcompiler.transform.spectra import require_order
from adcompiler_rules.numpy import determinants


def treat_determinant(op: ops.Call, new: Insertions) -> None:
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

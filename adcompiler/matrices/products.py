"""Products with a Hessian: the tangent of a gradient, without the gradient itself."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from adcompiler import nans
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function
from adcompiler.objects.structures import float_leaves, is_float_leaf
from adcompiler.runtime import dispatch
from adcompiler.runtime.typed import Args, Compiled, Task, TypedJvp
from adcompiler.targets.tracebacks import attribute
from adcompiler.transform.singular.guards import UNGUARDED
from adcompiler_rules import floating_errors
from adcompiler_rules.primitives import has_nan

# By gradient, the code that served the last call, if its guards alone can tell that it fits.
_last: WeakKeyDictionary[Any, Compiled] = WeakKeyDictionary()


class TypedProduct(TypedJvp):
    """As in ``grad``, a NaN shows where a zero should have won over an infinite slope.

    So if the call can be made again, its products need no guards.
    """

    summary = "Hessian-vector product"
    gives_value = False
    is_optimistic = False

    def linearized(self, wanted: list[bool]) -> Function:
        typed = self.specialization
        # The function's own code could turn the NaN of an inner derivative into a number.
        levels = sum(isinstance(op, ops.Differentiate) for op in self.function.body.walk())
        is_repeatable = not (typed.has_effects or typed.stores)
        self.is_optimistic = self.task.target != "cupy" and levels == 1 and is_repeatable
        derived = super().linearized(wanted)
        for op in derived.body.walk() if self.is_optimistic else ():
            if isinstance(op, (ops.Map, ops.Call)) and op.derivative:
                op.function = UNGUARDED.get(op.function, op.function)
        if self.is_optimistic:
            self.summary += ", for calls that give no NaN,"
        return derived


def task_for(target: str) -> Task:
    return Task(TypedProduct, (0,), target)


def quick_product(gradient: Any, args: Args, direction: Any) -> Any:
    """The tangent of ``gradient`` in its first argument, or None if it needs ``jvp``."""
    if direction is None or nans.is_debugging() or floating_errors.are_heard():
        return None
    compiled: Compiled | None = _last.get(gradient)
    if compiled is None or (leaves := compiled.match(gradient, args, {})) is None:
        task = task_for(gradient.target)
        compiled, leaves = dispatch.typed(task, gradient, args, {})
        if compiled is not None and not compiled.writes:
            _last[gradient] = compiled
    if not isinstance(compiled, TypedProduct):
        return None
    try:
        _, product = compiled.run(args, leaves, {0: direction})
    except Exception as error:
        if compiled.specialization.gives_up(error):
            return None
        attribute(error)
        raise
    leaves = (product,) if is_float_leaf(product) else (*(x for _, x in float_leaves(product)),)
    return None if compiled.is_optimistic and has_nan(*leaves) else product

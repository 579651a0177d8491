"""Lower calls: each runs where its function can, on operands that have been brought there."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Op, Operand, Var, variables
from adcompiler.ir.templates import HOLE, Template, leaves, map_leaves
from adcompiler.ir.types import (
    INT,
    Array,
    Numeric,
    Opaque,
    Scalar,
    dtype_of,
    is_unranked,
    rank_of,
)
from adcompiler.targets.device import library, routines
from adcompiler.targets.device.library import Host, LackingError
from adcompiler.targets.device.placement import (
    Place,
    Placement,
    is_python_number,
)
from adcompiler.targets.device.transfers import call
from adcompiler_rules.primitives import instance, matmul_times

# CuPy is sure to give these NumPy's dtype. A kernel would refuse a result that had another.
_TRUSTED = {np.cumsum, np.cumprod, np.diagonal, np.tril, np.triu, np.real, np.imag, np.eye}
_TRUSTED |= {np.linalg.inv, np.linalg.solve, np.linalg.cholesky, matmul_times}


class CallLowering:
    """``builder`` appends in the place of the operation at hand, and ``constants`` at the start."""

    def __init__(self, function: Function, placement: Placement) -> None:
        self.placement, self.aliases = placement, Aliases(function)
        self.builder, self._constants = Builder(), Builder()

    def _call(self, op: Op, function: Callable[..., Any], *args: Any) -> Var:
        return call(self.builder, op.result.type, function, *args)

    def _on_device(self, value: Operand, dtype: np.dtype[Any] | None = None) -> Operand:
        dtype = dtype or dtype_of(value.type)
        if self.placement[value] is Place.DEVICE and dtype == dtype_of(value.type):
            return value
        type_ = Array(dtype, 0) if isinstance(value.type, Scalar) else value.type
        return call(self.builder, type_, routines.on_device, value, dtype.type)

    def _on_host(self, value: Operand) -> Operand:
        if not isinstance(value.type, Scalar) or self.placement.is_host(value):
            return value
        return call(self.builder, value.type, routines.on_host, value)

    def _library_call(self, op: ops.Call) -> Op | Var | None:
        if isinstance(op, (ops.Reduce, ops.Contract, ops.Concatenate)):
            return self._normal_call(op)
        if op.function is isinstance and is_unranked(op.args[0].type):
            op.function = routines.has_axes
            return op
        if library.is_outside(op):
            is_text = not op.results or isinstance(op.results[0].type, Opaque)
            if isinstance(op, ops.Draw) or (is_text and _shows_numbers(op.function)):
                op.args = list(map(self._on_host, op.args))
            if isinstance(op, ops.Draw) and not self.placement.given.issuperset(
                x for x in variables(op.args) if isinstance(x.type, Array)
            ):
                raise LackingError("a NumPy generator cannot read an array on the device")
            if isinstance(op, (ops.Draw, ops.Enter)):
                op.function = Host(op.function)
            self._converted(op, uploads=True)
            return None
        if not library.is_array_function(op.function):
            return op
        if op.function is np.linalg.solve and any(rank_of(x.type) > 2 for x in op.args):
            return self._call(op, routines.solve_stacks, *op.args)
        if library.name_of(op.function) == "scipy.linalg.solve_triangular":
            # CuPy would cast the right-hand side down to the dtype of the matrix.
            op.args[0] = self._on_device(op.args[0], dtype_of(op.result.type))
        on_host = self.placement.is_host(*op.args)
        if on_host and all(isinstance(x.type, Scalar) for x in op.results):
            op.function = Host(op.function)
            return op
        try:
            library.require(op.function)
            arguments = library.arguments_for(op.function, *op.arguments(op.args))
        except LackingError:
            if not on_host:
                raise
            op.function = Host(op.function)  # It makes a constant, which is then uploaded.
            self._converted(op, uploads=True)
            return None
        values = [(x.keyword, self._argument(x.template, x.is_data)) for x in arguments]
        positional = tuple(value for key, value in values if key is None)
        filled(op, positional, {key: value for key, value in values if key is not None})
        self._converted(op, uploads=False)
        return None

    def _normal_call(self, op: ops.Call) -> Op | Var:
        ranks = [] if is_unranked(*(x.type for x in op.args)) else [x.type for x in op.args]
        if isinstance(op, ops.Reduce) and op.derivative and op.function is np.sum:
            if isinstance(op.result.type, Array):
                template = np.sum, np.sum, HOLE
                staged = ops.Call(op.args, routines.in_stages, template, op.keywords)
                return self.builder.value(staged, op.result.type)
        if op.function is np.matmul and ranks and all(getattr(x, "rank", 3) <= 2 for x in ranks):
            # The operator goes through a wrapper in Python, which costs more than a launch.
            return self._call(op, np.dot, *op.args)
        return op

    def _argument(self, value: Template, is_data: bool) -> Template:
        if not is_data or value is None or isinstance(value, (str, bool)):
            return map_leaves(value, lambda x: self._on_host(x) if isinstance(x, Var) else x)
        if isinstance(value, (Var, Const)) and isinstance(value.type, Numeric):
            return self._on_device(value)
        if any(isinstance(leaf, Var) for leaf in leaves(value)):
            return value
        value = map_leaves(value, lambda x: x.value if isinstance(x, Const) else x)
        if np.isscalar(value):
            return self._on_device(Const(value))
        upload = ops.Call([], np.array, (value,))
        return self._constants.value(upload, Array(np.array(value).dtype, np.ndim(value)))

    def _may_be_written(self, array: Var) -> bool:
        return self.aliases.is_written(array) or self.aliases.is_outgoing(array)

    def _converted(self, op: ops.Call, uploads: bool) -> None:
        """Emit the call, and give each result the place, dtype and layout of its type."""
        self.builder.block.ops.append(op)
        for place, result in enumerate(op.results):
            convert: Any = None
            more: tuple[Any, ...] = ()
            if isinstance(result.type, Array) and uploads:
                convert = np.asarray
            elif isinstance(op, ops.Scan) and self._may_be_written(result):
                convert = np.ascontiguousarray
            elif is_python_number(result) and not uploads:
                convert = type(dtype_of(result.type).type(0).item())
            elif isinstance(result.type, Numeric) and not uploads and not _is_trusted(op):
                convert, more = routines.on_device, (result.type.dtype.type,)
            if convert is not None:
                op.results[place] = raw = Var(result.type, None, op)
                self.builder.emit(conversion := ops.Call([raw], convert, (HOLE, *more)))
                conversion.results, result.op = [result], conversion


def _is_trusted(op: ops.Call) -> bool:
    counts = op.function is np.arange and all(x.type == INT for x in op.args)
    return counts or op.function in _TRUSTED


def filled(op: ops.Call, positional: tuple[Any, ...], keywords: dict[str, Any]) -> ops.Call:
    """Give the call these arguments, whose leaves are operands or constants."""
    op.args = [x for x in leaves((positional, keywords)) if isinstance(x, Operand)]
    op.positional, op.keywords = map_leaves(
        (positional, keywords), lambda x: HOLE if isinstance(x, Operand) else x
    )
    return op


def _shows_numbers(function: Any) -> bool:
    """Whether it makes text or an exception, as opposed to keeping what it is given."""
    return function not in (setattr, operator.setitem, object.__setattr__, instance)

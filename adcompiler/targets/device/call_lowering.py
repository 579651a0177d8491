"""Lower calls: each runs where its function can, on operands that have been brought there."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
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
from adcompiler.targets.device import library, matrices, routines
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
            return self._call(op, matrices.solve_stacks, *op.args)
        if is_triangular := library.name_of(op.function) == "scipy.linalg.solve_triangular":
            # CuPy would cast the right-hand side down to the dtype of the matrix.
            op.args[0] = self._on_device(op.args[0], dtype_of(op.result.type))
        on_host = self.placement.is_host(*op.args)
        if on_host and all(isinstance(x.type, Scalar) for x in op.results):
            op.function = Host(op.function)
            return op
        if on_host and library.name_of(op.function).startswith("scipy."):
            # CuPy would design a filter or a window in many small steps, and round otherwise.
            self._made_on_host(op)
            return None
        try:
            library.require(op.function)
            arguments = library.arguments_for(op.function, *op.arguments(op.args))
        except LackingError:
            if not on_host:
                raise
            self._made_on_host(op)
            return None
        values = [(x.keyword, self._argument(x)) for x in arguments]
        positional = tuple(value for key, value in values if key is None)
        filled(op, positional, {key: value for key, value in values if key is not None})
        self._converted(op, uploads=False)
        if is_triangular:
            op.function, op.positional = matrices.solve_triangular, (op.function, *op.positional)
        return None

    def _made_on_host(self, op: ops.Call) -> None:
        op.function = Host(op.function)
        self._converted(op, uploads=True)

    def _normal_call(self, op: ops.Call) -> Op | Var:
        ranks = [] if is_unranked(*(x.type for x in op.args)) else [x.type for x in op.args]
        if isinstance(op, ops.Reduce) and ranks and _needs_stages(op):
            template = op.function, op.function, HOLE
            staged = ops.Call(op.args, routines.in_stages, template, op.keywords)
            return self.builder.value(staged, op.result.type)
        if op.function is np.matmul and ranks and all(getattr(x, "rank", 3) <= 2 for x in ranks):
            # The operator goes through a wrapper in Python, which costs more than a launch.
            return self._call(op, np.dot, *op.args)
        return op

    def _argument(self, argument: library.Argument) -> Template:
        value = argument.template
        if argument.is_shape and isinstance(value, Var) and isinstance(value.type, Array):
            return call(self.builder, Opaque(list), routines.as_list, value)
        if not argument.is_data or value is None or isinstance(value, (str, bool)):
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
            type_ = result.type
            steps: list[tuple[Any, ...]] = []
            if uploads:
                steps += [(np.asarray,)] * isinstance(type_, Array)
            elif is_python_number(result):
                steps.append((type(dtype_of(type_).type(0).item()),))
            elif isinstance(type_, Numeric):
                steps += [(routines.on_device, type_.dtype.type)] * (not _is_trusted(op))
                if self._has_visible_layout(result) and not op.may_alias:
                    layout = _host_layout(op, array_type(result))
                    steps += [(layout,)] * (layout is not None)
            self._pass_through(op, place, steps)

    def _has_visible_layout(self, array: Var) -> bool:
        """It decides whether ``ravel`` gives a view, and so what a write to either one changes."""
        is_matrix = isinstance(array.type, Array) and not is_unranked(array.type)
        return is_matrix and rank_of(array.type) > 1 and self._may_be_written(array)

    def _pass_through(self, op: Op, place: int, steps: list[tuple[Any, ...]]) -> None:
        """Put a result of an emitted operation through functions, each with further arguments."""
        if steps:
            result = op.results[place]
            op.results[place] = value = Var(result.type, None, op)
            for function, *more in steps:
                value = call(self.builder, result.type, function, value, *more)
            assert value.op is not None
            value.op.results, result.op = [result], value.op


def _needs_stages(op: ops.Reduce) -> bool:
    """CuPy spreads a reduction over the device only for the last axes of a contiguous array."""
    array = array_type(op.args[0])
    return not (array.contiguous and len(op.axes) == array.rank) and array.rank > 0


def _host_layout(op: ops.Call, result: Array) -> Any:
    """SciPy's LAPACK gives matrices in Fortran order. Other functions give C order for C order."""
    if library.name_of(op.function).startswith("scipy.linalg.") and result.rank == 2:
        return np.asfortranarray
    in_order = all(x.type.contiguous for x in op.args if isinstance(x.type, Array))
    is_linalg = library.name_of(op.function).startswith("numpy.linalg.")
    return np.ascontiguousarray if in_order or is_linalg or result.contiguous else None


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

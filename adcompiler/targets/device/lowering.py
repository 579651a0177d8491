"""Rewrite each operation that CuPy would run otherwise than NumPy does."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcompiler.errors import CompileError
from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import (
    NONE,
    ZERO,
    Const,
    Function,
    Op,
    Operand,
    Undef,
    Var,
    producer,
    variables,
)
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import (
    INT,
    Array,
    Opaque,
    dtype_of,
    has_axes,
    has_kind,
    rank_of,
)
from adcompiler.targets.device import library, matrices, routines
from adcompiler.targets.device.call_lowering import CallLowering, filled
from adcompiler.targets.device.diagonals import as_range
from adcompiler.targets.device.kernels import InPlace, Launch
from adcompiler.targets.device.library import Host, LackingError
from adcompiler.targets.device.placement import (
    TRUTHS,
    Place,
    Placement,
    computes_on_host,
    is_python_number,
)
from adcompiler.targets.device.transfers import rebuilding
from adcompiler_rules.cupy.twins import device_path
from adcompiler_rules.primitives import matmul_times, select, times

_ON_EITHER: dict[Any, Any] = {select: routines.select, min: routines.smaller, max: routines.larger}
_KEEPS_OPERAND = select, min, max, operator.pos


class CopiedLoad(ops.Load):
    """An element that is copied out of its array."""


class Lowering(CallLowering):
    """With ``refuses_early``, what CuPy lacks is an error even on a path that may not be taken."""

    def __init__(self, function: Function, placement: Placement, refuses_early: bool) -> None:
        super().__init__(function, placement)
        self.function, self.refuses_early = function, refuses_early
        self.may_warn = False  # Whether NumPy does any of the derivative's arithmetic.
        self._users: dict[Var, list[Op | None]] = defaultdict(list)
        self._ends: dict[Op, int] = {}  # Where the block of each operation ends.
        for block in function.body.all_blocks():
            self._ends.update((op, self.aliases.end[block.ops[-1]]) for op in block.ops)
            for user, operands in [*((op, op.args) for op in block.ops), (None, block.results)]:
                for var in variables(operands):
                    self._users[var].append(user)

    def run(self) -> None:
        for builder, op in rebuilding(self.function):
            self.builder = builder
            try:
                replacement = self._lowered(op)
            except LackingError as error:
                self._refuse(op, str(error))
                continue
            if isinstance(replacement, Op):
                self.builder.block.ops.append(replacement)
                self._keep_layout(replacement)
            elif replacement is not None:
                assert replacement.op is not None
                replacement.op.results, op.result.op = op.results, replacement.op
        self.function.body.ops[:0] = self._constants.block.ops

    def _keep_layout(self, op: Op) -> None:
        if op.derivative or not isinstance(op, (ops.Map, Launch)):
            return
        for place, result in enumerate(op.results):
            if self._has_visible_layout(result) and not array_type(result).contiguous:
                models = [x for x in op.args if rank_of(x.type) == rank_of(result.type)]
                self._pass_through(op, place, [(routines.laid_out_like, *models)])

    def _refuse(self, op: Op, cause: str) -> None:
        if self.refuses_early or self.builder.block is self.function.body:
            raise CompileError(cause, library.REMEDY, op.origin) from None
        error = ops.Call([], CompileError, (cause, library.REMEDY, op.origin))
        self.builder.emit(ops.Raise([self.builder.value(error, Opaque(CompileError))]))
        for result in op.results:
            result.op = ops.Bind([Undef(result.type)], results=[result])
            self.builder.block.ops.append(result.op)

    def _lowered(self, op: Op) -> Op | Var | None:
        """The operation to keep, or the new value of its result, or None if all is emitted."""
        match op:
            case ops.Map():
                return self._map(op)
            case ops.Load():
                return self._load(op)
            case ops.Write():
                return self._write(op)
            case ops.Assemble():
                return self._assemble(op)
            case ops.Broadcast():
                op.args[0] = self._on_device(op.args[0])
            case ops.Widen():
                return self._call(op, routines.on_device, op.args[0], dtype_of(op.result.type).type)
            case ops.Call() if not isinstance(op, Launch):
                return self._library_call(op)
        return op

    # Elementwise operations that are in no kernel

    def _map(self, op: ops.Map) -> Op | Var:
        function, place = op.function, self.placement[op.result]
        is_cast = isinstance(function, type) and issubclass(function, np.generic)
        if place is not Place.DEVICE and op.derivative and has_kind(op.result.type, "fc"):
            self.may_warn |= not is_python_number(op.result)
        if place is Place.HOST or computes_on_host(op):
            op.function = Host(function) if _is_numpy(function) else function
            return op
        if is_cast:
            # NumPy gives an array of that dtype back as it is.
            convert = routines.on_device if has_axes(op.result.type) else routines.cast
            return self._call(op, convert, op.args[0], function)
        if function in TRUTHS:
            op.function = operator.eq if function is operator.not_ else operator.ne
            op.args.append(ZERO)
        elif function in _ON_EITHER:
            chosen = self._call(op, _ON_EITHER[function], *op.args)
            dtype = dtype_of(op.result.type)
            is_exact = place is Place.EITHER and {dtype_of(x.type) for x in op.args[-2:]} == {dtype}
            convert = routines.on_device if place is Place.DEVICE else routines.cast
            return chosen if is_exact else self._call(op, convert, chosen, dtype.type)
        elif function is np.where:
            dtype = dtype_of(op.result.type)
            choices = [self._on_device(x, dtype) for x in op.args[1:]]
            op.args = [self._on_device(op.args[0]), *choices]
        elif _is_numpy(function):
            if place is Place.EITHER:
                has_twin = device_path(function) is not None
                twin = function if has_twin else Host(function)
                return self._call(op, routines.wherever, Host(function), twin, *op.args)
            library.require(function)
            if not isinstance(function, np.ufunc):  # Only ufuncs take numbers from the host.
                op.args = [self._on_device(arg) for arg in op.args]
            if len({dtype_of(x.type) for x in op.args if not is_python_number(x)}) > 1:
                mixed = self.builder.value(ops.Map(op.args, function), op.result.type)
                return self._call(op, routines.on_device, mixed, dtype_of(op.result.type).type)
        return op

    # Memory

    def _load(self, op: ops.Load) -> Op:
        """CuPy gives an element as a view, which a later write would change."""
        span = self.aliases.start[op], self._ends[op]
        if not self.placement.is_host(*op.args[1:]) or (
            all(map(_only_reads, self._users[op.result]))
            and not self.aliases.is_written_between(op.args[0], *span)
        ):
            return op
        op.result.op = copied = CopiedLoad(op.args, op.pattern, results=op.results)
        copied.origin, copied.derivative = op.origin, op.derivative
        return copied

    def _write(self, op: ops.Write) -> Op | None:
        array, scatters = op.args[0], ops.may_repeat(op.key)
        if factors := self._factors_added(op):
            self.builder.block.ops.pop()
            self.builder.emit(
                InPlace([array, *factors], matrices.add_product, (HOLE,) * 3, returns=None)
            )
            return None
        if scatters or isinstance(op, ops.Store):  # Only CuPy's ufuncs look for an overlap.
            op.args[1:] = [self._apart(arg, array) for arg in op.args[1:]]
        if not ops.is_advanced(op.key) and self.placement.is_host(*op.args[1:-1]):
            return op
        op.args[-1] = self._on_device(op.value)
        indices = [x for x in op.args[1:-1] if isinstance(x.type, Array)]
        is_uniform = not has_axes(op.value.type)
        if not scatters or (isinstance(op, ops.Store) and (is_uniform or _never_repeats(indices))):
            return op
        value = op.value
        if isinstance(op, ops.Accumulate) and op.subtract:
            zero = Const(
                dtype_of(array.type).type(0)
            )  # A narrower integer's own negation may wrap.
            value = self.builder.map(operator.sub, zero, value)
        key = [slice(*item) if isinstance(item, ops.Slice) else item for item in op.key]
        routine = routines.add_at if isinstance(op, ops.Accumulate) else routines.store_last
        template = array, key[0] if len(key) == 1 else tuple(key), value
        self.builder.emit(filled(ops.Call([], routine, returns=None, effect=True), template, {}))
        return None

    def _factors_added(self, op: ops.Write) -> list[Var]:
        """For ``total += matmul_times(a, b)``, where the product has just been emitted."""
        product, emitted = producer(op.value), self.builder.block.ops
        if not (isinstance(op, ops.Accumulate) and op.derivative) or op.key or op.subtract:
            return []
        if not (isinstance(product, ops.Contract) and product.function is matmul_times):
            return []
        total, *factors = variables([op.args[0], *product.args])
        is_alone = emitted[-1:] == [product] and len(self._users[product.result]) == 1
        return (
            factors
            if is_alone and all(self.aliases.are_disjoint(total, x) for x in factors)
            else []
        )

    def _apart(self, value: Operand, target: Operand) -> Operand:
        if isinstance(value, Var) and isinstance(target, Var) and isinstance(value.type, Array):
            is_computed = isinstance(value.op, (ops.Map, ops.Copy, ops.Gather, Launch))
            is_temporary = is_computed and len(self._users[value]) == 1
            if not (is_temporary or self.aliases.are_disjoint(value, target)):
                return self.builder.copy(value)
        return value

    def _assemble(self, op: ops.Assemble) -> Op | Var | None:
        dtype = dtype_of(op.result.type)
        if not op.args or all(isinstance(arg, Const) for arg in op.args):
            if not self.aliases.loops[op]:
                return op
            # A constant that a loop builds is uploaded once, and copied on the device.
            self._constants.origin = op.origin
            once = ops.Assemble(op.args, op.function, op.positional, op.keywords)
            return self.builder.copy(self._constants.value(once, op.result.type))
        if self.placement.is_host(*op.args) and op.positional[0] is not HOLE:
            return op
        if op.positional[0] is HOLE:  # Nothing may write to a number, so it needs a copy.
            boxed = self._call(op, routines.on_device, op.args[0], dtype.type)
            return self.builder.value(ops.Copy([boxed], "C"), op.result.type)
        items = dict(_items_in(op.arguments(op.args)[0][0]))
        if items and not any(isinstance(x.type, Array) for x in items.values()):
            # Stores of numbers can be merged with what computes them.
            shape = self.builder.make_shape([Const(k + 1) for k in max(items)])
            self.builder.emit(empty := ops.Allocate([shape, NONE]))
            empty.results, op.result.op = op.results, empty
            for position, item in items.items():
                self.builder.store(op.result, tuple(map(Const, position)), item)
            return None
        op.function, op.positional, op.keywords = (
            routines.assembled,
            (*op.positional, dtype.type),
            {},
        )
        return op


def _items_in(rows: Any, position: tuple[int, ...] = ()) -> Iterator[tuple[Any, Operand]]:
    if isinstance(rows, (list, tuple)):
        for k, row in enumerate(rows):
            yield from _items_in(row, (*position, k))
    else:
        yield position, rows if isinstance(rows, Operand) else Const(rows)


def _is_numpy(function: Any) -> bool:
    return function not in (select, times) and (
        library.is_array_function(function) or function is np.errstate
    )


def _never_repeats(indices: list[Operand]) -> bool:
    """Whether they are the positions of one mask, or vectors of which one is a shifted range."""
    makers = {producer(index) for index in indices}
    if len(makers) == 1 and getattr(makers.pop(), "function", None) is routines.positions:
        return True
    are_vectors = all(x.type == Array(INT.dtype, 1, True) for x in indices)
    return are_vectors and len(set(indices)) == 1 and as_range(indices[0]) is not None


def _only_reads(user: Op | None) -> bool:
    """Whether nothing refers to a number once ``user`` has run."""
    if isinstance(user, ops.Map):
        return user.function not in _KEEPS_OPERAND
    return isinstance(user, (Launch, ops.Write)) or (
        isinstance(user, ops.Assemble) and user.positional[0] is not HOLE
    )

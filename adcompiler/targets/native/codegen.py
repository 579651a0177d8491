"""From Numba's typed IR of a kernel to machine code, in a fraction of Numba's usual time.

LLVM's time grows with the text that it is given, and Numba spends some fifty instructions on each
``a[i, j]`` and a hundred on each ``range``. Kernels consist of little else, and promise more than
Python code does, so ``KernelLowering`` writes those in a few instructions each:

- An index into an array is never negative.
- The steps of a loop over ``numba.prange`` touch no element that another one writes. LLVM can then
  vectorise it without a second copy of the loop for arrays that overlap.

It relies on Numba's internals, and so is imported only by ``internals.py``.
"""

import math
import operator
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir as llvm_ir
from numba.core import cgutils, lowering, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.codegen import JITCodeLibrary
from numba.core.ir_utils import get_definition, guard

_ON_FLOATS = {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}
_ON_FLOATS |= {operator.truediv: "fdiv"}
_ON_INTEGERS = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_ARITHMETIC = {types.float64: _ON_FLOATS, types.float32: _ON_FLOATS, types.int64: _ON_INTEGERS}
# Numba calls C's sqrt, which LLVM takes to read memory, and hides that a maximum is a reduction.
_INTRINSICS: dict[Any, str] = {np.sqrt: "llvm.sqrt", math.sqrt: "llvm.sqrt"}
_INTRINSICS |= {np.maximum: "llvm.maximum", np.minimum: "llvm.minimum"}
_WORD = cgutils.intp_t
# Each of these guards a vectorised loop by a test that often fails, which leaves the scalar loop.
_SWITCHED_OFF = (
    "hoist-runtime-checks",  # It takes ``a[t]`` and ``a[t + 1]`` for one row.
    "enable-mem-access-versioning",  # It bets that the stride of a column is 1.
)


class _Distinct(llvm_ir.MDValue):  # type: ignore[misc]
    """Metadata that equals no other, which llvmlite has no way to write."""

    def __init__(self, module: Any) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, buf: list[str]) -> None:
        buf.append("distinct ")
        super().descr(buf)

    __eq__, __hash__ = object.__eq__, object.__hash__


class KernelLowering(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        self._groups: dict[Any, _Distinct] = {}  # for the blocks of each independent loop
        self._back_edges: dict[tuple[Any, int], _Distinct] = {}
        for header, loop in compute_cfg_from_blocks(self.func_ir.blocks).loops().items():
            if self._is_independent(loop.body):
                group, hints = _Distinct(self.module), _Distinct(self.module)
                parallel = self.module.add_metadata(["llvm.loop.parallel_accesses", group])
                hints.operands = hints, parallel
                for block in map(self.blocks.__getitem__, loop.body):
                    self._groups[block], self._back_edges[block, header] = group, hints

    def _is_independent(self, body: set[int]) -> bool:
        """The step of a long loop is not in its header, which then holds only an EXTENDED_ARG."""
        steps = [step for label in body for step in self.blocks[label].find_exprs("iternext")]
        if len(steps) != 1:
            return False
        iterator = guard(get_definition, self.func_ir, steps[0].value)
        made = guard(get_definition, self.func_ir, getattr(iterator, "value", None))
        return getattr(made, "op", None) == "call" and self._callee(made) is numba.prange

    def _callee(self, call: Any) -> Any:
        return getattr(self.typeof(call.func.name), "typing_key", None)

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        for target in block.terminator.get_targets():
            if hints := self._back_edges.get((block, target)):
                self.builder.block.terminator.set_metadata("llvm.loop", hints)

    # Elements

    def _address(self, array: Any, key: Any) -> Any:
        """That of ``array[key]``, or None unless the key is one integer for each axis."""
        kind, key_type, builder = self.typeof(array.name), self.typeof(key.name), self.builder
        is_tuple = isinstance(key_type, numba.types.BaseTuple)
        items = list(key_type) if is_tuple else [key_type]
        if not (isinstance(kind, types.Array) and kind.aligned and kind.ndim == len(items) > 0):
            return None
        if not all(numba.types.unliteral(x) in (types.intp, types.uintp) for x in items):
            return None
        value, given = self.loadvar(array.name), self.loadvar(key.name)
        index = cgutils.unpack_tuple(builder, given, len(items)) if is_tuple else [given]
        field = self.context.data_model_manager[kind].get_field_position
        data, offset = builder.extract_value(value, field("data")), None
        for axis, position in enumerate(index):
            if kind.layout != "C":
                stride = builder.extract_value(value, [field("strides"), axis])
                position = builder.mul(position, stride, flags=["nsw"])
            elif axis:
                extent = builder.extract_value(value, [field("shape"), axis])
                offset = builder.mul(offset, extent, flags=["nsw"])
            offset = builder.add(offset, position, flags=["nsw"]) if axis else position
        if kind.layout == "C":
            return builder.gep(data, [offset], inbounds=True)
        start = builder.bitcast(data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [offset], inbounds=True), data.type)

    def _in_group(self, access: Any) -> Any:
        if group := self._groups.get(self._cur_ir_block):
            access.set_metadata("llvm.access.group", group)
        return access

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        dtype, stored = signature.return_type, self._in_group(self.builder.load(address))
        number = self.context.data_model_manager[dtype].from_data(self.builder, stored)
        return self.context.cast(self.builder, number, dtype, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        given = self.typeof(value.name)
        is_number = isinstance(given, (types.Number, types.Boolean))
        if not is_number or (address := self._address(target, index)) is None:
            return super().lower_setitem(target, index, value, signature)
        dtype = self.typeof(target.name).dtype
        number = self.context.cast(self.builder, self.loadvar(value.name), given, dtype)
        stored = self.context.data_model_manager[dtype].as_data(self.builder, number)
        return self._in_group(self.builder.store(stored, address))

    # Arithmetic and ranges

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        name = _ARITHMETIC.get(resty, {}).get(op)
        if name is None or signature.args != (resty, resty):
            return super().lower_binop(resty, expr, op)
        operands = (
            self.context.cast(self.builder, self.loadvar(x.name), self.typeof(x.name), resty)
            for x in (expr.lhs, expr.rhs)
        )
        return getattr(self.builder, name)(*operands)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        name = _INTRINSICS.get(self._callee(expr))
        is_uniform = all(self.typeof(x.name) == resty for x in expr.args)
        if not (name and isinstance(resty, types.Float) and is_uniform):
            return super().lower_call(resty, expr)
        numbers = [self.loadvar(x.name) for x in expr.args]
        kind = llvm_ir.FunctionType(numbers[0].type, [x.type for x in numbers])
        return self.builder.call(
            self.module.declare_intrinsic(name, [kind.return_type], kind), numbers
        )

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op == "getiter" and self.typeof(expr.value.name) == types.range_state64_type:
            return self._start_range(resty, self.loadvar(expr.value.name))
        if expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            return self._step_range(resty, self.loadvar(expr.value.name))
        return super().lower_expr(resty, expr)

    def _start_range(self, kind: Any, bounds: Any) -> Any:
        """Numba's iterator, which is a pointer to the index, the stop, the step and a count."""
        start, stop, step = cgutils.unpack_tuple(self.builder, bounds, 3)
        index = cgutils.alloca_once_value(self.builder, start)
        return cgutils.make_anonymous_struct(self.builder, [index, stop, step, index])

    def _step_range(self, kind: Any, iterator: Any) -> Any:
        builder = self.builder
        place, stop, step = (builder.extract_value(iterator, k) for k in range(3))
        index, rises = builder.load(place), builder.icmp_signed(">", step, _WORD(0))
        builder.store(builder.add(index, step, flags=["nsw"]), place)
        goes_on = builder.select(rises, *(builder.icmp_signed(x, index, stop) for x in "<>"))
        return cgutils.make_anonymous_struct(builder, [index, goes_on])


class KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Numba runs nearly all of LLVM's passes twice, and unrolls what it has vectorised."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        tuning.slp_vectorization = False
        first = llvm.create_new_module_pass_manager()  # What Numba's pruning of counts needs.
        first.add_sroa_pass()
        first.add_simplify_cfg_pass()
        first.add_instruction_combine_pass()
        first.add_refprune_pass()
        first.run(self._final_module, llvm.create_pass_builder(self._codegen._tm, tuning))
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        for option in _SWITCHED_OFF:  # They are global, but Numba's lock is held.
            llvm.set_option("adcompiler", f"-{option}=false")
        try:
            builder.getModulePassManager().run(self._final_module, builder)
        finally:
            for option in _SWITCHED_OFF:
                llvm.set_option("adcompiler", f"-{option}=true")

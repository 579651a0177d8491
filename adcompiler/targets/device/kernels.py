"""Replace chains of elementwise operations, and what ends them, with launches of CuPy kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, array_type
from adcompiler.ir.inference import index_type
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import Array, dtype_of, has_kind, is_unranked, rank_of
from adcompiler.optimize.fusion.chains import Chain, Element, Planner, element_of
from adcompiler.targets.device import formulas, routines
from adcompiler.targets.device.placement import TRUTHS, Place, Placement, is_python_number
from adcompiler.targets.device.routines import Kernel
from adcompiler_rules.primitives import select, times

# For each reduction: the kinds of result that it has here, how it combines, and where it starts.
_REDUCTIONS: dict[Any, tuple[str, str, Any]] = {
    np.sum: ("ifc", "a + b", 0),
    np.prod: ("ifc", "a * b", 1),
    np.max: ("f", "a > b || a != a ? a : b", -np.inf),
    np.min: ("f", "a < b || a != a ? a : b", np.inf),
    np.any: ("b", "a || b", False),
    np.all: ("b", "a && b", True),
}
_NO_UFUNC = times, select, min, max, np.where, *TRUTHS


@dataclass(eq=False)
class Launch(ops.Call):
    """``operands... -> arrays...``, each in new memory. An elementwise one has ``element``."""

    element: Element | None = None


class InPlace(Launch):
    """``array, operands... ->``: a routine that writes the array."""

    writes = True


@dataclass(eq=False)
class Update(InPlace):
    """``array, operands... ->``. The kernel takes the array last, and writes it."""

    sign: str = ""


def sign_of(op: ops.Write) -> str:
    """What comes before the ``=`` of the write."""
    return "+-"[op.subtract] if isinstance(op, ops.Accumulate) else ""


def fuse_chains(function: Function, shapes: Shapes, placement: Placement) -> None:
    def is_member(op: Op) -> bool:
        if not (isinstance(op, ops.Map) and placement[op.result] is Place.DEVICE):
            return False
        return formulas.formula_of(op) is not None

    planner = Planner(Aliases(function), shapes, is_member, _consumed)
    for block in list(function.body.all_blocks()):
        _bypass_for_shapes(block, planner)
        chains = {x.last: x for x in planner.chains(block) if _is_worthwhile(x, placement)}
        members = {op for chain in chains.values() for op in chain.maps}
        statements, block.ops = block.ops, []
        for op in statements:
            if op in chains:
                _launch(block, chains[op], placement)
            elif op not in members:
                block.ops.append(op)


def _consumed(op: Op) -> Operand | None:
    """The array that a reduction or a write takes, if a kernel can do the work of that too."""
    if isinstance(op, ops.Call) and op.function in _REDUCTIONS and len(op.args) == 1:
        dtype = dtype_of(op.result.type)
        fits = dtype in formulas.C_TYPES and dtype.kind in _REDUCTIONS[op.function][0]
        fits = fits and has_kind(op.args[0].type, "bif" + dtype.kind)
        is_normal = op.positional == (HOLE,) and op.keywords.keys() == {"axis", "keepdims"}
        return op.args[0] if fits and is_normal and isinstance(op.args[0].type, Array) else None
    if not isinstance(op, ops.Write) or is_unranked(*(arg.type for arg in op.args)):
        return None
    array, is_element = array_type(op.args[0]), "index" in op.pattern
    if ops.is_advanced(op.key) or (is_element and not all(map(_is_host_index, op.args[1:-1]))):
        return None
    fits = rank_of(op.value.type) <= rank_of(index_type(array, op.key))
    return op.value if fits and dtype_of(op.value.type) == array.dtype else None


def _is_host_index(index: Operand) -> bool:
    return not isinstance(index, Var) or is_python_number(index)


def _bypass_for_shapes(block: Block, planner: Planner) -> None:
    """Take the shape of a temporary from its sources, so that it need not exist for that alone."""
    here = set(block.ops)

    def sources(array: Operand) -> dict[Operand, None]:
        if (op := producer(array)) is None or op not in here or not planner.is_member(op):
            return {array: None}
        if array not in known:
            parts = (sources(arg) for arg in op.args if isinstance(arg.type, Array))
            known[array] = {source: None for part in parts for source in part}
        return known[array]

    known: dict[Operand, dict[Operand, None]] = {}
    for place, op in enumerate(block.ops):
        if isinstance(op, ops.ShapeOf) and 0 < len(found := list(sources(op.args[0]))) <= 6:
            if alike := [x for x in found if planner.shapes.agree(x, op.args[0])]:
                op.args = alike[:1]
                continue
            joint = ops.Call(found, routines.joint_shape, (HOLE,) * len(found), results=op.results)
            joint.origin, joint.derivative = op.origin, True
            block.ops[place] = op.result.op = joint


def _is_worthwhile(chain: Chain, placement: Placement) -> bool:
    """One operation is left to CuPy, if that has it and is sure to give it NumPy's dtype."""
    first = chain.maps[0]
    if first is not chain.last or first.function in _NO_UFUNC:
        return True
    strong = [x for x in first.args if not placement.is_uniform(x)]
    dtypes = {dtype_of(x.type) for x in strong}
    return len(dtypes) > 1 or dtype_of(first.result.type) not in (*dtypes, bool)


def _parameters(prefix: str, operands: list[Var]) -> str:
    """Not ``in0`` and ``out0``, which CuPy's reduction through CUB declares for itself."""
    return ", ".join(f"{dtype_of(x.type).name} {prefix}{k}" for k, x in enumerate(operands))


def elementwise_kernel(
    name: str,
    element: Element,
    inputs: list[Var],
    outputs: list[Var],
    sign: str = "",
    in_place: bool = False,
) -> Kernel:
    printer = formulas.Printer(element)
    values = printer.results
    if in_place:  # Then an input may be an output too, so all is read before anything is stored.
        pairs = zip(values, outputs, strict=True)
        values = [printer.declared(text, dtype_of(x.type)) for text, x in pairs]
    stores = [f"y{place} {sign}= {text};" for place, text in enumerate(values)]
    texts = _parameters("x", inputs), _parameters("y", outputs), "\n".join(printer.lines + stores)
    return Kernel("ElementwiseKernel", name, texts)


def _launch(block: Block, chain: Chain, placement: Placement) -> None:
    last, inputs = chain.last, chain.inputs
    blamed = next((op for op in (last, *chain.maps) if op.can_raise), last)
    builder = Builder(block, blamed.origin, all(op.derivative for op in (last, *chain.maps)))
    element = element_of(chain, placement.is_uniform)
    launch: Launch
    if isinstance(last, ops.Map):
        kernel = elementwise_kernel("fused", element, inputs, chain.outputs)
        launch = Launch(list(inputs), kernel, (HOLE,) * len(inputs), element=element)
        launch.returns = (HOLE,) * len(chain.outputs) if len(chain.outputs) > 1 else HOLE
        results = chain.outputs
    elif isinstance(last, ops.Write):
        kernel = elementwise_kernel("fused_update", element, inputs, chain.outputs, sign_of(last))
        operands = [builder.view(last.args[0], last.key) if last.key else last.args[0], *inputs]
        launch = Update(operands, kernel, (HOLE,) * len(operands), element=element)
        launch.sign, results = sign_of(last), []
    else:
        assert isinstance(last, ops.Call)
        kernel = _reduction(last, inputs, formulas.Printer(element))
        axes, keepdims = last.keywords["axis"], last.keywords["keepdims"]
        if isinstance(last, ops.Reduce) and len(axes) == rank_of(last.args[0].type):
            axes = None
        options = {key: x for key, x in (("axis", axes), ("keepdims", keepdims)) if x or x == ()}
        template = kernel, last.function, *[HOLE] * len(inputs)
        launch, results = Launch(list(inputs), routines.in_stages, template, options), last.results
    builder.emit(launch)
    launch.results = list(results)
    for result in variables(results):
        result.op = launch


def _reduction(op: ops.Call, inputs: list[Var], printer: formulas.Printer) -> Kernel:
    _, combine, start = _REDUCTIONS[op.function]
    dtype = dtype_of(op.result.type)
    c_type = formulas.C_TYPES[dtype]
    term, options = formulas.cast(printer.results[0], dtype_of(op.args[0].type), dtype), {}
    if printer.lines:  # The mapping must be one expression.
        names = [f"x{place}" for place in range(len(inputs))]
        types = [formulas.C_TYPES[dtype_of(var.type)] for var in inputs]
        header = f"__device__ {c_type} term({', '.join(map('{} {}'.format, types, names))}) {{"
        body = ["    " + line for line in (*printer.lines, f"return {term};")]
        term, options = f"term({', '.join(names)})", {"preamble": "\n".join([header, *body, "}"])}
    given, result = _parameters("x", inputs), _parameters("y", op.results)
    texts = given, result, term, combine, "y0 = a", formulas.literal(start, dtype)
    return Kernel(
        "ReductionKernel",
        f"fused_{op.function.__name__}",
        texts,
        (("reduce_type", c_type), *options.items()),
    )

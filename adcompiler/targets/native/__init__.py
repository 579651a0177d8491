"""The ``"numba"`` target: native kernels, with NumPy code between them and as a fallback for each.

``regions.py`` picks runs of operations, ``lowering.py`` fuses each into a kernel, and ``define``
below replaces the run with

    results = launch(kernel, args)
    if results is not None:
        y = results[0]
    else:
        y = ...    # the same operations, in NumPy

A kernel never raises. Where Python would, or where a guard fails, it *gives up* (deoptimizes): it
returns None, and ``launch`` restores what it has written. So errors and rare cases are exactly
NumPy's. Read the two files above first. The modules in ``_HELPERS`` are the run-time library, whose
definitions are copied into generated modules with their docstrings.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numba

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import NONE, ONE, Block, Function, Operand, Var, clone_op
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT, Opaque, Scalar, Shape, Type, has_kind
from adcompiler.targets import lifting
from adcompiler.targets.native import (
    arrays,
    bridge,
    elementary,
    fourier,
    integers,
    launching,
    memory,
    products,
    routines,
)
from adcompiler.targets.native.callbacks import Callback, from_numba
from adcompiler.targets.native.dialect import KERNEL_STYLE
from adcompiler.targets.native.lowering import Kernel
from adcompiler.targets.native.obstacles import obstacles
from adcompiler.targets.native.regions import Planner, Region
from adcompiler.targets.native.sharing import Sharing, copy_joined_lists, delay_lists
from adcompiler.targets.native.variants import Variants
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.writer import Style, Writer

KNOWN_NUMBA = (0, 60), (0, 68)  # the first and the last release that ``internals`` fits
_HELPERS = bridge, arrays, elementary, fourier, integers, memory, products, routines, launching


def writer(helper_modules: Iterable[ModuleType] = ()) -> Writer:
    namespace = Namespace([*_HELPERS, *helper_modules])
    namespace.declare(
        launching.workspace, "workspace", lambda: syntax.method(namespace.value(threading), "local")
    )
    empty = Writer(namespace)
    if KNOWN_NUMBA[0] <= numba.version_info.short <= KNOWN_NUMBA[1]:
        from adcompiler.targets.native import caching  # It relies on Numba's internals.

        empty.supplied["__njit__"] = caching.njit
    empty.supplied["__variants__"] = {}
    return empty


def define(
    writer: Writer, functions: Sequence[Function], style: Style, plan: type[Planner] = Planner
) -> list[str]:
    namespace = writer.namespace
    names = [namespace.fresh(function.name) for function in functions]
    handed: set[Type] = set()
    callbacks: dict[Hashable, Callback] = {}
    for function, taker, name in zip(functions, [*functions[1:], None], names, strict=True):
        host = function.clone()
        _retarget_solvers(host)
        integers.restore(host)
        copy_joined_lists(host)
        delay_lists(host)
        sharing = Sharing(host, taker, handed)
        planner = plan(host, sharing, is_part=style.strict_errors)  # as the ledger's regions are
        regions = planner.regions()
        writer.interpreted += obstacles(planner, regions)
        writer.has_kernels |= bool(regions)
        for region in regions:
            for kernel, kind in (region.kernel, "kernel"), (region.stretching, "stretching"):
                if kernel is not None:
                    kernel.callees = [
                        _defined(writer, x, callbacks) if isinstance(x, Callback) else x
                        for x in kernel.callees
                    ]
                    label = namespace.declare(kernel, f"{name}_{kind}")
                    _define_kernel(writer, kernel, label)
                    writer.supplied["__variants__"][label] = Variants(kernel, label, _compiled)
            _replace_with_launch(region)
        shared = [rows for region in regions for rows in region.tapes]
        handed |= Sharing(host, taker, handed).convert(shared)
        pairs = zip(function.body.params, host.body.params, strict=True)
        defaults = {new: style.defaults[old] for old, new in pairs if old in style.defaults}
        lifting.define(writer, host, name, replace(style, defaults=defaults))
    return names


def _retarget_solvers(function: Function) -> None:
    """A solver compiles loops around its callback as it needs them, and those can be native too."""
    for op in function.body.walk():
        if isinstance(op, ops.Foreign) and hasattr(op.function, "for_target"):
            op.function = op.function.for_target("numba")


def _define_kernel(writer: Writer, kernel: Kernel, name: str) -> None:
    definition = writer.define(kernel.function, name, KERNEL_STYLE)
    definition.decorator_list.append(writer.namespace.value(routines.native))


def _compiled(kernel: Kernel, name: str) -> Any:
    """The kernel's function, in a module of its own."""
    module = writer()
    _define_kernel(module, kernel, label := module.namespace.fresh(name))
    return module.finish([label], "").functions[0]


def _defined(writer: Writer, callback: Callback, known: dict[Hashable, Callback]) -> Callback:
    """The module's function for this call."""
    if known.setdefault(callback.key, callback) is callback:
        namespace = writer.namespace
        name = namespace.declare(callback, callback.function.name)
        decorator = namespace.call(bridge.for_kernels, *map(namespace.value, callback.kinds))
        writer.define(callback.function, name, Style()).decorator_list.append(decorator)
    return known[callback.key]


def _replace_with_launch(region: Region) -> None:
    """Launch the kernel, and keep the region's own operations for when that gives ``None``."""
    builder = Builder()
    args = [_as_argument(builder, var) for var in region.inputs]
    outcome = _launch(builder, region, args)
    with builder.inside(Block()) as native:
        native.results = [_fetch(builder, outcome, k, var) for k, var in enumerate(region.outputs)]
    mapping: dict[Var, Operand] = {}
    fallback = Block(ops=[clone_op(op, mapping) for op in region.ops])
    fallback.results = [mapping[var] for var in region.outputs]
    used = set(fallback.uses())
    fallback.ops = [
        op
        for op in fallback.ops
        if op.can_raise or not isinstance(op, ops.View) or op.result in used
    ]
    finished = builder.value(ops.Call([outcome, NONE], operator.is_not, (HOLE, HOLE)), BOOL)
    branch = ops.If([finished], results=region.outputs, blocks=[native, fallback])
    for var in region.outputs:
        var.op = branch
    start = region.block.ops.index(region.ops[0])
    region.block.ops[start : start + len(region.ops)] = [*builder.block.ops, branch, *region.views]


def _launch(builder: Builder, region: Region, args: list[Operand]) -> Var:
    def call(kernel: Kernel) -> Var:
        tapes = (HOLE,) * len(region.tapes)
        options: dict[str, object] = {"written": kernel.written, "fragile": kernel.fragile}
        options |= {"tapes": tapes, "edited": region.edited, "buffers": kernel.buffers}
        keywords = {key: value for key, value in options.items() if value}
        addresses = [builder.value(ops.Call([], id, (x,)), INT) for x in kernel.callees]
        given = [*args, *addresses]
        positional = kernel, (HOLE,) * len(given)
        op = ops.Call([*given, *region.tapes], launching.launch, positional, keywords, effect=True)
        outcome = builder.value(op, Opaque())
        outcome.name = "results"
        return outcome

    if region.stretching is None:
        return call(region.kernel)
    extents = []
    for place, axis in region.kernel.rigid:
        shape = (
            args[place] if isinstance(args[place].type, Shape) else builder.shape_of(args[place])
        )
        # Not Builder.extent, which could reach for a number that only another kernel holds.
        extents.append(builder.value(ops.Extent([shape], axis), INT))
    has_unit = ops.Call([*extents, ONE], operator.contains, ((HOLE,) * len(extents), HOLE))
    condition, arms = builder.value(has_unit, BOOL), [Block(), Block()]
    for arm, kernel in zip(arms, (region.stretching, region.kernel), strict=True):
        with builder.inside(arm):
            arm.results = [call(kernel)]
    return builder.branch(condition, arms[0], arms[1], [Opaque()])[0]


def _as_argument(builder: Builder, var: Var) -> Operand:
    """A scalar that may have either of two types, as the one that the kernel is compiled for."""
    if isinstance(var.type, Scalar) and var.type.flavor == "either" and has_kind(var.type, "fc"):
        return builder.map(var.type.dtype.type, var)
    return var


def _fetch(builder: Builder, outcome: Var, place: int, output: Var) -> Operand:
    fetch = ops.Fetch([outcome], place, attribute=False)
    return from_numba(builder, builder.value(fetch, output.type))

"""The ``"cupy"`` target: NumPy's semantics on device arrays, with elementwise work fused.

Every array lives on the device. A scalar lives wherever it was computed, and one on the device is
an array of rank 0 that is never written. Printing needs neither CuPy nor a GPU.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import ModuleType

from adcompiler.analysis.shapes import Shapes
from adcompiler.ir.functions import require_no_functions
from adcompiler.ir.nodes import Function
from adcompiler.targets.device.branches import merge_branches
from adcompiler.targets.device.definitions import inline_definitions
from adcompiler.targets.device.diagonals import view_diagonals
from adcompiler.targets.device.kernels import fuse_chains
from adcompiler.targets.device.lowering import Lowering
from adcompiler.targets.device.merging import merge_launches
from adcompiler.targets.device.placement import Placement
from adcompiler.targets.device.spelling import DeviceExpressions, DeviceStatements, DeviceWriter
from adcompiler.targets.device.stencils import gather_stencils
from adcompiler.targets.device.transfers import fetch_demanded, upload_inputs
from adcompiler.targets.python.writer import Style, Writer


def writer(helper_modules: Iterable[ModuleType] = ()) -> Writer:
    return DeviceWriter(list(helper_modules))


def define(writer: Writer, functions: Sequence[Function], style: Style) -> list[str]:
    assert isinstance(writer, DeviceWriter)
    names = [writer.namespace.fresh(function.name) for function in functions]
    for function, name in zip(functions, names, strict=True):
        require_no_functions(function, "the device target has no calls")
        lowered, is_entry = function.clone(), function is functions[0]
        inline_definitions(lowered)
        view_diagonals(lowered)
        placement = Placement(lowered, is_entry)
        merge_branches(lowered, placement)
        fetch_demanded(lowered, placement)
        shapes = Shapes(lowered)
        fuse_chains(lowered, shapes, placement)
        lowering = Lowering(lowered, placement, refuses_early=writer.stands_alone)
        lowering.run()
        gather_stencils(lowered, placement)
        merge_launches(lowered, shapes, placement)
        upload_inputs(lowered, placement)
        pairs = zip(function.body.params, lowered.body.params, strict=True)
        own = replace(
            style,
            defaults={new: style.defaults[old] for old, new in pairs if old in style.defaults},
            silenced=lowering.may_warn,
            expressions=DeviceExpressions,
            statements=DeviceStatements,
        )
        writer.define(lowered, name, own)
    return names

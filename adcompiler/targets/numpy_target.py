"""The ``"numpy"`` target: whole-array operations, as a careful person would write them."""

from __future__ import annotations

from collections.abc import Sequence

from adcompiler.ir.nodes import Function
from adcompiler.targets.module import Module
from adcompiler.targets.python.writer import Style, Writer


def build(functions: Sequence[Function], docstring: str, style: Style) -> Module:
    writer = Writer()
    names = [writer.namespace.fresh(function.name) for function in functions]
    for function, name in zip(functions, names, strict=True):
        writer.define(function, name, style)
    return writer.finish(names, docstring)

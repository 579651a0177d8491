"""The ``"numpy"`` target: whole-array operations, as a careful person would write them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import ModuleType

from adcompiler.ir.nodes import Function
from adcompiler.targets import lifting
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.writer import Style, Writer


def writer(helper_modules: Iterable[ModuleType] = ()) -> Writer:
    return Writer(Namespace(helper_modules))


def define(writer: Writer, functions: Sequence[Function], style: Style) -> list[str]:
    names = [writer.namespace.fresh(function.name) for function in functions]
    for function, name in zip(functions, names, strict=True):
        lifting.define(writer, function, name, style)
    return names

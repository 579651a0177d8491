"""The ``"numpy"`` target: whole-array operations, as a careful person would write them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import ModuleType

from adcompiler.ir.nodes import Function
from adcompiler.targets import lifting
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.outer_products import sum_outer_products
from adcompiler.targets.python.writer import Style, Writer


def writer(helper_modules: Iterable[ModuleType] = ()) -> Writer:
    return Writer(Namespace(helper_modules))


def define(writer: Writer, functions: Sequence[Function], style: Style) -> list[str]:
    names = [writer.namespace.fresh(function.name) for function in functions]
    for function, name in zip(functions, names, strict=True):
        summed = sum_outer_products(function)
        pairs = zip(function.body.params, summed.body.params, strict=True)
        defaults = {new: style.defaults[old] for old, new in pairs if old in style.defaults}
        lifting.define(writer, summed, name, replace(style, defaults=defaults))
    return names

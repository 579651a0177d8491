"""Clocks and loggers, with which programs watch themselves run."""

from __future__ import annotations

import logging
from functools import partial
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Const
from adcompiler.ir.types import FLOAT
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.speculation import CLOCKS
from adcompiler.specialize.core.values import Value


def _read_clock(clock: Any, context: Context) -> Value:
    return context.builder.value(ops.Call([], clock, (), effect=True), FLOAT)


for _clock in CLOCKS:
    intrinsic(_clock)(partial(_read_clock, _clock))


@intrinsic(logging.getLogger)
def _get_logger(context: Context, name: Value = NONE) -> Value:
    return Const(logging.getLogger(context.static(name)))  # A name keeps its logger for good.

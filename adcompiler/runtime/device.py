"""Decide whether a call runs on the device, and refuse the arguments that cannot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from adcompiler import targets
from adcompiler.errors import UntypableError
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Operand
from adcompiler.ir.types import Scalar
from adcompiler.objects import structures
from adcompiler.runtime.boundary import leaves_of
from adcompiler.specialize import Specialization
from adcompiler.specialize.core.requests import Variable
from adcompiler.targets.device.transfers import expose_transfers, fetched
from adcompiler_rules import arrays


def _on_device(target: str) -> str:
    if target == "numba":
        raise TypeError(
            "target='numba' compiles for NumPy arrays, but the call uses CuPy: leave the target "
            "out, or bring the arrays to the host with cupy.asnumpy"
        )
    return "cupy"


def _mixed(host: str, device: str) -> TypeError:
    return TypeError(
        f"the differentiated arguments mix host and device arrays: {host} is a NumPy array, and "
        f"{device} is a CuPy array. Move the first with cupy.asarray, or leave it out of argnums"
    )


def typed_target(target: str, typed: Specialization) -> str:
    """The target for a specialization, whose function is made ready for it."""
    placement = typed.placement
    if placement.uses_device:
        target = _on_device(target)
    if placement.device:
        leaves = [(k, x) for k, layout in typed.variables.items() for _, x in leaves_of(layout)]
        host, device = (
            [f"{var.name} in argument {k!r}" for k, var in leaves if var in group]
            for group in (placement.host, placement.device)
        )
        if host and device:
            raise _mixed(host[0], device[0])
        if written_on_host(typed):
            raise UntypableError("it writes a NumPy array beside arrays on the device")
    if target == "cupy":
        expose_transfers(typed.function)
    return target


def written_on_host(typed: Specialization) -> list[str]:
    pairs = zip(typed.function.body.params, typed.written, strict=True)
    return [str(var.name) for var, written in pairs if written and var in typed.placement.host]


def require_runnable(target: str, typed: Specialization) -> None:
    """NumPy arrays may stand for device arrays in source, but a write to a copy would be lost."""
    targets.require_runnable(target)
    if target == "cupy" and (names := written_on_host(typed)):
        raise TypeError(
            f"the function runs on the device, and writes to the NumPy array {names[0]}: move "
            "that array with cupy.asarray first"
        )


def returned(builder: Builder, gradient: Operand | None, target: str) -> Operand | None:
    """The gradient of a number that was passed on the host goes back there."""
    is_number = gradient is not None and isinstance(gradient.type, Scalar)
    return fetched(builder, gradient) if gradient and is_number and target == "cupy" else gradient


def target_of_arguments(
    target: str, given: Mapping[Variable, Any], variables: Iterable[Variable]
) -> str | None:
    """The target for a call that has no typed form, or None if its arguments hold no array."""
    places: dict[bool, str] = {}
    for place in variables:
        for path, leaf in structures.float_leaves(given[place]):
            if arrays.is_array(leaf):
                name = structures.describe(f"argument {place!r}", given[place], path)
                places.setdefault(arrays.is_device(leaf), name)
    if len(places) == 2:
        raise _mixed(places[False], places[True])
    parts = [part for _, part in structures.walk(list(given.values()))]
    if any(map(arrays.is_device, parts)):
        return _on_device(target)
    return target if any(type(part) is np.ndarray for part in parts) else None

"""Decide whether a call runs on the device, and refuse the arguments that cannot."""

from __future__ import annotations

from adcompiler import targets
from adcompiler.dynamic.cupy.choosing import device_target, mixed_error
from adcompiler.errors import UntypableError
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Operand
from adcompiler.ir.types import Scalar
from adcompiler.runtime.boundary import leaves_of
from adcompiler.specialize import Specialization
from adcompiler.targets.device.transfers import expose_transfers, fetched


def typed_target(target: str, typed: Specialization) -> str:
    """The target for a specialization, whose function is made ready for it."""
    placement = typed.placement
    if placement.uses_device:
        target = device_target(target)
    if placement.device:
        leaves = [(k, x) for k, layout in typed.variables.items() for _, x in leaves_of(layout)]
        host, device = (
            [f"{var.name} in argument {k!r}" for k, var in leaves if var in group]
            for group in (placement.host, placement.device)
        )
        if host and device:
            raise mixed_error(host[0], device[0])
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

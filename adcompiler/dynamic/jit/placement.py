"""Regions on the device: where each one runs, and how numbers and host arrays cross into it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import Aliases
from adcompiler.compiling import cached_property
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Function
from adcompiler.ir.types import List, Scalar, Type, is_reference
from adcompiler.objects.memory import is_read_only, owner_of
from adcompiler.targets.device.transfers import expose_transfers
from adcompiler_rules.arrays import (
    arrays_in,
    as_device_number,
    is_device,
    is_device_number,
    on_host,
)
from adcompiler_rules.cupy.twins import imported

Run = Callable[..., tuple[Any, ...]]


def _as_typed(value: Any, type_: Type, is_shown: bool) -> Any:
    """A result whose type is a scalar's, as a number. The program uses integers on the host."""
    if isinstance(type_, Scalar) and is_device(value):
        if type_.dtype.kind in "fc":
            return as_device_number(value)
        return on_host(value) if is_shown else value
    if isinstance(type_, List) and is_shown:
        for place, row in enumerate(value):
            cells = row if len(type_.columns) > 1 else (row,)
            typed = [_as_typed(*pair, True) for pair in zip(cells, type_.columns, strict=True)]
            value[place] = tuple(typed) if len(typed) > 1 else typed[0]
    return value


class DeviceProgram(Program):
    """The first ``shown`` results are for the user's program, and the rest for a pullback."""

    def __init__(self, function: Function, built: Run | None = None, shown: int = -1) -> None:
        super().__init__(function, "cupy")
        self._built, self._shown = built, len(self.result_types) if shown < 0 else shown
        self._adapted: dict[int, Derivative] = {}

    @cached_property
    def run(self) -> Run:
        built = self._built or Program(self.function, self.target).run
        lists = [x for x in self.references if isinstance(x[1], List) and self.written[x[0]]]

        def run(*leaves: Any) -> tuple[Any, ...]:
            results = enumerate(zip(built(*leaves), self.result_types, strict=True))
            for place, type_ in lists if self._shown else ():
                _as_typed(leaves[place], type_, True)
            return tuple(_as_typed(*pair, place < self._shown) for place, pair in results)

        return run

    def derivative(
        self, reverse: bool, active: tuple[bool, ...], overlap: tuple[int, ...]
    ) -> Derivative:
        found = super().derivative(reverse, active, overlap)
        if id(found) not in self._adapted:
            first, second = found.forward, found.backward
            shown = len(self.result_types if reverse else first.result_types)
            self._adapted[id(found)] = found._replace(
                forward=DeviceProgram(first.function, first.run, shown),
                backward=second and DeviceProgram(second.function, second.run, 0),
            )
        return self._adapted[id(found)]


class _HostProgram(Program):
    """It works on NumPy arrays in a call that uses the device, where a derivative may be."""

    def __init__(self, function: Function, built: Run | None = None) -> None:
        super().__init__(function, "numpy")
        self._built = built

    @cached_property
    def run(self) -> Run:
        built = self._built or Program(self.function, self.target).run
        return lambda *leaves: built(*map(on_host, leaves))

    def derivative(
        self, reverse: bool, active: tuple[bool, ...], overlap: tuple[int, ...]
    ) -> Derivative:
        found = super().derivative(reverse, active, overlap)
        first, second = found.forward, found.backward
        return found._replace(
            forward=_HostProgram(first.function, first.run),
            backward=second and _HostProgram(second.function, second.run),
        )


class Placer:
    """Chooses, for each call of a region, between its forms on the device and on the host."""

    def __init__(self, program: Program, uses_device: bool) -> None:
        self._program, self._uses_device = program, uses_device

    @cached_property
    def on_device(self) -> Program:
        expose_transfers(function := self._program.function.clone())
        return DeviceProgram(function)

    @cached_property
    def _on_host(self) -> Program:
        return _HostProgram(self._program.function)

    @cached_property
    def _kept(self) -> list[bool]:
        """For each parameter, whether a copy would not do, as it is written or handed back."""
        aliases = Aliases(function := self._program.function)
        pairs = zip(function.body.params, self._program.written, strict=True)
        return [
            written or (is_reference(x.type) and aliases.is_outgoing(x)) for x, written in pairs
        ]

    @cached_property
    def _calls_out(self) -> bool:
        """Whether it calls the user's code, which must get its arrays as they are."""
        calls = (op for op in self._program.function.body.walk() if isinstance(op, ops.Call))
        return any(op.effect and op.results for op in calls)

    def place(self, ledger: Ledger, leaves: Sequence[Any]) -> tuple[Program, Sequence[Any]]:
        """The program to run, and its arguments."""
        if ledger.target != "cupy":
            raise UntypableError("it uses CuPy in a call on the host, which needs target='cupy'")
        uploaded = list(leaves)
        for place, _ in self._program.references:
            for array in arrays_in(leaves[place]):
                if is_device(array):
                    if self._program.written[place] and is_read_only(array):
                        raise ValueError("assignment destination is read-only")
                elif self._kept[place] or ledger.is_active(array):
                    return self._beside_device(leaves), leaves
                elif array is leaves[place] and not self._calls_out:
                    uploaded[place] = upload(ledger, array)
        return self.on_device, uploaded

    def _beside_device(self, leaves: Sequence[Any]) -> Program:
        if self._uses_device or any(map(is_device_number, leaves)):
            raise UntypableError(
                "values from the device would have to be copied to the host, for a NumPy array "
                "that is written or differentiated; make that array with cupy.asarray"
            )
        return self._on_host


def upload(ledger: Ledger, array: Any) -> Any:
    """A copy on the device, not to be written. It is made once a call, unless the array changes."""
    uploads = ledger.run_state.uploads
    key = array.__array_interface__["data"][0], array.shape, array.strides, array.dtype
    contents = array.tobytes()
    if key not in uploads or uploads[key][0] != contents:
        owner = owner_of(array, ())
        watch = weakref.ref(owner, lambda _: uploads.pop(key, None)) if _is_weak(owner) else owner
        uploads[key] = contents, imported("cupy.asarray")(array), watch
    return uploads[key][1]


def _is_weak(owner: object) -> bool:
    return type(owner) is np.ndarray

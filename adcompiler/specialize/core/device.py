"""CuPy's functions and arrays, which are typed as NumPy's. Only their placement is noted."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler.ir.nodes import Const, Var
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.guards import Guards, Source
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Value
from adcompiler_rules import arrays
from adcompiler_rules.cupy import twins


@dataclass(frozen=True)
class Placement:
    """Which parameters hold arrays on the host and on the device. A list may hold both."""

    host: frozenset[Var] = frozenset()
    device: frozenset[Var] = frozenset()
    calls_cupy: bool = False

    @property
    def uses_device(self) -> bool:
        return self.calls_cupy or bool(self.device)


class Twins:
    """Stands NumPy's and SciPy's functions in for CuPy's, during one specialization."""

    def __init__(self, guards: Guards, leaves: Mapping[Var, Source]) -> None:
        self._guards, self._leaves, self._calls_cupy = guards, leaves, False

    def placement(self) -> Placement:
        if not arrays.is_in_use():
            return Placement()
        found = [(var, x) for var, at in self._leaves.items() for x in arrays.arrays_in(at.example)]
        host = frozenset(var for var, x in found if not arrays.is_device(x))
        device = frozenset(var for var, x in found if arrays.is_device(x))
        return Placement(host, device, self._calls_cupy)

    def admit(self, source: Source) -> Const | None:
        """What stands for an outside value, if it is a function or class of CuPy's."""
        value = source.example
        if not (arrays.is_in_use() and callable(value)) or overrides.override_of(value):
            return None
        cupy = sys.modules["cupy"]
        if (twin := twins.host_twin(value)) is not None:
            self._calls_cupy = True
        elif value is cupy.ndarray and self.placement().uses_device:
            twin = np.ndarray
        elif value is cupy.get_array_module:
            twin = _array_module
        elif value is getattr(sys.modules.get("cupyx.scipy"), "get_array_module", None):
            twin = _scipy_module
        else:
            return None
        self._guards.require(
            "{0} == {1} and {2}({0}) is None", source, value, overrides.override_of
        )
        return Const(twin)


def _array_module() -> None:
    """Stands for ``cupy.get_array_module``."""


def _scipy_module() -> None:
    """Stands for ``cupyx.scipy.get_array_module``."""


def _module(context: Any, on_device: str, on_host: str) -> Value:
    """Once one array is on the device, all are."""
    name = on_device if context.inputs.twins.placement().uses_device else on_host
    __import__(name)
    return Const(sys.modules[name])


@intrinsic(_array_module)
def _get_array_module(context: Any, *_: Value) -> Value:
    return _module(context, "cupy", "numpy")


@intrinsic(_scipy_module)
def _get_scipy_module(context: Any, *_: Value) -> Value:
    return _module(context, "cupyx.scipy", "scipy")


@intrinsic(np.ndarray.__array_namespace__)
def _array_namespace(context: Any, array: Value, *, api_version: Value | None = None) -> Value:
    return Const(np)

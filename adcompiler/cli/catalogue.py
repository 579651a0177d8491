"""The library functions that the compiler knows, under the names that users write."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from adcompiler.runtime.inspection.callees import gives_a_constant
from adcompiler.specialize.intrinsics import find_intrinsic
from adcompiler_rules.kinds import Marker
from adcompiler_rules.registry import lookup

_LIBRARIES = (
    "builtins cmath math operator numpy numpy.fft numpy.lib.stride_tricks numpy.linalg "
    "numpy.polynomial.chebyshev numpy.polynomial.legendre numpy.polynomial.polynomial "
    "scipy.fft scipy.integrate scipy.linalg scipy.signal scipy.special"
).split()
_UFUNC_METHODS = "accumulate", "at", "outer", "reduce", "reduceat"


def catalogue() -> Iterator[tuple[str, str, str]]:
    """The name of each, what becomes of a derivative that reaches it, and the kind of its rule."""
    for name, function in _public_functions():
        rule = lookup(function)
        if gives_a_constant(function):
            yield name, "constant", "marker"
        elif rule is not None and not isinstance(rule, Marker):
            yield name, "differentiable", type(rule).__name__.lower()
        elif find_intrinsic(function) is not None:
            yield name, "followed", "built in"


def _public_functions() -> Iterator[tuple[str, Any]]:
    owners: dict[str, Any] = {"numpy.ndarray": np.ndarray}
    for library in _LIBRARIES:
        with suppress(ImportError):
            owners[library] = importlib.import_module(library)
    for prefix, owner in sorted(owners.items()):
        for name, value in sorted(vars(owner).items()):
            if not name.startswith("_") and (callable(value) or owner is np.ndarray):
                yield f"{prefix}.{name}".removeprefix("builtins."), value
                for method in _UFUNC_METHODS if isinstance(value, np.ufunc) else ():
                    yield f"{prefix}.{name}.{method}", getattr(value, method)

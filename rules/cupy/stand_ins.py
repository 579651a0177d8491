"""What runs on the device in the place of a call that CuPy lacks, or that would make the host wait.

The entries for a module of SciPy's load once the program has imported it.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from adcompiler_rules.cupy import derivatives
from adcompiler_rules.helpers import adjoint
from adcompiler_rules.primitives import (
    complex_eigvals,
    complex_roots,
    cumprod_cotangent,
    tanh_slope,
)
from adcompiler_rules.strides import store_order


def cholesky(a: Any, upper: bool = False) -> Any:
    return adjoint(np.linalg.cholesky(adjoint(a))) if upper else np.linalg.cholesky(a)


def roots(p: Any) -> Any:
    """The eigenvalues of the companion matrix, and a zero for each trailing zero of ``p``."""
    (places,) = np.nonzero(p)
    first, last = (int(places[0]), int(places[-1])) if len(places) else (len(p) - 1, len(p) - 1)
    companion = np.eye(last - first, k=-1, dtype=p.dtype)
    companion[:1] = -p[first + 1 : last + 1] / p[first]
    values = complex_eigvals(companion)
    return np.concatenate([values, np.zeros(len(p) - 1 - last, values.dtype)])


# These take a function's place before differentiation, for the sake of their own rules.
WITH_DEVICE_RULE: dict[Any, Callable[..., Any]] = {
    np.linalg.cholesky: derivatives.cholesky_factor,
    np.linalg.det: derivatives.determinant,
    np.cumprod: derivatives.running_product,
}
# These take it afterwards, so only their values matter.
STAND_INS: dict[Any, Callable[..., Any]] = {
    np.linalg.svdvals: lambda x: np.linalg.svd(x, compute_uv=False),
    np.linalg.cholesky: cholesky,
    np.argpartition: lambda a, kth, axis=-1: np.argsort(a, axis),  # CuPy's own sorts too.
    np.partition: lambda a, kth, axis=-1: np.sort(a, axis),
    store_order: lambda target, source: np.arange(source.shape[-1]),  # The source is copied.
    complex_roots: roots,
    cumprod_cotangent: derivatives.cumprod_cotangent_in_scans,
    tanh_slope: lambda x, y: 1 / np.cosh(x) ** 2,
}
# These serve only the arguments that a rule gives them.
IN_SLOPES: dict[Any, Callable[..., Any]] = {}


def _load() -> None:
    for name in "fft", "linalg", "signal", "sparse", "spatial", "special":
        if f"scipy.{name}" in sys.modules:
            import_module(f"adcompiler_rules.cupy.scipy_{name}")


def with_device_rule(function: Any) -> Any:
    _load()
    return WITH_DEVICE_RULE.get(function, function)


def without_device_rule(function: Any) -> Any:
    return next((old for old, new in WITH_DEVICE_RULE.items() if new is function), function)


def stand_in_for(function: Any, in_slope: bool = False) -> Callable[..., Any] | None:
    _load()
    return STAND_INS.get(function) or (IN_SLOPES.get(function) if in_slope else None)

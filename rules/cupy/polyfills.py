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
from adcompiler_rules.numpy.ufunc_methods import numpy_disagrees
from adcompiler_rules.polyfills import POLYFILLS, Use, polyfill, polyfill_of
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
polyfill(np.linalg.cholesky, use=Use.DEVICE_RULE)(derivatives.cholesky_factor)
polyfill(np.linalg.det, use=Use.DEVICE_RULE)(derivatives.determinant)
polyfill(np.cumprod, use=Use.DEVICE_RULE)(derivatives.running_product)

# These take it afterwards, so only their values matter.
polyfill(np.linalg.svdvals, use=Use.DEVICE)(lambda x: np.linalg.svd(x, compute_uv=False))
polyfill(np.linalg.cholesky, use=Use.DEVICE)(cholesky)
# CuPy's own sorts too.
polyfill(np.argpartition, use=Use.DEVICE)(lambda a, kth, axis=-1: np.argsort(a, axis))
polyfill(np.partition, use=Use.DEVICE)(lambda a, kth, axis=-1: np.sort(a, axis))
# The source is copied.
polyfill(store_order, use=Use.DEVICE)(lambda target, source: np.arange(source.shape[-1]))
polyfill(numpy_disagrees, use=Use.DEVICE)(lambda *_: False)  # NumPy's own loop never runs.
polyfill(complex_roots, use=Use.DEVICE)(roots)
polyfill(cumprod_cotangent, use=Use.DEVICE)(derivatives.cumprod_cotangent_in_scans)
polyfill(tanh_slope, use=Use.DEVICE)(lambda x, y: 1 / np.cosh(x) ** 2)


def _load() -> None:
    for name in "fft", "linalg", "signal", "sparse", "spatial", "special":
        if f"scipy.{name}" in sys.modules:
            import_module(f"adcompiler_rules.cupy.scipy_{name}")


def with_device_rule(function: Any) -> Any:
    _load()
    return polyfill_of(function, Use.DEVICE_RULE) or function


def without_device_rule(function: Any) -> Any:
    pairs = POLYFILLS[Use.DEVICE_RULE].items()
    return next((old for old, new in pairs if new is function), function)


def device_polyfill(function: Any, in_slope: bool = False) -> Callable[..., Any] | None:
    _load()
    return polyfill_of(function, Use.DEVICE, *[Use.DEVICE_SLOPE] * in_slope)

"""Cosine and sine transforms of any type, through one Fourier transform.

Each is ``y[k] = 2 * sum(x[j] * cos(pi * (j + p) * (k + q) / m))``, or the same with ``sin``. The
type decides the shifts ``p`` and ``q`` and the half period ``m``. A term whose ``j + p`` is 0 or
``m`` counts half.
"""

from typing import Any

import numpy as np
from scipy import fft

from adcompiler_rules.helpers import as_array, as_inexact
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.scipy.boundaries import extended
from adcompiler_rules.scipy.fft import partner


def of_real_rows(x: Any, kind: int, is_cosine: bool, is_orthogonal: bool) -> Any:
    n, whole = x.shape[-1], 0.0 if is_cosine else 1.0
    p, q = 0.5 if kind in (2, 4) else whole, 0.5 if kind in (3, 4) else whole
    m = n if kind != 1 else n - 1 if is_cosine else n + 1
    if m < 1:
        raise ValueError("invalid number of data points")
    places = np.arange(n)
    at_ends = np.where((places + p) % m == 0, 0.5**0.5 if is_orthogonal else 0.5, 1.0)
    spectrum = np.fft.fft(x * at_ends * np.exp(-1j * np.pi * q / m * places), 2 * m)[..., :n]
    sums = 2 * spectrum * np.exp(-1j * np.pi * p / m * (places + q))
    y = sums.real if is_cosine else -sums.imag
    return y * np.where((places + q) % m == 0, 0.5**0.5 if is_orthogonal else 1.0, 1.0), 2 * m


def trigonometric(is_cosine: bool, is_inverse: bool) -> Any:
    def transform(
        x: Any,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Any = None,
        *,
        orthogonalize: Any = None,
    ) -> Any:
        rows = np.moveaxis(as_inexact(as_array(x)), axis, -1)
        if n is not None:
            rows = extended(rows, rows.ndim - 1, 0, max(n - rows.shape[-1], 0), "constant")[..., :n]
        kind = partner(type) if is_inverse else type
        is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
        y, period = of_real_rows(np.real(rows), kind, is_cosine, is_orthogonal)
        if rows.dtype.kind == "c":
            y = y + 1j * of_real_rows(rows.imag, kind, is_cosine, is_orthogonal)[0]
        power = 0.5 if norm == "ortho" else 1.0 if (norm == "forward") != is_inverse else 0.0
        return np.moveaxis((y / period**power).astype(np.result_type(rows, np.float32)), -1, axis)

    return transform


polyfill(fft.dct, use=Use.DEVICE)(trigonometric(is_cosine=True, is_inverse=False))
polyfill(fft.idct, use=Use.DEVICE)(trigonometric(is_cosine=True, is_inverse=True))
polyfill(fft.dst, use=Use.DEVICE)(trigonometric(is_cosine=False, is_inverse=False))
polyfill(fft.idst, use=Use.DEVICE)(trigonometric(is_cosine=False, is_inverse=True))

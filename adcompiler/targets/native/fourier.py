"""Fourier transforms of vectors. Each definition is copied into the modules that need it.

A short transform takes less time than a call of NumPy does. None of these is scaled.
"""

import math
from typing import Any

import numpy as np

from adcompiler.targets.native.bridge import call_back
from adcompiler.targets.native.routines import subroutine


def numpy_transform(out: Any, a: Any, is_inverse: bool, is_real: bool) -> tuple[bool]:
    with np.errstate(all="ignore"):
        if is_inverse:
            out[:] = (np.fft.irfft if is_real else np.fft.ifft)(a, len(out), norm="forward")
        elif is_real:
            out[: len(out) // 2 + 1] = np.fft.rfft(a.real, len(out))
        else:
            out[:] = np.fft.fft(a, len(out))
    return (True,)


@subroutine
def transform(out: Any, a: Any, is_inverse: bool, is_real: bool, numpy: int) -> Any:
    """Stockham's radix 2. ``numpy`` is the address of the function that takes other lengths.

    ``is_real`` says that the input is real or, for the inverse, that it is half a spectrum.
    """
    n, half = len(out), len(out) >> 1
    if not 2 <= n <= 2048 or n & (n - 1):
        return call_back(numpy, "boolean,", (out, a, is_inverse, is_real))[0]
    spare, turns, stages = np.empty(n, np.complex128), np.empty(half, np.complex128), 1
    turns[0], known = 1, 1
    while known < half:
        angle = (2 * is_inverse - 1) * math.pi * known / half
        turn = complex(math.cos(angle), math.sin(angle))
        for k in range(known):
            turns[np.uint64(known + k)] = turns[k] * turn
        known, stages = 2 * known, stages + 1
    x, y = (spare, out) if stages & 1 else (out, spare)
    total = 0.0
    for k in range(n):
        x[k] = a[k] if k < len(a) else 0
        total += abs(x[k].real) + abs(x[k].imag)
    if not total < 1e300:  # Which results an infinity spoils is for NumPy to say.
        return call_back(numpy, "boolean,", (out, a, is_inverse, is_real))[0]
    if is_inverse and is_real:
        x[0], x[half] = x[0].real, x[half].real
        for k in range(1, half):
            x[np.uint64(n - k)] = x[k].conjugate()
    for stage in range(stages):
        width = 1 << stage
        for p in range(0, half, width):
            turn = turns[np.uint64(p)]
            for q in range(width):
                low, high = x[np.uint64(p + q)], x[np.uint64(p + q + half)]
                y[np.uint64(2 * p + q)] = low + high
                y[np.uint64(2 * p + q + width)] = (low - high) * turn
        x, y = y, x
    return True

"""Give a C function a derivative: the Bessel function `j0` of the C library, called by ctypes.

The compiler cannot read machine code, so it refuses the call and prints the outline of a rule. With
the rule filled in, both modes work. This needs a POSIX system.
"""

import ctypes.util

import numpy as np
from scipy import special

import adcompiler as ad

libm = ctypes.CDLL(ctypes.util.find_library("m"))
for function in libm.j0, libm.j1:
    function.argtypes, function.restype = [ctypes.c_double], ctypes.c_double


def drumhead(wavenumber, amplitudes, radius):
    """The height of a vibrating circular membrane at one distance from its centre."""
    height = 0.0
    for n, amplitude in enumerate(amplitudes, 1):
        height += amplitude * libm.j0(n * wavenumber * radius)
    return height


def j0_vjp(x):
    def pullback(d_out):
        return (-d_out * libm.j1(x),)

    return libm.j0(x), pullback


def main():
    args = wavenumber, amplitudes, radius = 2.4, np.array([1.0, 0.5, 0.2]), 0.7
    slope = ad.grad(drumhead)
    try:
        slope(*args)
    except ad.CompileError as refusal:
        print(f"Without a rule:\n\n{refusal}\n")

    ad.vjp_rule(libm.j0)(j0_vjp)  # Usually written as a decorator.

    scales = radius * np.arange(1, 4)
    expected = np.sum(amplitudes * scales * special.jvp(0, wavenumber * scales))
    reverse = slope(*args)
    _, forward = ad.jvp(drumhead, args, (1.0, None, None))
    print(f"With it: {reverse:.12f} in reverse mode, {forward:.12f} in forward mode.")
    print(f"From SciPy's derivative of J0: {expected:.12f}.")
    np.testing.assert_allclose([reverse, forward], expected, rtol=1e-12)


if __name__ == "__main__":
    main()

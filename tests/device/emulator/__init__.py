"""Run the real CuPy on a CPU, by replacing only the CUDA runtime and CUDA's libraries.

CuPy's own argument checks, dtypes, layouts, kernel text and memory pool all run. Device memory is
host memory, g++ builds each kernel (``building.py``), and LAPACK and NumPy do the work of cuBLAS,
cuSOLVER, cuFFT and Thrust (``libraries.py``). Where CUDA leaves a result undefined the emulator is
unkind: new memory holds NaNs, threads run last to first, and a store that overlaps its source is
recorded in ``hazards``. It shows nothing of races, rounding, streams or time.

It needs Linux on x86-64 and g++. Call ``install`` before anything imports CuPy.
"""

from emulator.building import NotEmulatedError, settings
from emulator.runtime import Event, hazards, recording, skipping_kernels

__all__ = ["Event", "NotEmulatedError", "hazards", "recording", "settings", "skipping_kernels"]


def install():
    from emulator import building, libraries, runtime

    runtime.install()
    building.install()
    libraries.install()

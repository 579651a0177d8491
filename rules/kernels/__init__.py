"""Polyfills for kernels: library functions as plain loops, which native code can compile.

They give values only, and come after differentiation. A definition is not checked as it runs, so it
must test shapes itself. If it raises, the kernel gives up and the library makes the call. If it is
``unsupported`` for some types, or calls its own function, the library is called back.
"""

import importlib
import sys
from typing import Any

from adcompiler_rules.kinds import Function
from adcompiler_rules.polyfills import Use, polyfill_of

_MODULES = {
    "bisect": "searches",
    "math": "numbers",
    "numpy": "arrays",
    "scipy.linalg": "linalg",
    "scipy.signal": "signal",
    "scipy.special": "special",
}


def definition_of(function: Any, in_loop: bool) -> Function | None:
    for library, module in _MODULES.items():
        if library in sys.modules and f"{__name__}.{module}" not in sys.modules:
            importlib.import_module(f"{__name__}.{module}")
    return polyfill_of(function, Use.KERNEL, *[Use.KERNEL_IN_LOOP] * in_loop)

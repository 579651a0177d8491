"""All that the compiler knows of library functions. This package imports nothing of it."""

import pkgutil

from adcompiler_rules import numpy, scipy, stdlib  # noqa: F401
from adcompiler_rules.registry import describe

describe("numba", f"{__name__}.numba")
for _module in pkgutil.iter_modules(scipy.__path__):
    describe(f"scipy.{_module.name}", f"{scipy.__name__}.{_module.name}")
describe("cupyx.scipy.sparse", f"{__name__}.cupy.sparse_matrices")
describe("numpy.ma", f"{__name__}.masked")
describe("tqdm", f"{__name__}.tqdm")
describe("pandas", f"{__name__}.pandas")

"""Derivatives through SciPy's solvers. Each module loads once the program imports its library."""

from adcompiler.runtime.solvers import solving  # noqa: F401  (it intercepts calls)
from adcompiler_rules.registry import describe

describe("scipy.optimize._root", f"{__name__}.roots")
describe("scipy.optimize._minimize", f"{__name__}.minima")
describe("scipy.sparse.linalg._isolve", f"{__name__}.iterative")
describe("scipy.integrate._quadpack_py", f"{__name__}.integrals")
describe("scipy.integrate._ivp", f"{__name__}.odes")

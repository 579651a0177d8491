"""Derivatives through SciPy's solvers. Each module loads once the program imports its library."""

from adcompiler.solvers.core import solving  # noqa: F401  (it intercepts calls)
from adcompiler_rules.registry import describe

describe("scipy.optimize._minimize", f"{__name__}.minima.searches")
describe("scipy.optimize.elementwise", f"{__name__}.minima.elementwise")
describe("scipy.sparse.linalg._isolve", f"{__name__}.roots.iterative")
describe("scipy.integrate._quadpack_py", f"{__name__}.integrals.leibniz")
describe("scipy.integrate._cubature", f"{__name__}.integrals.arrays")
describe("scipy.integrate._bvp", f"{__name__}.odes.boundary_values")
describe("scipy.integrate._ivp", f"{__name__}.odes.initial_values")

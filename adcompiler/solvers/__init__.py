"""Derivatives through SciPy's solvers. Each module loads once the program imports its library."""

from adcompiler.solvers import solving  # noqa: F401  (it intercepts calls)
from adcompiler_rules.registry import describe

describe("scipy.optimize._minimize", f"{__name__}.searches")
describe("scipy.optimize.elementwise", f"{__name__}.elementwise")
describe("scipy.sparse.linalg._isolve", f"{__name__}.iterative")
describe("scipy.integrate._quadpack_py", f"{__name__}.integrals")
describe("scipy.integrate._cubature", f"{__name__}.array_integrals")
describe("scipy.integrate._bvp", f"{__name__}.boundary_values")
describe("scipy.integrate._ivp", f"{__name__}.odes")

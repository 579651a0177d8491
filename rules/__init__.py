"""All that the compiler knows of library functions. This package imports nothing of it."""

from adcompiler_rules import math, numpy, operator  # noqa: F401
from adcompiler_rules.registry import describe

describe("scipy.special", "adcompiler_rules.scipy.special")
describe("scipy.linalg", "adcompiler_rules.scipy.linalg")

"""``scipy.special``."""

from adcompiler_rules.scipy.special import (  # noqa: F401
    bessel,
    distributions,
    elementary,
    elliptic,
    error_function,
    gamma,
    hypergeometric,
)

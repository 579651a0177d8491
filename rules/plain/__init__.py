"""What library code may do with active values while it runs uncompiled, on the dynamic route.

Such code is refused unless it is listed here.
"""

from adcompiler_rules.plain import statistics  # noqa: F401  (it registers substitutes)
from adcompiler_rules.plain.assembly import LAST_RESORTS
from adcompiler_rules.plain.movers import MOVERS, Mover
from adcompiler_rules.plain.special_cases import SPECIAL_CASES
from adcompiler_rules.plain.substitutes import SUBSTITUTES

__all__ = ["LAST_RESORTS", "MOVERS", "SPECIAL_CASES", "SUBSTITUTES", "Mover"]

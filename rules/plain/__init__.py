"""What library code may do with active values while it runs uncompiled, on the dynamic route.

Such code is refused unless it is listed here.
"""

from adcompiler_rules.plain.assembly import LAST_RESORTS
from adcompiler_rules.plain.movers import MOVERS, Mover
from adcompiler_rules.plain.substitutes import SUBSTITUTES

__all__ = ["LAST_RESORTS", "MOVERS", "SUBSTITUTES", "Mover"]

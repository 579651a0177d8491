"""Python definitions that typed code inlines in place of built-ins and the standard library.

They hold no calculus. They are written in the part of Python that has static types, and may count
on the compiler to know that a variable is assigned before it is read.
"""

from adcompiler_rules.standins import iterables, mappings, queues, sequences  # noqa: F401
from adcompiler_rules.standins.registry import StandIn, assume, stand_in_for

__all__ = ["StandIn", "assume", "stand_in_for"]

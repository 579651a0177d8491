"""The dynamic route: plain values, typed regions, and a ledger that joins them."""

from adcompiler.dynamic.calls import allow_nesting
from adcompiler.dynamic.entry import is_running, jvp, vjp
from adcompiler.dynamic.listing import source
from adcompiler.dynamic.numpy import deferring, jitted, object_arrays, protocols, subclasses  # noqa: F401

__all__ = ["allow_nesting", "is_running", "jvp", "source", "vjp"]

"""The dynamic route: plain values, typed regions, and a ledger that joins them."""

from adcompiler.runtime.dynamic import deferring, jitted, object_arrays, protocols, subclasses  # noqa: F401
from adcompiler.runtime.dynamic.calls import allow_nesting
from adcompiler.runtime.dynamic.entry import is_running, jvp, vjp
from adcompiler.runtime.dynamic.listing import source

__all__ = ["allow_nesting", "is_running", "jvp", "source", "vjp"]

"""Jacobians and Hessians, dense and sparse, on the typed and the dynamic route."""

from adcompiler.runtime.jacobians.jacobian import Jacobian

__all__ = ["Jacobian"]

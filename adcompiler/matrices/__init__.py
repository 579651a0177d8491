"""Jacobians and Hessians, dense and sparse, on the typed and the dynamic route."""

from adcompiler.matrices.jacobian import Jacobian

__all__ = ["Jacobian"]

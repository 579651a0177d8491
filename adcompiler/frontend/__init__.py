"""Find the source of a running function, and lower it to the surface IR."""

from adcompiler.frontend.functions import lower, lower_function, register

__all__ = ["lower", "lower_function", "register"]

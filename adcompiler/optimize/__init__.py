"""Passes that make typed IR cheaper and shorter. Each changes a function in place."""

from adcompiler.optimize.pipeline import optimize

__all__ = ["optimize"]

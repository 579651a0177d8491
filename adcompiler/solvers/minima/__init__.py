"""Minima, as roots of their optimality conditions."""

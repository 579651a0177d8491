"""Roots of equations, by the implicit function theorem."""

"""Integrals, by Leibniz's rule."""

"""Compile a solver's callback, and keep the call of the solver inside typed code."""

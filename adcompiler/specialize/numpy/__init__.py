"""Calls of NumPy and of other libraries that have rules."""

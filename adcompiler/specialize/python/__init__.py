"""Statements, expressions, operators and built-in containers."""

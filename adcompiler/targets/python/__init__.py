"""Typed IR as readable Python syntax. Every target prints through this package."""

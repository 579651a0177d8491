"""The built-in functions, and a file for each built-in container."""

from adcompiler_rules.stdlib.builtins import dicts, functions, lists, sequences, sets  # noqa: F401

"""Find the source of a running function, and lower it to the surface IR.

Start at ``functions.py``, which caches the body of each code object. ``source.py`` finds its syntax
tree, and ``statements.py`` and ``expressions.py`` lower that. The rest handle special cases:
``match``, early exits, generated constructors, and source that is in no file.
"""

from adcompiler.frontend.functions import lower, lower_function, register

__all__ = ["lower", "lower_function", "register"]

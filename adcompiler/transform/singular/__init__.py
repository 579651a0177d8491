"""Derivatives at points where the function is smooth, but the chain rule through its steps fails.

These passes run before differentiation. Each rewrites the program so that its derivative is right
at such a point, or is refused there at run time.

- ``ties.py``: equal eigenvalues or singular values. Read it before the files that it names.
- ``squares.py``: the square of a root or a norm, at zero.
- ``determinants.py``: the determinant of a singular matrix.

Zero times infinity is dealt with afterwards, by ``guards.py`` and ``retry.py``.
"""

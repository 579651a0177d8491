"""Generate the *dynamic version* of a function: Python that sends each operation to the ledger.

So ``y = a * f(x)`` becomes ``y = formulas['a * _'](a, ledger.call(f, x))``, while control flow and
variables stay Python's own. ``versions.py`` is the entry point, and ``statements.py`` and
``expressions.py`` write the code, with ``formulas.py`` for arithmetic.
 ``outlines.py`` lifts loops and long expressions into functions,
which the dynamic route can try to compile as typed regions.
"""

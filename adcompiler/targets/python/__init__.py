"""Typed IR as readable Python syntax. Every target prints through this package.

``writer.py`` runs the steps. ``idioms.py`` recovers unpacking and iteration, ``inlining.py``
picks the temporaries to nest in expressions, and ``expressions.py`` and ``statements.py`` build a
tree with placeholder names. ``naming.py`` chooses the real names, ``tidy.py`` and ``joining.py``
shorten the statements, and the former adds comments. ``namespace.py`` collects imports and helpers.
"""

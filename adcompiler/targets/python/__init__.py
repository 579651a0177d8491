"""Typed IR as readable Python syntax. Every target prints through this package.

``writer.py`` runs the steps. ``inlining.py`` picks the temporaries to nest in expressions,
``expressions.py`` and ``statements.py`` build a tree with placeholder names, ``naming.py`` chooses
the real names, and ``tidy.py`` restores idioms and adds comments. ``namespace.py`` collects the
imports and helpers that the module needs.
"""

"""Rewrite a forward derivative to give a whole Jacobian, or its sparsity pattern.

A forward derivative is linear in its tangents, and ``linear.py`` finds that part of it. Then
``batching.py`` runs the part for many directions at once, ``basis.py`` does so cheaply for the
columns of the identity, and ``sparsity.py`` runs it on sets of indices. Read them in that order.
"""

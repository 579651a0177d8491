"""Sealed values: they depend on active numbers, but in a form that can have no derivative.

A k-d tree of active points is one, and so are the bytes of an active array. Escape analysis counts
them as active, so compiled code that is given one is checked again (``python/compiled.py``). Bytes
have a class of their own for that, and other objects are listed in ``Run.sealed``.
"""

from __future__ import annotations


class Bits(bytes):
    """Bytes that were made from active numbers."""

    __slots__ = ()

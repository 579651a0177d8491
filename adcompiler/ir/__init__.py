"""The two intermediate representations.

The *surface* IR (``surface.py``) is untyped Python with its sugar removed, which the front end
writes. The *typed* IR is structured SSA over numbers, arrays and lists, which the specializer
writes and every later pass reads. For that, read ``nodes.py`` first, then ``ops.py`` and
``types.py``. Passes create operations through ``builder.py``, and ``text.py`` prints them.
"""

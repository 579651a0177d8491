"""Facts about typed IR. Nothing here changes a function.

- ``aliases.py``: which references share memory, and when it is written. Read it first.
- ``activity.py``: which values need a derivative.
- ``shapes.py``: which extents are provably equal.
- ``layouts.py``: where the memory order of an array can change a result.
"""

"""``debug_nans``: find the line at which a derivative that reaches the result stops being finite.

``marks.py`` explains the method. ``watching.py`` instruments typed IR with its checks.
"""

from adcompiler.nans.marks import is_debugging, require_finite
from adcompiler.nans.watching import watch_cotangents, watch_tangents

__all__ = ["is_debugging", "require_finite", "watch_cotangents", "watch_tangents"]

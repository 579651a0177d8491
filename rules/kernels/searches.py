"""Binary searches of lists of numbers."""

import bisect
from typing import Any

from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported


def search(goes_after_ties: bool) -> Any:
    def place(a: Any, x: Any) -> Any:
        if not isinstance(a, list):
            unsupported("only a list has a definition")
        low, high = 0, len(a)
        while low < high:
            middle = (low + high) // 2
            if not x < a[middle] if goes_after_ties else a[middle] < x:
                low = middle + 1
            else:
                high = middle
        return low

    return place


polyfill(bisect.bisect_left, use=Use.KERNEL)(search(False))
polyfill(bisect.bisect_right, use=Use.KERNEL)(search(True))

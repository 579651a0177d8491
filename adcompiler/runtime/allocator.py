"""Keep a derivative's temporaries from being paged in again on every call."""

from functools import cache

import numpy as np

_LARGEST_ADAPTIVE_BLOCK = 31 * 2**20


@cache
def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block that it has freed, and returns the rest.

    A reverse sweep frees many arrays at once, so its page faults can outweigh its arithmetic.
    Freeing one large block, which is never touched, raises that bound as any large array would.
    """
    np.empty(_LARGEST_ADAPTIVE_BLOCK, np.uint8)

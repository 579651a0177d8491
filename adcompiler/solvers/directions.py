"""Arbitrary directions, in which one derivative stands for all of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from adcompiler.objects.memory import Array

NUDGE = 1e-5  # How far values are moved along a direction, to see whether a jump moves too.


@lru_cache(maxsize=16)
def signs(shape: Any, seed: int = 0) -> Array:
    """Numbers near one and minus one, in no order that a program could share. Always the same."""
    draws = np.random.default_rng(seed).uniform(-0.5, 0.5, shape)
    found = np.asarray(draws + np.copysign(0.5, draws))
    found.flags.writeable = False
    return found


def direction_for(values: Any, seed: int = 0) -> Array:
    """In proportion to the values, unless they are too small to give a scale."""
    sizes = np.abs(values).astype(float)
    sizes = np.where((sizes > 0) & (sizes < np.inf), np.maximum(sizes, 1e-2), 1.0)
    return np.asarray(sizes * signs(sizes.shape, seed))


def directions_for(leaves: Sequence[Any]) -> list[Any]:
    """The same for some numbers and arrays together."""
    return parted(direction_for(joined(leaves)), leaves)


def joined(leaves: Sequence[Any]) -> Array:
    """All the elements of some numbers and arrays."""
    if np.ndarray not in map(type, leaves):
        return np.array(leaves)
    return np.concatenate([np.ravel(leaf) for leaf in leaves])


def parted(flat: Array, leaves: Sequence[Any]) -> list[Any]:
    """The reverse, along the first axis."""
    parts, start = [], 0
    for leaf in leaves:
        if isinstance(leaf, np.ndarray):
            parts.append(flat[start : start + leaf.size].reshape(leaf.shape + flat.shape[1:]))
            start += leaf.size
        else:
            parts.append(flat[start])
            start += 1
    return parts

"""The interface between the transforms and a function with a custom rule, which is not inlined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol


class ForeignFunction(Protocol):
    """A callable that brings its own derivatives. ``active`` holds positions of operands."""

    def with_tangents(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        """``(*operands, *tangents) -> (*results, *tangents of the floats among them)``."""

    def with_pullback(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        """``(*operands) -> (*results, saved, token)``.

        The token is a float that stands for whatever ``saved`` depends on, so that a second
        differentiation finds the dependence.
        """

    def applying_pullback(self) -> Callable[..., tuple[Any, ...]]:
        """``(saved, token, *cotangents of the float results) -> cotangents of the active``."""

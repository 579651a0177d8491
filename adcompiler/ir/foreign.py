"""The interface between the transforms and a function with a custom rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from adcompiler.ir.nodes import Block


class TypedRule(Protocol):
    """A rule as typed IR. ``active`` holds positions of operands.

    Each method gives new blocks with no free variables, or None if the rule has to be called.
    """

    body: Block  # ``(*operands) -> results``: the function itself.

    def value(self) -> Block:
        """The body, ready to take the place of a call that needs no derivative."""

    def with_tangents(self, active: Sequence[int]) -> Block | None:
        """``(*operands, *tangents) -> (*results, *tangents of the floats among them)``."""

    def with_pullback(self, active: Sequence[int]) -> tuple[Block, Block] | None:
        """``(*operands) -> (*results, *saved)``, and the pullback.

        That is ``(*saved, *cotangents of the float results) -> cotangents of the active``.
        """


class ForeignFunction(Protocol):
    """A callable that brings its own derivatives: ``typed`` ones if it can, else Python's."""

    typed: TypedRule | None

    def with_tangents(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        """``(*operands, *tangents) -> (*results, *tangents of the floats among them)``."""

    def with_pullback(self, active: Sequence[int]) -> Callable[..., tuple[Any, ...]]:
        """``(*operands) -> (*results, saved, token)``.

        The token is a float that stands for whatever ``saved`` depends on, so that a second
        differentiation finds the dependence.
        """

    def applying_pullback(self) -> Callable[..., tuple[Any, ...]]:
        """``(saved, token, *cotangents of the float results) -> cotangents of the active``."""

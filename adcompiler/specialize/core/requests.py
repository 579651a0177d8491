"""What ``grad`` or ``jacobian`` was asked for, as callers and compiled code both read it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from adcompiler.specialize.core.values import Compound

Variable = int | str


@dataclass(frozen=True)
class Request:
    """``wanted`` holds positions or names. If ``several``, the gradients come as a tuple."""

    wanted: tuple[Variable, ...]
    several: bool
    has_aux: bool
    with_value: bool
    form: Literal["gradient", "jacobian", "hessian"] = "gradient"
    mode: Literal["auto", "forward", "reverse"] = "auto"
    sparse: bool = False

    def first_order(self) -> Request:
        """The gradient, whose Jacobian is the Hessian that this asks for."""
        return Request(self.wanted, self.several, self.has_aux, with_value=False)

    def locate(
        self, names: Sequence[str], count: int, keywords: Collection[str]
    ) -> tuple[Variable, ...] | None:
        """Where a call holds the wanted arguments, or None if it leaves one out.

        ``names`` are the positional parameters, and the call has ``count`` positional arguments.
        """
        found: list[Variable] = []
        for wanted in self.wanted:
            if isinstance(wanted, int):
                place = wanted if wanted >= 0 else wanted + max(count, len(names))
                name = names[place] if 0 <= place < len(names) else None
            else:
                place, name = names.index(wanted) if wanted in names else -1, wanted
            if 0 <= place < count:
                found.append(place)
            elif name is not None and name in keywords:
                found.append(name)
            else:
                return None
        return tuple(found)

    def arrange(self, value: Any, aux: Any, gradients: Sequence[Any], pack: Any = tuple) -> Any:
        """The result of the call. ``pack`` makes a tuple."""
        gradient = pack(tuple(gradients)) if self.several else gradients[0]
        if self.with_value:
            return pack((pack((value, aux)) if self.has_aux else value, gradient))
        return pack((gradient, aux)) if self.has_aux else gradient


class Gradient:
    """The base class of what ``grad`` and ``jacobian`` return, which the specializer knows."""

    primal: Callable[..., Any]
    request: Request


@dataclass(frozen=True)
class GradientOf(Compound):
    """The abstract value of a ``Gradient``; its one part is the primal."""

    tag: Request

"""Pickle a derivative as the recipe that made it: a function and options, and no compiled state.

Pickles name ``blank``, the classes here by their bare names, and the attribute ``_carrier``. A
change to those or to the state needs a new ``FORMAT``, and the old one must still load.
"""

from __future__ import annotations

import copy
import pickle
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, ClassVar, Self

from adcompiler.api import shipping
from adcompiler.compiling import cached_property
from adcompiler.runtime.operator import Operator
from adcompiler.specialize.core.requests import Request

FORMAT = 1

Recipe = tuple[Any, dict[str, Any]]


class Portable:
    """For a callable that is made from a function and options, and takes that function's name."""

    _kinds: ClassVar[dict[str, type[Portable]]] = {}

    def __init_subclass__(cls) -> None:
        Portable._kinds.setdefault(cls.__name__, cls)

    def recipe(self) -> Recipe:
        """The function, and the options as plain data."""
        return self.__wrapped__, {}  # type: ignore[attr-defined]

    def remake(self, function: Any, /, **options: Any) -> None:
        type(self).__init__(self, function, **options)  # type: ignore[call-arg]

    def __reduce__(self) -> tuple[Any, ...]:
        function, options = self.recipe()
        state: dict[str, Any] = {"options": options, "luggage": shipping.pack(function)}
        holder = shipping.namesake(function)
        if isinstance(holder, Portable) and _innermost(holder) is function:
            state["carrier"] = holder._carrier
        else:
            state["function"] = function
        # The function is in the state, since it may refer back to this object.
        return blank, (FORMAT, type(self).__name__), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        function = state["carrier"]() if "carrier" in state else state["function"]
        shipping.unpack(function, state["luggage"])
        self.remake(function, **state["options"])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        function, options = self.recipe()
        twin.remake(copy.deepcopy(function, memo), **options)
        return twin

    @cached_property
    def _carrier(self) -> Callable[[], Any]:
        """A decorated function has lost its name, which pickle needs. This one has a name.

        So each pickler sends it as it would have sent the function: pickle by that name, and
        cloudpickle by value if it is in ``__main__``.
        """
        function = _innermost(self)

        def carrier() -> Any:
            return function

        carrier.__module__ = self.__module__
        carrier.__qualname__ = f"{self.__qualname__}._carrier"  # type: ignore[attr-defined]
        return carrier


class PortableOperator(Portable, Operator):
    def recipe(self) -> Recipe:
        return self.primal, {"target": self.target, **asdict(self.request)}

    def remake(self, function: Any, /, **options: Any) -> None:
        target = options.pop("target")
        type(self).__init__(self, function, Request(**options), target)


def blank(version: int, kind: str) -> Portable:
    """The object that a pickle goes on to fill."""
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"this derivative was pickled in format {version}, and this adcompiler reads up to "
            f"format {FORMAT}: upgrade it"
        )
    return object.__new__(Portable._kinds[kind])


def _innermost(wrapper: Any) -> Any:
    """What a stack of decorators was applied to."""
    while isinstance(wrapper, Portable):
        wrapper = wrapper.recipe()[0]
    return wrapper

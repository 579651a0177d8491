"""How a call resolves: one ordered table, for typed code, dynamic code and ``explain``.

Each route goes down the steps that apply to it. The handlers of a step give the call's result, or
``DECLINED`` to pass it on. A handler is for particular functions or for any function, and no two
may claim one function in one step, so the order of imports decides nothing.

Take ``bisect.insort(a, x)`` in dynamic code. ``LANGUAGE`` takes it if ``a`` is a list, to follow
the comparisons. If ``a`` is a deque that declines, and ``DYNAMIC_POLYFILL`` runs a definition in
Python. Typed code finds no intrinsic and no rule, and so inlines the ``TYPED_POLYFILL``.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any, TypeVar

from adcompiler_rules.registry import claim

# It takes the specializer or the ledger, the function, its arguments and its keywords.
Handler = Callable[[Any, Any, Any, Any], Any]
H = TypeVar("H", bound=Handler)

DECLINED: Any = object()
ANY = object()  # In the place of a function: every function.


class Chain:
    """The handlers that are tried at one point of a route, kept in order so that a call is fast."""

    def __init__(self) -> None:
        self.for_any: tuple[Handler, ...] = ()
        self.by_function: dict[Hashable, tuple[Handler, ...]] = {}  # These include ``for_any``.
        self._claims: dict[Hashable, dict[Step, Handler]] = {ANY: {}}

    def add(self, step: Step, function: Hashable, handler: Handler) -> None:
        claim(self._claims.setdefault(function, {}), step, handler, f"{function} in {step.name}")
        self.for_any = self._in_order(ANY)
        for known in self._claims.keys() - {ANY} if function is ANY else (function,):
            self.by_function[known] = self._in_order(known)

    def _in_order(self, function: Hashable) -> tuple[Handler, ...]:
        claims = self._claims[ANY] | self._claims[function]
        return tuple(claims[step] for step in sorted(claims, key=_PLACES.__getitem__))

    def steps_for(self, function: Hashable) -> set[Step]:
        """The steps that have a handler for this function in particular."""
        return set(self._claims.get(function, ()))


TYPED = Chain()
ON_DEVICE = Chain()  # Dynamic code, if the target is the device.
DYNAMIC = Chain()
RESCUE = Chain()  # Dynamic code, if the call of a library function could not run as a region.


class Step(Enum):
    """Each has its chain, and what it does. One with no chain is written out in its route."""

    OVERRIDE = None, "On both routes, the user's custom rule or marker decides."

    ANY_RANK = TYPED, "With no signature, a value of unknown rank is typed by what is known of it."
    INHERITED = TYPED, "A method of a built-in container is applied to an instance's items."
    INTRINSIC = TYPED, "The specializer carries out a built-in itself."
    RULE = TYPED, "The function's rule types it. A ufunc needs none for that."
    GLOBAL_DRAW = TYPED, "A function of np.random or random is a method of the global generator."
    TYPED_POLYFILL = TYPED, "Its polyfill is inlined."
    INLINE = TYPED, "Its own Python code is inlined."
    PLAIN_CALL = TYPED, "A pure function is called as it is. Anything else has no type."

    DEVICE = ON_DEVICE, "CuPy's function runs for NumPy's."
    BARRIER = DYNAMIC, "The write barrier notes what a mover is about to store."
    CHECK = DYNAMIC, "A check looks for a derivative that would be lost, and passes the call on."
    LANGUAGE = DYNAMIC, "Python's or NumPy's dispatch is repeated, and what it finds is called."
    VIEW = DYNAMIC, "A view of an active array needs no record."
    DYNAMIC_POLYFILL = DYNAMIC, "Its polyfill runs as dynamic code."
    MOVER = DYNAMIC, "It runs uncompiled, and what it iterates or calls is followed."
    UNRULED_UFUNC = DYNAMIC, "It runs, and is refused if its result proves to need a derivative."
    PYTHON_UFUNC = DYNAMIC, "A ufunc from np.frompyfunc calls its function for each element."
    CONTAINER = DYNAMIC, "The rules for a library's container, such as a sparse matrix, decide."
    EFFECT = DYNAMIC, "An effect in checkpointed code is refused."
    SOLVER = DYNAMIC, "A solver runs on constants, and its solution is given derivatives."
    SEARCH = DYNAMIC, "Another search of SciPy's runs on constants, and has no derivative."
    REGION = None, "If it reaches nothing active it just runs. Else typed code is compiled for it."
    OBJECT_ARRAY = RESCUE, "The objects in an array are moved, or computed on one by one."
    PROTOCOL = RESCUE, "An argument's __array_ufunc__, __array__ or __float__ is followed."
    SUBCLASS = RESCUE, "It computes on plain views of a subclass of ndarray."
    HOST_ARRAY = RESCUE, "A mix of arrays on the host and on the device is refused."
    COMPILED = (
        RESCUE,
        "Compiled code gives way to its twin in Python, or runs if it gives no float.",
    )
    SOURCE = None, "Its fallback polyfill or its own source runs as dynamic code, or it is refused."


_PLACES = {step: place for place, step in enumerate(Step)}


def handles(*functions: Any, step: Step = Step.LANGUAGE) -> Callable[[H], H]:
    """Register a handler for the calls of these functions."""
    chain, _ = step.value
    assert chain is not None, f"{step.name} takes no handlers"

    def decorate(handler: H) -> H:
        for function in functions:
            chain.add(step, function, handler)
        return handler

    return decorate


def handles_any(step: Step) -> Callable[[H], H]:
    """Register the handler that is offered every call that gets as far as ``step``."""
    return handles(ANY, step=step)

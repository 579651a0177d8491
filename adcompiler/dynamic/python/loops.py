"""Try the outlines of a loop or of an expression as regions, as dynamic code comes to them."""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from adcompiler.dynamic.codegen.outlines import HOT, Outlines, ValueOutline
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.python import checkpoints
from adcompiler.dynamic.python.iteration import Routed, iterate
from adcompiler.specialize.core.resolution import DECLINED
from adcompiler.specialize.derivatives.checkpoints import Checkpointed
from adcompiler_rules.arrays import is_plain_array

_SETTLING = 2  # A variable may need this many iterations to get its lasting type.


def closure(
    code: CodeType,
    scope: FunctionType,
    defaults: tuple[Any, ...] = (),
    keyword_defaults: dict[str, Any] | None = None,
) -> FunctionType:
    """A function of ``code``, with the globals of ``scope`` and its cells of the same names."""
    cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
    captured = tuple([cells[name] for name in code.co_freevars])
    function = FunctionType(code, scope.__globals__, None, defaults or None, captured)
    function.__kwdefaults__ = keyword_defaults or None
    return function


def computed(outline: ValueOutline, scope: FunctionType) -> list[Any] | None:
    """A list of the expression's value, if typed code has computed it."""
    if outline.wait > 0:
        outline.wait -= 1
    elif (ledger := current()) is not None:
        if ledger.target == "cupy":  # Each operation must then choose between host and device.
            return None
        function = closure(outline.code, scope)
        value = regions.try_function(ledger, function, outline.code, (), {}, True)
        outline.declined = outline.declined + 1 if value is DECLINED else 0
        outline.is_open = outline.declined <= _SETTLING
        return None if value is DECLINED else [value]
    return None


class Loop:
    """One execution of a loop. Each attempt says whether typed code has done that part."""

    def __init__(self, outlines: Outlines, scope: FunctionType) -> None:
        self._outlines, self._scope = outlines, scope
        self._tests = self._declined = 0

    def whole(self) -> bool:
        return self._attempt(self._outlines.whole)

    def finish(self) -> bool:
        """For a ``while`` loop, before each test."""
        self._tests += 1
        return 1 < self._tests <= 1 + _SETTLING and self._attempt(self._outlines.rest)

    def first_of(self, items: Any) -> Any:
        """For a ``for`` loop: the items that dynamic code must take before typed code can go on."""
        if type(items) is Checkpointed:
            return Routed(checkpoints.steps(iterate(self._first_of(items.items, True))))
        return self._first_of(items, False)

    def _first_of(self, items: Any, is_checkpointed: bool) -> Any:
        resumable = type(items) in (range, tuple) or (is_plain_array(items) and items.ndim)
        return Routed(self._resume(items, is_checkpointed)) if resumable else items

    def _resume(self, items: Any, is_checkpointed: bool) -> Iterator[Any]:
        for done, item in enumerate(iterate(items)):
            if 0 < done <= _SETTLING:
                rest = Checkpointed(items[done:]) if is_checkpointed else items[done:]
                if self._attempt(self._outlines.rest, rest):
                    return
            yield item

    def iteration(self) -> bool:
        outlines = self._outlines
        if outlines.iterations < HOT:
            outlines.iterations += 1
            return False
        done = self._declined <= _SETTLING and self._attempt(outlines.iteration)
        self._declined += not done
        return done

    def _attempt(self, code: CodeType | None, *args: Any) -> bool:
        if code is None or (ledger := current()) is None:
            return False
        function = closure(code, self._scope)
        return regions.try_function(ledger, function, code, args, {}) is not DECLINED

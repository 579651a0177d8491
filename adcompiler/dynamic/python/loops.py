"""Try the outlines of a loop or of an expression as regions, as dynamic code comes to them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from types import CodeType, FunctionType
from typing import Any

from adcompiler.dynamic.codegen.outlines import Outlines, SmallOutline
from adcompiler.dynamic.core.callees import Backoff
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.jit import regions
from adcompiler.dynamic.python import checkpoints
from adcompiler.dynamic.python.iteration import Routed, iterate
from adcompiler.specialize.core.resolution import DECLINED
from adcompiler.specialize.derivatives.checkpoints import Checkpointed
from adcompiler_rules.arrays import is_plain_array

_SETTLING = 2  # A variable may need this many iterations to get its lasting type.
# How often a small outline must run in one derivative to be compiled: in the first that reaches it,
# and in a later one, which shows that there will be many. So the second call compiles the last.
_HOT, _WARM = 32, 8


def closure(
    code: CodeType,
    scope: FunctionType,
    defaults: tuple[Any, ...] = (),
    keyword_defaults: dict[str, Any] | None = None,
) -> FunctionType:
    """A function of ``code``, with the globals of ``scope`` and its cells of the same names."""
    cells, names = scope.__closure__, scope.__code__.co_freevars
    if cells is not None and names != code.co_freevars:
        cells = tuple([cells[names.index(name)] for name in code.co_freevars])
    function = FunctionType(code, scope.__globals__, None, defaults or None, cells)
    function.__kwdefaults__ = keyword_defaults or None
    return function


def _is_hot(outline: SmallOutline, ledger: Ledger) -> bool:
    """Count one more dynamic run."""
    if outline.is_hot:
        return True
    if outline.derivative != (serial := ledger.run_state.serial):
        outline.wait = _HOT if outline.derivative is None else _WARM
        outline.derivative = serial
    outline.wait -= 1
    outline.is_hot = outline.wait < 0
    return outline.is_hot


def computed(outline: SmallOutline, scope: FunctionType) -> list[Any] | None:
    """A list of the expression's value, if typed code has computed it."""
    # On the device, each operation must choose between that and the host.
    if (ledger := current()) is None or ledger.target == "cupy" or not _is_hot(outline, ledger):
        return None
    function = closure(outline.code, scope)
    value = regions.try_function(ledger, function, outline.code, (), {}, True)
    outline.declined = outline.declined + 1 if value is DECLINED else 0
    outline.is_open = outline.declined <= _SETTLING
    return None if value is DECLINED else [value]


def loop(outlines: Outlines, scope: FunctionType) -> Loop:
    """The attempts at one execution of a loop. After a failure there are none for a while."""
    if (ledger := current()) is None:
        return _CLOSED
    if not (backoff := ledger.callees.backoff(outlines.whole)).is_due():
        return _CLOSED
    backoff.failed()  # Until one succeeds.
    return _Attempts(outlines, scope, backoff)


class Loop:
    """It is left to dynamic code, unless it ``is_open``.

    If typed code came to one of the loop's ``return`` statements, ``exit`` is its number.
    """

    is_open = False
    exit = 0

    def first_of(self, items: Any) -> Any:
        """For a ``for`` loop: the items that dynamic code must take before typed code can go on."""
        if type(items) is Checkpointed:
            return Routed(checkpoints.steps(iterate(self._first_of(items.items, True))))
        return self._first_of(items, False) if self.is_open else items

    def _first_of(self, items: Any, is_checkpointed: bool) -> Any:
        return items


_CLOSED = Loop()


class _Attempts(Loop):
    """Each says whether typed code has done that part of the loop."""

    def __init__(self, outlines: Outlines, scope: FunctionType, backoff: Backoff) -> None:
        self._outlines, self._scope, self._backoff = outlines, scope, backoff
        self.is_open, self._tests, self._declined = True, 0, 0

    def whole(self) -> bool:
        return self._run(self._outlines.whole)

    def finish(self) -> bool:
        """For a ``while`` loop, before each test."""
        self._tests += 1
        return 1 < self._tests <= 1 + _SETTLING and self._run(self._outlines.rest)

    def _first_of(self, items: Any, is_checkpointed: bool) -> Any:
        if type(items) in (range, tuple) or (is_plain_array(items) and items.ndim):
            return Routed(chain.from_iterable(self._stretches(items, is_checkpointed)))
        return items

    def _stretches(self, items: Any, is_checkpointed: bool) -> Iterator[Iterable[Any]]:
        remaining = iter(iterate(items))
        for done in range(1, len(items[: _SETTLING + 1])):
            yield islice(remaining, 1)
            rest = Checkpointed(items[done:]) if is_checkpointed else items[done:]
            if self._run(self._outlines.rest, rest):
                return
        yield remaining

    def iteration(self) -> bool:
        outline, ledger = self._outlines.iteration, current()
        if outline is None or ledger is None or not _is_hot(outline, ledger):
            return False
        if self._run(outline.code):
            return True
        self._declined += 1
        self.is_open = self._declined <= _SETTLING
        return False

    def _run(self, code: CodeType | None, *args: Any) -> bool:
        if code is None or (ledger := current()) is None:
            return False
        result = regions.try_function(ledger, closure(code, self._scope), code, args, {})
        if result is DECLINED:
            return False
        self.exit = result
        self._backoff.succeeded()
        return True

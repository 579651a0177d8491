"""What dynamic code calls. It knows this module as ``ledger``."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable
from typing import Any, NoReturn

from adcompiler.dynamic.calls import call, call_special
from adcompiler.dynamic.core.barrier import fresh, rebound, rebound_own
from adcompiler.dynamic.core.failures import refusal_if_internal
from adcompiler.dynamic.core.ledger import Catching, Run, current
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.ignoring import IgnoredBlock, assigned
from adcompiler.dynamic.python import lru_cache, ordering, polyfills, storing, threads  # noqa: F401  (handlers)
from adcompiler.dynamic.python.attributes import Attributes, get_attribute, set_attribute
from adcompiler.dynamic.python.classes import namespace_of
from adcompiler.dynamic.python.formulas import FormulaSite
from adcompiler.dynamic.python.iteration import iterate, unpack, unpack_each
from adcompiler.dynamic.python.loops import closure, computed, loop
from adcompiler.dynamic.python.moving import is_for_people, key, mapping
from adcompiler.dynamic.python.operators import (
    Items,
    compare,
    getitem,
    is_in,
    is_same,
    set_item,
    truth,
)
from adcompiler.ir.surface import ANNOTATE
from adcompiler.specialize.python.constants import Ignoring
from adcompiler_rules import floating_errors, movers
from adcompiler_rules.movers import MOVERS

__all__ = [
    "Attributes",
    "Catching",
    "FormulaSite",
    "Items",
    "Managed",
    "Message",
    "annotated",
    "assigned",
    "call",
    "call_in_message",
    "closure",
    "compare",
    "computed",
    "fresh",
    "get_attribute",
    "getitem",
    "instantiated",
    "is_in",
    "is_same",
    "iterate",
    "keep",
    "key",
    "loop",
    "mapping",
    "namespace_of",
    "rebound",
    "rebound_own",
    "repeat_refusal",
    "set_attribute",
    "set_item",
    "show",
    "text",
    "truth",
    "unpack",
    "unpack_each",
    "unsupported",
]


def unsupported(reason: str) -> NoReturn:
    refuse(reason, "move this code out of the differentiated function")


def repeat_refusal() -> None:
    """Every ``except`` block starts with this."""
    if (ledger := current()) is not None:
        state = ledger.run_state
        state.refusal = state.refusal or refusal_if_internal(sys.exception(), state.definition)
        if state.refusal is not None:
            raise state.refusal


def instantiated(exception: Any) -> Any:
    """What ``raise`` makes of its operand."""
    is_class = isinstance(exception, type) and issubclass(exception, BaseException)
    return call(exception) if is_class else exception


def annotated(function: Any, annotations: dict[str, Any]) -> Any:
    if ANNOTATE in annotations:
        function.__annotate__ = annotations[ANNOTATE]
    else:
        function.__annotations__ = annotations
    return function


def keep(holder: list[Any], value: Any) -> Any:
    holder.append(value)
    return value


def text(template: str, *values: Any) -> Any:
    return call(str.format, template, *values)


class Message:
    """Notes whether text is kept, apart from that which one call's own arguments format."""

    def __init__(self) -> None:
        self.state = ledger.run_state if (ledger := current()) else Run()
        self.is_text_kept = self.state.made_text


def call_in_message(message: Message, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    state, formatted = message.state, message.state.made_text
    state.made_text = message.is_text_kept
    try:
        return call(function, *args, **kwargs)
    finally:
        message.is_text_kept = state.made_text
        state.made_text |= formatted


def show(message: Message, function: Any, /, *args: Any, **kwargs: Any) -> None:
    """A call whose arguments format numbers. Text that is only printed or logged does not count."""
    method = getattr(function, "__func__", function)
    entries = MOVERS.get(method, ()) if isinstance(method, Hashable) else ()
    if any(mover.text == "shown" for mover in entries) and is_for_people(kwargs):
        message.state.made_text = message.is_text_kept
    call(function, *args, **kwargs)


class Managed:
    """Stands for a context manager in a ``with`` statement."""

    def __init__(self, manager: object) -> None:
        if isinstance(manager, Ignoring) and (ledger := current()) is not None:
            manager = IgnoredBlock(ledger, sys._getframe(1))
        self._manager = manager
        self._catching = None if isinstance(manager, movers.TRANSPARENT_MANAGERS) else Catching()

    def __enter__(self) -> Any:
        if isinstance(self._manager, IgnoredBlock):
            return self._manager.__enter__()
        entered = call_special(self._manager, "__enter__")
        if isinstance(self._manager, warnings.catch_warnings) and entered is not None:
            floating_errors.listen()
        if self._catching:
            self._catching.__enter__()
        return entered

    def __exit__(self, *exception: object) -> Any:
        if isinstance(self._manager, IgnoredBlock):
            return self._manager.__exit__()
        if self._catching:
            self._catching.__exit__()
        swallows = call_special(self._manager, "__exit__", *exception)
        repeat_refusal()
        return swallows

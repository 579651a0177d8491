"""Checkpointed code that runs dynamically.

Only the regions that hold a whole marked call or loop recompute it. The rest is stored as usual,
but any output that it is seen to have is refused, as it is in typed code.
"""

from __future__ import annotations

import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.resolution import DECLINED, Step, handles, handles_any
from adcompiler.specialize.derivatives.checkpoints import in_segments
from adcompiler.transform.checkpoints import effects
from adcompiler_rules.helpers import recomputed

_OUTPUTS = {
    io.IOBase: {"write", "writelines"},
    logging.Logger: {"debug", "info", "warning", "error", "exception", "critical", "log"},
}

_marked: WeakSet[Ledger] = WeakSet()  # The ledgers that are in checkpointed code.


@contextmanager
def _checkpointed() -> Iterator[None]:
    ledger = current()
    if ledger is None or ledger in _marked or not any(x.reverse for x in ledger.outwards()):
        yield
        return
    _marked.add(ledger)
    try:
        yield
    finally:
        _marked.remove(ledger)


def steps(items: Iterable[Any]) -> Iterator[Any]:
    """For a ``for`` statement, whose end drops this iterator and so ends the checkpointed code."""
    with _checkpointed():
        yield from items


@handles(recomputed)
def _call(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    with _checkpointed():
        return call(*args, **kwargs)


@handles(in_segments)
def _iterate(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    return call(iter, *args)


@handles(print, step=Step.CHECK)
@handles_any(Step.EFFECT)
def _refuse_effects(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if not _marked or ledger not in _marked:
        return DECLINED
    if function is print:
        refuse(*effects.refusal("calls print"))
    name = getattr(function, "__name__", None) if args else None
    if isinstance(name, str) and class_attribute(kind := type(args[0]), name) is function:
        if any(issubclass(kind, base) and name in names for base, names in _OUTPUTS.items()):
            refuse(*effects.refusal(f"calls {name}"))
    return DECLINED

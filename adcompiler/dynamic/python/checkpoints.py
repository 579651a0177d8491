"""Checkpointed code that runs dynamically.

Only the regions that hold a whole marked call or loop recompute it. The rest is stored as usual,
but the effects that it is seen to have are refused, as they are in typed code.
"""

from __future__ import annotations

import io
import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.specialize.core.guards import class_attribute
from adcompiler.specialize.core.resolution import DECLINED, Step, handles, handles_any
from adcompiler.specialize.derivatives.checkpoints import in_segments, recomputed
from adcompiler.transform.checkpoints import effects

_GENERATORS = random.Random, np.random.Generator, np.random.RandomState
_MAKERS = random.Random, np.random.default_rng, np.random.RandomState
_OUTPUTS = {
    io.IOBase: {"write", "writelines"},
    logging.Logger: {"debug", "info", "warning", "error", "exception", "critical", "log"},
}

# For each ledger that is in checkpointed code, the generators that this code has seeded itself.
_seeded: WeakKeyDictionary[Ledger, list[object]] = WeakKeyDictionary()


@contextmanager
def _checkpointed() -> Iterator[None]:
    ledger = current()
    if ledger is None or ledger in _seeded or not any(x.reverse for x in ledger.outwards()):
        yield
        return
    _seeded[ledger] = []
    try:
        yield
    finally:
        del _seeded[ledger]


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
    if not _seeded or (own := _seeded.get(ledger)) is None:
        return DECLINED
    if any(function is maker for maker in _MAKERS) and any(type(x) is int for x in args):
        own.append(function(*args, **kwargs))
        return own[-1]
    if function is print:
        refuse(*effects.refusal("calls print"))
    name = getattr(function, "__name__", None) if args else None
    if isinstance(name, str) and class_attribute(kind := type(args[0]), name) is function:
        if issubclass(kind, _GENERATORS) and not any(args[0] is x for x in own):
            refuse(*effects.refusal(effects.DRAWS))
        if any(issubclass(kind, base) and name in names for base, names in _OUTPUTS.items()):
            refuse(*effects.refusal(f"calls {name}"))
    return DECLINED

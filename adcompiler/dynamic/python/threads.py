"""A thread that is already running has no ledger, so it must not be handed an active value."""

from __future__ import annotations

import queue
import sys
import threading
from types import FrameType
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reachable, reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.specialize.core.resolution import DECLINED, handles

# Beyond this many objects, the walk has strayed from a worker into the application around it.
_NEARBY = 2000


@handles(queue.Queue.put, queue.SimpleQueue.put, queue.SimpleQueue.put_nowait)
@handles(threading.Event.set, threading.Semaphore.release, threading.Barrier.wait)
@handles(threading.Condition.notify, threading.Condition.notify_all, threading.Thread.join)
def _signal(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    for thread, frame in sys._current_frames().items():
        if thread == threading.get_ident():
            continue
        held = _variables(frame)
        listens = any(x is args[0] for x, _ in zip(reachable(held), range(_NEARBY), strict=False))
        if listens and reaches_active(ledger, [*args, *kwargs.values(), held]):
            cause = "another thread can read a differentiated value"
            refuse(cause, "do that work in the thread that takes the derivative")
    return DECLINED


def _variables(frame: FrameType | None) -> list[object]:
    found: list[object] = []
    while frame is not None:
        found += frame.f_locals.values()
        frame = frame.f_back
    return found

"""A thread that is already running has no ledger, so it must not be handed an active value."""

from __future__ import annotations

import queue
import sys
import threading
from itertools import islice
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
    unheard = ledger.run_state.unheard
    for thread, frame in sys._current_frames().items():
        # A notebook has several idle threads, and a simulation may use a queue at every step.
        if thread == threading.get_ident() or (thread, id(args[0])) in unheard:
            continue
        held = _variables(frame)
        if not any(x is args[0] for x in islice(reachable(held), _NEARBY)):
            unheard[thread, id(args[0])] = args[0]
        elif reaches_active(ledger, [*args, *kwargs.values(), held]):
            cause = "another thread can read a differentiated value"
            refuse(cause, "do that work in the thread that takes the derivative")
        else:
            unheard.clear()  # The message may tell it of another queue.
    return DECLINED


def _variables(frame: FrameType | None) -> list[object]:
    found: list[object] = []
    while frame is not None:
        found += frame.f_locals.values()
        frame = frame.f_back
    return found

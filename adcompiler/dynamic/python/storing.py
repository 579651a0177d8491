"""Pass the movers that store their arguments, such as ``list.append``, through the barrier."""

from __future__ import annotations

import signal
import weakref
from types import GeneratorType, MemberDescriptorType
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords
from adcompiler.dynamic.core import barrier
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.specialize.core.resolution import DECLINED, Step, handles
from adcompiler_rules.movers import MOVERS

_STORING = {
    *"__init__ __setitem__ __setstate__ __iadd__ __ior__ __ixor__ set setdefault add".split(),
    *"append appendleft extend extendleft insert put put_nowait".split(),
    *"update symmetric_difference_update update_wrapper".split(),
    *"heappush heappushpop heapreplace insort_left insort_right".split(),
}


@handles(GeneratorType.send, GeneratorType.throw, step=Step.BARRIER)
@handles(*(x for x in MOVERS if x is not set and x.__name__ in _STORING), step=Step.BARRIER)
def _store_in_first(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    if len(given := (*args, *kwargs.values())) > 1:
        barrier.before_store(ledger, given[0], given[1:])
    return DECLINED


@handles(MemberDescriptorType.__set__, step=Step.BARRIER)
def _store_in_slot(ledger: Ledger, method: Any, args: Args, kwargs: Keywords) -> Any:
    return _store_in_first(ledger, method, args[1:], kwargs)


@handles(weakref.finalize, signal.signal, step=Step.BARRIER)
def _store_elsewhere(ledger: Ledger, _: Any, args: Args, kwargs: Keywords) -> Any:
    barrier.unseen_store()
    return DECLINED


@handles(object.__new__, step=Step.BARRIER)
def _new(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    return ledger.run_state.exposure.returned(function(*args, **kwargs))

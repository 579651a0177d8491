"""Sort and search objects whose comparisons are written in Python, through the ledger."""

from __future__ import annotations

import bisect
import operator
from functools import partial
from typing import Any

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.modes.rows import NUMBERS
from adcompiler.dynamic.python import moving
from adcompiler.dynamic.python.operators import compare, truth
from adcompiler.specialize.core.resolution import DECLINED, handles
from adcompiler_rules import hooks
from adcompiler_rules.movers import MOVERS

_SEARCHES = bisect.bisect_left, bisect.bisect_right


class _Ordered:
    """A sort key, which C code may compare as it likes."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __lt__(self, other: Any) -> bool:
        return _holds(operator.lt, self, other)

    def __gt__(self, other: Any) -> bool:
        return _holds(operator.gt, self, other)


def _holds(relation: Any, *sides: Any) -> bool:
    return truth(compare(relation, *(x.value if type(x) is _Ordered else x for x in sides)))


def _ordered(key: Any, item: Any) -> Any:
    value = item if key is None else call(key, item)
    return _Ordered(value) if hooks.compares_in_python(value) else value


@handles(*(function for function, entries in MOVERS.items() if entries[-1].orders))
def _order(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    if len(args) > 1 and not kwargs and NUMBERS.issuperset(map(type, args)):
        return function(*args)  # It gives one of these very objects.
    for mover in MOVERS[function]:
        if mover.when is None or mover.when(*args):
            if not mover.orders:
                break
            if function in _SEARCHES and len(args) > 1:  # The key is not applied to this one.
                args = args[0], _ordered(None, args[1]), *args[2:]
            keyed = partial(function, key=partial(_ordered, kwargs.get("key")))
            rest = {name: value for name, value in kwargs.items() if name != "key"}
            return moving.run_mover(ledger, mover, keyed, args, rest)
    return DECLINED

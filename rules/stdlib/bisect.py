"""``bisect``."""

import bisect
from collections.abc import Callable
from typing import Any

from adcompiler_rules.movers import ORDERS, moves
from adcompiler_rules.polyfills import Use, polyfill

moves(bisect.bisect_left, bisect.bisect_right, **ORDERS)
moves(
    bisect.insort_left,
    bisect.insort_right,
    when=lambda *args: any(type(a) is list for a in args[:1]),
    **ORDERS,
)


@polyfill(bisect.insort_left, use=Use.TYPED)
def insert_left(a: list[Any], x: Any) -> None:
    a.insert(bisect.bisect_left(a, x), x)


@polyfill(bisect.insort_right, use=Use.TYPED)
def insert_right(a: list[Any], x: Any) -> None:
    a.insert(bisect.bisect_right(a, x), x)


def is_no_list(a: Any = None, *args: Any, **kwargs: Any) -> bool:
    return type(a) is not list


def _insertion(search: Callable[..., int]) -> Callable[..., None]:
    def insert(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
        a.insert(search(list(a), x if key is None else key(x), lo, hi, key=key), x)

    return insert


polyfill(bisect.insort_left, use=Use.DYNAMIC, when=is_no_list)(_insertion(bisect.bisect_left))
polyfill(bisect.insort_right, use=Use.DYNAMIC, when=is_no_list)(_insertion(bisect.bisect_right))

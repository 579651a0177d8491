"""``heapq``. Dynamic code needs the polyfills only for objects that compare in Python."""

import heapq
from typing import Any

from adcompiler_rules.hooks import any_compares_in_python
from adcompiler_rules.movers import ORDERS, moves
from adcompiler_rules.polyfills import polyfill

moves(
    heapq.nlargest,
    heapq.nsmallest,
    iterates=(1, "iterable"),
    calls=(2,),
    when=lambda *args: len(args) == 3,
)
moves(heapq.nlargest, heapq.nsmallest, iterates=(1, "iterable"), **ORDERS)
moves(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop)


def holds_such_objects(heap: Any, *items: Any) -> bool:
    """Whether its items compare in Python. Only the ends are tested, to keep a step O(log n)."""
    return type(heap) is list and any_compares_in_python(*heap[:1], *heap[-1:], *items)


# The library keeps the Python versions of its two steps, which break ties as its C versions do.
sift_down, sift_up = vars(heapq)["_siftdown"], vars(heapq)["_siftup"]


@polyfill(heapq.heappush, when=holds_such_objects)
def push(heap: Any, item: Any, /) -> None:
    heap.append(item)
    sift_down(heap, 0, len(heap) - 1)


@polyfill(heapq.heapreplace, when=holds_such_objects)
def replace_least(heap: Any, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    sift_up(heap, 0)
    return least


@polyfill(heapq.heappop, when=holds_such_objects)
def pop(heap: Any, /) -> Any:
    last = heap.pop()
    return replace_least(heap, last) if heap else last


@polyfill(heapq.heappushpop, when=holds_such_objects)
def push_and_pop(heap: Any, item: Any, /) -> Any:
    return replace_least(heap, item) if heap and heap[0] < item else item


@polyfill(heapq.heapify, when=holds_such_objects)
def heapify(heap: Any, /) -> None:
    for place in reversed(range(len(heap) // 2)):
        sift_up(heap, place)

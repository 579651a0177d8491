"""Python definitions for those calls of a library function that its rule or mover cannot take."""

import bisect
import collections
import copyreg
import heapq
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler_rules.plain.hooks import compares_in_python, defines
from adcompiler_rules.plain.movers import DICTS, SEQUENCES, SETS, methods
from adcompiler_rules.plain.substitutes import F

# For each function, a test of the arguments and the definition to run if it holds.
SPECIAL_CASES: dict[Any, tuple[Callable[..., bool], Any]] = {}


def special_case(*functions: Any, when: Callable[..., bool]) -> Callable[[F], F]:
    def decorate(definition: F) -> F:
        SPECIAL_CASES.update(dict.fromkeys(functions, (when, definition)))
        return definition

    return decorate


# Arguments in unusual forms


def by_keyword(*args: Any, **kwargs: Any) -> bool:
    return bool(kwargs)


@special_case(pow, when=lambda *args, **kwargs: len(args) != 2)
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else base.__pow__(exp, mod)


@special_case(round, when=by_keyword)
def rounded(number: Any, ndigits: Any = None) -> Any:
    return round(number) if ndigits is None else round(number, ndigits)


@special_case(complex, when=by_keyword)
def from_parts(real: Any = 0, imag: Any = 0) -> Any:
    return complex(real, imag)


@special_case(math.dist, when=lambda *points: not all(hasattr(p, "__len__") for p in points))
def distance(p: Any, q: Any, /) -> Any:
    return math.dist(list(p), list(q))


@special_case(math.fsum, when=lambda *args: len(args) == 1 and type(args[0]) is not np.ndarray)
def add_up_exactly(items: Any, /) -> Any:
    return math.fsum(np.array([float(item) for item in items]))


def is_long_array(*args: Any, **kwargs: Any) -> bool:
    return len(args) == 1 and type(args[0]) is np.ndarray and args[0].size > 1


def _cast(dtype: type) -> Callable[[Any], Any]:
    """Older releases make a scalar of one element, so there the call has no static type."""

    def cast(a: Any, /) -> Any:
        return np.asarray(a, dtype)

    return cast


for _dtype in np.float32, np.float64:
    special_case(_dtype, when=is_long_array)(_cast(_dtype))


# Objects whose comparisons are written in Python


def any_compares_in_python(*args: Any, **kwargs: Any) -> bool:
    return any(map(compares_in_python, args))


def find(items: Any, value: Any, start: int = 0, stop: int = sys.maxsize) -> int | None:
    for k in range(len(items))[start:stop]:
        if items[k] is value or items[k] == value:
            return k
    return None


@special_case(*methods(*SEQUENCES, names="__contains__"), when=any_compares_in_python)
def contains(self: Any, value: Any, /) -> bool:
    return find(self, value) is not None


@special_case(*methods(*SEQUENCES, names="index"), when=any_compares_in_python)
def index(self: Any, value: Any, /, *bounds: int) -> int:
    if (place := find(self, value, *bounds)) is None:
        raise ValueError(f"the value is not in the {type(self).__name__}")
    return place


@special_case(*methods(*SEQUENCES, names="remove"), when=any_compares_in_python)
def remove(self: Any, value: Any, /) -> None:
    del self[index(self, value)]


@special_case(*methods(*SEQUENCES, names="count"), when=any_compares_in_python)
def count(self: Any, value: Any, /) -> int:
    return len([item for item in self if item is value or item == value])


def holds_such_objects(heap: Any, *items: Any) -> bool:
    """The ends stand for the rest, since a look at all of it would cost more than the step."""
    return type(heap) is list and any_compares_in_python(*heap[:1], *heap[-1:], *items)


# The library keeps the Python versions of its two steps, which break ties as its C versions do.
sift_down, sift_up = vars(heapq)["_siftdown"], vars(heapq)["_siftup"]


@special_case(heapq.heappush, when=holds_such_objects)
def push(heap: Any, item: Any, /) -> None:
    heap.append(item)
    sift_down(heap, 0, len(heap) - 1)


@special_case(heapq.heapreplace, when=holds_such_objects)
def replace_least(heap: Any, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    sift_up(heap, 0)
    return least


@special_case(heapq.heappop, when=holds_such_objects)
def pop(heap: Any, /) -> Any:
    last = heap.pop()
    return replace_least(heap, last) if heap else last


@special_case(heapq.heappushpop, when=holds_such_objects)
def push_and_pop(heap: Any, item: Any, /) -> Any:
    return replace_least(heap, item) if heap and heap[0] < item else item


@special_case(heapq.heapify, when=holds_such_objects)
def heapify(heap: Any, /) -> None:
    for place in reversed(range(len(heap) // 2)):
        sift_up(heap, place)


def is_no_list(a: Any = None, *args: Any, **kwargs: Any) -> bool:
    return type(a) is not list


def _insertion(search: Callable[..., int]) -> Callable[..., None]:
    def insert(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
        a.insert(search(list(a), x if key is None else key(x), lo, hi, key=key), x)

    return insert


special_case(bisect.insort_left, when=is_no_list)(_insertion(bisect.bisect_left))
special_case(bisect.insort_right, when=is_no_list)(_insertion(bisect.bisect_right))


# Subclasses whose methods C code would call


def has_own_setitem(self: Any, /, *args: Any, **kwargs: Any) -> bool:
    return defines(self, "__setitem__")


@special_case(*methods(collections.OrderedDict, names="__init__ update"), when=has_own_setitem)
def update_item_by_item(self: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in dict(other, **more).items():
        self[key] = value


def has_own_reduction(x: object, protocol: int) -> bool:
    """Whether pickling's view of ``x``, on which ``copy`` relies, comes from its own methods."""
    hooks = {"__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    plain = (*SEQUENCES, *DICTS, *SETS, object)
    return not all(
        base in plain or "_fields" in vars(base) or hooks.isdisjoint(vars(base))
        for base in type(x).__mro__
    )


make_instance = vars(copyreg)["__newobj_ex__"]


@special_case(object.__reduce_ex__, when=has_own_reduction)
def reduce_to_parts(self: Any, protocol: int, /) -> Any:
    kind: Any = type(self)
    if kind.__reduce__ is not object.__reduce__:
        return self.__reduce__()
    args = self.__getnewargs__() if hasattr(self, "__getnewargs__") else ()
    given: Any = self.__getnewargs_ex__() if hasattr(self, "__getnewargs_ex__") else (args, {})
    items = iter(self) if isinstance(self, list) else None
    pairs = iter(self.items()) if isinstance(self, dict) else None
    return make_instance, (kind, *given), self.__getstate__(), items, pairs

"""What lists, tuples and deques have in common.

A search among objects whose ``__eq__`` is written in Python is polyfilled, so that it is followed.
"""

import sys
from typing import Any

from adcompiler_rules.hooks import any_compares_in_python
from adcompiler_rules.movers import CONTAINERS, SEQUENCES, methods, moves
from adcompiler_rules.polyfills import Use, polyfill

moves(*methods(*CONTAINERS, names="__len__ __iter__ __reversed__ copy __copy__ __reduce__ clear"))
moves(*methods(*SEQUENCES, names="__getitem__ __delitem__ __add__ __mul__ __rmul__ __imul__"))
moves(*methods(*SEQUENCES, names="append appendleft insert pop popleft reverse rotate"))
moves(*methods(*SEQUENCES, names="extend extendleft __iadd__ __init__"), iterates=(1, "iterable"))
moves(*methods(*SEQUENCES, names="__contains__ index count remove"), finds=(1,))
moves(list.__setitem__, iterates=(2,), when=lambda _, key, value: isinstance(key, slice))
moves(*methods(*SEQUENCES, names="__setitem__"))
moves(*SEQUENCES, iterates=(0, "iterable"))
moves(tuple.__new__, iterates=(1,))


def find(items: Any, value: Any, start: int = 0, stop: int = sys.maxsize) -> int | None:
    for k in range(len(items))[start:stop]:
        if items[k] is value or items[k] == value:
            return k
    return None


@polyfill(*methods(*SEQUENCES, names="__contains__"), use=Use.DYNAMIC, when=any_compares_in_python)
def contains(self: Any, value: Any, /) -> bool:
    return find(self, value) is not None


@polyfill(*methods(*SEQUENCES, names="index"), use=Use.DYNAMIC, when=any_compares_in_python)
def index(self: Any, value: Any, /, *bounds: int) -> int:
    if (place := find(self, value, *bounds)) is None:
        raise ValueError(f"the value is not in the {type(self).__name__}")
    return place


@polyfill(*methods(*SEQUENCES, names="remove"), use=Use.DYNAMIC, when=any_compares_in_python)
def remove(self: Any, value: Any, /) -> None:
    del self[index(self, value)]


@polyfill(*methods(*SEQUENCES, names="count"), use=Use.DYNAMIC, when=any_compares_in_python)
def count(self: Any, value: Any, /) -> int:
    return len([item for item in self if item is value or item == value])

"""Functions that hand on the very objects they are given, and compute no float from them."""

import bisect
import builtins
import collections
import contextlib
import dataclasses
import functools
import heapq
import itertools
import logging
import operator
import os
import pprint
import subprocess
import types
import warnings
import weakref
from collections.abc import Callable, Container
from typing import Any, Literal

import numpy as np
from numpy.lib import stride_tricks

Arguments = Container[int | str]  # Positions, with self at 0, and keywords.


@dataclasses.dataclass(frozen=True)
class From:
    """Every position from ``first`` on."""

    first: int

    def __contains__(self, place: object) -> bool:
        return isinstance(place, int) and place >= self.first


@dataclasses.dataclass(frozen=True)
class Mover:
    """What a function does with each argument. One that is not named here is only stored."""

    iterates: Arguments = ()
    calls: Arguments = ()
    keys: Arguments = ()  # Used as a dict key or set member, where equal floats become one.
    members: Arguments = ()  # Iterated for keys.
    mappings: Arguments = ()  # A mapping, or iterated for pairs of key and value.
    finds: Arguments = ()  # Searched for in the first argument.
    # Whether it compares or formats objects, which may run methods of theirs.
    inspects: bool = False
    # Whether it turns numbers into text: for the program to keep, or only for people to read.
    text: Literal["kept", "shown"] | None = None
    # Holds for the positional arguments of the calls that this entry describes.
    when: Callable[..., bool] | None = None

    @functools.cached_property
    def routes_arguments(self) -> bool:
        return any((self.iterates, self.calls, self.keys, self.members, self.mappings, self.finds))


MOVERS: dict[Any, list[Mover]] = collections.defaultdict(list)


def moves(*functions: Any, **roles: Any) -> None:
    for function in functions:
        MOVERS[function].append(Mover(**roles))


def methods(*kinds: Any, names: str) -> list[Any]:
    """Those of the methods that the classes define themselves."""
    return [getattr(kind, name) for kind in kinds for name in names.split() if name in vars(kind)]


SEQUENCES = list, tuple, collections.deque
DICTS = dict, collections.OrderedDict, collections.defaultdict
SETS = set, frozenset
VIEWS = tuple(
    type(getattr(kind(), name)()) for kind in DICTS[:2] for name in ("keys", "values", "items")
)
CONTAINERS = (*SEQUENCES, *DICTS, *SETS, *VIEWS, types.MappingProxyType)

# Objects, classes and functions

moves(type, isinstance, issubclass, callable, vars, dir, super, slice, object.__init__)
moves(property, staticmethod, classmethod, types.MethodType, types.SimpleNamespace)
moves(types.SimpleNamespace.__init__, object.__new__, weakref.ref, weakref.ref.__call__)
moves(functools.partial, functools.wraps, functools.update_wrapper, functools.cached_property)
moves(functools.lru_cache, functools.cache, functools.total_ordering, contextlib.contextmanager)
moves(dataclasses.dataclass, dataclasses.field, dataclasses.fields, dataclasses.is_dataclass)
moves(*methods(property, names="getter setter deleter"))
moves(*methods(types.FunctionType, types.MemberDescriptorType, names="__get__ __set__ __delete__"))
for error in vars(builtins).values():
    if isinstance(error, type) and issubclass(error, BaseException):
        moves(error, error.__new__, *methods(error, names="__init__ with_traceback add_note"))


def reduces_to_its_parts(x: object, protocol: int) -> bool:
    """Whether pickling's view of ``x``, on which ``copy`` relies, holds the original parts."""
    hooks = {"__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    plain = (*SEQUENCES, *DICTS, *SETS, types.SimpleNamespace, collections.Counter, object)
    return all(
        base in plain or "_fields" in vars(base) or hooks.isdisjoint(vars(base))
        for base in type(x).__mro__
    )


moves(object.__reduce_ex__, when=reduces_to_its_parts)

# Containers

moves(*methods(*CONTAINERS, names="__len__ __iter__ __reversed__ copy __copy__ clear"))
moves(*methods(*SEQUENCES, names="__getitem__ __delitem__ __add__ __mul__ __rmul__ __imul__"))
moves(*methods(*SEQUENCES, names="append appendleft insert pop popleft reverse rotate"))
moves(*methods(*SEQUENCES, names="extend extendleft __iadd__ __init__"), iterates=(1, "iterable"))
moves(*methods(*SEQUENCES, names="__contains__ index count remove"), finds=(1,), inspects=True)
moves(list.__setitem__, iterates=(2,), when=lambda _, key, value: isinstance(key, slice))
moves(*methods(*SEQUENCES, names="__setitem__"))
moves(*SEQUENCES, iterates=(0, "iterable"))
moves(tuple.__new__, iterates=(1,))
moves(*methods(list, collections.deque, *DICTS, set, names="__new__"))

KEYED = "__getitem__ __setitem__ __delitem__ get pop setdefault move_to_end"
moves(*methods(*DICTS, types.MappingProxyType, names=KEYED), keys=(1,), finds=(1,))
moves(*methods(*DICTS, types.MappingProxyType, names="keys values items popitem __or__ __ror__"))
moves(*methods(*DICTS, *SETS, *VIEWS, names="__contains__ remove discard"), finds=(1,))
moves(*methods(*DICTS[:2], names="__init__ update __ior__"), mappings=(1,))
moves(*DICTS[:2], mappings=(0,))
moves(types.MappingProxyType, when=lambda *args: type(args[0]) is dict)
moves(collections.defaultdict, mappings=(1,))
moves(collections.defaultdict.__init__, mappings=(2,))
moves(dict.fromkeys, collections.OrderedDict.fromkeys, members=(0,))

ALGEBRA = "update union intersection difference issubset issuperset isdisjoint"
moves(*SETS, members=(0,))
moves(set.pop)
moves(set.add, keys=(1,), finds=(1,))
moves(*methods(*SETS, names=f"__init__ {ALGEBRA}"), members=From(1))
moves(*methods(*SETS, VIEWS[0], names="__or__ __and__ __sub__ __xor__ __ior__ __iand__ __isub__"))

# Iteration

moves(enumerate, itertools.islice, itertools.cycle, itertools.tee, iterates=(0, "iterable"))
moves(itertools.pairwise, itertools.permutations, itertools.combinations, iterates=(0,))
moves(itertools.combinations_with_replacement, iterates=(0,))
moves(zip, itertools.zip_longest, itertools.chain, itertools.product, iterates=From(0))
moves(itertools.compress, iterates=From(0))
moves(itertools.repeat)
moves(iter, calls=(0,), when=lambda *args: len(args) == 2)
moves(map, filter, itertools.filterfalse, calls=(0,), iterates=From(1))
moves(itertools.takewhile, itertools.dropwhile, functools.reduce, calls=(0,), iterates=(1,))
moves(itertools.groupby, iterates=(0,), calls=(1, "key"))
if hasattr(itertools, "batched"):
    moves(itertools.batched, iterates=(0,))

# Ordering

ORDERS: dict[str, Any] = {"calls": ("key",), "inspects": True}
moves(any, all, iterates=(0,), inspects=True)
moves(sorted, iterates=(0,), **ORDERS)
moves(min, max, iterates=(0,), when=lambda *args: len(args) == 1, **ORDERS)
moves(min, max, list.sort, **ORDERS)
moves(bisect.bisect_left, bisect.bisect_right, **ORDERS)
moves(bisect.insort_left, bisect.insort_right, when=lambda a, *_: type(a) is list, **ORDERS)
moves(functools.cmp_to_key, calls=(0,))
moves(type(functools.cmp_to_key(max)).__call__)
moves(heapq.heappush, heapq.heappop, heapq.heapify, inspects=True)
moves(heapq.heapreplace, heapq.heappushpop, inspects=True)
moves(heapq.nlargest, heapq.nsmallest, iterates=(1, "iterable"), calls=(2, "key"), inspects=True)

# Questions whose answers hold no derivative

moves(len, bool, int, range, operator.not_, operator.truth, operator.index, inspects=True)
moves(np.shape, np.ndim, np.size, np.isscalar, np.iscomplexobj, np.isrealobj, inspects=True)
moves(
    np.flatiter.__len__, np.result_type, np.shares_memory, np.may_share_memory, np.ndarray.setflags
)
moves(np.zeros_like, np.ones_like, np.empty_like, float.is_integer, inspects=True)


def is_object_element(array: Any, key: Any, *value: Any) -> bool:
    """Whether ``array[key]`` is one slot of an array of objects."""
    indices = key if isinstance(key, tuple) else (key,)
    whole_numbers = all(isinstance(index, (int, np.integer)) for index in indices)
    return bool(array.dtype == object and whole_numbers and len(indices) == array.ndim)


moves(np.ndarray.__getitem__, np.ndarray.__setitem__, when=is_object_element)

# Text

LEVELS = "debug info warning error exception critical log"
KEPT: dict[str, Any] = {"text": "kept", "inspects": True}
SHOWN: dict[str, Any] = {"text": "shown", "inspects": True}
moves(str, repr, ascii, format, str.format, str.format_map, str.__mod__, pprint.pformat, **KEPT)
moves(np.array2string, np.array_str, np.array_repr, np.format_float_positional, **KEPT)
moves(str.join, iterates=(1,))
moves(print, pprint.pprint, warnings.warn, **SHOWN)
moves(*methods(logging.Logger, logging.LoggerAdapter, names=LEVELS), **SHOWN)
moves(*(getattr(logging, name) for name in LEVELS.split()), **SHOWN)

# Once a number has become text, another process could read it.
STARTS_PROCESS = {os.system, os.popen, subprocess.Popen, subprocess.run, subprocess.call}
STARTS_PROCESS |= {subprocess.check_call, subprocess.check_output, subprocess.getoutput}
# Their first argument is text, but they read no number from it.
TAKES_NOTATION = {np.einsum}

# Memory

# Where one of these gives views of its first argument, the shadow is viewed alike.
MAY_VIEW = {
    *methods(np.ndarray, names="reshape ravel transpose swapaxes squeeze diagonal view"),
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims),
    *(np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.real, np.imag),
    *(np.atleast_1d, np.atleast_2d, np.atleast_3d, np.diagonal, np.flip, np.flipud, np.fliplr),
    *(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit, np.broadcast_to, np.rot90),
    *(stride_tricks.sliding_window_view, stride_tricks.as_strided),
}
# The attributes of arrays and scalars that give none of their values away.
HARMLESS_ATTRIBUTES = {"shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes", "flags"}
HARMLESS_ATTRIBUTES |= {"flat", "device", "__class__", "__array_priority__"}

# Context managers that let every exception pass, and read nothing of the program's.
TRANSPARENT_MANAGERS = np.errstate, warnings.catch_warnings, contextlib.nullcontext

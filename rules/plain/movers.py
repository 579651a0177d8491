"""Functions that hand on the very objects they are given, and compute no float from them."""

import bisect
import builtins
import collections
import contextlib
import contextvars
import csv
import dataclasses
import functools
import heapq
import inspect
import io
import itertools
import json
import logging
import operator
import os
import pprint
import queue
import re
import signal
import subprocess
import sys
import types
import typing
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
    tests: Arguments = ()  # Iterated for the truth of each item.
    keys: Arguments = ()  # Used as a dict key or set member, where equal floats become one.
    members: Arguments = ()  # Iterated for keys.
    mappings: Arguments = ()  # A mapping, or iterated for pairs of key and value.
    finds: Arguments = ()  # Searched for in the first argument.
    orders: bool = False  # Whether it compares what the keyword ``key`` gives for each item.
    # Whether it compares or formats objects in a way that may run their methods uncompiled.
    inspects: bool = False
    cites: bool = False  # Whether it reports the line from which it is called.
    # Whether it turns numbers into text: for the program to keep, or only for people to read.
    text: Literal["kept", "shown"] | None = None
    # Holds for the positional arguments of the calls that this entry describes.
    when: Callable[..., bool] | None = None

    @functools.cached_property
    def routes_arguments(self) -> bool:
        roles = self.iterates, self.calls, self.tests, self.keys, self.members, self.mappings
        return any((*roles, self.finds))


MOVERS: dict[Any, list[Mover]] = collections.defaultdict(list)


def moves(*functions: Any, **roles: Any) -> None:
    for function in functions:
        MOVERS[function].append(Mover(**roles))


def methods(*kinds: Any, names: str) -> list[Any]:
    """Those of the methods that the classes define themselves."""
    return [getattr(kind, name) for kind in kinds for name in names.split() if name in vars(kind)]


def is_users_function(value: object) -> bool:
    return inspect.isfunction(value) and value.__module__ not in sys.stdlib_module_names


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
moves(types.SimpleNamespace.__init__, object.__new__, weakref.ref.__call__, weakref.ref.__init__)
# The callbacks of the library's own weak containers only remove an entry.
moves(weakref.ref, weakref.proxy, calls=(1,), when=lambda *args: is_users_function(args[-1]))
moves(weakref.ref, weakref.proxy, weakref.ref.__new__)
moves(weakref.finalize, calls=(1,), when=lambda *args: len(args) > 1 and callable(args[1]))
moves(signal.signal, calls=(1,), when=lambda *args: is_users_function(args[-1]))
moves(*methods(contextvars.ContextVar, names="get set reset"))
moves(functools.partial, functools.wraps, functools.update_wrapper, functools.cached_property)
moves(type(functools.cache(len)), *methods(type(functools.cache(len)), names="cache_info"))
moves(functools.lru_cache, functools.cache, functools.total_ordering, contextlib.contextmanager)
moves(dataclasses.dataclass, dataclasses.field, dataclasses.fields, dataclasses.is_dataclass)
moves(typing.NewType.__call__)
moves(*methods(property, names="getter setter deleter"))
moves(*methods(types.FunctionType, types.MemberDescriptorType, names="__get__ __set__ __delete__"))
for error in vars(builtins).values():
    if isinstance(error, type) and issubclass(error, BaseException):
        moves(error, error.__new__, *methods(error, names="__init__ with_traceback add_note"))

moves(*methods(BaseExceptionGroup, names="derive"))
moves(
    BaseExceptionGroup.split,
    BaseExceptionGroup.subgroup,
    when=lambda _, x: not inspect.isroutine(x),
)
moves(BaseExceptionGroup.split, BaseExceptionGroup.subgroup, calls=(1,))

# What ``copy`` relies on. Each of these views of an object holds its original parts.
moves(object.__reduce_ex__, object.__getstate__, BaseException.__setstate__)
moves(*methods(functools.partial, names="__reduce__ __setstate__"))
moves(BaseException.__reduce__, types.SimpleNamespace.__reduce__)

# Containers

moves(*methods(*CONTAINERS, names="__len__ __iter__ __reversed__ copy __copy__ __reduce__ clear"))
moves(*methods(*SEQUENCES, names="__getitem__ __delitem__ __add__ __mul__ __rmul__ __imul__"))
moves(*methods(*SEQUENCES, names="append appendleft insert pop popleft reverse rotate"))
moves(*methods(*SEQUENCES, names="extend extendleft __iadd__ __init__"), iterates=(1, "iterable"))
moves(*methods(*SEQUENCES, names="__contains__ index count remove"), finds=(1,))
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
moves(types.MappingProxyType, when=lambda *args: type(args[0]) in DICTS)
moves(collections.defaultdict, mappings=(1,))
moves(collections.defaultdict.__init__, mappings=(2,))
moves(dict.fromkeys, collections.OrderedDict.fromkeys, members=(0,))

ALGEBRA = "update union intersection difference symmetric_difference issubset issuperset isdisjoint"
ALGEBRA += " intersection_update difference_update symmetric_difference_update"
OPERATORS = " ".join(
    f"__{side}{name}__" for side in ("", "r", "i") for name in ("or", "and", "sub", "xor")
)
moves(*SETS, members=(0,))
moves(set.pop)
moves(set.add, keys=(1,), finds=(1,))
moves(*methods(*SETS, names=f"__init__ {ALGEBRA}"), members=From(1))
moves(*methods(*SETS, names=OPERATORS))
moves(*methods(VIEWS[0], names=f"{OPERATORS} isdisjoint"), members=(1,))
moves(*methods(queue.SimpleQueue, names="put put_nowait get get_nowait qsize empty"))

# Iteration

FIRST = 0, "iterable"
moves(enumerate, itertools.islice, itertools.cycle, itertools.tee, iterates=FIRST)
moves(itertools.pairwise, itertools.permutations, itertools.combinations, iterates=FIRST)
moves(itertools.combinations_with_replacement, iterates=FIRST)
moves(zip, itertools.zip_longest, itertools.chain, itertools.product, iterates=From(0))
moves(itertools.compress, iterates=(0, 1, "data", "selectors"))
moves(itertools.repeat)
moves(iter, calls=(0,), when=lambda *args: len(args) == 2)
moves(map, filter, itertools.filterfalse, calls=(0,), iterates=From(1))
moves(itertools.takewhile, itertools.dropwhile, functools.reduce, calls=(0,), iterates=(1,))
moves(itertools.groupby, iterates=FIRST, calls=(1, "key"))
if hasattr(itertools, "batched"):
    moves(itertools.batched, iterates=FIRST)

# Ordering

ORDERS: dict[str, Any] = {"calls": ("key",), "orders": True}
moves(any, all, tests=(0,))
moves(sorted, iterates=(0,), **ORDERS)
moves(min, max, iterates=(0,), when=lambda *args: len(args) == 1, **ORDERS)
moves(min, max, list.sort, bisect.bisect_left, bisect.bisect_right, **ORDERS)
moves(
    bisect.insort_left,
    bisect.insort_right,
    when=lambda *args: any(type(a) is list for a in args[:1]),
    **ORDERS,
)
moves(
    heapq.nlargest,
    heapq.nsmallest,
    iterates=(1, "iterable"),
    calls=(2,),
    when=lambda *args: len(args) == 3,
)
moves(heapq.nlargest, heapq.nsmallest, iterates=(1, "iterable"), **ORDERS)
moves(functools.cmp_to_key, calls=(0, "mycmp"))
moves(type(functools.cmp_to_key(max)).__call__)
moves(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop)

# Questions whose answers hold no derivative

moves(len, bool, int, range, operator.not_, operator.truth, operator.index)
moves(operator.length_hint, sys.getsizeof)
moves(np.shape, np.ndim, np.size, np.isscalar, np.iscomplexobj, np.isrealobj)
moves(
    np.flatiter.__len__, np.result_type, np.shares_memory, np.may_share_memory, np.ndarray.setflags
)
moves(np.zeros_like, np.ones_like, np.empty_like)
moves(*(kind.is_integer for kind in (float, np.float16, np.float32, np.float64)))


def is_object_element(array: Any, key: Any, *value: Any) -> bool:
    """Whether ``array[key]`` is one slot of an array of objects."""
    indices = key if isinstance(key, tuple) else (key,)
    whole_numbers = all(isinstance(index, (int, np.integer)) for index in indices)
    return bool(array.dtype == object and whole_numbers and len(indices) == array.ndim)


moves(np.ndarray.__getitem__, np.ndarray.__setitem__, when=is_object_element)

# Text

LEVELS = "debug info warning error exception critical log"
NUMBERS = float, complex, np.ndarray, np.generic, np.float32, np.float64, np.complex128
KEPT: dict[str, Any] = {"text": "kept", "inspects": True}
SHOWN: dict[str, Any] = {"text": "shown", "inspects": True}
moves(str, repr, ascii, format, str.format, str.format_map, str.__mod__, pprint.pformat, **KEPT)
moves(np.array2string, np.array_str, np.array_repr, np.format_float_positional, **KEPT)
moves(np.format_float_scientific, bytes.__mod__, float.hex, **KEPT)
moves(*methods(*NUMBERS, *CONTAINERS, object, names="__repr__ __str__ __format__"), **KEPT)
moves(json.dumps, json.dump, calls=("default",), **KEPT)
moves(*methods(type(csv.writer(io.StringIO())), names="writerow writerows"), iterates=(1,), **KEPT)
moves(str.join, io.TextIOWrapper.writelines, iterates=(1,))
moves(re.Pattern.sub, calls=(1, "repl"), when=lambda *args: len(args) > 1 and callable(args[1]))
moves(print, pprint.pprint, pprint.pp, **SHOWN)
moves(*methods(logging.Logger, logging.LoggerAdapter, names=LEVELS), cites=True, **SHOWN)
moves(warnings.warn, *(getattr(logging, name) for name in LEVELS.split()), cites=True, **SHOWN)

# Once a number has become text, another process could read it.
STARTS_PROCESS = {os.system, os.popen, subprocess.Popen, subprocess.run, subprocess.call}
STARTS_PROCESS |= {subprocess.check_call, subprocess.check_output, subprocess.getoutput}
# They run what they are given in another thread or process, where it is not differentiated.
RUNS_ELSEWHERE = {"threading": "Thread Timer", "multiprocessing": "Process map imap starmap apply"}
RUNS_ELSEWHERE |= {"concurrent": "submit map"}
# Their first argument is text, but they read no number from it.
TAKES_NOTATION = {np.einsum}
# They convert text that is stored in their first argument.
CONVERTS_INTO_ARRAY = {operator.setitem, np.ndarray.fill, np.ndarray.put, np.put, np.copyto}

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

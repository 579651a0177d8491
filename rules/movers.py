"""Movers: library functions that hand on the very objects they are given, and compute no float.

``list.append``, ``zip`` and ``sorted`` are movers. Dynamic code tracks a float by its identity, so
it may run them uncompiled. It need only know which arguments they iterate, call or hash::

    moves(itertools.groupby, iterates=FIRST, calls=(1, "key"))

Each is registered beside the polyfills of its module. This file has the registry, and short lists
of other things that library code does.
"""

import collections
import contextlib
import dataclasses
import functools
import operator
import os
import subprocess
import types
import warnings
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


SEQUENCES = list, tuple, collections.deque
DICTS = dict, collections.OrderedDict, collections.defaultdict
SETS = set, frozenset
VIEWS = tuple(
    type(getattr(kind(), name)()) for kind in DICTS[:2] for name in ("keys", "values", "items")
)
CONTAINERS = (*SEQUENCES, *DICTS, *SETS, *VIEWS, types.MappingProxyType)

FIRST = 0, "iterable"

ORDERS: dict[str, Any] = {"calls": ("key",), "orders": True}
KEPT: dict[str, Any] = {"text": "kept", "inspects": True}
SHOWN: dict[str, Any] = {"text": "shown", "inspects": True}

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

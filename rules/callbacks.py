"""Library objects that wrap a Python function, and what a call of each comes to."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler_rules.registry import lookup


@dataclass(frozen=True)
class Wrapper:
    """A call is ``definition(function, settings, *args, **kwargs)``."""

    path: tuple[str, ...]  # The attributes that lead to the function.
    settings: Callable[[Any], Hashable]  # All else that matters, or None if it is not followed.
    definition: Callable[..., Any]

    def function_of(self, wrapped: Any) -> Any:
        for name in self.path:
            wrapped = getattr(wrapped, name, None)  # It may be only half built.
        return wrapped


WRAPPERS: dict[type, Wrapper] = {}


def wrapper_of(value: object) -> Wrapper | None:
    if type(value) not in WRAPPERS:
        lookup(None)  # A miss loads the rules for the libraries that have been imported since.
    wrapper = WRAPPERS.get(type(value))
    return None if wrapper is None or wrapper.settings(value) is None else wrapper


def is_from_python(value: object) -> bool:
    """Whether ``np.frompyfunc`` made it."""
    return type(value) is np.ufunc and value.__name__.endswith("(vectorized)")


def lanes(args: Sequence[Any], ranks: Sequence[int]) -> tuple[tuple[int, ...], list[Any]]:
    """The shape to which the outer axes broadcast, and each argument with those as one axis."""
    arrays = [(np.asarray(arg), rank) for arg, rank in zip(args, ranks, strict=True)]
    shape = np.broadcast_shapes(*[a.shape[: a.ndim - rank] for a, rank in arrays])
    cores = [(a, a.shape[a.ndim - rank :]) for a, rank in arrays]
    count = math.prod(shape)
    return shape, [np.broadcast_to(a, shape + core).reshape((count,) + core) for a, core in cores]  # noqa: RUF005


def element(lane: Any, k: int) -> Any:
    """As NumPy hands it to a Python function."""
    return lane[k] if lane.dtype == object else lane[k].item()


def _vectorize_settings(self: Any) -> Hashable:
    is_built = {"pyfunc", "signature", "otypes", "excluded", "cache"} <= vars(self).keys()
    if not is_built or self.pyfunc is vars(np)["_NoValue"]:  # As a decorator, it awaits a function.
        return None
    inputs = re.findall(r"\((.*?)\)", self.signature.partition("->")[0]) if self.signature else None
    ranks = tuple(len(re.findall(r"\w+", core)) for core in inputs) if inputs else None
    otypes = self.otypes and tuple(map(np.dtype, self.otypes))
    return otypes, tuple(sorted(self.excluded, key=str)), bool(self.cache), ranks


def call_vectorized(function: Any, settings: Any, /, *args: Any, **kwargs: Any) -> Any:
    otypes, excluded, cache, ranks = settings
    if kwargs or excluded:
        function, args = _on_included(function, excluded, args, kwargs)
    if not args:
        return function()
    shape, flat = lanes(args, ranks or [0 for _ in args])
    if otypes is None and len(flat[0]) == 0:
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    if ranks:
        results = [function(*[lane[k] for lane in flat]) for k in range(len(flat[0]))]
    else:
        if otypes is None and not cache:  # NumPy makes one more call, to learn the dtype.
            otypes = _dtypes(function(*[lane[0] for lane in flat]))
        results = [function(*[element(lane, k) for lane in flat]) for k in range(len(flat[0]))]
    otypes = otypes or _dtypes(results[0])
    if len(otypes) == 1:
        return _gathered(results, otypes[0], shape)
    return tuple([_gathered([x[k] for x in results], t, shape) for k, t in enumerate(otypes)])


def _on_included(function: Any, excluded: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """A function of just the arguments that are vectorized, and those arguments."""
    given = {**dict(enumerate(args)), **kwargs}
    included = [place for place in given if place not in excluded]

    def partial(*elements: Any) -> Any:
        now = {**given, **dict(zip(included, elements, strict=True))}
        return function(*[now[k] for k in range(len(args))], **{k: now[k] for k in kwargs})

    return partial, [given[place] for place in included]


def _dtypes(first: Any) -> list[Any]:
    """A first result that is an integer makes all of them integers. Typed code, where a number
    may be either, cannot answer the ``isinstance`` and so leaves the call to dynamic code."""
    parts = first if isinstance(first, tuple) else (first,)
    return [type(x) if isinstance(x, int) else np.asarray(x).dtype for x in parts]


def _gathered(results: list[Any], dtype: Any, shape: tuple[int, ...]) -> Any:
    stacked = np.array(results, dtype=dtype)
    return stacked.reshape(shape + stacked.shape[1:])


WRAPPERS[np.vectorize] = Wrapper(("pyfunc",), _vectorize_settings, call_vectorized)

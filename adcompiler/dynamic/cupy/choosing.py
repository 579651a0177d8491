"""Choose the device for a call that takes the dynamic route, and refuse a mix of devices."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from adcompiler import targets
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.core.reach import reachable
from adcompiler.objects import structures
from adcompiler.specialize.core.requests import Variable
from adcompiler_rules import arrays


def device_target(target: str) -> str:
    if target == "numba":
        raise TypeError(
            "target='numba' compiles for NumPy arrays, but the call uses CuPy: leave the target "
            "out, or bring the arrays to the host with cupy.asnumpy"
        )
    return "cupy"


def mixed_error(host: str, device: str) -> TypeError:
    return TypeError(
        f"the differentiated arguments mix host and device arrays: {host} is a NumPy array, and "
        f"{device} is a CuPy array. Move the first with cupy.asarray, or leave it out of argnums"
    )


def _target_of_arguments(
    target: str, given: Mapping[Variable, Any], variables: Iterable[Variable]
) -> str | None:
    """The target for a call that has no typed form, or None if its arguments hold no array."""
    places: dict[bool, str] = {}
    for place in variables:
        for path, leaf in structures.float_leaves(given[place]):
            if arrays.is_array(leaf):
                name = structures.describe(f"argument {place!r}", given[place], path)
                places.setdefault(arrays.is_device(leaf), name)
    if len(places) == 2:
        raise mixed_error(places[False], places[True])
    parts = [part for _, part in structures.walk(list(given.values()))]
    if any(map(arrays.is_device, parts)):
        return device_target(target)
    return target if any(type(part) is np.ndarray for part in parts) else None


def target_for(
    target: str,
    function: Any,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    variables: Iterable[Variable],
) -> str:
    """The arguments decide. If they hold no array, what the function can reach does."""
    if not arrays.is_in_use():
        return target
    if (outer := current()) is not None and outer.target == "cupy":
        return "cupy"
    given: dict[Variable, Any] = dict([*enumerate(args), *kwargs.items()])
    found = _target_of_arguments(target, given, variables)
    if found is None and target == "numpy":
        cupy, within_reach = sys.modules["cupy"], list(reachable([function, *given.values()]))
        names_cupy = any(x is cupy for x in within_reach) and cupy.is_available()
        found = "cupy" if names_cupy or any(map(arrays.is_device, within_reach)) else None
    targets.require_runnable(found or target)
    return found or target

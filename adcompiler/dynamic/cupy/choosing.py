"""Choose the device for a call that takes the dynamic route."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from adcompiler import targets
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.core.reach import reachable
from adcompiler.runtime import device
from adcompiler.specialize.core.requests import Variable
from adcompiler_rules import arrays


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
    found = device.target_of_arguments(target, given, variables)
    if found is None and target == "numpy":
        cupy, within_reach = sys.modules["cupy"], list(reachable([function, *given.values()]))
        names_cupy = any(x is cupy for x in within_reach) and cupy.is_available()
        found = "cupy" if names_cupy or any(map(arrays.is_device, within_reach)) else None
    targets.require_runnable(found or target)
    return found or target

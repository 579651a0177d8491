"""Where to differentiate a rule's linear function.

Any point gives the same derivative, but at zero the code may take a short cut, as an iteration that
has converged from the start does. So it is differentiated at an arbitrary point. A function that is
not linear there, such as one that clips a gradient, is left at zero.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler.custom.derivatives import like
from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import current, running
from adcompiler.dynamic.modes import arithmetic
from adcompiler.objects.copying import map_data
from adcompiler.objects.structures import float_leaves, is_float_leaf
from adcompiler_rules.arrays import is_array, module_of

_GOLDEN = 0.6180339887498949  # Its multiples fill the unit interval with no period.


def _arbitrary(models: Sequence[Any], scale: float) -> tuple[Any, ...]:
    count = 0

    def numbers(model: Any) -> Any:
        nonlocal count
        if not is_float_leaf(model):
            return model
        first, count = count + 1, count + np.size(model)
        steps = module_of(model).arange(first, count + 1) if is_array(model) else first
        values = scale * (0.5 + steps * _GOLDEN % 1.0)
        return like(model, np.reshape(values, model.shape) if is_array(model) else values)

    return tuple(map_data(model, numbers) for model in models)


def _is_double(twice: Any, once: Any) -> bool:
    gap, size = abs(twice - 2 * once), abs(once)
    return bool((gap.sum() <= 1e-2 * size.sum()) if is_array(gap) else gap <= 1e-2 * size)


def point_for(linear: Callable[..., Any], zeros: tuple[Any, ...]) -> tuple[Any, ...]:
    """Arguments at which to differentiate ``linear``. They may be ``zeros`` itself."""
    with running(None), np.errstate(all="ignore"):
        once, twice = (float_leaves(linear(*_arbitrary(zeros, scale))) for scale in (1.0, 2.0))
        forms = [[(path, np.shape(x)) for path, x in found] for found in (once, twice)]
        pairs = zip(twice, once, strict=False)
        is_linear = forms[0] == forms[1] and all(_is_double(a, b) for (_, a), (_, b) in pairs)
    return _arbitrary(zeros, 1.0) if is_linear else zeros


def away_from_zero(linear: Callable[[Sequence[Any]], list[Any]], seeds: Sequence[Any]) -> list[Any]:
    """``linear(seeds)``. For active zeros that is a difference between two arbitrary points."""
    if (ledger := current()) is None or not any(map(ledger.is_active, seeds)):
        return linear(seeds)
    if any(seed is not None and np.any(seed) for seed in seeds):
        return linear(seeds)
    (point,) = point_for(linear, (seeds,))
    if point is seeds:
        return linear(seeds)
    moved = [
        x if x is None else arithmetic.add(ledger, x, y) for x, y in zip(seeds, point, strict=True)
    ]
    return [call(operator.sub, *pair) for pair in zip(linear(moved), linear(point), strict=True)]

"""The values that go into a rule and come out of it. The current ledger follows each copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import call
from adcompiler.dynamic.core.ledger import current
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.modes import arithmetic
from adcompiler.objects.copying import renewed
from adcompiler.objects.structures import Path, is_float_leaf, leaf_at, map_floats
from adcompiler.runtime import seeds
from adcompiler_rules.arrays import is_array, is_device, module_of, placed_like


def copied(leaf: Any) -> Any:
    """An equal number or array that is a new object."""
    twin = renewed(leaf)
    if (ledger := current()) is None or not ledger.is_active(leaf):
        return twin
    if not is_array(leaf):
        return ledger.stand_in(leaf, twin)
    arithmetic.assign(ledger, twin, leaf)
    return twin


def like(model: Any, d: Any) -> Any:
    """A derivative for user code: of the model's class, and its own to write. None is zero."""
    if (ledger := current()) is not None and ledger.is_active(d):
        if not is_array(model):
            return arithmetic.delivered(ledger, d, model)
        arithmetic.assign(ledger, array := like(model, None), d)
        return array
    if is_array(model) or is_device(model) or is_device(d):
        xp, dtype = module_of(model, d), np.result_type(model)
        return (
            xp.zeros(np.shape(model), dtype)
            if d is None
            else xp.array(placed_like(d, model), dtype)
        )
    return type(model)(0.0 if d is None else d)


def derivatives_of(value: Any, flat: Sequence[Any]) -> Any:
    """The structure of ``value``, holding a derivative for each of its floats."""
    if is_float_leaf(value):
        return like(value, flat[0])
    remaining = iter(flat)
    return map_floats(value, lambda _, leaf: like(leaf, next(remaining)))


def checked(tree: Any, path: Path, model: Any, what: str) -> Any:
    """The derivative of ``model`` that user code put at ``path``, in new memory."""
    if type(tree) in (float, np.float64) and type(model) in (float, np.float64) and not path:
        return tree
    form = seeds.forms_of(model, path)
    assert isinstance(form, seeds.Form)
    constant = renewed(seeds.conformed(tree, form, what))
    if (ledger := current()) is None or not reaches_active(ledger, [given := leaf_at(tree, path)]):
        return constant
    return like(constant, given if is_float_leaf(given) else call(np.asarray, given))

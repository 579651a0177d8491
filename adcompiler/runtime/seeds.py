"""Tangents and cotangents from the user, checked against the values that they belong to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from adcompiler.objects.seeds import require_like
from adcompiler.objects.structures import Path, float_leaves, leaf_at
from adcompiler_rules.arrays import is_device, is_numpy, module_of


class Form(NamedTuple):
    """What a derivative must have in common with its value."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_array: bool
    library: Any = np  # CuPy for a value on the device


def forms_of(value: Any, path: Path) -> list[list[Form]] | Form:
    """The form of a number or array; for a list of rows, those in each column of floats."""
    if type(value) is not list:
        is_array = isinstance(value, np.ndarray) or is_device(value)
        return Form(path, np.shape(value), np.result_type(value), is_array, module_of(value))
    columns: dict[Path, list[Any]] = {}
    for inner, leaf in float_leaves(value):
        columns.setdefault(inner[1:], []).append(forms_of(leaf, (*path, *inner)))
    return list(columns.values())


def fits(given: Any, value: Any) -> bool:
    """Whether code that only reads the derivative of an array can take it as it is."""
    if not (type(given) is type(value) is np.ndarray and given.flags.carray):
        return False
    return bool(given.shape == value.shape and given.dtype == value.dtype)


def conformed(tree: Any, form: Form, what: str) -> Any:
    """The part of ``tree`` at the form's path, in its dtype. None stands for zero."""
    where = what + "".join(f"[{key!r}]" for key in form.path)
    try:
        given = leaf_at(tree, form.path)
    except LookupError:
        raise TypeError(f"{where} is missing: it must have the structure of its value") from None
    if given is None:
        array = form.library.zeros(form.shape, form.dtype)
    else:
        array = given if is_device(given) else np.asarray(given)
    require_like(array, form.shape, form.dtype, where)
    if is_device(array):
        return array.astype(form.dtype, "C")
    if not is_numpy(form.library) and not form.shape:  # A fill is cheaper than an upload.
        return form.library.full((), array[()], form.dtype)
    array = form.library.array(array, form.dtype, order="C")
    return array if form.is_array else array[()]


def seeds_from(tree: Any, forms: list[list[Form]] | Form, width: int, what: str) -> list[Any]:
    """The ``width`` values that typed code takes for the derivative of one leaf."""
    if isinstance(forms, Form):
        return [conformed(tree, forms, what)]
    columns = [[conformed(tree, form, what) for form in column] for column in forms]
    return columns or [[] for _ in range(width)]

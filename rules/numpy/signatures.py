"""The parameters of compiled functions whose signatures NumPy gives only from release 2.4 on."""

import inspect
from typing import Any

import numpy as np

_OF_FUNCTIONS: dict[Any, Any] = {
    np.dot: lambda a, b, out=None: None,
    np.array: lambda object, dtype=None, *, copy=True, order="K", ndmin=0, like=None: None,
    np.concatenate: lambda arrays, /, axis=0, out=None, *, dtype=None, casting="same_kind": None,
}
_OF_UFUNC_METHODS: dict[str, Any] = {
    "reduce": lambda a, /, axis=0, dtype=None, out=None, keepdims=False, initial=..., where=True: 0,
    "accumulate": lambda array, /, axis=0, dtype=None, out=None: None,
}


def declared_signature(function: Any) -> inspect.Signature | None:
    is_method = isinstance(getattr(function, "__self__", None), np.ufunc)
    model = _OF_UFUNC_METHODS.get(function.__name__) if is_method else _OF_FUNCTIONS.get(function)
    return None if model is None else inspect.signature(model)

"""``numpy.ma``, which is Python over plain arrays, and so is followed like the user's own code.

A masked array is a subclass like any other, except in two ways. The rule of a function such as
``np.mean`` knows nothing of masks, so the function's own source runs instead. And NumPy masks the
result of a ufunc in a hook, which may overwrite numbers, so that hook is followed too.
"""

import operator
from types import FunctionType
from typing import Any

import numpy as np
from numpy.ma import MaskedArray

from adcompiler_rules.containers import KEEPERS, PASS, Arguments, Keeper, Keywords, Tracker
from adcompiler_rules.containers.storage import as_text

# These give no float that depends on the data, so they need not be compiled.
QUESTIONS = set(
    """isMaskedArray is_masked getmask getmaskarray is_mask make_mask make_mask_none mask_or count
    count_masked shape dtype mask _update_from __array_finalize__ get_masked_subclass
    __eq__ __ne__ __lt__ __le__ __gt__ __ge__ argsort argmax argmin any all nonzero""".split()
)
_DISPATCHER: Any = type(np.sum)
_REFLECTED = {getattr(operator, x): f"__r{x}__" for x in "add sub mul truediv floordiv pow".split()}
# A masked array leaves these operators to the ufuncs.
_UFUNCS: dict[Any, np.ufunc] = {operator.mod: np.remainder, operator.matmul: np.matmul}
_UPDATES: dict[Any, np.ufunc] = {operator.imod: np.remainder, operator.imatmul: np.matmul}
# These ignore the mask, so their rules hold. Their source leads to compiled code that has none.
_ON_DATA = {getattr(np.fft, name) for name in np.fft.__all__}
for _name in "cholesky det eig eigh eigvals eigvalsh inv lstsq pinv qr slogdet solve svd".split():
    _ON_DATA.add(getattr(np.linalg, _name))


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    name = function.__name__
    if name in ("__repr__", "__str__"):
        return as_text(tracker, function, args, kwargs)
    return function(*args, **kwargs) if name in QUESTIONS and kwargs.get("out") is None else PASS


def other_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if function in _ON_DATA or not tracker.varies(*args, *kwargs.values()):
        return PASS
    if function in _REFLECTED and isinstance(args[1], MaskedArray):  # A number gives way to it.
        return tracker.follow(getattr(args[1], _REFLECTED[function]), args[0])
    if function in _UPDATES and isinstance(args[0], np.ndarray):
        return _ufunc(tracker, _UPDATES[function], args, {"out": args[0]})
    if isinstance(ufunc := _UFUNCS.get(function, function), np.ufunc):
        return _ufunc(tracker, ufunc, args, kwargs)
    source = function.__wrapped__ if type(function) is _DISPATCHER else function
    return tracker.follow_source(source, *args, **kwargs) if type(source) is FunctionType else PASS


def _data(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, MaskedArray) else value


def _ufunc(tracker: Tracker, ufunc: np.ufunc, args: Arguments, kwargs: Keywords) -> Any:
    """As NumPy does it: on the data, and then through ``__array_wrap__``."""
    inputs, given = args[: ufunc.nin], kwargs.get("out", args[ufunc.nin :])
    outputs = given if type(given) is tuple else (given,)
    outputs += (None,) * (ufunc.nout - len(outputs))
    masked = [x for x in inputs if isinstance(x, MaskedArray)]
    if not any(isinstance(x, MaskedArray) for x in (*masked, *outputs)):
        return PASS
    options = {name: _data(value) for name, value in kwargs.items()}
    if any(x is not None for x in outputs):
        options["out"] = tuple(map(_data, outputs))
    found = tracker.follow(ufunc, *map(_data, inputs), **options)
    results = []
    for place, (data, out) in enumerate(
        zip(found if ufunc.nout > 1 else [found], outputs, strict=True)
    ):
        context = ufunc, inputs, place
        if out is None and masked:
            data = tracker.follow(
                masked[0].__array_wrap__, tracker.follow(np.asarray, data), context
            )
        elif isinstance(out, MaskedArray):
            tracker.follow(out.__array_wrap__, out, context)
        results.append(data if out is None else out)
    return tuple(results) if ufunc.nout > 1 else results[0]


KEEPERS.append(Keeper((MaskedArray,), ("numpy.ma.",), own_call, other_call))

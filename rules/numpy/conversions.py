"""What NumPy's own Python needs in order to be compiled through, and conversions of layout."""

from typing import Any

import numpy as np
from numpy.polynomial import polyutils

from adcompiler_rules.movers import KEPT, moves
from adcompiler_rules.polyfills import Use, polyfill
from adcompiler_rules.primitives import unsupported

# Questions about types and layouts, which read no value.
moves(np.common_type, np.can_cast, np.mintypecode, np.min_scalar_type, np.finfo, np.isfortran)
moves(np.iterable, np.einsum_path, np.ndarray.__array_namespace__)
moves(polyutils.format_float, **KEPT)


@polyfill(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    a = np.atleast_1d(np.asarray(a, dtype))
    return a if a.flags.f_contiguous else a.T.copy().T


@polyfill(np.ndarray.to_device)
def to_device(a: Any, device: Any, /, *, stream: Any = None) -> Any:
    np.empty(0).to_device(device, stream=stream)
    return a


@polyfill(np.ndarray.__array_wrap__)
def wrapped(model: Any, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
    if type(model) is not np.ndarray:
        unsupported("a differentiated value is wrapped in a subclass of ndarray")
    return np.asarray(array)[()] if return_scalar and np.ndim(array) == 0 else np.asarray(array)


class ArrayConverter:
    """A polyfill of the C class with which NumPy's functions convert and wrap their arguments."""

    def __init__(self, given: tuple[Any, ...]) -> None:
        if any([type(x) is not np.ndarray and issubclass(type(x), np.ndarray) for x in given]):
            unsupported("a differentiated value is wrapped in a subclass of ndarray")
        self.given, self.arrays = given, tuple([np.asarray(x) for x in given])
        self.scalar_input = tuple([np.isscalar(x) for x in given])

    def __len__(self) -> int:
        return len(self.arrays)

    def __getitem__(self, index: int) -> Any:
        return self.arrays[index]

    def as_arrays(self, subok: bool = True, pyscalars: str = "convert_if_no_array") -> Any:
        is_weak = [type(x) in (int, float, complex) for x in self.given]
        if pyscalars == "convert" or (pyscalars != "preserve" and all(self.scalar_input)):
            return self.arrays
        return tuple([(self.given if is_weak[k] else self.arrays)[k] for k in range(len(self))])

    def result_type(self, extra_dtype: Any = None, ensure_inexact: bool = False) -> Any:
        extra = [0.0] if ensure_inexact else [] if extra_dtype is None else [extra_dtype]
        return np.result_type(*self.as_arrays(pyscalars="preserve"), *extra)

    def wrap(self, arr: Any, /, to_scalar: bool | None = None) -> Any:
        arr = np.asarray(arr)
        wants_scalar = all(self.scalar_input) if to_scalar is None else to_scalar
        return arr[()] if arr.ndim == 0 and wants_scalar else arr


if converter := getattr(np._core._multiarray_umath, "_array_converter", None):  # type: ignore[attr-defined]

    @polyfill(converter)
    def convert(*given: Any) -> ArrayConverter:
        return ArrayConverter(given)


@polyfill(np.common_type, use=Use.TYPED)
def common_type(*arrays: Any) -> Any:
    return np.result_type(*[np.result_type(x.dtype, 1.0) for x in arrays]).type

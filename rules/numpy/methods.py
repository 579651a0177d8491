"""Methods and attributes of arrays, which serve for scalars too."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import conj, flat
from adcompiler_rules.primitives import unsupported
from adcompiler_rules.registry import composite

# Each of these takes the parameters of the function of the same name.
SAME_AS_FUNCTION = """
    all any argmax argmin argpartition argsort choose cumprod cumsum diagonal dot imag max mean min
    nonzero prod repeat round searchsorted std sum swapaxes take trace var
"""

for name in SAME_AS_FUNCTION.split():
    composite(getattr(np.ndarray, name))(getattr(np, name))

composite(np.ndarray.T)(lambda a: np.transpose(a) if isinstance(a, np.ndarray) else a)
composite(np.ndarray.real)(lambda a: np.real(a) if np.iscomplexobj(a) else a)
composite(np.ndarray.itemsize)(lambda a: np.result_type(a).itemsize)
composite(np.ndarray.nbytes)(lambda a: a.size * a.itemsize)
composite(np.ndarray.squeeze)(
    lambda a, axis=None: np.squeeze(a, axis) if isinstance(a, np.ndarray) else a
)
composite(np.ndarray.conj, np.ndarray.conjugate)(conj)
composite(np.ndarray.compress)(lambda a, condition, axis=None: np.compress(condition, a, axis))
composite(np.ndarray.clip)(lambda a, min=None, max=None: np.clip(a, min, max))


@composite(np.ndarray.reshape)
def reshape(a: Any, *shape: Any, order: Any = "C") -> Any:
    if not shape:
        raise TypeError("reshape() takes exactly 1 argument (0 given)")
    extents = shape[0] if len(shape) == 1 else shape
    return np.reshape(a, extents) if order == "C" else np.reshape(a, extents, order=order)


@composite(np.ndarray.transpose)
def transpose(a: Any, *axes: Any) -> Any:
    return np.transpose(a, axes[0] if len(axes) == 1 else axes or None)


@composite(np.ndarray.flatten)
def flatten(a: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        unsupported("the order of the elements depends on the memory layout")
    return flat(np.asarray(a if order == "C" else np.transpose(a)).copy())

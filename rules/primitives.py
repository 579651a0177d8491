"""Functions that rules may call beside NumPy's, and that the compiler knows by identity.

Each is also ordinary Python, which targets copy into the modules that need it. So each may refer
only to ``np`` and the built-ins.
"""

from typing import Any, NoReturn

import numpy as np


def times(a: Any, b: Any) -> Any:
    """a * b, where an exact zero wins over an infinity or a NaN."""
    product = a * b
    if not isinstance(product, np.ndarray):
        return product if product == product or (a and b) else type(product)(0)
    if np.isnan(np.vdot(product, product)):
        product[(a == 0) | (b == 0)] = 0
    return product


def matmul_times(a: Any, b: Any) -> Any:
    """a @ b, where an exact zero wins over an infinity or a NaN."""
    product = a @ b
    if not np.isnan(np.vdot(product, product)):
        return product
    wild_a, wild_b = ~np.isfinite(a), ~np.isfinite(b)
    reached = (wild_a @ (b != 0)) | ((a != 0) @ wild_b)
    return np.where(reached, product, np.where(wild_a, 0, a) @ np.where(wild_b, 0, b))[()]


def has_nan(*gradients: Any) -> bool:
    """A NaN may be zero times an infinite slope, which a second, careful sweep counts as zero."""
    parts = [x for d in gradients for x in (d if type(d) is list else [d])]
    return any(total != total for total in map(np.vdot, parts, parts))


def select(condition: Any, a: Any, b: Any) -> Any:
    """``np.where`` for scalars."""
    return a if condition else b


def unbroadcast(d: Any, shape: tuple[int, ...]) -> Any:
    """Sum d over the axes that broadcasting from shape added or stretched."""
    if d.shape == shape:
        return d
    padded = ((1,) * d.ndim + shape)[len(shape) :]
    axes = tuple(axis for axis, extent in enumerate(padded) if extent == 1)
    return d.sum(axes, keepdims=True).reshape(shape)


def unsupported(reason: str) -> NoReturn:
    """Decline the call that a rule was given, for example because of a keyword."""
    raise NotImplementedError(reason)


def unsupported_if(condition: Any, reason: str) -> None:
    """Refuse at run time, where the types cannot tell whether the rule applies."""
    if condition:
        raise NotImplementedError(reason)


def instance(kind: Any, attributes: dict[str, Any]) -> Any:
    """An object of a class with these attributes, made without running its __init__."""
    made = kind.__new__(kind)
    store = setattr if kind.__module__ == "types" else object.__setattr__
    for name, value in attributes.items():
        store(made, name, value)
    return made


# For code compiled with no signature, in which ranks are known only at run time


def knows_rank(*values: Any) -> bool:
    """Whether a rule may ask for the rank of each value."""
    return True


def require_matmul(a_shape: tuple[int, ...], b_shape: tuple[int, ...]) -> None:
    """Check that np.dot means a @ b."""
    if not (a_shape and b_shape) or (len(b_shape) > 2 and len(a_shape) > 1):
        raise TypeError(f"np.dot of shapes {a_shape} and {b_shape} needs a signature")


def matmul_left(d: Any, a: Any, b: Any) -> Any:
    """The cotangent of a in a @ b, for real arrays."""
    d = np.asarray(d)
    d, b = (d[..., None], b[:, None]) if b.ndim == 1 else (d, b)
    rows = d[..., None, :] if a.ndim == 1 else d
    return unbroadcast(matmul_times(rows, b.swapaxes(-1, -2)), a.shape)


def matmul_right(d: Any, a: Any, b: Any) -> Any:
    """The cotangent of b in a @ b, for real arrays."""
    d = np.asarray(d)
    d, shape = (d[..., None], (len(b), 1)) if b.ndim == 1 else (d, b.shape)
    d, a = (d[..., None, :], a[None]) if a.ndim == 1 else (d, a)
    return unbroadcast(matmul_times(a.swapaxes(-1, -2), d), shape).reshape(b.shape)

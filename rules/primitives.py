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
    if (size := np.vdot(product, product)) != size:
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


def matmul_placed(a: Any, weights: Any, places: Any, count: int) -> Any:
    """``matmul_times`` by a matrix of ``count`` columns, whose rows hold one weight each."""
    rows = np.arange(len(places))
    if len(rows) and (places == places[0] + rows).all():
        scaled = times(a, weights)
        if len(rows) == count:
            return np.ascontiguousarray(scaled)
        product = np.zeros((len(a), count), scaled.dtype)
        product[:, places[0] : places[-1] + 1] = scaled
        return product
    b = np.zeros((len(rows), count), weights.dtype)
    b[rows, places] = weights
    return matmul_times(a, b)


def convolve_times(a: Any, v: Any, mode: Any) -> Any:
    """np.convolve, where an exact zero wins over an infinity or a NaN."""
    product = np.convolve(a, v, mode)
    if not np.isnan(np.vdot(product, product)):
        return product
    wild_a, wild_v = ~np.isfinite(a), ~np.isfinite(v)
    reached = np.convolve(1.0 * wild_a, v != 0, mode) + np.convolve(a != 0, 1.0 * wild_v, mode)
    tame = np.convolve(np.where(wild_a, 0, a), np.where(wild_v, 0, v), mode)
    return np.where(reached > 0.5, product, tame)


def has_nan(*gradients: Any) -> bool:
    """Whether any of these numbers, arrays or lists of them holds a NaN."""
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


def frozen(x: Any) -> Any:
    """A copy of an array, which counts as a constant."""
    return x.copy()


def writable_diagonal(a: Any, axis1: int, axis2: int) -> Any:
    """``np.diagonal``, as the view that ``einsum`` gives."""
    labels = [axis1 if k == axis2 else k for k in range(a.ndim)]
    return np.einsum(a, labels, [k for k in labels if k != axis1] + [axis1])


def cumprod_cotangent(d: Any, a: Any, axis: int) -> Any:
    """For each j, the sum over i >= j of d[i] times the product of a[: i + 1] less a[j]."""

    def sums_from_the_end(d: Any, factors: Any) -> Any:
        products = np.cumprod(factors, axis=axis)
        terms = np.where((d == 0) | (products == 0), 0, d * products)
        return np.flip(np.cumsum(np.flip(terms, axis), axis=axis), axis)

    vanishes = np.abs(a) < np.sqrt(np.finfo(a.dtype).tiny)
    if not vanishes.any():
        return sums_from_the_end(d, a) / a
    # Products from the first zero on vary with nothing but that zero.
    zeros = np.cumsum(a == 0, axis=axis)
    is_zero = (a == 0) & (zeros == 1)
    at_zero = sums_from_the_end(d, np.where(is_zero, 1, a))
    d, a = np.where(zeros == 0, d, 0), np.where(zeros == 0, a, 1)
    # A factor that could make the products underflow is multiplied in last.
    seen = np.cumsum(vanishes & (zeros == 0), axis=axis)
    is_tiny = vanishes & (zeros == 0) & (seen == 1)
    tiny, a = np.where(is_tiny, a, 0).sum(axis=axis, keepdims=True), np.where(is_tiny, 1, a)
    early = sums_from_the_end(np.where(seen == 0, d, 0), a) / a
    late = sums_from_the_end(np.where(seen == 0, 0, d), a) / a
    return np.where(is_zero, at_zero, np.where(is_tiny, late, early + tiny * late))


def tanh_slope(x: Any, y: Any) -> Any:
    """1 - y * y for a real y = tanh(x). That cancels in the tails, and cosh is slow."""
    if y.size < 256:
        return np.reciprocal(np.square(np.cosh(x)))
    slope = 1 - y * y
    tails = np.flatnonzero(slope < np.finfo(y.dtype).eps ** 0.2)
    slope.put(tails, 1 / np.cosh(x.take(tails)) ** 2)
    return slope


def binned(a: Any, bins: Any, bounds: Any, density: Any, weights: Any) -> Any:
    """``np.histogram``, whose edges are never the very array that it was given."""
    heights, edges = np.histogram(a, bins, bounds, density=density, weights=weights)
    return heights, edges.copy()


# NumPy's own functions choose between real and complex results by their values.


def real_if(condition: Any, z: Any) -> Any:
    return z.real if condition else z


def complex_eig(a: Any) -> Any:
    return tuple(x.astype(np.result_type(x.dtype, np.complex64)) for x in np.linalg.eig(a))


def complex_eigvals(a: Any) -> Any:
    values = np.linalg.eigvals(a)
    return values.astype(np.result_type(values.dtype, np.complex64))


def complex_roots(p: Any) -> Any:
    return np.roots(p).astype(np.result_type(p.dtype, np.complex64))


def state_of(rng: Any) -> Any:
    """The state of a random generator, from which a checkpoint repeats its draws."""
    is_legacy = isinstance(rng, np.random.RandomState)
    return rng.get_state(legacy=False) if is_legacy else rng.bit_generator.state


def set_state(rng: Any, state: Any) -> None:
    if isinstance(rng, np.random.RandomState):
        rng.set_state(state)
    else:
        rng.bit_generator.state = state


def instance(kind: Any, attributes: dict[str, Any]) -> Any:
    """An object of a class with these attributes, made without running any of its code."""
    base = next(x for x in kind.__mro__ if x.__module__ in ("builtins", "collections"))
    is_namespace = kind.__name__ == "SimpleNamespace" and kind.__module__ == "types"
    made = kind() if is_namespace else base.__new__(kind)
    store = setattr if is_namespace else object.__setattr__
    if isinstance(made, dict):  # They are its items.
        store = base.__setitem__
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

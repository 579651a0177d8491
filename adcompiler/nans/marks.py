"""The arithmetic of watched derivatives.

A derivative that is not finite becomes a *mark*: a NaN whose payload numbers the line that made it.
IEEE arithmetic hands the payload on, so a mark in the result names the line to blame, and one that
is masked or never used does no harm.

In a reverse sweep, a zero cotangent means that a value does not reach the result. So a product that
comes out as zero is replaced by a tiny number, which an infinite slope then turns into a mark. That
spoils the sweep's results, which are therefore only inspected.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from adcompiler.compiling import fork_safe
from adcompiler.errors import Origin, describe_at
from adcompiler.objects.structures import float_leaves
from adcompiler_rules.arrays import on_host
from adcompiler_rules.primitives import matmul_times

_debugging = ContextVar("debug_nans", default=False)
is_debugging = _debugging.get

# Payloads are those of single precision, which every wider type keeps. The lowest bit is set, so
# that a payload cut short by a narrower type is no number at all.
_QUIET, _PAYLOAD = 0x7FC00000, 0x003FFFFF
_numbers: dict[Origin, int] = {}
_lock = fork_safe(threading.Lock())


@contextmanager
def debugging() -> Iterator[None]:
    token = _debugging.set(True)
    try:
        yield
    finally:
        _debugging.reset(token)


class Check(NamedTuple):
    """What follows one watched operation. ``caller`` is the dynamic code that ran its region."""

    origin: Origin | None
    reverse: bool

    def value(self, result: Any, caller: Origin | None) -> Any:
        """``result``, with a mark wherever it is not finite and has none yet."""
        if np.isfinite(result).all():
            return result
        result = on_host(result)
        origin = self.origin.called_from(caller) if self.origin else caller
        is_new = ~np.isfinite(result) & (_payloads(result) % 2 == 0)
        return _replaced(result, is_new, _mark(origin))

    def product(self, result: Any, d: Any, caller: Origin | None) -> Any:
        """The same for the plain product of the derivative ``d`` and a slope."""
        if self.reverse:
            result, d = on_host(result), on_host(d)
            result = _replaced(result, result == 0, _tiny(result))
            result = _replaced(result, np.equal(d, 0), 0.0)
        return self.value(result, caller)

    def contraction(self, a: Any, b: Any, place: int, caller: Origin | None) -> Any:
        """``a @ b``, where ``place`` says which of the two is the derivative."""
        a, b = on_host(a), on_host(b)
        if not self.reverse:
            return self.value(a @ b, caller)

        def spread(product: Callable[[Any, Any], Any], d: Any) -> Any:
            return product(np.ones_like(a), d) if place else product(d, np.ones_like(b))

        d = (a, b)[place]
        marks = spread(operator.matmul, np.where(np.isnan(d), d, 0))
        result = _replaced(matmul_times(a, b), np.isnan(marks), marks)
        is_reached = spread(operator.matmul, d != 0) != 0
        return self.value(_replaced(result, is_reached & (result == 0), _tiny(result)), caller)


def require_finite(derivatives: Any) -> None:
    """Raise FloatingPointError if any float in the structure is not finite."""
    spoilt = [leaf for _, leaf in float_leaves(derivatives) if not np.isfinite(leaf).all()]
    if not spoilt:
        return
    payloads = np.concatenate([np.ravel(_payloads(on_host(leaf))) for leaf in spoilt])
    with _lock:
        origins = (x for x, number in _numbers.items() if 2 * number + 1 in payloads)
        origin = next(origins, None)
    if origin is None:
        raise FloatingPointError(
            "a derivative is NaN or infinite, but no line is to blame: either it was given so, or "
            "the pullback was made outside debug_nans"
        )
    cause = "a derivative here is NaN or infinite, or is zero times an infinite slope"
    raise FloatingPointError(describe_at(origin, cause))


def _mark(origin: Origin | None) -> Any:
    if origin is None:
        return np.nan
    with _lock:
        number = _numbers.setdefault(origin, len(_numbers))
    return np.uint32(_QUIET | (2 * number + 1) & _PAYLOAD).view(np.float32)


def _payloads(values: Any) -> Any:
    """Zero wherever the value is no NaN."""
    parts = np.where(np.isnan(np.real(values)), np.real(values), np.imag(values))
    with np.errstate(all="ignore"):
        return np.where(np.isnan(parts), parts.astype(np.float32).view(np.uint32) & _PAYLOAD, 0)


def _tiny(values: Any) -> Any:
    return np.finfo(np.result_type(values, 0.0)).tiny


def _replaced(values: Any, where: Any, new: Any) -> Any:
    """``np.where``, keeping the class, dtype and layout of ``values``."""
    if not np.any(where):
        return values
    result = np.array(values, np.result_type(values, 0.0))
    np.copyto(result, new, "unsafe", where)
    if isinstance(values, np.ndarray):
        return result
    return result[()] if isinstance(values, np.generic) else result.item()

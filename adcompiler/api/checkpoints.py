"""Trade time for memory in reverse mode. Both markers are harmless in a plain call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.inputs import Partial
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.resolution import handles
from adcompiler.specialize.core.values import Tuple, Value, is_operand
from adcompiler.specialize.derivatives.checkpoints import Checkpointed
from adcompiler_rules.helpers import recomputed

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def checkpoint(f: F) -> F:
    """Return ``f``, to be recomputed in the reverse pass instead of stored.

    Reverse mode then keeps only what each call reads. ``f`` may be any callable, such as a closure
    or a method, and must do the same when it runs again. Also a decorator.
    """
    if not callable(f):
        raise TypeError(f"expected a function, not {f!r}")

    @functools.wraps(f, updated=())
    def checkpointed_function(*args: Any, **kwargs: Any) -> Any:
        return recomputed(f, *args, **kwargs)

    return cast(F, checkpointed_function)


def checkpointed(iterable: Iterable[T]) -> Checkpointed[T]:
    """Return the same items, for a loop that reverse mode recomputes instead of storing.

    A loop of n steps keeps about √n states and the tape of √n steps. Its body must do the same when
    it runs again. The call may stand inside ``enumerate``, ``zip`` or ``reversed``.
    """
    if not isinstance(iterable, Iterable):
        raise TypeError(f"expected an iterable, such as range(n), not {iterable!r}")
    return Checkpointed(iterable)


# In typed code


@intrinsic(checkpoint)
def _checkpoint(context: Context, f: Value) -> Value:
    if is_operand(f) and not (isinstance(f, Const) and callable(f.value)):
        raise UntypableError("what is checkpointed is known only at run time")
    return Partial((Const(recomputed), Tuple((f,))), ())


@intrinsic(checkpointed)
def _checkpointed(context: Context, iterable: Value) -> Value:
    return context.apply(Checkpointed, iterable)


# In dynamic code


@handles(checkpoint, checkpointed)
def _mark(ledger: Ledger, marker: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return marker(*args, **kwargs)

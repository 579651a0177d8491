"""Tell the compiler what to leave alone. Each marker is harmless in a plain call."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from adcompiler import diagnostics
from adcompiler.api.pickling import Portable
from adcompiler.api.rules import jvp_rule, underlying, vjp_rule
from adcompiler.custom import markers
from adcompiler.custom.markers import NonDifferentiable
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.ignoring import constant_alias
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Const
from adcompiler.objects.copying import map_data
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.resolution import handles
from adcompiler.specialize.core.values import Closure, Value
from adcompiler.specialize.derivatives import nested
from adcompiler.specialize.python.constants import Ignoring, detached

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_IGNORING = Ignoring()


class ForwardMode(Portable, markers.ForwardMode):
    """What ``forward_mode`` returns."""


def non_differentiable(function: T) -> T:
    """Mark a function whose result is a constant, and return it.

    Use it as a decorator, or on a library's function: ``non_differentiable(library.function)``.
    Calls of the function just run, so it needs no source, and may hold any code. It is refused if
    it writes to a differentiated array.
    """
    marked = underlying(function)
    if not isinstance(overrides.override_of(marked), NonDifferentiable):
        overrides.register(NonDifferentiable(marked))
    return function


def stop_gradient(x: T) -> T:
    """Return ``x``, which may have any structure, as a constant.

    An array in the result shares its memory with the one in ``x``, so copy it before writing to it.
    """
    return x


def ignore() -> AbstractContextManager[None]:
    """Open a ``with`` block that just runs. What it assigns or stores is constant.

    A list, dict or object from before the block stays what it is. So if one holds a differentiated
    value, the block is refused if it assigns that container to something that is used afterwards.
    """
    return _IGNORING


def forward_mode(f: F) -> F:
    """Return ``f``, to be differentiated in forward mode even inside a reverse pass.

    This needs no tape, so it suits a long computation with few inputs. It runs ``f`` once for each
    differentiated number. The derivative is the same either way.

    The marker has no effect if a second run could be noticed, because ``f`` prints or is dynamic,
    or if ``f`` writes outside itself or captures a differentiated value. The exception is a dynamic
    ``f`` of a single differentiated number, which needs only one run. That is refused if it stores
    a differentiated value, or returns one inside a closure or a library's object.
    """
    if not callable(f):
        raise TypeError(f"expected a function, not {f!r}")
    return cast(F, ForwardMode(f))


# In typed code


@intrinsic(stop_gradient)
def _stop_gradient(context: Context, x: Value) -> Value:
    return nested.map_floats(context, x, lambda leaf: detached(context.builder, leaf), keep=True)


@intrinsic(ignore)
def _ignore(context: Context) -> Value:
    return Const(_IGNORING)


@intrinsic(non_differentiable)
def _non_differentiable(context: Context, function: Value) -> Value:
    known = overrides.override_of(function.value) if isinstance(function, Const) else None
    if not isinstance(known, NonDifferentiable):
        raise UntypableError("a function is marked at run time")
    return function


@intrinsic(forward_mode)
def _forward_mode(context: Context, f: Value) -> Value:
    if isinstance(f, Closure) and f.tag.function and not (f.tag.cells or f.parts):
        return Const(ForwardMode(f.tag.function))
    return Const(ForwardMode(context.static(f)))


# In dynamic code


diagnostics.declare_constant(stop_gradient)


@handles(stop_gradient)
def _constant(ledger: Ledger, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    x = stop_gradient(*args, **kwargs)
    if not reaches_active(ledger, [x]):
        return x
    constant = map_data(x, lambda leaf: constant_alias(ledger, leaf))
    if reaches_active(ledger, [constant]):
        refuse(
            f"stop_gradient cannot reach the differentiated values inside a {type(x).__name__}",
            "apply it to the numbers and arrays themselves",
        )
    return constant


@handles(non_differentiable, ignore, forward_mode, vjp_rule, jvp_rule)
def _mark(ledger: Ledger, marker: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return marker(*args, **kwargs)

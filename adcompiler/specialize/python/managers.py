"""The ``with`` statement."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Const
from adcompiler.specialize.core import speculation
from adcompiler.specialize.core.context import Context, PathEnds
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Compound, Contents, Missing, Value
from adcompiler.specialize.datamodel.attributes import special
from adcompiler.specialize.datamodel.iteration import Generated
from adcompiler.specialize.numpy.library import call_op
from adcompiler.specialize.python.constants import Ignoring, run_ignored


class Setting(Compound):
    """A manager that only governs warnings; ``tag`` is its class, with its keywords."""


@intrinsic(np.errstate)
def _errstate(context: Context, **settings: Value) -> Value:
    known = {kind: context.static(value) for kind, value in settings.items()}
    # Only these leave the meaning of the code alone, so that every target may keep its own ways.
    if not all(value in ("ignore", "warn") for value in known.values()):
        raise UntypableError("NumPy's floating-point errors are raised or handled")
    return Setting((), (np.errstate, tuple(known.items())))


@intrinsic(warnings.catch_warnings)
def _catch_warnings(context: Context, **settings: Value) -> Value:
    known = {name: context.static(value) for name, value in settings.items()}
    if known.get("record") or known.get("action", "ignore") != "ignore":
        raise UntypableError("warnings are recorded or raised")
    return Setting((), (warnings.catch_warnings, tuple(known.items())))


def _filter_warnings(function: Any, context: Context, *args: Value, **kwargs: Value) -> Value:
    op = call_op(context, function, args, kwargs)
    if op.args or (*op.positional, op.keywords.get("action"))[0] != "ignore":
        raise UntypableError("warnings may be raised")
    # Setting a filter twice does no harm, so like ``errstate`` this counts as no output.
    context.builder.emit(ops.Scoping([], function, op.positional, op.keywords, returns=None))
    return NONE


for _function in warnings.simplefilter, warnings.filterwarnings:
    intrinsic(_function)(partial(_filter_warnings, _function))


class FromGenerator(Compound):
    """What a function under ``contextmanager`` gives. Its one part is the generator."""


@dataclass(frozen=True)
class Managed:
    """The block of a ``with`` statement, as the consumer of its manager's one item."""

    block: Callable[[Value], None]

    def __call__(self, item: Value) -> None:
        self.block(item)


def _run_at_yield(context: Context, generator: Value, body: Callable[[Value], None]) -> None:
    depth, entries = context.depth, []

    def block(item: Value) -> None:
        entries.append(context.depth)
        here(item)

    here, source = context.here(body), context.read(generator, Contents)  # type: ignore[arg-type]
    if not isinstance(source, Generated):
        raise UntypableError("a context manager is entered twice")
    context.write(generator, Contents, Missing("a context manager is entered twice"))  # type: ignore[arg-type]
    source.tag(source.parts, Managed(block))
    if entries != [depth]:
        raise UntypableError("whether a context manager yields once is found at run time")


def run_within(context: Context, manager: Value, body: Callable[[Value], None]) -> None:
    """Type ``body``, which takes what entering the manager gives."""
    if isinstance(manager, Const) and isinstance(manager.value, Ignoring):
        run_ignored(context, partial(body, NONE))
        return
    if isinstance(manager, Setting):
        kind, keywords = manager.tag
        context.builder.emit(ops.Enter([], kind, (), dict(keywords)))
        body(NONE)
        context.builder.emit(ops.Exit([], contextlib.nullcontext, ()))
        return
    if isinstance(manager, FromGenerator):
        speculation.skip_handlers(context, "with")
        try:
            return _run_at_yield(context, manager.parts[0], body)
        except PathEnds:
            raise UntypableError("an exception is raised and then handled") from None
    enter, leave = (special(context, manager, name) for name in ("__enter__", "__exit__"))
    if enter is None or leave is None:
        raise UntypableError("a with statement runs dynamically")
    speculation.skip_handlers(context, "with")
    try:
        body(context.call(enter, [], {}))
    except PathEnds:
        raise UntypableError("an exception is raised and then handled") from None
    context.call(leave, [NONE] * 3, {})

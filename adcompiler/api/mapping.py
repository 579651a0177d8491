"""``vmap``. It means a plain loop, which is compiled like any other."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from functools import update_wrapper
from typing import Any

from adcompiler import diagnostics, dynamic, nans
from adcompiler.api.operators import Function, chosen_target
from adcompiler.api.pickling import Portable, Recipe
from adcompiler.api.stacking import Axes, over_axes
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import NONE, ZERO
from adcompiler.runtime import dispatch
from adcompiler.runtime.display import Source
from adcompiler.runtime.operator import Operator
from adcompiler.runtime.typed import Args, Keywords, Task
from adcompiler.runtime.values import TypedValue
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.intrinsics import intrinsic
from adcompiler.specialize.core.values import Value, constant
from adcompiler.targets.tracebacks import attribute

_NOT_TYPED: Any = object()


class Mapped(diagnostics.Profiled, Portable):
    """The function that ``vmap`` returns."""

    def __init__(self, f: Function, in_axes: Axes, target: str) -> None:
        self.primal, self.in_axes, self.target = f, in_axes, target

    def recipe(self) -> Recipe:
        return self.primal, {"in_axes": self.in_axes, "target": self.target}

    def remake(self, function: Any, /, **options: Any) -> None:
        vars(self).update(vars(vmap(function, **options)))

    def __repr__(self) -> str:
        return f"<adcompiler.vmap of {self.primal!r}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not dynamic.is_running():
            if (result := self._run_typed(args, kwargs)) is not _NOT_TYPED:
                return result
        return over_axes(self.primal, self.in_axes, *args, **kwargs)

    def _problem(self, args: Args, kwargs: Keywords) -> tuple[Task, Any, Args, Keywords]:
        return (
            Task(TypedValue, (), self.target),
            over_axes,
            (self.primal, self.in_axes, *args),
            kwargs,
        )

    def _find(self, args: Args, kwargs: Keywords) -> Any:
        problem = self._problem(args, kwargs)
        return dispatch.find(dispatch.versions_for(problem[0], self.primal), *problem)

    def _run_typed(self, args: Args, kwargs: Keywords) -> Any:
        if nans.is_debugging() or isinstance(found := self._find(args, kwargs), UntypableError):
            return _NOT_TYPED
        (compiled, leaves), (_, callee, args, kwargs) = found, self._problem(args, kwargs)
        try:
            return compiled.call(args, kwargs, leaves)
        except Exception as error:
            if compiled.gives_up(error, callee, args, kwargs):
                return _NOT_TYPED
            attribute(error)
            raise

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types, or the plain loop if there is none."""
        found = self._find(args, kwargs)
        is_typed = not isinstance(found, UntypableError)
        return Source(found[0].module.source if is_typed else inspect.getsource(over_axes))

    def explain(self, /, *args: Any, **kwargs: Any) -> diagnostics.Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        found = self._find(args, kwargs)
        outcome = found if isinstance(found, UntypableError) else found[0]
        return diagnostics.report_on(*self._problem(args, kwargs), outcome)


def _checked_axes(in_axes: object) -> Axes:
    try:
        if not isinstance(in_axes, (tuple, list)):
            return operator.index(in_axes)  # type: ignore[arg-type]
        return tuple(None if axis is None else operator.index(axis) for axis in in_axes)
    except TypeError:
        raise TypeError(
            f"in_axes must be an int, or a tuple with an int or None for each argument, not "
            f"{in_axes!r}"
        ) from None


def vmap(
    f: Function, in_axes: int | Sequence[int | None] = 0, *, target: str | None = None
) -> Mapped:
    """Make a function that gives what a loop of ``f`` over an axis would, stacked along axis 0.

    ``vmap(grad(loss), (None, 0))(weights, samples)`` is the gradient for each sample. An argument
    or a result may have any structure, and then each array in it is sliced or stacked. All the
    mapped axes must have one length, which is not 0. Keyword arguments are mapped over axis 0.

    The loop is compiled, and a long one is vectorized if ``f`` allows. Exceptions, output and
    writes are those of the plain loop.

    Args:
        f: A derivative, or any other callable that returns numbers or arrays.
        in_axes: The axis to loop over in every argument, or a tuple with one for each argument.
            An argument whose axis is ``None`` is passed whole to each call.
        target: As for ``grad``. If ``f`` is a derivative, the default is its target.
    """
    if not callable(f):
        raise TypeError(f"expected a function to map, not {type(f).__name__}")
    inherited = f.target if isinstance(f, (Operator, Mapped)) else None
    mapped = Mapped(f, _checked_axes(in_axes), chosen_target(target or inherited))
    update_wrapper(mapped, f, ("__module__", "__name__", "__qualname__", "__doc__"), ())
    return mapped


dynamic.allow_nesting(vmap)


@intrinsic(vmap)
def _vmap(context: Context, f: Value, in_axes: Value = ZERO, *, target: Value = NONE) -> Value:
    try:
        axes = _checked_axes(context.static(in_axes))
    except TypeError as error:
        raise UntypableError(str(error)) from None
    return context.apply(Mapped, f, constant(axes), constant("numpy"))

"""The function that ``grad`` and ``value_and_grad`` return."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from adcompiler import targets
from adcompiler.errors import UntypableError
from adcompiler.runtime import dispatch, dynamic, inspection, nans
from adcompiler.runtime.typed import Args, Keywords, Task, TypedGradient, not_a_scalar
from adcompiler.specialize.requests import Gradient, Request
from adcompiler.targets.tracebacks import attribute

_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return {}


class Derivative(Gradient):
    """Calls like ``primal``, and returns its gradient."""

    def __init__(self, primal: Callable[..., Any], request: Request, target: str) -> None:
        functools.update_wrapper(self, primal, updated=())
        self.primal, self.request, self.target = primal, request, target
        # A bound method's receiver can be differentiated only as an argument.
        self._unbinds = isinstance(primal, MethodType) and "self" in request.wanted
        self._tasks: dict[tuple[Any, ...], tuple[Task, dispatch.Versions]] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        name = "value_and_grad" if self.request.with_value else "grad"
        return f"<adcompiler.{name} of {self.primal!r}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        callee, args, kwargs, task, versions = self._prepare(args, kwargs)
        try:
            if nans.is_debugging():  # Only a pullback can run its sweep twice.
                made = dispatch.vjp(callee, args, task.variables, self.target, task.has_aux, kwargs)
                return self._pulled_back(*made)
            found = dispatch.find(versions, task, callee, args, kwargs)
            if isinstance(found, UntypableError):
                return self._dynamically(callee, args, kwargs, task)
            return found[0].call(args, kwargs, found[1])
        except Exception as error:
            attribute(error)
            raise

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        callee, args, kwargs, task, _ = self._prepare(args, kwargs)
        return dispatch.source(task, "grad", callee, args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> inspection.Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        callee, args, kwargs, task, _ = self._prepare(args, kwargs)
        return inspection.explain(task, callee, args, kwargs)

    def call_dynamically(self, /, *args: Any, **kwargs: Any) -> Any:
        """The same call on the dynamic route, where an enclosing derivative can follow it."""
        return self._dynamically(*self._prepare(args, kwargs)[:4])

    def _dynamically(self, callee: Any, args: Args, kwargs: Keywords, task: Task) -> Any:
        targets.require_runnable(self.target)
        result, pullback = dynamic.vjp(
            callee, args, kwargs, task.variables, self.target, task.has_aux
        )
        value, aux = result if task.has_aux else (result, None)
        return self._pulled_back(value, aux, pullback)

    def _pulled_back(self, value: Any, aux: Any, pullback: Callable[[Any], Args]) -> Any:
        if not isinstance(value, (int, float, np.ndarray, np.generic)) or isinstance(value, bool):
            raise not_a_scalar("None" if value is None else f"a {type(value).__name__}")
        if np.ndim(value) or np.result_type(value).kind not in "iuf":
            raise not_a_scalar(
                f"an array of rank {np.ndim(value)}"
                if np.ndim(value)
                else f"a {np.result_type(value)}"
            )
        return self.request.arrange(value, aux, pullback(1.0))

    def _prepare(
        self, args: Args, kwargs: Keywords
    ) -> tuple[Any, Args, Keywords, Task, dispatch.Versions]:
        callee: Any = self.primal
        if self._unbinds:
            callee, args = callee.__func__, (callee.__self__, *args)
        # Reloading a module in place gives a function new code, and perhaps new parameters.
        pattern = id(getattr(callee, "__code__", None)), len(args), *kwargs
        if (known := self._tasks.get(pattern)) is None:
            parameters = _parameters(callee)
            names = [name for name, x in parameters.items() if x.kind in _POSITIONAL]
            variables = self.request.locate(names, len(args), kwargs)
            if variables is None:
                return self._with_defaults(parameters, names, args, kwargs)
            if len(set(variables)) < len(variables):
                raise ValueError("an argument is named twice among those to differentiate")
            task = Task(TypedGradient, variables, self.target, self.request.has_aux, self.request)
            known = self._tasks[pattern] = task, dispatch.versions_for(task, callee)
        return callee, args, kwargs, *known

    def _with_defaults(
        self,
        parameters: dict[str, inspect.Parameter],
        names: list[str],
        args: Args,
        kwargs: Keywords,
    ) -> tuple[Any, Args, Keywords, Task, dispatch.Versions]:
        """Pass the default of each differentiated parameter that the call left out."""
        defaults = {
            name: parameter.default
            for name, parameter in parameters.items()
            if parameter.default is not parameter.empty and name not in names[: len(args)]
        }
        variables = self.request.locate(names, len(args), defaults | kwargs)
        if variables is None:
            wanted = ", ".join(map(repr, self.request.wanted))
            raise TypeError(
                f"the gradient is taken with respect to argument {wanted}, but the call has only "
                f"{len(args)} positional argument(s) and the keywords {list(kwargs)}: pass it, "
                "or change argnums or argnames"
            )
        filled = {
            name: defaults[name] for name in variables if name in defaults.keys() - kwargs.keys()
        }
        return self._prepare(args[self._unbinds :], kwargs | filled)

"""What the functions that ``grad`` and ``jacobian`` return have in common."""

from __future__ import annotations

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable
from types import MethodType
from typing import Any, ClassVar

from adcompiler.runtime import dispatch
from adcompiler.runtime.typed import Args, Compiled, Keywords, Task
from adcompiler.specialize.core.requests import Gradient, Request
from adcompiler_rules.hooks import defines

_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


def _described(function: Any) -> Any:
    """What to ask for a name and a signature, since ``__getattr__`` may answer anything."""
    is_hooked = defines(function, "__getattr__") and defines(function, "__call__")
    if is_hooked and inspect.getattr_static(function, "__wrapped__", None) is None:
        return function.__call__
    return function


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(_described(function)).parameters)
    except (TypeError, ValueError):
        return {}


class Operator(Gradient):
    """Calls like ``primal``, and finds the arguments to differentiate in each call."""

    mode: ClassVar[type[Compiled]]

    def __init__(self, primal: Callable[..., Any], request: Request, target: str) -> None:
        functools.update_wrapper(self, _described(primal), updated=())
        self.__wrapped__ = primal
        self.primal, self.request, self.target = primal, request, target
        # A bound method's receiver can be differentiated only as an argument.
        self._unbinds = isinstance(primal, MethodType) and "self" in request.wanted
        self._tasks: dict[tuple[Any, ...], tuple[Task, dispatch.Versions]] = {}
        self._aliases: dict[str, Operator] = {}

    @abstractmethod
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        is_named = getattr(type(instance), getattr(self, "__name__", ""), None) is self
        return MethodType(self if is_named else self._named_as_in(type(instance)), instance)

    def _named_as_in(self, owner: type) -> Operator:
        """pickle finds a bound method by its function's name, which may well be the primal's."""
        names = (name for base in owner.__mro__ for name, x in vars(base).items() if x is self)
        if (name := next(names, None)) is None:
            return self
        if name not in self._aliases:
            alias = type(self)(self.primal, self.request, self.target)
            vars(alias)["__name__"] = name
            self._aliases[name] = alias
        return self._aliases[name]

    def _prepare(
        self, args: Args, kwargs: Keywords
    ) -> tuple[Any, Args, Keywords, Task, dispatch.Versions]:
        callee: Any = self.primal
        if self._unbinds:
            callee, args = callee.__func__, (callee.__self__, *args)
        # Reloading a module in place gives a function new code, and perhaps new parameters.
        pattern = id(getattr(_described(callee), "__code__", None)), len(args), *kwargs
        if (known := self._tasks.get(pattern)) is None:
            parameters = _parameters(callee)
            names = [name for name, x in parameters.items() if x.kind in _POSITIONAL]
            variables = self.request.locate(names, len(args), kwargs)
            if variables is None:
                return self._with_defaults(parameters, names, args, kwargs)
            if len(set(variables)) < len(variables):
                raise ValueError("an argument is named twice among those to differentiate")
            task = Task(self.mode, variables, self.target, self.request.has_aux, self.request)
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
                f"the derivative is taken with respect to argument {wanted}, but the call has only "
                f"{len(args)} positional argument(s) and the keywords {list(kwargs)}: pass it, "
                "or change argnums or argnames"
            )
        filled = {
            name: defaults[name] for name in variables if name in defaults.keys() - kwargs.keys()
        }
        return self._prepare(args[self._unbinds :], kwargs | filled)

"""The function that ``grad`` and ``value_and_grad`` return."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler import dynamic, targets
from adcompiler.errors import UntypableError
from adcompiler.nans import is_debugging as debugging
from adcompiler.runtime import dispatch
from adcompiler.runtime.operator import Operator
from adcompiler.runtime.typed import Args, Compiled, Keywords, Task, TypedGradient, not_a_scalar
from adcompiler.targets.tracebacks import attribute
from adcompiler_rules.arrays import is_device


class Derivative(Operator):
    """Calls like ``primal``, and returns its gradient."""

    mode = TypedGradient
    # The code that served the last call, if its guards alone can tell that it serves another.
    _last: Compiled | None = None

    def __repr__(self) -> str:
        name = "value_and_grad" if self.request.with_value else "grad"
        return f"<adcompiler.{name} of {self.primal!r}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        compiled = self._last
        try:
            leaves = compiled and not debugging() and compiled.match(self.primal, args, kwargs)
            if not leaves:
                callee, passed, named, task, versions = self._prepare(args, kwargs)
                if debugging():  # Only a pullback can run its sweep twice.
                    options = task.variables, self.target, task.has_aux
                    return self._pulled_back(*dispatch.vjp(callee, passed, *options, named))
                found = dispatch.find(versions, task, callee, passed, named)
                if isinstance(found, UntypableError):
                    return self._dynamically(callee, passed, named, task)
                compiled, leaves = found
                is_direct = passed is args and named is kwargs and not compiled.writes
                self._last = compiled if is_direct else None
            else:
                passed, named = args, kwargs
            assert compiled is not None
            try:
                if named or compiled.signature.outside:
                    return compiled.call(passed, named, leaves)
                return compiled.entry(*passed)
            except Exception as error:
                if not compiled.gives_up(error, self.primal, args, kwargs):
                    raise
            if compiled.specialization.is_stale:  # A better guess is at hand.
                self._last = None
                return self(*args, **kwargs)
            return self.call_dynamically(*args, **kwargs)
        except BaseException as error:
            attribute(error)
            raise

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        callee, args, kwargs, task, _ = self._prepare(args, kwargs)
        return dispatch.source(task, "grad", callee, args, kwargs)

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
        is_numeric = isinstance(value, (int, float, np.ndarray, np.generic)) or is_device(value)
        if not is_numeric or isinstance(value, bool):
            raise not_a_scalar("None" if value is None else f"a {type(value).__name__}")
        if np.ndim(value) or np.result_type(value).kind not in "iuf":
            raise not_a_scalar(
                f"an array of rank {np.ndim(value)}"
                if np.ndim(value)
                else f"a {np.result_type(value)}"
            )
        return self.request.arrange(value, aux, pullback(1.0))

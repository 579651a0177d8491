"""What a derivative shows of itself when it is given no example arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from adcompiler import aot
from adcompiler.api.pickling import PortableOperator
from adcompiler.runtime import derivative
from adcompiler.runtime.inspection import Report
from adcompiler.specialize.requests import Request
from adcompiler.targets.python.syntax import identifier


def subject_of(function: Callable[..., Any], request: Request, target: str) -> aot.Subject:
    name = identifier(getattr(function, "__name__", type(function).__name__))
    return aot.Subject(name, function, request, target, owner=aot.class_of(function))


class Derivative(PortableOperator, derivative.Derivative):
    """With no examples, the types come from annotations, else each is a number or any array."""

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        if args or kwargs:
            return super().source(*args, **kwargs)
        subject = subject_of(self.primal, self.request, self.target)
        return aot.source(subject, "value_and_grad" if self.request.with_value else "grad")

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        if args or kwargs:
            return super().explain(*args, **kwargs)
        return aot.explain(subject_of(self.primal, self.request, self.target))

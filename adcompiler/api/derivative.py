"""What a derivative shows of itself when it is given no example arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from adcompiler import aot, diagnostics
from adcompiler.api.pickling import PortableOperator
from adcompiler.diagnostics import Profiled, Report
from adcompiler.runtime import derivative
from adcompiler.specialize.core.requests import Request
from adcompiler.targets.python.syntax import identifier


def subject_of(function: Callable[..., Any], request: Request, target: str) -> aot.Subject:
    name = identifier(getattr(function, "__name__", type(function).__name__))
    return aot.Subject(name, function, request, target, owner=aot.class_of(function))


class Derivative(Profiled, PortableOperator, derivative.Derivative):
    """The function that ``grad`` and ``value_and_grad`` return.

    Its first call compiles. It can be pickled, and called from many threads. The functions that
    ``jacobian``, ``hessian`` and ``hvp`` return have the same attribute and methods.

    Attributes:
        primal (Callable): The function that it differentiates.
    """

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """Return the generated module for arguments of these types, without running the function.

        With no arguments, the types are chosen as by ``adcompiler.source``. For a function on the
        dynamic route, the text says which lines are dynamic. It has the code of each function that
        the calls so far have reached, and the derivative of each typed region that they have run.
        """
        if args or kwargs:
            return super().source(*args, **kwargs)
        subject = subject_of(self.primal, self.request, self.target)
        return aot.source(subject, "value_and_grad" if self.request.with_value else "grad")

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """Report the lines that would be refused or slow, without running the function.

        The report prints as a table. It has five lists, whose entries have a ``file``, a ``line``
        and a ``reason``:

        - ``refused``: lines that raise ``CompileError`` if they are reached. Helpers, generators,
          callbacks and branches that are not taken all count.
        - ``unchecked``: lines of which only a call can tell whether they are refused, such as a
          call whose function is chosen at run time. If a function has dynamic lines and none is
          refused, this list is never empty.
        - ``dynamic``: lines whose types are known only at run time. A line that merely uses the
          result of one is not listed.
        - ``interpreted``: lines that stay in Python on ``"numba"``. These are operations with no
          native form and the loops around them, or the dynamic lines of a function that has any.
          Work that is too small to repay a native call is not listed.
        - ``stored``: checkpoints whose code cannot be recomputed, and is stored like any other.

        What is found inside a library or an installed package is listed at your line that calls it.
        After a dynamic line, the result of a library's function counts as differentiated if an
        argument is, except for comparisons, sizes, text and marked functions.
        """
        if args or kwargs:
            callee, args, kwargs, task, _ = self._prepare(args, kwargs)
            return diagnostics.explain(task, callee, args, kwargs)
        return aot.explain(subject_of(self.primal, self.request, self.target))

"""Jacobians, Hessians and products with a Hessian."""

from __future__ import annotations

import importlib.util
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any, Literal

from adcompiler import aot, dynamic, matrices
from adcompiler.api import operators
from adcompiler.api.derivative import subject_of
from adcompiler.api.operators import FIRST, Function, Names, Positions, make_request
from adcompiler.api.pickling import Portable, PortableOperator, Recipe
from adcompiler.diagnostics import Profiled, Report
from adcompiler.matrices import products
from adcompiler.runtime import dispatch
from adcompiler.specialize.core.requests import Request

Mode = Literal["auto", "forward", "reverse"]


class Jacobian(Profiled, PortableOperator, matrices.Jacobian):
    """With no examples, it shows the derivative in one direction, for the annotated types."""

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        return (
            super().source(*args, **kwargs)
            if args or kwargs
            else aot.source(self._subject(), "jvp")
        )

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        return super().explain(*args, **kwargs) if args or kwargs else aot.explain(self._subject())

    def _subject(self) -> aot.Subject:
        return subject_of(self.primal, self.request.first_order(), self.target)


def matrix_request(
    form: Literal["jacobian", "hessian"],
    argnums: Positions,
    argnames: Names | None,
    has_aux: bool,
    mode: Mode,
    sparse: bool,
) -> Request:
    if mode not in ("auto", "forward", "reverse"):
        raise ValueError(f"mode must be 'auto', 'forward' or 'reverse', not {mode!r}")
    if sparse and importlib.util.find_spec("scipy") is None:
        remedy = "install it with: pip install 'adcompiler[scipy]'"
        raise ImportError(f"sparse=True needs SciPy; {remedy}", name="scipy")
    request = make_request(argnums, argnames, has_aux, with_value=False)
    return replace(request, form=form, mode=mode, sparse=bool(sparse))


def _made(request: Request, target: str | None, f: Function | None) -> Any:
    make = partial(operators.applied, Jacobian, request, operators.chosen_target(target))
    return make if f is None else make(f)


def jacobian(
    f: Function | None = None,
    argnums: Positions = FIRST,
    *,
    argnames: Names | None = None,
    mode: Mode = "auto",
    sparse: bool = False,
    has_aux: bool = False,
    target: str | None = None,
) -> Any:
    """Make a function that takes the arguments of ``f`` and returns its Jacobian.

    The result has the structure of the argument, with an array of shape
    ``output.shape + leaf.shape`` for each float or array in it. If ``f`` returns a list or a tuple,
    such as ``[y[1], -y[0]]``, that counts as the array that NumPy would make of it. If it returns
    any other structure, the result has that structure, with a Jacobian at each leaf.

    The effects of ``f`` happen once for each call. Either the arguments or the value may be
    complex; both at once is a ``TypeError``, since such a function has two Jacobians. A dense
    matrix that is larger than the machine's memory is refused before it is allocated.

    Args:
        f: Any callable. The parameters not listed here, and use as a decorator, are as for
            ``grad``.
        mode: The cost of ``"forward"`` grows with the number of inputs, and that of ``"reverse"``
            with the number of outputs. ``"auto"`` is forward unless the inputs far outnumber the
            outputs.
        sparse: Return a SciPy CSR array, with a row for each number of the value and a column for
            each float of the argument. The pattern is found automatically, and keeps entries that
            merely happen to be zero. A sparse Jacobian inside another derivative is refused.
    """
    return _made(matrix_request("jacobian", argnums, argnames, has_aux, mode, sparse), target, f)


def hessian(
    f: Function | None = None,
    argnums: Positions = FIRST,
    *,
    argnames: Names | None = None,
    sparse: bool = False,
    has_aux: bool = False,
    target: str | None = None,
) -> Any:
    """Make a function that takes the arguments of ``f`` and returns its Hessian.

    This is the Jacobian of the gradient, and the options are those of ``jacobian``. For a
    structured argument the result is that structure within itself, as in ``h["a"]["b"]``.
    """
    return _made(matrix_request("hessian", argnums, argnames, has_aux, "auto", sparse), target, f)


class HessianProduct(Profiled, Portable):
    """Inside a derivative it is plain Python over ``jvp`` and ``grad``, and nests as they do."""

    def __init__(self, f: Function, target: str | None) -> None:
        self.primal, self._target = f, target
        self._gradient = operators.grad(f, target=target)

    def recipe(self) -> Recipe:
        return self.primal, {"target": self._target}

    def remake(self, function: Any, /, **options: Any) -> None:
        vars(self).update(vars(hvp(function, **options)))

    def __repr__(self) -> str:
        return f"<adcompiler.hvp of {self.primal!r}>"

    def __call__(self, x: Any, v: Any, /, *rest: Any) -> Any:
        if not dynamic.is_running():
            if (product := products.quick_product(self._gradient, (x, *rest), v)) is not None:
                return product
        tangents = (v,) + (None,) * len(rest)
        return operators.jvp(self._gradient, (x, *rest), tangents, target=self._target)[1]

    def source(self, /, *args: Any) -> str:
        """The generated module for arguments of these types. The function is not run."""
        if not args:
            return self._gradient.source()
        task = products.task_for(self._gradient.target)
        return dispatch.source(task, "jvp", self._gradient, args[:1] + args[2:], {})

    def explain(self, /, *args: Any) -> Report:
        """The lines that would be refused, dynamic or left in Python. The function is not run."""
        return self._gradient.explain(*args[:1], *args[2:])


def hvp(f: Function, *, target: str | None = None) -> HessianProduct:
    """Make a function ``(x, v, *rest)`` that returns the Hessian of ``f(x, *rest)``, times ``v``.

    That is what ``scipy.optimize.minimize`` takes as ``hessp``. It is forward mode over the
    gradient in ``x``, and never forms the matrix. If ``f`` has no effects, a product that holds a
    NaN is computed again, so that zero times infinity counts as zero. A warning from ``f`` may then
    come twice.
    """
    product = HessianProduct(f, target)
    update_wrapper(product, f, ("__module__", "__name__", "__qualname__", "__doc__"), ())
    del vars(product)["__wrapped__"]  # Its parameters are its own.
    return product

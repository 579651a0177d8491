"""One call of a function, and products of its Jacobian with as many vectors as are wanted.

The arithmetic goes through the ledger, if there is one, so an enclosing derivative can follow it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from adcompiler.runtime import dispatch, dynamic
from adcompiler.runtime.dynamic.calls import call
from adcompiler.runtime.jacobians.vectors import Vector
from adcompiler.runtime.typed import Args, Keywords, Task


@dataclass
class Problem:
    """A call to differentiate. ``inputs`` lays out the tuple of its variables."""

    callee: Any
    args: Args
    kwargs: Keywords
    task: Task
    inputs: Vector
    as_array: bool

    def outputs_of(self, value: Any) -> Vector:
        outputs = Vector(value, self.as_array)
        if outputs.shape is None and not outputs.parts:
            found = "None" if value is None else f"a {type(value).__name__}"
            raise TypeError(f"jacobian needs a function that returns numbers, not {found}")
        if outputs.dtype.kind == self.inputs.dtype.kind == "c":
            raise TypeError(
                "a complex function of complex arguments has two Jacobians: return its real and "
                "imaginary parts, or use jvp or vjp"
            )
        return outputs


class Linearization:
    """Only one that is made ``on_the_ledger`` can give products from the right."""

    def __init__(self, problem: Problem, on_the_ledger: bool) -> None:
        task, self.inputs = problem.task, problem.inputs
        self.target, options = task.target, (task.variables, task.target, task.has_aux)
        self.pullback: Callable[[Any], Args]
        self.aux: Any
        if on_the_ledger:
            result, self.pullback = dynamic.vjp(
                problem.callee, problem.args, problem.kwargs, *options, transposable=True
            )
            value, self.aux = result if task.has_aux else (result, None)
        else:
            made = dispatch.vjp(problem.callee, problem.args, *options, problem.kwargs)
            value, self.aux, self.pullback = made
        self.outputs = problem.outputs_of(value)

    def left_products(self, weights: Iterable[Any], into: Any) -> None:
        """Fill each row of a matrix with the next vector of weights times the Jacobian."""
        for place, vector in enumerate(weights):
            row = into[place]
            for unit in (1, 1j) if self.outputs.dtype.kind == "c" else (1,):
                gradients = self.pullback(self.outputs.unflattened(unit * vector))
                _add(row, self.inputs, gradients, unit)

    def right_products(self, directions: Iterable[Any], into: Any) -> None:
        """The same for the Jacobian times each direction, by the transpose of the pullback."""
        zeros = self.outputs.built(lambda x: self.outputs.library.zeros(x.shape, x.dtype))
        _, transposed = dynamic.vjp(self.pullback, (zeros,), {}, (0,), self.target, False)
        for place, vector in enumerate(directions):
            _add(into[place], self.outputs, transposed(self.inputs.unflattened(vector))[0], 1)


def _add(row: Any, layout: Vector, tree: Any, unit: complex) -> None:
    for part, leaf in layout.found_in(tree):
        term = leaf if unit == 1 else call(operator.mul, leaf, unit)
        call(operator.iadd, row[part.span].reshape(part.shape), term)

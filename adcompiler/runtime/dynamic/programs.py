"""A typed function as the ledger uses it: built when first run, differentiated when first asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from adcompiler import targets, transform
from adcompiler.analysis.aliases import Aliases
from adcompiler.errors import UntypableError
from adcompiler.ir.nodes import Function
from adcompiler.ir.types import Scalar, Type, is_reference


def scalar_class(type_: Type) -> type:
    assert isinstance(type_, Scalar)
    if type_.flavor == "python":
        return complex if type_.dtype.kind == "c" else float
    kind: type = type_.dtype.type
    return kind


class Derivative(NamedTuple):
    """What a transform gave. ``backward`` is None in forward mode."""

    forward: Program
    backward: Program | None
    inputs: Sequence[bool]
    outputs: Sequence[bool]
    source: str


class Program:
    def __init__(self, function: Function, target: str) -> None:
        self.function, self.target = function, target
        self.parameter_types = [param.type for param in function.body.params]
        self.result_types = [result.type for result in function.body.results]
        self.is_scalar = not any(map(is_reference, self.parameter_types + self.result_types))
        self._derivatives: dict[tuple[bool, tuple[bool, ...], bool], Derivative | str] = {}

    @cached_property
    def run(self) -> Callable[..., tuple[Any, ...]]:
        return targets.build([self.function], self.target, strict_errors=True).functions[0]

    @cached_property
    def scalar_classes(self) -> list[Any]:
        """The class in which to pass each parameter that is a scalar derivative."""
        return [scalar_class(x) if isinstance(x, Scalar) else None for x in self.parameter_types]

    @cached_property
    def written(self) -> list[bool]:
        """For each parameter, whether it or anything in it may be written."""
        aliases, params = Aliases(self.function), self.function.body.params
        return [is_reference(param.type) and aliases.holds_written(param) for param in params]

    def derivative(self, reverse: bool, active: tuple[bool, ...], overlap: bool) -> Derivative:
        key = reverse, active, overlap
        if (found := self._derivatives.get(key)) is None:
            try:
                found = self._differentiate(*key)
            except UntypableError as error:
                found = error.reason
            self._derivatives[key] = found
        if isinstance(found, str):
            raise UntypableError(found)
        return found

    def sources(self, reverse: bool) -> list[str]:
        """The text of the derivatives built so far in one mode."""
        built = [found for found in self._derivatives.values() if isinstance(found, Derivative)]
        return [found.source for found in built if (found.backward is not None) == reverse]

    def _differentiate(self, reverse: bool, active: tuple[bool, ...], overlap: bool) -> Derivative:
        made: transform.Forward | transform.Reverse
        if reverse:
            native = self.target == "numba"
            made = transform.reverse(self.function, active, True, overlap, native=native)
            functions = [made.forward, made.backward]
        else:
            made = transform.forward(self.function, active, shared=True, overlap=overlap)
            functions = [made.function]
        # In one module, so that the target can choose the form of what one hands to the other.
        module = targets.build(functions, self.target, strict_errors=True)
        programs = [Program(function, self.target) for function in functions]
        for program, built in zip(programs, module.functions, strict=True):
            program.run = built
        backward = programs[1] if reverse else None
        return Derivative(programs[0], backward, made.inputs, made.outputs, module.source)

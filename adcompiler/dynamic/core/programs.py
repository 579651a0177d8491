"""A typed function as the ledger uses it: built when first run, differentiated when first asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from adcompiler import targets, transform
from adcompiler.analysis.aliases import Aliases
from adcompiler.compiling import cached_property, compiling, deeper_recursion, with_large_stack
from adcompiler.dynamic.core.failures import as_untypable
from adcompiler.errors import UntypableError
from adcompiler.ir.checkpoints import has_marks, remove_marks
from adcompiler.ir.jitted import may_repay_a_kernel
from adcompiler.ir.nodes import Function
from adcompiler.ir.ops import Define, Foreign
from adcompiler.ir.types import List, Scalar, Type, is_reference
from adcompiler.specialize.numpy.library import DeclinedError
from adcompiler.targets.python.writer import Style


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
        self.references = [x for x in enumerate(self.parameter_types) if is_reference(x[1])]
        self.has_lists = any(isinstance(x, List) for x in self.parameter_types + self.result_types)
        self.is_scalar = not (self.references or any(map(is_reference, self.result_types)))
        self._derivatives: dict[
            tuple[bool, tuple[bool, ...], tuple[int, ...]], Derivative | str
        ] = {}

    @cached_property
    def run(self) -> Callable[..., tuple[Any, ...]]:
        plain = remove_marks(self.function.clone()) if has_marks(self.function) else self.function
        with as_untypable():
            return targets.build([plain], self.target, strict_errors=True).functions[0]

    @cached_property
    def scalar_classes(self) -> list[Any]:
        """The class in which to pass each parameter that is a scalar derivative."""
        return [scalar_class(x) if isinstance(x, Scalar) else None for x in self.parameter_types]

    @cached_property
    def written(self) -> list[bool]:
        """For each parameter, whether it or anything in it may be written."""
        aliases, params = Aliases(self.function), self.function.body.params
        return [is_reference(param.type) and aliases.holds_written(param) for param in params]

    @cached_property
    def writes(self) -> bool:
        return any(self.written)

    @cached_property
    def calls_rules(self) -> bool:
        return any(isinstance(op, Foreign) for op in self.function.body.walk())

    @cached_property
    def may_refuse(self) -> bool:
        return any(
            getattr(op, "function", None) is DeclinedError for op in self.function.body.walk()
        )

    def derivative(
        self, reverse: bool, active: tuple[bool, ...], overlap: tuple[int, ...]
    ) -> Derivative:
        key = reverse, active, overlap
        if (found := self._derivatives.get(key)) is None:
            try:
                with compiling(self.function.name), as_untypable():
                    found = self._differentiate(*key)
            except UntypableError as error:
                found = error.reason
            self._derivatives[key] = found
        if isinstance(found, str):
            raise UntypableError(found)
        return found

    @with_large_stack
    def _differentiate(
        self, reverse: bool, active: tuple[bool, ...], overlap: tuple[int, ...]
    ) -> Derivative:
        made: transform.Forward | transform.Reverse
        if reverse:
            native = self.target == "numba"
            made = transform.reverse(self.function, active, True, overlap, native=native)
            functions = [made.forward, made.backward]
        else:
            made = transform.forward(self.function, active, shared=True, overlap=overlap)
            functions = [made.function]
        module = _build(functions, self.target)
        programs = [Program(function, self.target) for function in functions]
        for program, built in zip(programs, module.functions, strict=True):
            program.run = built
        backward = programs[1] if reverse else None
        if backward and any(isinstance(op, Define) for op in backward.function.body.walk()):
            backward.run = deeper_recursion()(backward.run)  # It recurses as deep as the call did.
        return Derivative(programs[0], backward, made.inputs, made.outputs, module.source)


def _build(functions: list[Function], target: str) -> targets.Module:
    """In one module, so that the target can choose the form of what one hands to the other."""
    if target != "numpy" or may_repay_a_kernel(functions[0]):
        return targets.build(functions, target, strict_errors=True)
    writer = targets.writer(target)
    names = targets.define(writer, functions[:1], target, Style(strict_errors=True))
    # The ledger silences a whole reverse sweep at once.
    names += targets.define(writer, functions[1:], target, Style(silenced=False))
    return writer.finish(names, "")

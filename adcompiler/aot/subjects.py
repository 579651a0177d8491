"""A function to compile ahead of time, and the call that stands for all of its calls."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from inspect import Parameter
from typing import Any

import numpy as np

from adcompiler.aot.examples import ExampleCall
from adcompiler.aot.places import Place
from adcompiler.aot.signatures import Example, Signature, SignatureError, from_annotation
from adcompiler.ir.types import FLOAT, INT, AnyRank, Array, List, Opaque, Type, type_of
from adcompiler.objects.structures import children, float_leaves
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.placeholders import Placeholder, stands_for_floats
from adcompiler.specialize.core.requests import Gradient, Request, Variable

_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD


@dataclass(frozen=True)
class Subject:
    """``name`` begins the names of the exports. ``owner`` is the class of a method's ``self``.

    ``request`` chooses the gradient's arguments, and with ``narrows_pullback`` the pullback's too.
    """

    name: str
    function: Callable[..., Any]
    request: Request
    target: str = "numpy"
    signature: Signature | None = None
    owner: type | None = None
    narrows_pullback: bool = False
    place: Place | None = None
    example: ExampleCall | None = None


@dataclass(frozen=True)
class Argument:
    """``declared`` says that a signature or an annotation gave the example.

    One that ``is_real`` is a value from an example call, which guards describe and not its parts.
    """

    parameter: Parameter
    variable: Variable
    example: Example
    declared: bool
    is_real: bool = False

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def source(self) -> Source:
        root = Source("call", "args" if isinstance(self.variable, int) else "kwargs")
        return Source("item", self.variable, root, self.example)

    @property
    def is_constant(self) -> bool:
        """Whether the example is the parameter's default, which a call may not change."""
        return self.example is self.parameter.default and not self.is_real

    def parts(self) -> list[Source]:
        if self.is_real:
            return []
        return [self.source] if self.is_constant else list(_parts(self.source))

    def placeholders(self) -> list[Placeholder]:
        return [x.example for x in self.parts() if isinstance(x.example, Placeholder)]

    @property
    def holds_floats(self) -> bool:
        if self.is_real:
            return bool(float_leaves(self.example))
        return any(stands_for_floats(x.example) for x in self.parts())


def _parts(source: Source) -> Iterator[Source]:
    """The path to each part of an example, parents first."""
    yield source
    if not isinstance(source.example, Placeholder):
        indexed = isinstance(source.example, (tuple, list, dict))
        for key, part in children(source.example).items():
            yield from _parts(Source("item" if indexed else "attribute", key, source, part))


@dataclass(eq=False)
class _Inner(Gradient):
    """A derivative that is only ever typed."""

    primal: Callable[..., Any]
    request: Request

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class Call:
    """The arguments of a subject. Typing refines their placeholders in place.

    The ``callee`` is the subject's function, or else a derivative of it.
    ``options`` are those with which it is specialized.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.callee = subject.function
        self.options: dict[str, Any] = {}
        self.arguments = list(_arguments(subject))
        self.positional = [x for x in self.arguments if isinstance(x.variable, int)]
        self.args = tuple(x.example for x in self.positional)
        self.kwargs = {x.name: x.example for x in self.arguments if isinstance(x.variable, str)}

    def of(self, request: Request) -> Call:
        """A call of a derivative of the function, with the same arguments."""
        twin = copy.copy(self)
        twin.callee = _Inner(self.subject.function, request)
        return twin

    def __getitem__(self, variable: Variable) -> Argument:
        return next(x for x in self.arguments if x.variable == variable)

    def argument_of(self, source: Source) -> Argument | None:
        """The argument that holds ``source``, if any."""
        roots = {argument.source: argument for argument in self.arguments}
        while source not in roots and source.parent is not None:
            source = source.parent
        return roots.get(source)

    def parts(self) -> Iterator[Source]:
        return (source for argument in self.arguments for source in argument.parts())

    def placeholders(self) -> list[Placeholder]:
        return [x for argument in self.arguments for x in argument.placeholders()]

    def variables(self) -> tuple[Variable, ...]:
        """Where the arguments of the gradient are."""
        names, request = [x.name for x in self.positional], self.subject.request
        found = request.locate(names, len(names), self.kwargs)
        if found is None or len(set(found)) < len(found):
            wanted = ", ".join(map(repr, request.wanted))
            raise SignatureError(
                f"cannot differentiate {self.subject.name}({', '.join(names)}) with respect to "
                f"argument {wanted}: each must be one of its parameters, and be named once"
            )
        return found

    def allow_any_layout(self) -> None:
        for placeholder in self.placeholders():
            placeholder.type = _in_any_layout(placeholder.type)


def _in_any_layout(type_: Type) -> Type:
    if isinstance(type_, List):
        return List(tuple(map(_in_any_layout, type_.columns)))
    return replace(type_, contiguous=False) if isinstance(type_, Array) else type_


def has_any_rank(type_: Type) -> bool:
    columns = type_.columns if isinstance(type_, List) else (type_,)
    return any(isinstance(column, AnyRank) for column in columns)


def _arguments(subject: Subject) -> Iterator[Argument]:
    parameters = _parameters(subject)
    given = _declared(subject, parameters)
    scope = getattr(inspect.unwrap(subject.function), "__globals__", {})
    for place, parameter in enumerate(parameters):
        variable = place if parameter.kind in _POSITIONAL else parameter.name
        if subject.example is not None:
            yield Argument(parameter, variable, given[parameter.name], False, is_real=True)
        elif parameter.name in given:
            yield Argument(parameter, variable, given[parameter.name], True)
        elif place == 0 and subject.owner is not None:
            yield Argument(parameter, variable, from_annotation(subject.owner, scope), False)
        else:
            example = _from_parameter(parameter, scope, subject.target)
            yield Argument(
                parameter, variable, example, parameter.annotation is not parameter.empty
            )


def _parameters(subject: Subject) -> list[Parameter]:
    """The named parameters. ``*rest`` gives one for each type of the signature that it takes."""
    try:
        declared = inspect.signature(subject.function).parameters.values()
    except (TypeError, ValueError):
        declared = inspect.signature(lambda *args: None).parameters.values()
    if isinstance(function := subject.function, np.ufunc):  # The rest are options.
        return [Parameter(f"x{k + 1}", Parameter.POSITIONAL_ONLY) for k in range(function.nin)]
    found: list[Parameter] = []
    for parameter in declared:
        if parameter.kind is Parameter.VAR_POSITIONAL:
            given = subject.example or (subject.signature and subject.signature.call)
            count = len(given.args) - len(found) if given else 0
            if count > 0:
                names = (f"{parameter.name}_{k}" for k in range(count))
                found = [x.replace(default=x.empty) for x in found]
                found += [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        elif parameter.kind is not Parameter.VAR_KEYWORD:
            found.append(parameter)
    return found


def _declared(subject: Subject, parameters: list[Parameter]) -> dict[str, Example]:
    if (example := subject.example) is not None:
        try:
            bound = inspect.Signature(parameters).bind(*example.args, **example.kwargs)
        except TypeError as error:
            raise SignatureError(f"the example {example.text!r} does not fit: {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments)
    if subject.signature is None:
        return {}
    positional, named = subject.signature.examples()
    owner = subject.owner
    if owner is not None and not (positional and isinstance(positional[0], owner)):
        positional.insert(0, from_annotation(owner, {}))
    try:
        return dict(inspect.Signature(parameters).bind(*positional, **named).arguments)
    except TypeError as error:
        names = ", ".join(x.name for x in parameters)
        raise SignatureError(
            f"the signature '{subject.signature}' does not fit {subject.name}({names}): {error}"
        ) from None


def _from_parameter(parameter: Parameter, scope: dict[str, Any], target: str) -> Example:
    """From the annotation, else from the default: a number may vary, and the rest may not."""
    example, default = from_annotation(parameter.annotation, scope), parameter.default
    if default is parameter.empty or not isinstance(example, Placeholder):
        return example
    if isinstance(type_ := type_of(default), Opaque):
        is_vague = example.assumed or isinstance(example.type, Opaque)
        return default if is_vague else example
    if example.assumed and (target == "numba" or type_ not in (INT, FLOAT)):
        example = Placeholder(type_)
    if not isinstance(type_, Array):
        example.default = default
    return example


def class_of(function: Any) -> type | None:
    """The class of ``self``, if the function is a method that has not been bound."""
    plain = inspect.unwrap(function) if inspect.isfunction(function) else None
    *path, name = getattr(plain, "__qualname__", "").split(".")
    owner: Any = sys.modules.get(getattr(plain, "__module__", ""))
    for step in path:
        owner = getattr(owner, step, None)
    is_method = isinstance(owner, type) and not isinstance(vars(owner).get(name), staticmethod)
    return owner if is_method else None

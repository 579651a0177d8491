"""The typed derivatives of a subject, as functions of the leaves of its arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Literal, TypeVar

from adcompiler import transform
from adcompiler.aot import support
from adcompiler.aot.arithmetic import raise_as_python_does
from adcompiler.aot.signatures import SignatureError
from adcompiler.aot.subjects import Call, has_any_rank
from adcompiler.errors import (
    RULE_REMEDY,
    CompileError,
    Origin,
    SignatureNeededError,
    UntypableError,
)
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Operand, Var
from adcompiler.ir.templates import Template
from adcompiler.ir.types import is_unranked
from adcompiler.runtime.boundary import leaves_of
from adcompiler.runtime.custom.opaque import FlatCall
from adcompiler.runtime.dynamic.libraries import is_library_file
from adcompiler.runtime.typed import Compiled, Draft, Task, TypedGradient, TypedJvp, TypedVjp
from adcompiler.specialize import Specialization, specialize
from adcompiler.specialize.library import name_of
from adcompiler.specialize.placeholders import OpenDict
from adcompiler.specialize.requests import Variable

Mode = Literal["grad", "value_and_grad", "vjp", "jvp"]
MODES: tuple[Mode, ...] = "value_and_grad", "grad", "vjp", "jvp"


class _Flat(Compiled):
    """Takes leaves and gives the leaves of gradients. The entry point does the rest."""

    def build(self) -> Draft:
        if self.task.target != "cupy":
            raise_as_python_does(self.function)
        return super().build()  # type: ignore[safe-super]

    def gradients(self, builder: Builder, flat: Sequence[Operand]) -> list[Template]:
        layouts = super().gradients(builder, flat)
        return [leaf for layout in layouts for _, leaf in leaves_of(layout) if leaf is not None]

    def finish(self, entry: Function, *others: Function, summary: str) -> Draft:
        return Draft(list(map(transform.finish, (entry, *others))), summary, {})


class FlatGradient(_Flat, TypedGradient):
    def build(self) -> Draft:
        body = self.function.body
        if body.results and isinstance(value := body.results[0], Var) and is_unranked(value.type):
            builder = Builder(body, value.op.origin if value.op else None)
            shape = builder.shape_of(value)
            builder.emit(ops.Call([shape], support.require_scalar, returns=None, effect=True))
            body.results[0] = builder.total(value)
        return super().build()


class FlatVjp(_Flat, TypedVjp):
    pass


class FlatJvp(_Flat, TypedJvp):
    pass


C = TypeVar("C", FlatVjp, FlatJvp)


@dataclass
class Derivatives:
    """``gradient`` is a TypeError where ``grad`` would raise one, as when the value is an array."""

    typed: Specialization
    gradient: FlatGradient | TypeError | None = None
    vjp: FlatVjp | None = None
    jvp: FlatJvp | None = None
    remarks: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Compiled]:
        return (x for x in (self.gradient, self.vjp, self.jvp) if isinstance(x, Compiled))


def derive(
    call: Call, modes: Collection[Mode], may_need_compiler: bool = False
) -> Derivatives | UntypableError:
    """The derivatives, or why the subject takes the dynamic route.

    Typed code that calls into the compiler counts as dynamic, unless it ``may_need_compiler``.
    """
    try:
        typed = _settle_types(call)
        if not may_need_compiler:
            _require_independent(typed.function)
        found = Derivatives(typed)
        if "grad" in modes or "value_and_grad" in modes:
            found.gradient = _gradient(call, "value_and_grad" in modes)
        if "vjp" in modes:
            found.vjp = _widest(FlatVjp, call, not call.subject.narrows_pullback, found.remarks)
        if "jvp" in modes:
            found.jvp = _widest(FlatJvp, call, True, found.remarks)
    except SignatureNeededError as error:
        raise signature_needed(call, error.reason, error.origin) from None
    except UntypableError as error:
        return error
    return found


def signature_needed(call: Call, cause: str, origin: Origin | None) -> CompileError:
    name = getattr(call.subject.function, "__qualname__", call.subject.name)
    example = f"{name}({', '.join(['f64[:]'] * max(len(call.args), 1))})"
    remedy = (
        f"give the types in a signature, such as --signature '{example}', or in annotations, "
        "or pass example arguments"
    )
    return CompileError(cause, remedy, origin)


def _settle_types(call: Call) -> Specialization:
    """Type the call once, which narrows what was assumed and finds the keys of dicts."""
    subject = call.subject
    if not call.arguments:
        raise SignatureNeededError(f"the number of arguments of {subject.name} is not known")
    if subject.target == "numba":
        for argument in call.arguments:
            if any(has_any_rank(x.type) for x in argument.placeholders()):
                cause = f"native code for {subject.name} needs the rank of {argument.name}"
                raise SignatureNeededError(cause)
    # An array in another layout can be copied on entry, unless the caller must see it change.
    typed = specialize(subject.function, call.args, call.kwargs)
    if any(typed.written):
        call.allow_any_layout()
    for source in call.parts():
        if isinstance(source.example, OpenDict):
            source.example.closed = True
    return typed


def _require_independent(function: Function) -> None:
    for op in function.body.walk():
        if isinstance(op, ops.Call) and isinstance(op.function, FlatCall):
            name = name_of(op.function.owner.function)
            raise UntypableError(f"the call of {name} goes through its rule or marker", op.origin)


def gradient_task(call: Call, with_value: bool) -> Task:
    request = replace(call.subject.request, several=True, with_value=with_value)
    return Task(FlatGradient, call.variables(), call.subject.target, request.has_aux, request)


def _gradient(call: Call, with_value: bool) -> FlatGradient | TypeError:
    task, subject = gradient_task(call, with_value), call.subject
    for argument in map(call.__getitem__, task.variables):
        if not argument.holds_floats:
            problem = (
                f"cannot differentiate {subject.name} with respect to {argument.name}, which holds "
                "no float: choose another argument with argnums"
            )
            if subject.signature is not None or subject.narrows_pullback:
                raise SignatureError(problem)
            return TypeError(problem)
    try:
        return FlatGradient(task, subject.function, call.args, call.kwargs)
    except TypeError as error:
        return error


def _widest(mode: type[C], call: Call, wants_all: bool, remarks: list[str]) -> C:
    """The derivative in every argument that holds a float, or failing that in the gradient's."""
    subject = call.subject

    def derived(variables: Collection[Variable]) -> C:
        places = [x.variable for x in call.positional if x.variable in variables and x.holds_floats]
        task = Task(mode, tuple(places), subject.target, subject.request.has_aux)
        return mode(task, subject.function, call.args, call.kwargs)

    if wants_all:
        try:
            widest = derived(range(len(call.args)))
            obstacle = next((error.cause for error in refusals(widest)), None)
        except UntypableError as error:
            obstacle = error.reason
        if obstacle is None:
            return widest
    chosen = derived(call.variables())
    if wants_all and not refusals(chosen):
        names = ", ".join(call[variable].name for variable in chosen.task.variables)
        suffix = "vjp" if mode is FlatVjp else "jvp"
        remarks.append(f"{subject.name}_{suffix} varies only {names}, because {obstacle}")
    return chosen


def _raises(compiled: Compiled) -> list[ops.Call]:
    calls = (op for function in compiled.draft.functions for op in function.body.walk())
    return [op for op in calls if isinstance(op, ops.Call) and op.function is CompileError]


def refusals(compiled: Compiled) -> list[CompileError]:
    """The calls that have no derivative. A rule's check of its arguments is not one."""
    errors = [CompileError(*op.positional) for op in _raises(compiled)]
    return [error for error in errors if error.remedy.startswith(RULE_REMEDY)]


def detach_refusals(compiled: Compiled) -> None:
    """Make each refusal an error that can be raised without the compiler."""
    for op in _raises(compiled):
        cause, remedy, origin = op.positional
        op.function, op.positional = NotImplementedError, (f"{located(cause, origin)}; {remedy}",)


def located(text: str, origin: Origin | None) -> str:
    """``text`` after the user's line in ``origin``, with no folder that could differ."""
    if origin is None:
        return text
    mine = [at for at in origin if not is_library_file(at.file)] or list(origin)
    return f"{PurePath(mine[0].file).name}:{mine[0].line}: {text}"

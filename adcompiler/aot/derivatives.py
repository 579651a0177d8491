"""The typed derivatives of a subject, as functions of the leaves of its arguments."""

from __future__ import annotations

import copy
import io
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Literal, TypeVar

import numpy as np

from adcompiler import targets, transform
from adcompiler.aot import freshness, support
from adcompiler.aot.arithmetic import raise_as_python_does
from adcompiler.aot.signatures import SignatureError
from adcompiler.aot.subjects import Call, has_any_rank
from adcompiler.aot.suggestions import suggested_signature
from adcompiler.custom.opaque import FlatCall
from adcompiler.dynamic.escapes.cache_hits import require_empty_caches
from adcompiler.dynamic.escapes.screening import Screen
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
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import dtype_of, is_unranked, rank_of
from adcompiler.objects.libraries import is_library_file
from adcompiler.runtime import vectorizing
from adcompiler.runtime.boundary import leaves_of
from adcompiler.runtime.typed import (
    Args,
    Compiled,
    Draft,
    Keywords,
    Task,
    TypedGradient,
    TypedJvp,
    TypedVjp,
)
from adcompiler.runtime.values import TypedValue
from adcompiler.specialize import Specialization, specialize
from adcompiler.specialize.core.placeholders import OpenDict
from adcompiler.specialize.core.requests import Variable
from adcompiler.specialize.core.residual.checks import is_apart
from adcompiler.specialize.numpy.library import DeclinedError, name_of
from adcompiler.specialize.python.memos import ThroughCache

Mode = Literal["grad", "value_and_grad", "vjp", "jvp", "jacobian", "hessian", "hvp"]
Part = Literal["tangent", "value"]  # What matrices are made from.
FIRST_ORDER: tuple[Mode, ...] = "value_and_grad", "grad", "vjp", "jvp"
MODES: tuple[Mode, ...] = *FIRST_ORDER, "jacobian", "hessian", "hvp"
_REFUSALS = CompileError, DeclinedError


class _Screened(Compiled):
    """Raises UntypableError where a just-in-time call would take the dynamic route to be safe."""

    def __init__(
        self, task: Task, callee: Any, args: Args, kwargs: Keywords, **options: bool
    ) -> None:
        require_empty_caches(args, kwargs, task.variables)
        super().__init__(task, callee, args, kwargs, **options)
        screen = Screen(self.function)
        screen.loggers = {}  # Their handlers will be those of another process.
        # Of the leaves, only the Python numbers are known.
        screen.check([x.example for x in self.specialization.sources], tuple(self.active))

    def vectorized(self, typed: Specialization, call: vectorizing.Call) -> Specialization:
        return typed  # A module has no plain loop to fall back on.


class _Flat(_Screened):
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


class FlatValue(_Screened, TypedValue):
    def finish(self, entry: Function, *others: Function, summary: str) -> Draft:
        return Draft([transform.finish(entry)], summary, {})


C = TypeVar("C", FlatVjp, FlatJvp)


@dataclass
class Derivatives:
    """``gradient`` is a TypeError where ``grad`` would raise one, as when the value is an array."""

    typed: Specialization
    gradient: FlatGradient | TypeError | None = None
    vjp: FlatVjp | None = None
    jvp: FlatJvp | None = None
    value: FlatValue | None = None
    remarks: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Compiled]:
        return (
            x for x in (self.gradient, self.vjp, self.jvp, self.value) if isinstance(x, Compiled)
        )


def derive(
    call: Call,
    modes: Collection[Mode | Part],
    may_need_compiler: bool = False,
) -> Derivatives | UntypableError:
    """The derivatives, or why the subject takes the dynamic route.

    Typed code that calls into the compiler counts as dynamic, unless it ``may_need_compiler``.
    The mode "tangent" is the jvp in the gradient's arguments alone, and "value" the call itself.
    """
    try:
        typed = _settle_types(call)
        found = Derivatives(typed)
        if "grad" in modes or "value_and_grad" in modes:
            found.gradient = _gradient(call, "value_and_grad" in modes)
        if "vjp" in modes:
            found.vjp = _widest(FlatVjp, call, not call.subject.narrows_pullback, found.remarks)
        if "jvp" in modes:
            found.jvp = _widest(FlatJvp, call, True, found.remarks)
        if "tangent" in modes:
            found.jvp = _widest(FlatJvp, call, False, found.remarks)
        if "value" in modes:
            task = Task(FlatValue, (), call.subject.target)
            found.value = FlatValue(task, call.callee, call.args, call.kwargs, **call.options)
        for compiled in () if may_need_compiler else found:
            _require_independent(compiled)
        if call.options:
            found.remarks.append(
                f"{call.subject.name} is compiled only for calls that go as the example does, "
                "and raises on any other path, such as into an exception handler"
            )
    except SignatureNeededError as error:
        raise signature_needed(call, error.reason, error.origin) from None
    except UntypableError as error:
        return error
    return found


def signature_needed(call: Call, cause: str, origin: Origin | None) -> CompileError:
    suggested = suggested_signature(call)
    such_as = f", such as --signature {shlex.quote(suggested)}," if suggested else " (--signature)"
    remedy = f"give the types in a signature{such_as} or in annotations, or give an example call"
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
    typed = _typed(call)
    if any(typed.written):
        call.allow_any_layout()
    for source in call.parts():
        if isinstance(source.example, OpenDict):
            source.example.closed = True
    return typed


def _typed(call: Call) -> Specialization:
    """With an example, the code may cover only calls like it, if it has no typed form otherwise.

    Lines that need no derivative are then left as Python, and runs of the example correct what is
    guessed about their results.
    """
    try:
        return specialize(call.callee, call.args, call.kwargs)
    except UntypableError:
        if call.subject.example is None:
            raise
    call.options = {"just_in_time": True, "may_fix_lengths": True}
    is_plain = call.callee is call.subject.function
    variables = [x for x in call.variables() if is_plain and call[x].holds_floats]
    while True:
        typed = specialize(call.callee, call.args, call.kwargs, variables, **call.options)
        if _covers_example(call, typed):
            return typed
        if not typed.is_stale:
            raise UntypableError("the example takes a path that has no typed form")


def _covers_example(call: Call, typed: Specialization) -> bool:
    """It is tried on copies of its arrays, unless it would change an object."""
    if typed.stores or (leaves := typed.match(call.callee, call.args, call.kwargs)) is None:
        return typed.feedback is None
    copies = [copy.deepcopy(x) if type(x) in (np.ndarray, list) else x for x in leaves]
    plain = transform.finish(typed.function.clone())
    try:
        with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            targets.build([plain], "numpy").functions[0](*copies)
    except Exception as error:
        return not typed.gives_up(error)
    return True


def _require_independent(compiled: Compiled) -> None:
    if any(
        is_apart is x for claim in compiled.specialization.misses.claims for x in claim.subjects
    ):
        raise UntypableError("a line of plain Python might read what the call writes")
    for op in _calls(compiled):
        is_ruled = isinstance(op, ops.Foreign) and not isinstance(op.function, ThroughCache)
        if is_ruled or isinstance(op.function, FlatCall):
            cause = f"{name_of(op.function)} comes from a rule or marker that is not compiled in"
            raise UntypableError(cause, op.origin)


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
        return FlatGradient(task, call.callee, call.args, call.kwargs, **call.options)
    except TypeError as error:
        return error


def _widest(mode: type[C], call: Call, wants_all: bool, remarks: list[str]) -> C:
    """The derivative in every argument that holds a float, or failing that in the gradient's."""
    subject = call.subject

    def derived(variables: Collection[Variable]) -> C:
        places = [x.variable for x in call.positional if x.variable in variables and x.holds_floats]
        task = Task(mode, tuple(places), subject.target, subject.request.has_aux)
        return mode(task, call.callee, call.args, call.kwargs, **call.options)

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


def _calls(compiled: Compiled) -> list[ops.Call]:
    steps = (op for function in compiled.draft.functions for op in function.body.walk())
    return [op for op in steps if isinstance(op, ops.Call)]


def _raises(compiled: Compiled) -> list[ops.Call]:
    return [op for op in _calls(compiled) if op.function in _REFUSALS]


def refusals(compiled: Compiled) -> list[CompileError]:
    """The calls that have no derivative. A rule's check of its arguments is not one."""
    errors = [CompileError(*op.positional) for op in _raises(compiled)]
    return [error for error in errors if error.remedy.startswith(RULE_REMEDY)]


def detach(compiled: Compiled) -> None:
    """Make each refusal and each call through a cache one that needs no compiler."""
    for op in _calls(compiled):
        if isinstance(op, ops.Foreign) and isinstance(call := op.function, ThroughCache):
            forms = tuple((dtype_of(x).name, rank_of(x)) for x in call.types)
            op.function, op.args = freshness.from_cache, op.args[: op.visible]
            op.positional = HOLE, *call.arguments, forms
    for op in _raises(compiled):
        cause, remedy, origin = op.positional
        op.function, op.positional = NotImplementedError, (f"{located(cause, origin)}; {remedy}",)


def located(text: str, origin: Origin | None) -> str:
    """``text`` after the user's line in ``origin``, with no folder that could differ."""
    if origin is None:
        return text
    mine = [at for at in origin if not is_library_file(at.file)] or list(origin)
    return f"{PurePath(mine[0].file).name}:{mine[0].line}: {text}"

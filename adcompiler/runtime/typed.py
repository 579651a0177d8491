"""The typed route: one generated module for a whole call."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from adcompiler import nans, targets, transform
from adcompiler.compiling import cached_property
from adcompiler.dynamic.core import failures
from adcompiler.dynamic.core.refusals import definition_of
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Const, Function, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import (
    List,
    Numeric,
    Opaque,
    Scalar,
    Type,
    dtype_of,
    has_kind,
    is_differentiable,
    rank_of,
    type_of,
)
from adcompiler.objects.structures import leaf_at
from adcompiler.runtime import device, seeds, vectorizing
from adcompiler.runtime.allocator import keep_freed_memory
from adcompiler.runtime.boundary import Signature, as_one, leaves_of, map_layout, pack
from adcompiler.runtime.overlap import is_written_under_two_names
from adcompiler.specialize import Specialization, specialize
from adcompiler.specialize.core.requests import Request, Variable
from adcompiler.transform.calculus import derivative_type, like_value
from adcompiler.transform.packaging import options_for
from adcompiler.transform.sweeps import value_types
from adcompiler_rules.arrays import is_array, is_plain_array

Args = tuple[Any, ...]
Keywords = dict[str, Any]

NOT_A_PAIR = "with has_aux=True the function must return a pair (value, aux)"


def not_a_scalar(found: str) -> TypeError:
    return TypeError(
        f"grad needs a function whose value is a real scalar, but this one returns {found}: reduce "
        "it to one number (with np.sum, say), pass has_aux=True to return more, or use vjp or jvp"
    )


@dataclass(frozen=True)
class Task:
    """Everything but the argument types that decides the generated code."""

    mode: type[Compiled]
    variables: tuple[Variable, ...]
    target: str
    has_aux: bool = False
    request: Request | None = None
    strict_errors: bool = False


class Draft(NamedTuple):
    """Finished functions that are not yet printed. The first is the entry point."""

    functions: list[Function]
    summary: str
    defaults: dict[Var, Any]


class Compiled(ABC):
    """A derivative for the calls that ``match`` accepts."""

    def __init__(
        self, task: Task, callee: Any, args: Args, kwargs: Keywords, **options: Any
    ) -> None:
        """The ``options`` are those of ``specialize``."""
        typed = specialize(callee, args, kwargs, task.variables, **options)
        self.task = replace(task, target=device.typed_target(task.target, typed))
        self.match, self.signature = typed.match, Signature(typed)
        self.definition, self.writes = definition_of(callee), any(typed.written)
        wanted = {x for layout in typed.variables.values() for _, x in leaves_of(layout)}
        self.active = [
            x in wanted and is_differentiable(x.type) for x in typed.function.body.params
        ]
        self.specialization = self.vectorized(typed, (callee, args, kwargs))
        self.function = self.specialization.function
        try:
            self.value, self.aux = self._split_result()
            self.draft = self.build()
        except TypeError:  # If the value really is of the wrong kind, a run will say so.
            if typed.feedback is None:
                raise
            raise UntypableError("the type of the value rests on a guess") from None

    def vectorized(self, typed: Specialization, call: vectorizing.Call) -> Specialization:
        return vectorizing.vectorized(typed, self.active, self.task.target, call)

    @abstractmethod
    def build(self) -> Draft: ...

    def _split_result(self) -> tuple[Template, Template]:
        """Make the leaves of the value and of aux the results; give layouts of their places."""
        body, layout = self.function.body, self.specialization.layout
        given, results = iter(body.results), list[Operand]()

        def placed(leaf: Any) -> Any:
            if leaf is not HOLE and not isinstance(type_of(leaf), Numeric):
                return leaf
            results.append(next(given) if leaf is HOLE else Const(leaf))
            return _Result(len(results) - 1)

        layout = map_layout(layout, placed)
        body.results = results
        if not self.task.has_aux or self.specialization.always_raises:
            return layout, None
        if not (isinstance(layout, (tuple, list)) and len(layout) == 2):
            if isinstance(layout, _Result) and isinstance(results[0].type, (Opaque, List)):
                raise UntypableError("the value and aux are told apart only at run time")
            raise TypeError(NOT_A_PAIR)
        return layout[0], layout[1]

    def differentiated_results(self) -> list[bool]:
        results = self.function.body.results
        places = {x.place for _, x in leaves_of(self.value) if isinstance(x, _Result)}
        if any(
            isinstance(results[k].type, Opaque) and results[k].type != Opaque(str) for k in places
        ):
            raise UntypableError("the value holds an object whose floats are not known")
        return [k in places and is_differentiable(x.type) for k, x in enumerate(results)]

    def gradients(self, builder: Builder, flat: Sequence[Operand]) -> list[Template]:
        """The layout of each variable's gradient, from those of the active leaves."""
        remaining = iter(flat)
        params = compress(self.function.body.params, self.active)
        found = {param: as_one(builder, param.type, remaining) for param in params}
        found = {x: device.returned(builder, d, self.task.target) for x, d in found.items()}
        return [map_layout(x, found.get) for x in self.specialization.variables.values()]

    def finish(self, entry: Function, *others: Function, summary: str) -> Draft:
        defaults = self.signature.apply(entry)
        return Draft(list(map(self.finished, (entry, *others))), summary, defaults)

    def finished(self, function: Function) -> Function:
        return transform.finish(function)

    @cached_property
    def module(self) -> targets.Module:
        return self.printed(self.draft)

    def printed(self, draft: Draft) -> targets.Module:
        functions, summary, defaults = draft
        docstring = f"{summary} of {self.function.name}, generated by adcompiler."
        if skips_handlers := self.specialization.skips_handlers:
            docstring += (
                "\n\nIt has no exception handlers. A call that raises is made again, in full.\n"
            )
        return targets.build(
            functions,
            self.task.target,
            docstring=docstring,
            unpack=len(functions) == 1,
            defaults=defaults,
            strict_errors=self.task.strict_errors or skips_handlers,
        )

    @cached_property
    def entry(self) -> Callable[..., Any]:
        device.require_runnable(self.task.target, self.specialization)
        keep_freed_memory()
        return self.module.functions[0]

    def call(self, args: Args, kwargs: Keywords, leaves: Args, more: Sequence[Any] = ()) -> Any:
        outside = [leaves[place] for place in self.signature.outside]
        return self.entry(*args, *kwargs.values(), *more, *outside)

    def gives_up(self, error: Exception, callee: Any, args: Args, kwargs: Keywords) -> bool:
        """Whether a call that raised ``error`` is to be made again, on the dynamic route."""
        typed = self.specialization
        if isinstance(error, RecursionError):  # That route does not count the compiler's frames.
            return not (typed.has_effects or typed.stores)
        return typed.gives_up(error) or bool(failures.fault_in(typed, error, callee, args, kwargs))

    def has_overlap(self, leaves: Args) -> bool:
        """Whether an array that is written may have a second name, which typed code assumes not."""
        arrays = [
            (array, written)
            for leaf, written in zip(leaves, self.specialization.written, strict=True)
            for array in _arrays_in(leaf)
        ]
        return is_written_under_two_names(arrays)


@dataclass(frozen=True)
class _Result:
    place: int


def _filled(layout: Template, results: Sequence[Operand]) -> Template:
    return map_layout(layout, lambda x: results[x.place] if isinstance(x, _Result) else x)


def _arrays_in(leaf: Any) -> list[np.ndarray[Any, Any]]:
    if type(leaf) in (list, tuple):
        holds_arrays = (
            leaf and (is_array(leaf[0]) or isinstance(leaf[0], tuple)) or type(leaf) is tuple
        )
        return [array for part in leaf for array in _arrays_in(part)] if holds_arrays else []
    return [leaf] if is_plain_array(leaf) else []


class TypedGradient(Compiled):
    def build(self) -> Draft:
        request, results = self.task.request, self.function.body.results
        assert request is not None
        if not isinstance(self.value, _Result):
            raise not_a_scalar("None" if self.value is None else f"a {_class_name(self.value)}")
        type_ = results[0].type
        if not has_kind(type_, "iuf") or rank_of(type_):
            raise not_a_scalar(
                f"an array of rank {rank_of(type_)}" if rank_of(type_) else f"a {type_}"
            )
        value = results[0]
        if isinstance(value, Var) and value.op is not None and not request.with_value:
            # What may raise has to run, so let it read as it was written.
            shown = Builder(self.function.body).value(ops.Bind([value], True), type_)
            shown.name = value.name or "value"
        return self._draft_for(self.task.target)

    def printed(self, draft: Draft) -> targets.Module:
        """A sweep made for kernels guards each product, which is slow if it got no kernel."""
        module = super().printed(draft)
        if self.task.target != "numba" or module.has_kernels:
            return module
        plain = super().printed(self._draft_for("numpy"))
        return module if plain.has_kernels else plain

    def _draft_for(self, target: str) -> Draft:
        request, results = self.task.request, self.function.body.results
        assert request is not None
        derived = transform.gradient(self.function, self.active, target)
        body = derived.body
        builder = Builder(body)
        if isinstance(value := body.results[0], Var):
            value.name = value.name or "value"
        gradients = self.gradients(builder, body.results[len(results) :])
        layout = request.arrange(body.results[0], _filled(self.aux, body.results), gradients)
        body.results = [pack(builder, layout)]
        derived.name += "_value_and_grad" if request.with_value else "_grad"
        return self.finish(
            derived, summary="Value and gradient" if request.with_value else "Gradient"
        )


def _class_name(layout: Template) -> str:
    return str(getattr(layout, "kind", type(layout)).__name__)


class TypedJvp(Compiled):
    summary = "Value and tangent"
    gives_value = True

    def build(self) -> Draft:
        wanted = self.differentiated_results()
        derived = self.linearized(wanted)
        body = derived.body
        builder, results = Builder(body, derivative=True), body.results[: len(wanted)]
        flat = iter(body.results[len(wanted) :])
        tangents = {
            _Result(place): self.tangent_of(builder, result.type, flat)
            for place, result in compress(enumerate(results), wanted)
        }
        value = _filled(self.value, results) if self.gives_value else None
        layout = [value, map_layout(self.value, _lookup(tangents))]
        layout += [_filled(self.aux, results)] if self.task.has_aux else []
        body.results = [pack(builder, tuple(layout))]

        paths = {
            var: (variable, path)
            for variable, structure in self.specialization.variables.items()
            for path, var in leaves_of(structure)
            if var is not None
        }
        self.seeded = [
            (place, *paths[param], len(value_types(param.type)))
            for place, param in compress(enumerate(self.function.body.params), self.active)
        ]
        return self.finish(derived, summary=self.summary)

    def linearized(self, wanted: list[bool]) -> Function:
        options = options_for(self.task.target)
        return transform.forward(
            self.function, self.active, shared=False, wanted=wanted, **options
        ).function

    def tangent_of(self, builder: Builder, type_: Type, flat: Iterator[Operand]) -> Operand | None:
        """The tangent of a result as the caller gets it, from the next of the ``flat`` ones."""
        if not isinstance(type_, List):
            return like_value(builder, next(flat), type_)
        columns = [x for x in type_.columns if is_differentiable(x)]
        return as_one(builder, type_, iter([_fresh_rows(builder, next(flat), x) for x in columns]))

    def run(self, args: Args, leaves: Args, tangents: Mapping[Variable, Any]) -> Any:
        given = []
        for place, variable, path, width in self.seeded:
            if not path and seeds.fits(tangents[variable], leaves[place]):
                given.append(tangents[variable])
                continue
            forms = seeds.forms_of(leaves[place], path)
            given += seeds.seeds_from(tangents[variable], forms, width, f"tangents[{variable}]")
        if self.writes:  # A tangent may be the very array that the function writes.
            given = copy.deepcopy(given)
        if not nans.is_debugging():
            return self.call(args, {}, leaves, given)
        outside = [leaves[place] for place in self.signature.outside]
        (results,) = self._watched(None, *args, *given, *outside)
        nans.require_finite(results[1])
        return results

    @cached_property
    def _watched(self) -> Callable[..., Args]:
        first, count = len(self.specialization.arguments), sum(x[-1] for x in self.seeded)
        return nans.watch_tangents(
            self.draft.functions[0], slice(first, first + count), self.task.target
        )


def _lookup(found: Mapping[_Result, Any]) -> Callable[[Any], Any]:
    return lambda leaf: found.get(leaf) if isinstance(leaf, _Result) else None


def _fresh_rows(builder: Builder, rows: Operand, column: Type) -> Operand:
    fresh = builder.new_list([derivative_type(column)])
    with builder.for_each(builder.length(rows)) as index:
        builder.append(fresh, [like_value(builder, builder.get_row(rows, index)[0], column)])
    return fresh


def _as_typed(value: Any, type_: Type) -> Any:
    """A float that is still the 0 that it started as takes a cotangent like any other."""
    if isinstance(type_, List) and type(value) is list:
        if len(type_.columns) == 1:
            return [_as_typed(row, type_.columns[0]) for row in value]
        return [tuple(map(_as_typed, x, type_.columns)) if type(x) is tuple else x for x in value]
    is_weak = isinstance(type_, Scalar) and type(value) in (int, float) and has_kind(type_, "fc")
    return dtype_of(type_).type(value) if is_weak else value


class TypedVjp(Compiled):
    def build(self) -> Draft:
        wanted, options = self.differentiated_results(), options_for(self.task.target)
        pair = transform.reverse(self.function, self.active, shared=False, wanted=wanted, **options)
        first, second = pair.forward.body, pair.backward.body
        results, saved = first.results[: len(wanted)], first.results[len(wanted) :]
        builder = Builder(first)
        first.results = [pack(builder, _filled(x, results)) for x in (self.value, self.aux)] + saved
        builder = Builder(second)
        second.results = [pack(builder, x) for x in self.gradients(builder, second.results)]
        self.seeded = [
            (path, results[leaf.place].type)
            for path, leaf in leaves_of(self.value)
            if isinstance(leaf, _Result) and wanted[leaf.place]
        ]
        return self.finish(pair.forward, pair.backward, summary="Value and pullback")

    def run(
        self, args: Args, kwargs: Keywords, leaves: Args
    ) -> tuple[Any, Any, Callable[[Any], Args]]:
        value, aux, *saved = self.call(args, kwargs, leaves)
        forms = [
            (seeds.forms_of(_as_typed(leaf_at(value, path), type_), path), len(value_types(type_)))
            for path, type_ in self.seeded
        ]
        backward = self.module.functions[1]

        def pullback(cotangent: Any) -> Args:
            given = [
                x for pair in forms for x in seeds.seeds_from(cotangent, *pair, "the cotangent")
            ]
            scalars = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in given]
            if nans.is_debugging():
                nans.require_finite(self._watched(None, *saved, *scalars))
            try:
                gradients: Args = backward(*saved, *scalars)
            except Exception as error:
                if failures.is_from_generated_code(error):
                    raise failures.refusal_for(error, self.definition) from None
                raise
            return gradients

        return value, aux, pullback

    @cached_property
    def _watched(self) -> Callable[..., Args]:
        forward, backward = self.draft.functions
        return nans.watch_cotangents(
            forward, backward, len(forward.body.params), 2, self.task.target
        )

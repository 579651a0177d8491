"""The function that checks a call against its signature, and gives the leaves for typed code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from adcompiler.aot import spelling, support
from adcompiler.aot.conversions import Conversions, Limit, flags_in_arithmetic, stricter
from adcompiler.aot.derivatives import Derivatives
from adcompiler.aot.spelling import Speller, tuple_of
from adcompiler.aot.subjects import Call
from adcompiler.ir.nodes import Var
from adcompiler.ir.types import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    AnyRank,
    Array,
    List,
    Numeric,
    Opaque,
    Type,
    has_kind,
    is_reference,
    rank_of,
)
from adcompiler.objects.structures import children
from adcompiler.runtime.typed import Compiled
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.placeholders import OpenDict, Placeholder
from adcompiler.targets.python.namespace import Namespace
from adcompiler.transform.foreign import inline_functions

_LITERALS = type(None), int, str
_NUMBERS = {
    FLOAT: support.as_float,
    INT: support.as_int,
    BOOL: support.as_bool,
    COMPLEX: support.as_complex,
}


class Checks:
    """``leaves`` has the type of everything that the derivatives take, in the order they take it.

    ``outside`` spells those of the leaves that are data of the user's module.
    """

    def __init__(
        self,
        namespace: Namespace,
        call: Call,
        derivatives: Derivatives | None = None,
        outside: Mapping[Source, str] | None = None,
    ) -> None:
        self.call, self.outside = call, outside or {}
        self.spell = Speller(namespace, (x.name for x in call.arguments))
        self.leaves: dict[Source, Type] = {}
        self.written: set[Source] = set()
        self.changes_objects = False
        self.typed = None if derivatives is None else derivatives.typed
        for compiled in derivatives or ():
            self._take_in(compiled)

    def _take_in(self, compiled: Compiled) -> None:
        typed = compiled.specialization
        for source, var, written in zip(
            typed.sources, typed.function.body.params, typed.written, strict=False
        ):
            if source in self.outside or self.call.argument_of(source):
                self.leaves.setdefault(source, var.type)
            if written:
                self.written.add(source)
                self.changes_objects |= isinstance(var.type, List)
        self.changes_objects |= bool(typed.stores)

    def path(self, source: Source) -> str:
        """The expression for a part of an argument, or for data from outside."""
        return self.outside.get(source) or argument_path(self.call, self.spell, source)

    def definition(self, name: str, first: list[str]) -> list[str]:
        """For typed code. It takes each argument by position, and runs the lines ``first``."""
        examples = {source: source.example for source in self.call.parts()}
        lines = [x for source in examples if source not in self.leaves for x in self._check(source)]
        lines += self._conversions(examples)
        results = []
        for source, type_ in self.leaves.items():
            example = examples.get(source)
            is_assumed = isinstance(example, Placeholder) and example.assumed
            if source in examples and not isinstance(example, Placeholder):
                lines += self._check(Source(source.access, source.step, source.parent, example))
            result = self._leaf(self.path(source), type_, is_assumed, source in self.written)
            is_whole = source in (argument.source for argument in self.call.arguments)
            results.append(self.path(source) if is_whole else self.spell.local(self.path(source)))
            lines += [f"{results[-1]} = {result}"] * (result != results[-1])
        lines += self._separation(dict(zip(self.leaves, results, strict=True)))
        header = f"{name}({', '.join(x.name for x in self.call.arguments)})"
        return spelling.function(header, [*first, *lines, f"return {tuple_of(results)}"])

    def _conversions(self, examples: Mapping[Source, object]) -> Iterator[str]:
        """Checks of the leaves as they are given, where converting them could change a number."""
        assert self.typed is not None
        function, call = inline_functions(self.typed.function.clone()), self.spell.call
        sources = dict(zip(function.body.params, self.typed.sources, strict=False))
        paths = {x: self.path(source) for x, source in sources.items() if source in self.leaves}
        converted = [
            var
            for var in paths
            if _takes_integers(var.type, getattr(examples.get(sources[var]), "assumed", False))
        ]
        found = Conversions(function, converted)
        for var in converted:
            if var in found.exact:
                yield call(support.require_double, paths[var], repr(paths[var]))
        for var in filter(flags_in_arithmetic(function).__contains__, paths):
            yield call(support.require_class, paths[var], repr(paths[var]), "bool")
        varied = {self.call[variable].source for variable in self.call.variables()}
        limits = _fewest(found.limits, [var for var in converted if sources[var] in varied])
        for key, limit in limits.items():
            given = ", ".join(f"{paths[x]!r}: {paths[x]}" for x in converted if x in key)
            options = (f"{name}={x!r}" for name, x in limit._asdict().items())
            yield call(support.require_convertible, f"{{{given}}}", *options)
        for var, other in dict.fromkeys(found.comparisons):
            if isinstance(var.type, Array) and not isinstance(other.type, List):
                number = paths[other] if isinstance(other, Var) else self.spell.value(other.value)  # type: ignore[union-attr]
                yield call(support.require_no_tie, paths[var], repr(paths[var]), number)

    def declared_only(self, name: str) -> list[str]:
        """For dynamic code, which needs no leaves. It has the subject's own parameters."""
        declared = [
            x for argument in self.call.arguments if argument.declared for x in argument.parts()
        ]
        vague = [x for x in declared if isinstance(x.example, Placeholder) and x.example.assumed]
        lines = [line for source in declared if source not in vague for line in self._check(source)]
        header = f"{name}({self.spell.parameters([x.parameter for x in self.call.arguments])})"
        return spelling.function(header, lines) if lines else []

    def _check(self, source: Source) -> Iterator[str]:
        """The statement that checks one part, less the parts inside it."""
        example, call, path = source.example, self.spell.call, self.path(source)
        subject = path, repr(path)
        if isinstance(example, Placeholder):
            if example.fixed:
                yield call(support.require_value, *subject, self.spell.value(example.default))
            elif (check := self._leaf(path, example.type, example.assumed, False)) != path:
                yield check
            elif isinstance(example.type, Opaque):
                yield call(support.require_items, *subject, repr(example.type.kind.__name__))
        elif isinstance(example, _LITERALS) or any(
            x.is_constant and x.source == source for x in self.call.arguments
        ):
            yield call(support.require_value, *subject, self.spell.value(example))
        elif isinstance(example, dict):
            exactly = [] if isinstance(example, OpenDict) else ["exactly=True"]
            yield call(support.require_keys, *subject, self.spell.value(tuple(example)), *exactly)
        elif type(example) in (tuple, list):
            yield call(
                support.require_items, *subject, repr(type(example).__name__), str(len(example))
            )
        elif isinstance(example, tuple):
            yield call(support.require_class, *subject, self.spell.value(type(example)))
        else:
            fields = repr(tuple(children(example)))
            yield call(support.require_class, *subject, self.spell.value(type(example)), fields)

    def _leaf(self, path: str, type_: Type, assumed: bool, written: bool, label: str = "") -> str:
        """The expression that gives a leaf in the form that typed code takes."""
        call, subject = self.spell.call, (path, repr(label or path))
        if isinstance(type_, List):
            return self._rows(path, type_, assumed, written)
        if not isinstance(type_, Numeric):
            return path
        dtype = repr(type_.dtype.name)
        if assumed and has_kind(type_, "f"):
            options = [] if isinstance(type_, AnyRank) else [f"rank={rank_of(type_)}"]
            options += ["written=True"] * written  # A converted copy would not be written back.
            return call(support.as_real, *subject, *options)
        if isinstance(type_, AnyRank):
            is_index = assumed and not written
            return (
                call(support.as_indices, *subject)
                if is_index
                else call(support.as_any_rank, *subject, dtype)
            )
        if isinstance(type_, Array):
            order = ["order='as is'"] * written if type_.contiguous else ["order=None"]
            return call(support.as_array, *subject, dtype, str(type_.rank), *order)
        return (
            call(_NUMBERS[type_], *subject)
            if type_ in _NUMBERS
            else call(support.as_scalar, *subject, dtype)
        )

    def _rows(self, path: str, type_: List, assumed: bool, written: bool) -> str:
        names = [self.spell.local("item") for _ in type_.columns]
        items = [
            self._leaf(
                name,
                column,
                assumed and isinstance(column, AnyRank),
                written,
                f"each item of {path}",
            )
            for name, column in zip(names, type_.columns, strict=True)
        ]
        width = [str(len(names))] * (len(names) > 1)
        rows = self.spell.call(support.as_rows, path, repr(path), *width)
        checked = f"[({', '.join(items)}) for {', '.join(names)} in {rows}]"
        return (
            self.spell.call(support.unconverted, path, checked, repr(path)) if written else checked
        )

    def _separation(self, results: Mapping[Source, str]) -> Iterator[str]:
        """Typed code takes each path for an object of its own."""
        groups = [[x for x in a.parts() if _is_mutable(x.example)] for a in self.call.arguments]
        for group in [sum(groups, [])] if self.changes_objects else groups:
            if len({type(x.example) for x in group}) < len(group):
                yield self.spell.call(support.require_distinct, *map(self.path, group))
        arrays = [source for source, type_ in self.leaves.items() if is_reference(type_)]
        written = [results[x] for x in arrays if x in self.written]
        if written and (len(arrays) > 1 or isinstance(self.leaves[arrays[0]], List)):
            others = [results[x] for x in arrays if x not in self.written]
            yield self.spell.call(support.require_apart, tuple_of(written), tuple_of(others))


def argument_path(call: Call, spell: Speller, source: Source) -> str:
    """The expression for a part of an argument."""
    argument = call.argument_of(source)
    assert argument is not None and source.parent is not None
    if source == argument.source:
        return argument.name
    return spell.step(argument_path(call, spell, source.parent), source)


def _takes_integers(type_: Type, is_assumed: bool) -> bool:
    """Whether it is of floats, and a call may give an integer for it."""
    return any(
        has_kind(x, "f") and (is_assumed or type(x) is not Array)
        for x in (type_.columns if isinstance(type_, List) else [type_])
    )


def _fewest(limits: dict[frozenset[Var], Limit], varied: list[Var]) -> dict[frozenset[Var], Limit]:
    """Limits that imply these. A differentiated argument is nearly always a float, so gets one."""
    merged: dict[frozenset[Var], Limit] = {}
    for key, limit in limits.items():
        key = next((frozenset([var]) for var in varied if var in key), key)
        merged[key] = stricter(merged.get(key, limit), limit)
    return {
        key: limit
        for key, limit in merged.items()
        if not any(other < key and stricter(x, limit) == x for other, x in merged.items())
    }


def _is_mutable(example: object) -> bool:
    if isinstance(example, Placeholder):
        return isinstance(example.type, List)
    return not isinstance(example, (tuple, *_LITERALS))

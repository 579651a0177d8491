"""The functions that a compiled module exports, around typed or dynamic derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

from adcompiler.aot import spelling, support
from adcompiler.aot.checks import Checks
from adcompiler.aot.derivatives import FlatJvp, FlatVjp, Mode
from adcompiler.aot.snapshot import operator_options
from adcompiler.aot.spelling import Speller, tuple_of
from adcompiler.aot.subjects import Call, has_any_rank
from adcompiler.ir.nodes import Var
from adcompiler.ir.templates import Template
from adcompiler.ir.types import Array, List, Numeric, is_differentiable
from adcompiler.runtime.boundary import parts_of
from adcompiler.runtime.typed import Compiled
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.placeholders import OpenDict
from adcompiler.specialize.datamodel.layouts import Instance
from adcompiler.targets.python.namespace import Namespace
from adcompiler_rules.primitives import instance

_NOUNS = {
    "grad": "gradient",
    "value_and_grad": "value and gradient",
    "jacobian": "Jacobian",
    "hessian": "Hessian",
    "hvp": "product of a vector with the Hessian",
}


def summary(call: Call, mode: Mode) -> str:
    name, signature = call.subject.name, call.subject.signature
    subject = str(signature) if signature else name
    if mode in ("vjp", "jvp"):
        return f"The value of {subject}, and its {'pullback' if mode == 'vjp' else 'tangent'}."
    names = ", ".join(call[variable].name for variable in call.variables())
    return f"The {_NOUNS[mode]} of {subject} in {names}."


class TypedEntries:
    """``inputs`` names the function that ``checks`` defines."""

    def __init__(self, namespace: Namespace, checks: Checks, inputs: str) -> None:
        self.namespace, self.checks, self.call = namespace, checks, checks.call
        self.name, self.has_aux = self.call.subject.name, self.call.subject.request.has_aux
        self.names = [argument.name for argument in self.call.arguments]
        self.leaves = f"{inputs}({', '.join(self.names)})"
        self.spell = Speller(namespace, self.names)

    def _begin(self) -> None:
        self.spell = Speller(self.namespace, self.names)

    def _define(self, mode: Mode, parameters: str, lines: Sequence[str]) -> list[str]:
        header = f"{self.name}_{mode}({parameters})"
        return spelling.function(header, lines, summary(self.call, mode))

    @property
    def _own_parameters(self) -> str:
        return self.spell.parameters([x.parameter for x in self.call.arguments])

    def _keywords(self, first: str, starred: bool) -> str:
        named = [x.parameter for x in self.call.arguments if x not in self.call.positional]
        return f"{first}, {self.spell.parameters(named, starred)}"

    def _unpacking(self, args: str) -> str:
        parameters = [argument.parameter for argument in self.call.positional]
        defaults = tuple(x.default for x in parameters if x.default is not x.empty)
        more = [self.spell.value(defaults)] if defaults else []
        given = self.spell.call(support.completed, args, str(len(parameters)), *more)
        return f"{tuple_of(x.name for x in parameters)} = {given}"

    # Gradients

    def failure(self, mode: Mode, error: TypeError) -> list[str]:
        return self._define(mode, self._own_parameters, [f"raise TypeError({str(error)!r})"])

    def gradient(self, mode: Mode, compiled: Compiled, core: str) -> list[str]:
        self._begin()
        spell, request = self.spell, compiled.task.request
        assert request is not None
        lines, names, gradients = self._gradients(compiled)
        value, aux, leaves = map(spell.local, ("value", "aux", "leaves"))
        lines.insert(0, f"{leaves} = {self.leaves}")
        for argument in map(self.call.__getitem__, compiled.task.variables):
            if isinstance(type_ := self.checks.leaves.get(argument.source), Numeric):
                if self._is_converted(argument.source, type_):
                    lines.append(
                        spell.call(support.require_floats, argument.name, repr(argument.name))
                    )
        found = request.arrange(value, aux, names, tuple_of)
        wanted = replace(self.call.subject.request, with_value=mode != "grad")
        lines.append(f"{found} = {core}(*{leaves})")
        lines.append(f"return {wanted.arrange(value, aux, gradients, tuple_of)}")
        return self._define(mode, self._own_parameters, lines)

    def gradient_alone(self) -> list[str]:
        """``grad``, in a module that has ``value_and_grad``."""
        self._begin()
        given = [
            x.name if x in self.call.positional else f"{x.name}={x.name}"
            for x in self.call.arguments
        ]
        both = f"{self.name}_value_and_grad({', '.join(given)})"
        aux, gradient = self.spell.local("aux"), self.spell.local("gradient")
        lines = [f"return {both}[1]"]
        if self.has_aux:
            lines = [
                f"({self.spell.local('_')}, {aux}), {gradient} = {both}",
                f"return {gradient}, {aux}",
            ]
        return self._define("grad", self._own_parameters, lines)

    def _is_converted(self, source: Source, type_: Any) -> bool:
        """Whether the caller's value may differ in class or dtype from what typed code gets."""
        assumed = any(
            x == source and getattr(x.example, "assumed", False) for x in self.call.parts()
        )
        columns = type_.columns if isinstance(type_, List) else [type_]
        return assumed or has_any_rank(type_) or not all(isinstance(x, Array) for x in columns)

    def _gradients(self, compiled: Compiled) -> tuple[list[str], list[str], list[str]]:
        """Statements to run on entry, names for the leaves, and each variable's whole gradient."""
        spell, lines, names = self.spell, list[str](), list[str]()
        open_dicts = {x for x in self.call.parts() if isinstance(x.example, OpenDict)}

        def kept(source: Source) -> str:
            """The part as it is on entry, since the call or the caller may go on to change it."""
            path = self.checks.path(source)
            is_list = isinstance(self.checks.leaves.get(source), List)
            is_container = is_list or source in open_dicts
            found = spell.call(support.with_new_containers, path) if is_container else path
            if found.isidentifier():
                return found
            lines.append(f"{(name := spell.local(path))} = {found}")
            return name

        def whole(layout: Template, source: Source) -> str:
            if isinstance(layout, Var) and is_differentiable(layout.type):
                names.append(name := spell.local(f"d_{self.checks.path(source)}"))
                converts = self._is_converted(source, layout.type)
                return spell.call(support.like, name, kept(source)) if converts else name
            if (inner := parts_of(layout)) is None:
                return "None"
            has_attributes = type(layout) is Instance and not issubclass(layout.kind, dict)
            access = "attribute" if has_attributes else "item"
            items = {
                key: whole(part, Source(access, key, source))  # type: ignore[arg-type]
                for key, part in inner.items()
            }
            text = self._container(layout, items)
            is_open = source in open_dicts
            return spell.call(support.with_keys_of, kept(source), text) if is_open else text

        layouts = compiled.specialization.variables.items()
        gradients = [whole(layout, self.call[variable].source) for variable, layout in layouts]
        return lines, names, gradients

    def _container(self, layout: Template, items: dict[Any, str]) -> str:
        entries = f"{{{', '.join(f'{self.spell.value(k)}: {x}' for k, x in items.items())}}}"
        if type(layout) is Instance:
            return self.spell.call(instance, self.spell.value(layout.kind), entries)
        if type(layout) in (dict, list):
            return entries if type(layout) is dict else f"[{', '.join(items.values())}]"
        is_named = type(layout) is not tuple
        return (
            self.spell.call(type(layout), *items.values()) if is_named else tuple_of(items.values())
        )

    # Pullbacks and tangents

    def _seeds(
        self, tree: str, label: str, path: Sequence[Any], value: str, type_: Any
    ) -> Iterator[str]:
        """What typed code takes for the derivative of ``value``, at ``path`` in ``tree``."""
        spell = self.spell
        given = (
            spell.call(support.part_at, tree, repr(label), *map(spell.value, path))
            if path
            else tree
        )
        where = repr(label + "".join(f"[{key!r}]" for key in path))
        if not isinstance(type_, List):
            yield spell.call(support.seed, given, where, value)
            return
        for place, column in enumerate(type_.columns):
            if is_differentiable(column):
                inner = [str(place)] * (len(type_.columns) > 1)
                yield spell.call(support.seeds, given, where, value, *inner)

    def vjp(self, compiled: FlatVjp, forward: str, backward: str) -> list[str]:
        self._begin()
        spell = self.spell
        words = "args", "value", "aux", "saved", "pullback", "cotangent", "leaves"
        args, value, aux, saved, pullback, cotangent, leaves = map(spell.local, words)
        entry, names, gradients = self._gradients(compiled)
        lines = [self._unpacking(args), f"{leaves} = {self.leaves}", *entry]
        lines.append(
            f"{value}, {aux if self.has_aux else spell.local('_')}, *{saved} = {forward}(*{leaves})"
        )
        seeds: list[str] = []
        for path, type_ in compiled.seeded:
            model = value
            if path or isinstance(type_, List):  # The caller may change the value's containers.
                found = spell.call(support.part_at, value, "'the value'", *map(spell.value, path))
                model = spell.local("output")
                lines.append(f"{model} = {found}" + ".copy()" * isinstance(type_, List))
            is_single = type(type_) is Array and not type_.rank  # Its cotangent is a scalar.
            found_seeds = self._seeds(cotangent, "the cotangent", path, model, type_)
            seeds += [seed + "[()]" * is_single for seed in found_seeds]
        by_place = dict(zip(compiled.task.variables, gradients, strict=True))
        results = tuple_of(by_place.get(place, "None") for place in range(len(self.call.args)))
        if any(x.parameter.default is not x.parameter.empty for x in self.call.positional):
            results = spell.call(support.for_each_of, args, results)
        inner = [
            f"{tuple_of(names)} = {backward}(*{saved}, {', '.join(seeds)})",
            f"return {results}",
        ]
        lines += spelling.function(f"{pullback}({cotangent})", inner)
        lines.append(f"return {value}, {pullback}" + f", {aux}" * self.has_aux)
        return self._define("vjp", self._keywords(f"*{args}", True), lines)

    def jvp(self, compiled: FlatJvp, core: str, private: str = "") -> list[str]:
        """The export, or else a function named ``private`` that does the same."""
        self._begin()
        spell, typed = self.spell, compiled.specialization
        args, tangents, leaves = map(spell.local, ("args", "tangents", "leaves"))
        shape = str(len(self.call.args)), repr(compiled.task.variables)
        lines = [f"{tangents} = {spell.call(support.checked_tangents, args, tangents, *shape)}"]
        lines += [self._unpacking(args), f"{leaves} = {self.leaves}"]
        places, seeds = list(self.checks.leaves), list[str]()
        for place, variable, path, _ in compiled.seeded:
            source, tree = typed.sources[place], f"{tangents}[{variable}]"
            model = f"{leaves}[{places.index(source)}]"
            seeds += self._seeds(
                tree, f"tangents[{variable}]", path, model, self.checks.leaves[source]
            )
        results = f"{core}(*{leaves}, {', '.join(seeds)})"
        if any(has_any_rank(x.type) for x in compiled.function.body.results):
            results = spell.call(support.with_scalar_tangents, f"*{results}")
        lines.append(f"return {results}")
        parameters = self._keywords(f"{args}, {tangents}", False)
        if private:
            return spelling.function(f"{private}({parameters})", lines)
        return self._define("jvp", parameters, lines)

    # Matrices

    def value(self, mode: Mode, core: str) -> list[str]:
        return self._define(mode, self._own_parameters, [f"return {core}(*{self.leaves})"])

    def by_columns(self, mode: Mode, jvp: str) -> list[str]:
        self._begin()
        args, (place,) = tuple_of(x.name for x in self.call.positional), self.call.variables()
        matrix = self.spell.call(support.by_columns, jvp, args, str(place), *self._passed_on)
        return self._define(mode, self._own_parameters, [f"return {matrix}"])

    def hvp(self, jvp: str) -> list[str]:
        self._begin()
        first, *rest = (x.parameter for x in self.call.arguments)
        v = Parameter(self.spell.local("v"), first.kind)
        args = [x.name for x in self.call.positional]
        given = tuple_of(args), tuple_of([v.name, *["None"] * (len(args) - 1)]), *self._passed_on
        parameters = self.spell.parameters([first.replace(default=first.empty), v, *rest])
        return self._define("hvp", parameters, [f"return {jvp}({', '.join(given)})[1]"])

    @property
    def _passed_on(self) -> list[str]:
        return [f"{name}={name}" for name in self.call.kwargs]


def dynamic_entries(
    namespace: Namespace, call: Call, modes: Sequence[Mode], package: str, check: str | None
) -> list[str]:
    """These use only the public interface, so that every later release can run them."""
    subject, spell = call.subject, Speller(namespace, ["args", "kwargs", "tangents"])
    namespace.avoided |= {"x", "v", "args", "kwargs", "tangents"}
    request, function = subject.request, spell.value(subject.function)
    chosen, *options = operator_options(request, subject.target)
    lines: list[str] = []
    for mode in modes:
        parameters = checked = "*args, **kwargs"
        if mode == "jvp":
            parameters, checked = "args, tangents", "*args"
            result = f"{package}.jvp({', '.join([function, parameters, *options])})"
        elif mode == "vjp":
            parameters = checked = "*args"
            limit = [f"argnums={call.variables()!r}"] * subject.narrows_pullback
            result = f"{package}.vjp({', '.join([function, parameters, *limit, *options])})"
        elif mode == "hvp":
            parameters, checked = "x, v, *args", "x, *args"
            derivative = namespace.fresh(f"_{subject.name}_{mode}")
            primal = f"lambda *args: {function}(*args)[0]" if request.has_aux else function
            lines.append(f"{derivative} = {package}.hvp({primal}, target={subject.target!r})")
            result = f"{derivative}({parameters})"
        else:
            derivative = namespace.fresh(f"_{subject.name}_{mode}")
            lines.append(
                f"{derivative} = {package}.{mode}({', '.join([function, chosen, *options])})"
            )
            result = f"{derivative}({parameters})"
        body = [f"{check}({checked})"] * bool(check) + [f"return {result}"]
        lines += spelling.function(
            f"{subject.name}_{mode}({parameters})", body, summary(call, mode)
        )
    return lines

"""Write what compiled code names into its module: the user's helpers, constants and imports."""

from __future__ import annotations

import ast
import enum
import logging
import sys
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from adcompiler.aot import copying
from adcompiler.aot.places import Place, Places, module_name
from adcompiler.aot.spelling import Speller, parsed
from adcompiler.custom.markers import ForwardMode, NonDifferentiable
from adcompiler.custom.rules import CustomRule
from adcompiler.custom.usage import overrides_in_use
from adcompiler.errors import CompileError
from adcompiler.runtime.derivative import Derivative
from adcompiler.specialize.core.overrides import override_of, registered
from adcompiler.specialize.core.requests import Request
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import Namespace

COMPILER = "adcompiler"
MAX_WRITTEN_OUT = 1000  # Elements of an array that has no name by which to import it.


@dataclass
class Snapshot:
    """``needs`` gives the reasons for each import of anything but a numerical library.

    With ``copies`` off, the user's functions are imported too. A trial copies all that it can.
    """

    namespace: Namespace
    places: Places
    copies: bool = True
    is_trial: bool = False
    needs: dict[str, list[str]] = field(default_factory=dict)
    imports: list[ast.stmt] = field(default_factory=list)
    missing: list[CompileError] = field(default_factory=list)
    _modules: dict[str, str] = field(default_factory=dict)
    _alone: dict[int, bool] = field(default_factory=dict)
    _constants: dict[tuple[str, str], str] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)
    _overridden: dict[int, Any] = field(default_factory=dict)

    def module(self, name: str, reason: str) -> str:
        """Import a module, and give the variable that holds it."""
        self._note(name, reason)
        if name not in self._modules:
            self._modules[name] = self.namespace.fresh(name.rpartition(".")[2])
            self._import(name, self._modules[name])
        return self._modules[name]

    def _note(self, module: str, reason: str) -> None:
        if reason not in (reasons := self.needs.setdefault(module, [])):
            reasons.append(reason)

    def _import(self, module: str, variable: str) -> None:
        package, _, last = module.rpartition(".")
        # ``import a.b as b`` takes what the package holds under that name, which may be a function.
        held = getattr(sys.modules.get(package), last, None)
        if _is_dotted_name(module) and (not package or held is sys.modules.get(module)):
            self.imports += parsed([f"import {module}" + f" as {variable}" * (variable != module)])
        else:
            importer = self.module("importlib", "no statement can import a module")
            self._add(f"{variable} = {importer}.import_module({module!r})")

    def _add(self, *lines: str) -> None:
        self.complete()  # What the lines name comes first.
        self.namespace.definitions += parsed(lines)

    def _spell(self, value: Any) -> str:
        return ast.unparse(self.namespace.value(value))

    def spelled(self, place: Place) -> str:
        what = place.variable[1:].removesuffix(".primal")
        held = vars(sys.modules[place.module]).get(what.partition(".")[0])
        kind = "class" if isinstance(held, type) else "function" if callable(held) else "variable"
        reason = "the variables that it assigns" if what == "__dict__" else f"its {kind} {what}"
        return place.spelled(self.module(place.module, reason), Speller(self.namespace))

    # Objects that the text names

    def complete(self) -> None:
        """Define each name that has been given to an object, and those that this brings in."""
        while pending := [name for name in self.namespace.bound if name not in self._written]:
            self._written.add(name := pending[-1])
            self._define(name, self.namespace.bound[name])

    def registrations(self) -> list[ast.stmt]:
        """Give the copies the rules and markers that the originals have."""
        lines: list[str] = []
        done: set[int] = set()
        while pending := [x for key, x in self._overridden.items() if key not in done]:
            done.add(id(function := pending[0]))
            override, name = override_of(function), self._spell(function)
            package = self.module(COMPILER, f"{name} has a rule or a marker")
            if isinstance(override, NonDifferentiable):
                lines.append(f"{package}.non_differentiable({name})")
            for mode in ("vjp", "jvp") if isinstance(override, CustomRule) else ():
                if (rule := getattr(override, mode)) is not None:
                    lines.append(f"{package}.{mode}_rule({name})({self._spell(rule)})")
            self.complete()
        return parsed(lines)

    def stands_alone(self, function: Any) -> bool:
        """Whether a copy of it would need nothing of the user's but what is written in.

        A copy that read some data from their module would mix that with old constants, and code
        that is imported would not meet the rules and markers that are given to copies.
        """
        if id(function) not in self._alone:
            trial = Snapshot(Namespace(), Places(self.places.origin), is_trial=True)
            trial.namespace.value(function)
            trial.complete()
            trial.registrations()
            imported = trial.needs.keys() - sys.stdlib_module_names - {COMPILER}
            has_data = any(type(x) is np.ndarray for x in trial.namespace.bound.values())
            foreign = [x for x in registered() if not self.places.is_users(x.function)]
            self._alone[id(function)] = not (
                trial.missing
                or has_data
                or any(map(self.places.is_users_module, imported))
                or (imported and overrides_in_use(foreign, function))
            )
        return self._alone[id(function)]

    def _copy_of(self, value: Any) -> copying.Copy | None:
        if not self.copies or (copy := copying.copy_of(value)) is None:
            return None
        must_copy = self.is_trial or self.places.find(value) is None
        return copy if must_copy or self.stands_alone(value) else None

    def _define(self, name: str, value: Any) -> None:
        if isinstance(value, ModuleType) and sys.modules.get(value.__name__) is value:
            self._note(value.__name__, "the code that is copied uses it")
            self._import(value.__name__, name)
        elif (copy := self._copy_of(value)) is not None:
            self._write_function(name, copy)
        elif (text := self._expression(value)) is not None:
            self._add(f"{name} = {text}")
        else:
            cause = f"the code needs {name}, a {type(value).__name__} that cannot be imported"
            self.missing.append(CompileError(cause, "make it a module-level variable"))

    def _expression(self, value: Any) -> str | None:
        spell = self._spell
        label = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
        if getattr(sys.modules[COMPILER], str(label), None) is value:
            return f"{self.module(COMPILER, f'the code calls {label}')}.{label}"
        if isinstance(value, Derivative):
            operator = "value_and_grad" if value.request.with_value else "grad"
            options = ", ".join(
                [spell(value.primal), *operator_options(value.request, value.target)]
            )
            return f"{self.module(COMPILER, f'{label} is a derivative')}.{operator}({options})"
        if isinstance(value, ForwardMode):
            package = self.module(COMPILER, f"{label} is marked")
            return f"{package}.forward_mode({spell(value.function)})"
        if isinstance(value, logging.Logger):
            return f"{spell(logging.getLogger)}({value.name!r})"
        if isinstance(value, enum.Enum) and syntax.is_identifier(value.name):
            return f"{spell(type(value))}.{value.name}"
        if (place := self.places.find(value)) is not None:
            return self.spelled(place)
        if (
            type(value) is np.ndarray
            and value.size <= MAX_WRITTEN_OUT
            and value.dtype.kind in "biufc"
        ):
            elements = spell(tuple(value.ravel().tolist()))
            return f"np.array({elements}, {value.dtype.name!r}).reshape({value.shape})"
        return None

    def _write_function(self, name: str, copy: copying.Copy) -> None:
        self.namespace.avoided |= copy.local_names
        for value in copy.function, *copy.reached():
            if override_of(value) is not None and not isinstance(value, ForwardMode):
                self._overridden[id(value)] = value
        module = module_name(copy.function.__globals__)

        def spelled(variable: str, value: Any) -> str:
            if module and copy.function.__globals__.get(variable) is value:
                self.places.note(value, Place(module, f".{variable}"))
            text = ast.unparse(self.namespace.value(value, variable))
            if _is_dotted_name(text) and text.partition(".")[0] not in copy.local_names:
                return text
            if (
                alias := self._constants.get((variable, text))
            ) is None or alias in copy.local_names:
                alias = self._constants[variable, text] = self.namespace.fresh(variable)
                self._add(f"{alias} = {text}")
            return alias

        definition = copy.definition(name, spelled, self.namespace.value)
        self.complete()
        self.namespace.definitions.append(definition)


def operator_options(request: Request, target: str) -> list[str]:
    """The keywords that make ``adcompiler.grad`` give this request."""
    wanted = request.wanted if request.several else request.wanted[0]
    chosen = f"{'argnames' if isinstance(request.wanted[0], str) else 'argnums'}={wanted!r}"
    return [
        chosen,
        *["has_aux=True"] * request.has_aux,
        *[f"target={target!r}"] * (target != "numpy"),
    ]


def _is_dotted_name(text: str) -> bool:
    return all(map(syntax.is_identifier, text.split(".")))

"""Write what compiled code names into its module: the user's helpers, constants and imports."""

from __future__ import annotations

import ast
import enum
import inspect
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from adcompiler.aot import copying
from adcompiler.aot.spelling import Speller, parsed
from adcompiler.errors import CompileError
from adcompiler.ir.types import Scalar, type_of
from adcompiler.runtime.custom.markers import ForwardMode, NonDifferentiable
from adcompiler.runtime.custom.rules import CustomRule
from adcompiler.runtime.custom.usage import overrides_in_use
from adcompiler.runtime.derivative import Derivative
from adcompiler.specialize.guards import Source, class_attribute
from adcompiler.specialize.library import name_of
from adcompiler.specialize.overrides import override_of, registered
from adcompiler.specialize.requests import Request
from adcompiler.targets.python import syntax
from adcompiler.targets.python.namespace import Namespace

COMPILER = "adcompiler"
MAX_WRITTEN_OUT = 1000  # Elements of an array that has no name by which to import it.
# What holds a number in one of these counts as a constant, as a module's variables do.
_STEADY = tuple, type, FunctionType, MethodType, CellType, partial, Derivative


@dataclass
class Snapshot:
    """``needs`` gives the reasons for each import of anything but a numerical library.

    With ``copies`` off, the user's functions are imported too.
    """

    namespace: Namespace
    copies: bool = True
    needs: dict[str, list[str]] = field(default_factory=dict)
    imports: list[ast.stmt] = field(default_factory=list)
    missing: list[CompileError] = field(default_factory=list)
    _modules: dict[str, str] = field(default_factory=dict)
    _homes: dict[int, tuple[str, str]] = field(default_factory=dict)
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
        if _is_dotted_name(module):
            self.imports += parsed([f"import {module}" + f" as {variable}" * (variable != module)])
        else:
            importer = self.module("importlib", "a file name is no identifier")
            self._add(f"{variable} = {importer}.import_module({module!r})")

    def _add(self, *lines: str) -> None:
        self.complete()  # What the lines name comes first.
        self.namespace.definitions += parsed(lines)

    def _spell(self, value: Any) -> str:
        return ast.unparse(self.namespace.value(value))

    # Data that typed code reads

    def data(self, source: Source, callee: Any, is_live: bool) -> Any:
        """A number to write into the code, or else the text that reads the datum on each call."""
        path = _path(source)
        values = [callee if path[0].access == "call" else path[0].step.value]
        for step in path[1:]:
            values.append(_follow(values[-1], step))
        steady = [_is_steady(*pair) for pair in zip(path, values, strict=True)]
        if all(steady[:-1]) and isinstance(type_of(values[-1]), Scalar) and not is_live:
            return values[-1]
        modules = [k for k, value in enumerate(values) if _module_name(value)]
        if modules and modules[-1] + 1 < len(path):
            start, name = modules[-1] + 2, path[modules[-1] + 1].step
            text = f"{self.module(_module_name(values[start - 2]), f'its variable {name}')}.{name}"
        elif modules:
            module = self.module(_module_name(values[-1]), "the variables that the code assigns")
            start, text = len(path), f"{module}.__dict__"
        else:
            start = next((k for k, fixed in enumerate(steady) if not fixed), len(path) - 1)
            start = 0 if is_live and isinstance(values[0], type) else start
            start, text = start + 1, self._spell(values[start])
        for step in path[start:]:
            text = Speller(self.namespace).step(text, step)
        return text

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

    def import_declarations(self, origin: str, functions: Sequence[Any]) -> None:
        """Import ``origin`` if it may declare a rule or marker that imported code would meet.

        Registering one on a copy does nothing for the original, which is what such code calls.
        """
        imported = self.needs.keys() - sys.stdlib_module_names - {COMPILER}
        if not imported or origin in imported:
            return
        foreign = [x for x in registered() if getattr(x.function, "__module__", None) != origin]
        used = (x for function in functions for x in overrides_in_use(foreign, function))
        if names := sorted({name_of(x.function) for x in used}):
            name = self.module(origin, f"it may declare the rule or marker of {', '.join(names)}")
            self._add(f"del {name}")  # Nothing else names it, which linters would object to.

    def _define(self, name: str, value: Any) -> None:
        if isinstance(value, ModuleType) and sys.modules.get(value.__name__) is value:
            self._note(value.__name__, "the code that is copied uses it")
            self._import(value.__name__, name)
        elif self.copies and (copy := copying.copy_of(value)) is not None:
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
        for module, path in self._places(value, label):
            kind = (
                "class"
                if isinstance(value, type)
                else "function"
                if callable(value)
                else "variable"
            )
            return f"{self.module(module, f'its {kind} {path}')}.{path}"
        if (
            type(value) is np.ndarray
            and value.size <= MAX_WRITTEN_OUT
            and value.dtype.kind in "biufc"
        ):
            elements = spell(tuple(value.ravel().tolist()))
            return f"np.array({elements}, {value.dtype.name!r}).reshape({value.shape})"
        return None

    def _places(self, value: Any, label: Any) -> Iterator[tuple[str, str]]:
        """Modules that hold ``value``, each with the attributes that lead to it."""
        if id(value) in self._homes:
            yield self._homes[id(value)]
        module = sys.modules.get(str(getattr(value, "__module__", None)))
        if module is not None and isinstance(label, str):
            found: Any = module
            for step in label.split("."):
                found = getattr(found, step, None)
            if found is value:
                yield module.__name__, label
            elif isinstance(found, Derivative) and found.primal is value:
                yield module.__name__, f"{label}.primal"
        if module is not None:
            yield from ((module.__name__, x) for x, found in vars(module).items() if found is value)

    def _write_function(self, name: str, copy: copying.Copy) -> None:
        self.namespace.avoided |= copy.local_names
        for value in copy.function, *copy.reached():
            if override_of(value) is not None and not isinstance(value, ForwardMode):
                self._overridden[id(value)] = value
        module = _module_name(copy.function.__globals__)

        def spelled(variable: str, value: Any) -> str:
            if module and copy.function.__globals__.get(variable) is value:
                self._homes.setdefault(id(value), (module, variable))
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


def _module_name(value: Any) -> str:
    """The name of the module whose variables ``value`` holds, if any."""
    name = value.get("__name__") if type(value) is dict else None
    module = sys.modules.get(name) if isinstance(name, str) else None
    return str(name) if module is not None and vars(module) is value else ""


def _path(source: Source) -> list[Source]:
    return [*_path(source.parent), source] if source.parent else [source]


def _follow(owner: Any, source: Source) -> Any:
    if source.access == "class attribute":
        return class_attribute(owner, source.step)
    return owner[source.step] if source.access == "item" else getattr(owner, source.step)


def _is_steady(source: Source, value: Any) -> bool:
    is_frozen = getattr(
        inspect.getattr_static(value, "__dataclass_params__", None), "frozen", False
    )
    is_fixed_dict = source.step in ("keywords", "__kwdefaults__") or bool(_module_name(value))
    return isinstance(value, _STEADY) or is_frozen or is_fixed_dict

"""Put the derivatives of some subjects together as one module."""

from __future__ import annotations

import ast
import importlib
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adcompiler import targets
from adcompiler.aot import freshness, spelling, support
from adcompiler.aot.checks import Checks
from adcompiler.aot.data import Data
from adcompiler.aot.derivatives import FIRST_ORDER, Derivatives, Mode, detach, located
from adcompiler.aot.entries import TypedEntries, dynamic_entries
from adcompiler.aot.ordering import in_reading_order
from adcompiler.aot.places import Places
from adcompiler.aot.snapshot import COMPILER, Snapshot
from adcompiler.aot.spelling import parsed
from adcompiler.aot.subjects import Call
from adcompiler.errors import CompileError, UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Op, Var
from adcompiler.objects import seeds
from adcompiler.runtime.typed import Compiled
from adcompiler.specialize.core.guards import Source
from adcompiler.targets.printing import unparse
from adcompiler.targets.python.writer import Style

# It changes when a module's exports or their behaviour do. Modules of every version keep running.
FORMAT_VERSION = 1


@dataclass
class Output:
    """``needs`` says why the text imports each module that is no library.

    The text runs only if nothing is ``missing``.
    """

    source: str
    needs: dict[str, list[str]]
    remarks: list[str]
    missing: list[CompileError]


class Assembly:
    """``origin`` names the user's module, if the output is to be kept."""

    def __init__(
        self, calls: Sequence[Call], modes: Sequence[Mode], origin: str | None = None
    ) -> None:
        chosen = {call.subject.target for call in calls}
        if "cupy" in chosen and len(chosen) > 1:
            raise CompileError("one module cannot mix CuPy with other targets", "give --target")
        helpers, keeps_kernels = (
            [support, freshness, seeds],
            "numba" in chosen and origin is not None,
        )
        if keeps_kernels:
            helpers.append(importlib.import_module("adcompiler.aot.kernel_cache"))
        self.writer = targets.writer("numba" if "numba" in chosen else min(chosen), helpers)
        self.namespace = self.writer.namespace
        if keeps_kernels:  # Kernels look for it by name, so it comes before them.
            self.namespace.value(helpers[-1].__njit__)
        self.snapshot = Snapshot(self.namespace, Places(origin), copies="cupy" not in chosen)
        for subject in (call.subject for call in calls):
            if subject.place is not None:
                self.snapshot.places.note(subject.function, subject.place)
        self.exports = [f"{call.subject.name}_{mode}" for call in calls for mode in modes]
        if repeated := [name for name, count in Counter(self.exports).items() if count > 1]:
            raise CompileError(f"two functions would be called {repeated[0]}", "compile them apart")
        self.namespace.names.update(self.exports)
        self.namespace.avoided.update(x.name for call in calls for x in call.arguments)
        self.lines: list[str] = []
        self.remarks: list[str] = []
        self.checking: set[str] = set()  # The functions that check a call.

    def add_dynamic(self, call: Call, modes: Sequence[Mode], reason: UntypableError) -> None:
        name = call.subject.name
        why = f"{name} is dynamic: {located(reason.reason, reason.origin)}"
        package = self.snapshot.module(COMPILER, why)
        check = self._checker(f"_{name}_check")
        checking = Checks(self.namespace, call).declared_only(check)
        self.lines += checking
        self.lines += dynamic_entries(
            self.namespace, call, modes, package, check if checking else None
        )

    def add_typed(self, call: Call, modes: Sequence[Mode], found: Derivatives) -> None:
        """``modes`` are of the first order, or else there is just one."""
        name, data = call.subject.name, Data(self.snapshot, call, found)
        stem = name if modes[0] in FIRST_ORDER else f"{name}_{modes[0]}"
        checks = Checks(self.namespace, call, found, data.read)
        inputs = self._checker(f"_{stem}_inputs")
        entries = TypedEntries(self.namespace, checks, inputs)
        if any(found):
            first = [*self._current(stem, data), *data.argument_checks()]
            self.lines += checks.definition(inputs, first)
        self.remarks += [x for x in found.remarks if x not in self.remarks]

        def define(compiled: Compiled, *roles: str) -> list[str]:
            _take_leaves(compiled, checks, data.constants)
            detach(compiled)
            for function, role in zip(compiled.draft.functions, roles, strict=True):
                function.name = f"_{name}_{role}"
            is_strict = compiled.specialization.skips_handlers
            style = Style(unpack=len(roles) == 1, strict_errors=is_strict)
            return targets.define(self.writer, compiled.draft.functions, call.subject.target, style)

        for mode in modes:
            if mode == "vjp" and found.vjp:
                self.lines += entries.vjp(found.vjp, *define(found.vjp, "forward", "backward"))
            elif mode == "jvp" and found.jvp:
                self.lines += entries.jvp(found.jvp, *define(found.jvp, mode))
            elif found.value:
                self.lines += entries.value(mode, *define(found.value, mode))
            elif mode not in FIRST_ORDER and found.jvp:
                jvp = self.namespace.fresh(f"_{stem}_tangent")
                self.lines += entries.jvp(found.jvp, define(found.jvp, mode)[0], private=jvp)
                self.lines += entries.hvp(jvp) if mode == "hvp" else entries.by_columns(mode, jvp)
            elif isinstance(found.gradient, TypeError):
                self.lines += entries.failure(mode, found.gradient)
                self.remarks.append(f"{name}_{mode} raises TypeError: {found.gradient}")
            elif mode == "grad" and "value_and_grad" in modes:
                self.lines += entries.gradient_alone()
            elif found.gradient:
                self.lines += entries.gradient(mode, found.gradient, *define(found.gradient, mode))

    def _checker(self, wish: str) -> str:
        self.checking.add(name := self.namespace.fresh(wish))
        return name

    def _current(self, name: str, data: Data) -> list[str]:
        """Define the check that the user's module has not moved on, and give its call."""
        if self.snapshot.places.origin is None or not (lines := data.module_checks()):
            return []
        check = self._checker(f"_{name}_require_current")
        self.lines.extend(spelling.function(f"{check}()", lines))
        return [f"{check}()"]

    def finish(self, docstring: str) -> Output:
        snapshot = self.snapshot
        snapshot.complete()
        self.writer.epilogue = [*snapshot.registrations(), *parsed(self.lines)]
        tree = self.writer.tree(docstring)
        names = {x.id.partition(".")[0] for x in ast.walk(tree) if isinstance(x, ast.Name)}
        imports = [x for x in tree.body if isinstance(x, ast.Import)]
        used = [x for x in imports if _variable(x.names[0]) in names]
        facts = parsed([f"__format_version__ = {FORMAT_VERSION}", f"__all__ = {self.exports!r}"])
        copied = (x.name for x in self.namespace.definitions if isinstance(x, ast.FunctionDef))
        code = tree.body[1 + len(imports) :]
        code = in_reading_order(code, self.exports, {*copied, *self.checking})
        tree.body[1:] = [*used, *snapshot.imports, *facts, *code]
        for definition in tree.body:
            _discard_unread(definition)
        needs = {
            module: reasons
            for module, reasons in snapshot.needs.items()
            if module not in sys.stdlib_module_names
        }
        return Output(unparse(tree), needs, self.remarks, snapshot.missing)


def _take_leaves(compiled: Compiled, checks: Checks, data: dict[Source, Any]) -> None:
    """Give the entry the parameters that all the subject's share, and write its constants in."""
    body, sources = compiled.draft.functions[0].body, compiled.specialization.sources
    own, used = dict(zip(sources, body.params, strict=False)), set(body.uses())
    shared = [own.pop(source, Var(type_, "unused")) for source, type_ in checks.leaves.items()]
    body.params = [*shared, *body.params[len(sources) :]]
    constants: list[Op] = []
    for source, var in own.items():
        if var in used:
            var.op = ops.Bind([Const(data[source])], results=[var])
            constants.append(var.op)
    body.ops[:0] = constants


def _variable(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _discard_unread(definition: ast.stmt) -> None:
    """An operation that may raise is kept for that alone. Linters object if it has a name."""
    if not (isinstance(definition, ast.FunctionDef) and definition.name.startswith("_")):
        return
    nodes = list(ast.walk(definition))
    assigned = [x.targets[0] for x in nodes if isinstance(x, ast.Assign)]
    read = {x.id for x in nodes if isinstance(x, ast.Name) and x not in assigned}
    for target in assigned:
        if isinstance(target, ast.Name) and target.id not in read:
            target.id = "_"

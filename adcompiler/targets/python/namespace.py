"""The globals of a generated module: imports, copied helpers and bound objects."""

from __future__ import annotations

import ast
import builtins
import inspect
import math
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from adcompiler.ir.templates import HOLE, Template
from adcompiler.objects.libraries import IMPORTABLE
from adcompiler.targets.python import helpers, syntax
from adcompiler_rules import guesses, primitives
from adcompiler_rules.hooks import defines
from adcompiler_rules.polyfills import GuardError

# Where to look for what does not record its module, as a ufunc need not.
_USUAL_HOMES = ("builtins", "numpy", "scipy.special")
_USUAL_NAMES: dict[object, tuple[str, ...]] = {
    ("numpy", ("absolute",)): ("abs",),
    ("numpy", ("conjugate",)): ("conj",),
}


class Namespace:
    """Spells any Python object as an expression, and collects what the module needs for that."""

    def __init__(self, helper_modules: Iterable[ModuleType] = ()) -> None:
        self.names: set[str] = {"np"}  # every global that code refers to, built-ins included
        self.avoided: set[str] = set()  # names that no global may have, though a local may
        self.bound: dict[str, Any] = {}
        self.definitions: list[ast.stmt] = []
        self._unassigned: dict[str, Callable[[], ast.expr]] = {}
        self._helper_modules = {m.__name__ for m in (primitives, guesses, helpers, *helper_modules)}
        self._locals: dict[str, str] = {}
        self._imports: set[str] = {"numpy"}
        self._spelled: dict[int, tuple[Any, str]] = {}

    def fresh(self, wish: str) -> str:
        """Claim a new global name."""
        taken = self.names.union(vars(builtins), IMPORTABLE, self.avoided)
        found = next(x for x in syntax.variants(syntax.identifier(wish)) if x not in taken)
        self.names.add(found)
        return found

    def local(self, wish: str) -> str:
        """A name for a local variable of the printer's own, the same in every function."""
        if wish not in self._locals:
            self._locals[wish] = self.fresh(wish)
        return self._locals[wish]

    def declare(self, value: Any, wish: str, made_by: Callable[[], ast.expr] | None = None) -> str:
        """Give ``value`` a global name, which the module assigns on first use if ``made_by``."""
        name = self.fresh(wish)
        self._spelled[id(value)] = value, name
        if made_by is not None:
            self._unassigned[name] = made_by
        return name

    def imports(self) -> list[ast.stmt]:
        modules = sorted(self._imports, key=lambda m: (m not in sys.stdlib_module_names, m))
        return [ast.Import([ast.alias(m, "np" if m == "numpy" else None)]) for m in modules]

    def call(self, function: Callable[..., Any], /, *args: ast.expr, **named: ast.expr) -> ast.expr:
        return syntax.call(self.value(function), *args, **named)

    def value(self, value: Any, wish: str | None = None) -> ast.expr:
        """An expression for ``value``. What could be changed in place keeps its identity.

        ``wish`` is a name for it, should it have to be bound.
        """
        kind = type(value)
        if value is None or value is ... or kind in (bool, str, bytes):
            return ast.Constant(value)
        if kind in (int, float):
            return self._real(value)
        if kind is complex and repr(value.real) == "0.0" and 0 < value.imag < math.inf:
            return ast.Constant(value)
        if kind is complex:
            return self.call(complex, self._real(value.real), self._real(value.imag))
        if kind is tuple:
            return syntax.tuple_of([self.value(item) for item in value])
        if kind in (slice, range):
            return self.call(kind, *map(self.value, (value.start, value.stop, value.step)))
        if isinstance(value, np.generic) and type(value.item()) in (bool, int, float, complex):
            if value.dtype.kind in "biufc":
                return self.call(kind, self.value(value.item()))
        if isinstance(value, np.dtype) and value.isbuiltin == 1 and value.kind in "biufc":
            return self.call(np.dtype, self.dtype(value))
        if id(value) not in self._spelled:
            self._spelled[id(value)] = value, self._introduce(value, wish)
        root, *path = self._spelled[id(value)][1].split(".")
        if root in self._unassigned:
            self.definitions.append(syntax.assign(syntax.name(root), self._unassigned.pop(root)()))
        return syntax.attribute(syntax.name(root), *path)

    def dtype(self, dtype: np.dtype[Any]) -> ast.expr:
        return self.value(dtype.type)

    def filled(self, template: Template, operands: Iterator[ast.expr]) -> ast.expr:
        """An expression that builds ``template``, taking the next operand for each hole."""
        if template is HOLE:
            return next(operands)
        if type(template) is dict:
            values = [self.filled(item, operands) for item in template.values()]
            return ast.Dict([self.value(key) for key in template], values)
        if type(template) is slice:
            parts = template.start, template.stop, template.step
            return self.call(slice, *(self.filled(part, operands) for part in parts))
        if not (isinstance(template, tuple) or type(template) is list):
            return self.value(template)
        items = [self.filled(item, operands) for item in template]
        if hasattr(template, "_fields"):
            return self.call(type(template), *items)
        return (
            syntax.tuple_of(items) if isinstance(template, tuple) else ast.List(items, ast.Load())
        )

    def _real(self, number: float) -> ast.expr:
        if number != number:
            return syntax.attribute(syntax.name("np"), "nan")
        if number < 0 or (number == 0 and math.copysign(1, number) < 0):
            return ast.UnaryOp(ast.USub(), self._real(-number))
        if number == math.inf:
            return syntax.attribute(syntax.name("np"), "inf")
        return ast.Constant(number)

    def is_helper(self, value: Any) -> bool:
        """Whether its text is copied into the module, as that of any function of the rules is."""
        if not isinstance(value, (FunctionType, type)):
            return False
        in_rules = value.__module__.startswith("adcompiler_rules.") and inspect.isfunction(value)
        is_listed = value is GuardError or value.__module__ in self._helper_modules
        return is_listed or (in_rules and value.__qualname__.isidentifier())

    def _introduce(self, value: Any, wish: str | None) -> str:
        plain = inspect.getattr_static(value, "__wrapped__", value)
        if self.is_helper(plain):
            return self._copy(plain)
        if (home := home_of(value)) is None:
            return self.bind(value, wish)
        module, path = home[0], _USUAL_NAMES.get(home, home[1])
        if module.partition(".")[0] == "numpy":
            module = "np" + module.removeprefix("numpy")
        elif module != "builtins":
            self._imports.add(module)
        dotted = ".".join(path if module == "builtins" else (module, *path))
        self.names.add(dotted.partition(".")[0])
        return dotted

    def bind(self, value: Any, wish: str | None) -> str:
        """A global name for an object that the text cannot import."""
        wish = wish or (getattr(value, "__name__", None) if callable(value) else None)
        found = self.fresh(wish if isinstance(wish, str) else type(value).__name__.lower())
        self.bound[found] = value
        return found

    def _copy(self, helper: FunctionType | type) -> str:
        """Bring a helper's text into the module, after whatever it refers to."""
        definition, names = pickle.loads(_pickled_definition(helper))
        definition.name = self.declare(helper, helper.__name__)  # It may refer to itself.
        known = vars(sys.modules[helper.__module__])
        for node in names:
            node.id = ast.unparse(self.value(known[node.id]))
        self.definitions.append(definition)
        return str(definition.name)


class Unannotated(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and syntax.assign(node.target, node.value)


@cache
def _pickled_definition(helper: FunctionType | type) -> bytes:
    """Its tree, and the nodes in that which name globals. Unpickling is the quickest deep copy."""
    (definition,) = Unannotated().visit(ast.parse(inspect.getsource(helper))).body
    if helper.__module__.startswith("adcompiler_rules."):
        definition.decorator_list = []  # They only register rules.
    nodes = list(ast.walk(definition))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    known = vars(sys.modules[helper.__module__]).keys() - local
    return pickle.dumps((definition, [node for node in names if node.id in known]))


def home_of(value: Any) -> tuple[str, tuple[str, ...]] | None:
    """The public library module that exports ``value``, and the attributes that lead to it."""
    if isinstance(value, ModuleType):
        is_library = value.__name__.partition(".")[0] in IMPORTABLE
        return (value.__name__, ()) if is_library else None
    if not callable(value) or defines(value, "__getattr__"):  # That hook must not be run.
        return None
    if isinstance(owner := getattr(value, "__self__", None), np.ufunc):
        home = home_of(owner)
        return home and (home[0], (*home[1], value.__name__))
    label = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not isinstance(label, str):
        return None
    recorded = getattr(getattr(value, "__objclass__", value), "__module__", None)
    parts = recorded.lstrip("_").split(".") if isinstance(recorded, str) else [""]
    parents = (
        [".".join(parts[: n + 1]) for n in range(len(parts))] if parts[0] in IMPORTABLE else []
    )
    for module in *parents, *_USUAL_HOMES:
        found: Any = sys.modules.get(module)
        for step in label.split("."):
            found = getattr(found, "__dict__", {}).get(step)
        if found is value:
            return module, tuple(label.split("."))
    return None

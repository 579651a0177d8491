"""The ``"cupy"`` target: the NumPy target's code, respelled where CuPy behaves otherwise.

A scalar of NumPy's flavour is here a device array of rank 0. Such an array can be written, so the
code never updates one in place, and copies an element out of the array that holds it.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from adcompiler.analysis.aliases import is_loose
from adcompiler.errors import CompileError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function, Op, Operand, producer
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import Array, Scalar, dtype_of, has_kind
from adcompiler.targets import numpy_target
from adcompiler.targets.python import syntax
from adcompiler.targets.python.expressions import Expressions
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.statements import Statements
from adcompiler.targets.python.writer import Style, Writer

# The calls that CuPy takes with NumPy's arguments, and the elementwise functions that it lacks.
CALLS = frozenset(
    f"np.{name}"
    for name in """
    all any arange argmax argmin argsort array concatenate count_nonzero cumprod cumsum diagonal eye
    fft.fft fft.fftshift fft.ifft fft.ifftshift fft.irfft fft.rfft identity imag isclose
    linalg.det linalg.inv linalg.slogdet linalg.solve linalg.svd
    max min real searchsorted sum tri tril triu
    """.split()
)
_NO_KEYWORDS = {"device", "hermitian", "like", "sorter", "stable"}
_NO_SPECIAL = "dawsn erfi eval_gegenbauer eval_legendre iv jv kv wofz yv"
MISSING = frozenset(
    ["np.clongdouble", "np.longdouble", "np.spacing"]
    + [f"scipy.special.{name}" for name in _NO_SPECIAL.split()]
)
_RENAMED = {"np": "cp", "scipy": "cupyx.scipy"}


def writer(helper_modules: Iterable[ModuleType] = ()) -> Writer:
    namespace = Namespace(helper_modules)
    namespace.names |= {"cp", "cupyx", "scipy"}
    return _DeviceWriter(namespace)


def define(writer: Writer, functions: Sequence[Function], style: Style) -> list[str]:
    style = replace(style, silenced=False, expressions=_Expressions, statements=_Statements)
    return numpy_target.define(writer, functions, style)


def _refusal(op: Op, what: str) -> CompileError:
    return CompileError(f"{what} has no form on the CuPy target", "use another target", op.origin)


def _is_on_device(operand: Operand) -> bool:
    is_number = isinstance(operand.type, Scalar) and not isinstance(operand, Const)
    return is_number and getattr(operand.type, "flavor", None) != "python"


class _DeviceWriter(Writer):
    def tree(self, docstring: str) -> ast.Module:
        tree = super().tree(docstring)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                root, dot, rest = node.id.partition(".")
                node.id = _RENAMED.get(root, root) + dot + rest
            elif isinstance(node, ast.alias) and node.name == "numpy":
                node.name, node.asname = "cupy", "cp"
            elif isinstance(node, ast.alias) and node.name.startswith("scipy."):
                node.name = f"cupyx.{node.name}"
        return tree


class _Expressions(Expressions):
    def result_of(self, op: Op) -> ast.expr:
        if isinstance(op, ops.GetRow):
            self.folded.append(op)
            return syntax.subscript(self.of(op.args[0]), self.list_index(op.args[1]))
        if isinstance(op, ops.Widen):
            self.folded.append(op)
            return self._uploaded(self.of(op.args[0]), dtype_of(op.result.type))
        result = super().result_of(op)
        return syntax.method(result, "copy") if isinstance(op, ops.Load) else result

    def list_index(self, index: Operand) -> ast.expr:
        """A device array has no ``__index__``."""
        return self.namespace.call(int, self.of(index)) if _is_on_device(index) else self.of(index)

    def _uploaded(self, value: ast.expr, dtype: np.dtype[Any]) -> ast.expr:
        return self.namespace.call(np.asarray, value, self.namespace.dtype(dtype))

    def map(self, op: ops.Map) -> ast.expr:
        if (name := ast.unparse(self.namespace.value(op.function))) in MISSING:
            raise _refusal(op, name)
        if isinstance(op.function, type) and issubclass(op.function, np.generic):
            return self._uploaded(self.of(op.args[0]), dtype_of(op.result.type))
        if op.function is np.where:  # CuPy reads the dtype of the condition.
            condition, *choices = self.all(op.args)
            if not isinstance(op.args[0].type, Array):
                condition = self.namespace.call(np.asarray, condition)
            return self.namespace.call(np.where, condition, *choices)
        return super().map(op)

    def call(self, op: ops.Call) -> ast.expr:
        if isinstance(op, ops.Assemble) and not all(isinstance(x, Const) for x in op.args):
            return self._stacked(op.positional[0], iter(op.args), dtype_of(op.result.type))
        is_method = isinstance(op, (ops.Reduce, ops.Contract))
        if not is_method and str(getattr(op.function, "__module__", "")).startswith(
            ("numpy", "scipy")
        ):
            name = ast.unparse(self.namespace.value(op.function))
            is_known = name in CALLS and _NO_KEYWORDS.isdisjoint(op.keywords)
            if not (is_known or isinstance(op.function, type)):
                raise _refusal(op, name)
        return super().call(op)

    def _stacked(
        self, nesting: Template, items: Iterator[Operand], dtype: np.dtype[Any]
    ) -> ast.expr:
        """``cupy.array`` does not take a list that mixes host and device values."""
        if nesting is HOLE:
            return self._uploaded(self.of(next(items)), dtype)
        parts = [self._stacked(part, items, dtype) for part in nesting]
        return self.namespace.call(np.stack, ast.List(parts, ast.Load()))

    def broadcast(self, op: ops.Broadcast) -> ast.expr:
        value, shape = self.all(op.args)
        if not isinstance(op.args[0].type, Array):
            value = self._uploaded(value, dtype_of(op.result.type))
        return self.namespace.call(np.broadcast_to, value, shape)


class _Statements(Statements):
    expressions: _Expressions

    def noted(self, statement: ast.stmt, root: Op | None = None) -> ast.stmt:
        super().noted(statement, root)
        if statement in self.notes:
            self.notes[statement] = replace(self.notes[statement], rebinds=False)
        return statement

    def _simple(self, op: Op) -> ast.stmt:
        if isinstance(op, ops.SetRow):
            rows, *row = self.expressions.all([op.args[0], *op.args[2:]])
            place = syntax.subscript(rows, self.expressions.list_index(op.args[1]))
            return syntax.assign(place, syntax.row(row))
        return super()._simple(op)

    def _store(self, op: ops.Store) -> ast.stmt:
        if ops.may_repeat(op.key):  # Where an index repeats, CuPy leaves the winner undefined.
            raise _refusal(op, "a store through an array of indices")
        made = producer(op.value)
        is_new = isinstance(made, (ops.Map, ops.Call, ops.Copy, ops.Gather)) and not is_loose(made)
        if is_new or not isinstance(op.value.type, Array):
            return super()._store(op)
        # CuPy does not guard a store against a value that overlaps its target.
        value = syntax.method(self.expressions.of(op.value), "copy")
        return syntax.assign(self.expressions.keyed(op), value)

    def _accumulate(self, op: ops.Accumulate) -> ast.stmt:
        if not ops.may_repeat(op.key):
            return super()._accumulate(op)
        if has_kind(op.args[0].type, "bc"):
            raise _refusal(op, f"a scatter into an array of {dtype_of(op.args[0].type)}")
        place, value = self.expressions.keyed(op), self.expressions.of(op.value)
        if op.subtract:  # CuPy's subtract.at takes no floats.
            value = self.expressions.apply(operator.neg, [value])
        if any(isinstance(item, ops.Slice) for item in op.key):
            place.slice = syntax.subscript(syntax.attribute(syntax.name("np"), "s_"), place.slice)
        return ast.Expr(self.namespace.call(np.add.at, place.value, place.slice, value))

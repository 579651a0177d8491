"""Give the source of a Numba function the meaning that Numba compiles it to.

Each operator and call is rewritten to go through ``perform``, so that ``seed * k`` becomes
``perform("python", False, operator.mul, seed, k)``. That picks a Python function by the types of
the operands, as Numba picks a machine operation: in typed code once, and otherwise on each call.
The functions themselves are in ``rules/numba_arithmetic.py``.
"""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gast
import numpy as np

from adcompiler.compiling import compiling
from adcompiler.errors import CompileError, UntypableError
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.expressions import BINARY
from adcompiler.frontend.functions import CodeTable
from adcompiler.frontend.rewriting import rewrite
from adcompiler.ir.nodes import Const
from adcompiler.ir.types import Array, Scalar
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.inputs import Partial, is_library
from adcompiler.specialize.core.intrinsics import find_intrinsic, intrinsic
from adcompiler.specialize.core.overrides import override_of
from adcompiler.specialize.core.values import Closure, Value, type_if_operand
from adcompiler_rules import numba_arithmetic
from adcompiler_rules.callbacks import wrapper_of
from adcompiler_rules.numba_arithmetic import Kind, implementation
from adcompiler_rules.registry import lookup

Function = Callable[..., Any]

_UNARY: dict[type, Function] = {ast.USub: operator.neg, ast.Invert: operator.invert}
_COMPARISONS: dict[type, Function] = {ast.Lt: operator.lt, ast.LtE: operator.le}
_COMPARISONS |= {ast.Gt: operator.gt, ast.GtE: operator.ge}
_COMPARISONS |= {ast.Eq: operator.eq, ast.NotEq: operator.ne}
# The low bits of their results depend only on the low bits of their operands.
_MODULAR = ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor

_twins: CodeTable[dict[str, CodeType]] = CodeTable()  # by error model
_is_twin: CodeTable[bool] = CodeTable()


def _rules() -> ModuleType:
    """They import Numba, and so are loaded only once a function of Numba's has been seen."""
    return sys.modules["adcompiler_rules.numba"]


class _Translator(ast.NodeTransformer):
    def __init__(self, function: FunctionType, error_model: str) -> None:
        self.error_model, self.operands = error_model, set[ast.AST]()
        self.carrying: set[ast.AST] = set()  # assignments whose variable a loop carries
        code, cells = function.__code__, function.__closure__ or ()
        self.local = {x for part in nested_code(code) for x in part.co_varnames + part.co_cellvars}
        self.outside = dict(function.__globals__)
        self.outside.update(zip(code.co_freevars, (x.cell_contents for x in cells), strict=True))

    def performed(self, node: ast.AST, function: Function | ast.expr, *args: ast.expr) -> ast.Call:
        settings = perform, self.error_model, node in self.operands, function
        callee, *rest = (x if isinstance(x, ast.expr) else _constant(x) for x in settings)
        return ast.copy_location(ast.Call(callee, [*rest, *args], []), node)

    def operation(self, node: ast.AST, function: Function | ast.expr, *args: ast.expr) -> ast.Call:
        self.operands.update(args)
        return self.performed(node, function, *map(self.visit, args))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self.operation(node, _binary(node.op)[0], node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if type(node.op) not in _UNARY or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return self.operation(node, _UNARY[type(node.op)], node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 or type(node.ops[0]) not in _COMPARISONS:
            return self.generic_visit(node)
        return self.operation(node, _COMPARISONS[type(node.ops[0])], node.left, *node.comparators)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and not self.is_module(node.func.value):
            return self.generic_visit(node)
        is_fused = isinstance(self.value_of(node.func), np.ufunc)
        build = self.operation if is_fused else self.plain_call
        call = build(node, self.visit(node.func), *node.args)
        call.keywords = list(map(self.visit, node.keywords))
        return call

    def plain_call(self, node: ast.AST, function: ast.expr, *args: ast.expr) -> ast.Call:
        return self.performed(node, function, *map(self.visit, args))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        node.slice = self.index(node.slice)
        return node

    def index(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Tuple):
            node.elts = list(map(self.index, node.elts))
        is_fixed = isinstance(node, (ast.Tuple, ast.Slice, ast.Constant, ast.Starred))
        return node if is_fixed else self.performed(node, numba_arithmetic.index, node)

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        """A loop carries a variable if its first assignment there reads it."""
        firsts: dict[str, ast.Assign | ast.AugAssign] = {}
        steps = [x for x in ast.walk(node) if isinstance(x, (ast.Assign, ast.AugAssign))]
        for step in sorted(steps, key=lambda x: (x.lineno, x.col_offset)):
            target = step.target if isinstance(step, ast.AugAssign) else step.targets[0]
            if isinstance(target, ast.Name) and firsts.setdefault(target.id, step) is step:
                names = (x.id for x in ast.walk(step.value) if isinstance(x, ast.Name))
                if isinstance(step, ast.AugAssign) or target.id in names:
                    self.carrying.add(step)
        return self.generic_visit(node)

    visit_While = visit_For  # noqa: N815

    def assigned(self, node: ast.stmt, target: ast.Name, value: ast.expr) -> ast.expr:
        if node not in self.carrying:
            return value
        earlier = ast.Name(target.id, ast.Load())
        return self.performed(value, numba_arithmetic.carried, value, earlier)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Name):
            node.value = self.assigned(node, target, node.value)
        elif len(node.targets) == 1:
            node.value = self.stored(node.value, target)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if isinstance(target := node.target, ast.Name):
            old = ast.copy_location(ast.Name(target.id, ast.Load()), target)
            new = self.performed(node, _binary(node.op)[1], old, self.visit(node.value))
            return ast.copy_location(ast.Assign([target], self.assigned(node, target, new)), node)
        self.generic_visit(node)
        if isinstance(node.op, _MODULAR):
            node.value = self.stored(node.value, target)
        return node

    def stored(self, value: ast.expr, target: ast.expr) -> ast.expr:
        array = target
        while isinstance(array, ast.Subscript):
            array = array.value
        if array is target or not isinstance(array, ast.Name):
            return value
        return self.performed(value, numba_arithmetic.stored, value, ast.Name(array.id, ast.Load()))

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        """A global takes its type when Numba compiles, and here too."""
        value = self.value_of(node)
        if type(value) is int and value >= 2**63:
            return ast.copy_location(ast.Call(_constant(np.uint64), [node], []), node)
        if (dtype := _rules().dtype_of(value)) is not None:
            # The name stays in the text, so that the function keeps its free variables.
            return ast.copy_location(ast.IfExp(_constant(True), _constant(dtype.type), node), node)
        return self.generic_visit(node)

    visit_Attribute = visit_Name  # noqa: N815

    def value_of(self, node: ast.expr) -> Any:
        """What a global, or an attribute of a module, holds now."""
        if isinstance(node, ast.Attribute) and self.is_module(node.value):
            return getattr(self.value_of(node.value), node.attr, None)
        is_outside = isinstance(node, ast.Name) and node.id not in self.local
        return self.outside.get(node.id) if is_outside else None  # type: ignore[attr-defined]

    def is_module(self, node: ast.expr) -> bool:
        return isinstance(self.value_of(node), ModuleType)


def _constant(value: Any) -> ast.expr:
    return ast.Constant(value)


def _binary(symbol: ast.operator) -> tuple[Function, Function]:
    return BINARY[getattr(gast, type(symbol).__name__)]


def _twin_of(function: FunctionType, error_model: str) -> CodeType:
    code = function.__code__
    if _is_twin.get(code):
        return code
    if (twins := _twins.get(code)) is None:
        twins = _twins[code] = {}
    if error_model not in twins:
        with compiling(function.__qualname__):
            twin = rewrite(code, function.__globals__, _Translator(function, error_model))
        for part in nested_code(twin):
            _is_twin[part] = True
        twins[error_model] = twin
    return twins[error_model]


def _is_users(function: Any) -> bool:
    if type(function) is not FunctionType or is_library(function.__globals__):
        return False
    return lookup(function) is None and find_intrinsic(function) is None


# By the types of values


def perform(error_model: str, is_operand: bool, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return chosen(error_model, is_operand, function, args, kwargs)(*args, **kwargs)


def chosen(error_model: str, is_operand: bool, function: Any, args: Any, kwargs: Any) -> Any:
    """What ``perform`` calls."""
    kinds = [None] if kwargs else [*map(Kind.of, args)]
    if override_of(function) is not None:
        return function
    if (wrapper := wrapper_of(function)) and wrapper.definition is _rules().call_compiled:
        parts = wrapper.function_of(function), wrapper.settings(function)
        return partial(_rules().call_within, perform, error_model, *parts)
    if not _is_users(function):
        return implementation(function, kinds, error_model, is_operand)
    source = _rules().source_for(function, kinds)
    surroundings = source.__globals__, None, source.__defaults__, source.__closure__
    twin = FunctionType(_twin_of(source, error_model), *surroundings)
    twin.__kwdefaults__ = source.__kwdefaults__
    return twin


# By static types


def _kind_of(value: Value) -> Kind | None:
    """A number that has several types takes one that holds them all, as it does in Numba."""
    if isinstance(value, Const):
        return Kind.of(value.value)
    type_ = type_if_operand(value)
    if isinstance(type_, Array):
        return Kind(type_.dtype, type_.rank)
    if not isinstance(type_, Scalar):
        return None
    return Kind(np.result_type(*(member.dtype for member in type_.members)), None)


@intrinsic(perform, numba_arithmetic.perform)
def _perform(
    context: Context,
    model: Value,
    is_operand: Value,
    function: Value,
    /,
    *args: Value,
    **kwargs: Value,
) -> Value:
    kinds, error_model = [None] if kwargs else [*map(_kind_of, args)], context.static(model)
    if function == Const(numba_arithmetic.argument) and not context.is_just_in_time:
        function = Const(numba_arithmetic.signed_argument)
    if isinstance(function, Const) and override_of(function.value) is None:
        function = Const(
            implementation(function.value, kinds, error_model, context.static(is_operand))
        )
    elif isinstance(function, Partial) and function.parts[0] == Const(_rules().call_compiled):
        args = Const(perform), model, *context.items(function.parts[1]), *args
        function = Const(_rules().call_within)
    elif isinstance(function, Closure) and _is_users(own := function.tag.function):
        if (source := _rules().source_for(own, kinds)) is not own:
            function = context.inputs.closure(Source.of(source))
        try:
            twin = _twin_of(source, error_model)
        except CompileError as error:
            raise UntypableError(error.cause) from None
        function = replace(function, tag=replace(function.tag, code=twin, function=None))
    origin = context.builder.origin
    context.builder.origin = origin and replace(origin, is_jitted=True)
    try:
        return context.call(function, args, kwargs)
    finally:
        context.builder.origin = origin

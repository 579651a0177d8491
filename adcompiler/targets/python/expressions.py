"""The cheapest clear spelling of each operation that yields a value."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import array_type, columns_of
from adcompiler.ir.nodes import FALSE, NONE, ONE, TRUE, ZERO, Const, Op, Operand, Undef, Var
from adcompiler.ir.types import (
    BOOL,
    FLOAT,
    Array,
    List,
    Scalar,
    Shape,
    Type,
    dtype_of,
    has_axes,
    has_kind,
    is_unranked,
    rank_of,
)
from adcompiler.targets.python import helpers, syntax
from adcompiler.targets.python.implied import needless_keywords, without_needless_casts
from adcompiler.targets.python.iteration import Unpack, Zip
from adcompiler.targets.python.namespace import Namespace
from adcompiler.targets.python.products import Product
from adcompiler.targets.python.spellings import closed_form, is_method_call, takes_its_fields
from adcompiler.targets.python.syntax import attribute, method, subscript
from adcompiler_rules import primitives

BINARY: dict[Any, type[ast.operator]] = {
    **{operator.add: ast.Add, operator.sub: ast.Sub, operator.mul: ast.Mult},
    **{operator.truediv: ast.Div, operator.floordiv: ast.FloorDiv, operator.mod: ast.Mod},
    **{operator.pow: ast.Pow, operator.lshift: ast.LShift, operator.rshift: ast.RShift},
    **{operator.and_: ast.BitAnd, operator.or_: ast.BitOr, operator.xor: ast.BitXor},
}
_COMPARISONS: dict[Any, type[ast.cmpop]] = {
    **{operator.lt: ast.Lt, operator.le: ast.LtE, operator.gt: ast.Gt, operator.ge: ast.GtE},
    **{operator.eq: ast.Eq, operator.ne: ast.NotEq},
    **{operator.is_: ast.Is, operator.is_not: ast.IsNot},
}
_UNARY: dict[Any, type[ast.unaryop]] = {
    **{operator.neg: ast.USub, operator.pos: ast.UAdd},
    **{operator.invert: ast.Invert, operator.not_: ast.Not},
}
_UFUNC_OPERATORS: dict[Any, Any] = {
    **{np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul},
    **{np.divide: operator.truediv, np.negative: operator.neg},
}
_OPPOSITE_SIGN: dict[Any, Any] = {operator.add: operator.sub, operator.sub: operator.add}
_SYNTAX: dict[Any, Any] = {operator.abs: abs, operator.truth: bool}
_PARTS = np.real, np.imag
_REDUCTIONS = np.sum, np.max, np.min, np.any, np.all
_NEVER_RAISE = {"isnan", "isinf", "isfinite", "copysign", "fabs", "atan", "atan2", "tanh", "erf"}


def operator_of(op: ops.Map) -> Any:
    """The function of ``op``, as an operator wherever that means the same."""
    if any(isinstance(arg.type, Array) for arg in op.args):
        return _UFUNC_OPERATORS.get(op.function, op.function)
    return op.function


def _may_be_python(operand: Operand) -> bool:
    return isinstance(operand.type, Scalar) and operand.type.flavor != "numpy"


class Expressions:
    """Variables appear under placeholder names, which ``variables`` resolves."""

    def __init__(self, namespace: Namespace, inlined: set[Var]) -> None:
        self.namespace, self.inlined = namespace, inlined
        self.variables: dict[str, Var] = {}
        self.folded: list[Op] = []  # the operations printed since the last statement
        self.local_functions: dict[object, str] = {}  # those that a variable stands for just now
        self._placeholders: dict[Var, str] = {}

    def variable(self, var: Var) -> ast.Name:
        placeholder = self._placeholders.setdefault(var, f"%{len(self._placeholders)}")
        self.variables.setdefault(placeholder, var)
        return syntax.name(placeholder)

    def use_variables_for(self, products: Sequence[Product]) -> list[str]:
        """From now on print just these products as calls of variables, whose names are returned."""
        self.local_functions = {x.guarded: self.namespace.local(x.variable) for x in products}
        return list(self.local_functions.values())

    def identify(self, var: Var, original: Var) -> None:
        """Make ``var`` one variable with ``original``."""
        self._placeholders[var] = self.variable(original).id

    def folded_op(self, operand: Operand) -> Op | None:
        return operand.op if isinstance(operand, Var) and operand in self.inlined else None

    def of(self, operand: Operand) -> ast.expr:
        if isinstance(operand, Const):
            local = [name for x, name in self.local_functions.items() if x is operand.value]
            if local:
                return syntax.name(local[0])
            return closed_form(operand.value) or self.namespace.value(operand.value)
        if isinstance(operand, Undef):
            return self._undefined(operand.type)
        op = self.folded_op(operand)
        return self.variable(operand) if op is None else self.result_of(op)

    def all(self, operands: Sequence[Operand]) -> list[ast.expr]:
        return [self.of(operand) for operand in operands]

    def result_of(self, op: Op) -> ast.expr:
        self.folded.append(op)
        match op:
            case ops.Map():
                return self.map(op)
            case ops.Call():
                return self.call(op)
            case ops.If():
                return self._choice(op)
            case ops.Keyed():
                return self.keyed(op)
            case ops.Copy():
                return self.copy(op)
            case ops.Allocate():
                return self.allocate(op)
            case ops.Broadcast():
                return self.broadcast(op)
            case ops.Extent():
                return self.extent(op)
            case ops.Ravel():
                return method(self.of(op.args[0]), "ravel")
            case ops.Reshape():
                return method(self.of(op.args[0]), "reshape", self.shape(op.args[1]))
        return self._plain(op, self.all(op.args))

    def _plain(self, op: Op, args: list[ast.expr]) -> ast.expr:
        match op:
            case ops.Bind() | Unpack():
                return args[0]
            case Zip():
                return self.namespace.call(zip, *args)
            case ops.Widen():
                return self.namespace.call(dtype_of(op.result.type).type, *args)
            case ops.ShapeOf():
                return attribute(args[0], "shape")
            case ops.MakeShape():
                return syntax.tuple_of(args)
            case ops.SumTo():
                return self.namespace.call(primitives.unbroadcast, *args)
            case ops.Transpose() if list(op.axes) == sorted(op.axes, reverse=True):
                return attribute(args[0], "T")
            case ops.Transpose():
                return method(args[0], "transpose", *map(self.namespace.value, op.axes))
            case ops.NewList():
                width = max(len(columns_of(op.result)), 1)
                rows = [syntax.row(args[at : at + width]) for at in range(0, len(args), width)]
                return ast.List(rows, ast.Load())
            case ops.CopyList():
                return method(args[0], "copy")
            case ops.Length():
                return self.namespace.call(len, *args)
            case ops.GetRow():
                return subscript(*args)
            case ops.Pop():
                return method(args[0], "pop")
            case ops.Fetch(attribute=True):
                return self._attribute(args[0], self.namespace.value(op.step))
            case ops.Fetch():
                return subscript(args[0], self.namespace.value(op.step))
            case ops.Pack():
                return self.namespace.filled(op.template, iter(args))
        raise TypeError(f"no target prints {type(op).__name__}")

    def _undefined(self, type_: Type) -> ast.expr:
        if is_unranked(type_):
            type_ = Array(type_.dtype, 1) if isinstance(type_, Array) else Shape(1)
        if isinstance(type_, Scalar):
            zero = type_.dtype.type(0)
            return self.namespace.value(zero.item() if type_.flavor == "python" else zero)
        if isinstance(type_, Array):
            shape = self.namespace.value((0,) * type_.rank)
            return self.namespace.call(np.zeros, shape, *self._dtype(type_.dtype))
        if isinstance(type_, List):
            return ast.List([], ast.Load())
        return self.namespace.value((0,) * type_.rank if isinstance(type_, Shape) else None)

    def _dtype(self, dtype: np.dtype[Any]) -> list[ast.expr]:
        return [] if dtype == np.float64 else [self.namespace.dtype(dtype)]

    # Computation

    def map(self, op: ops.Map) -> ast.expr:
        function, args = operator_of(op), self.all(without_needless_casts(op))
        if function in self.local_functions:
            return syntax.call(syntax.name(self.local_functions[function]), *args)
        if function is operator.mul and (matrix := self._whole_size(op, args)):
            return attribute(matrix, "size")
        if function is primitives.select:
            return ast.IfExp(*args)
        if function in _PARTS and type(self) is Expressions:
            return attribute(args[0], function.__name__)
        if function is np.conjugate and op.derivative and type(self) is Expressions:
            if isinstance(op.args[0].type, Scalar) and op.args[0].type.flavor == "numpy":
                return method(args[0], "conjugate")
        if op.derivative and (quiet := self._never_raising(op, args)):
            return quiet
        if function in _OPPOSITE_SIGN and (size := self.unsigned(op, args[1])):
            return self.apply(_OPPOSITE_SIGN[function], [args[0], size])
        return self.apply(function, args)

    def _whole_size(self, product: ops.Map, factors: list[ast.expr]) -> ast.expr | None:
        """The matrix ``a`` of ``len(a) * a.shape[1]``."""
        match factors, self.folded_op(product.args[1]):
            case [
                ast.Call(ast.Name("len"), [ast.Name() as matrix]),
                ast.Subscript(ast.Attribute(ast.Name(other), "shape")),
            ], ops.Extent(axis=1, args=[shape]) if shape.type == Shape(2) and other == matrix.id:
                return matrix
        return None

    def unsigned(self, op: Op, term: ast.expr) -> ast.expr | None:
        """``2 * x`` if a derivative adds the float ``-2 * x``, so that it can be subtracted."""
        is_float = op.derivative and has_kind(op.args[-1].type, "f")
        if is_float and isinstance(term, ast.UnaryOp) and isinstance(term.op, ast.USub):
            return term.operand
        return syntax.without_minus(term) if is_float else None

    def _choice(self, op: ops.If) -> ast.expr:
        condition, (first,), (second,) = op.args[0], *(arm.results for arm in op.blocks)
        test, then, otherwise = self.all([condition, first, second])
        if first is condition or (first == TRUE and condition.type == BOOL):
            return syntax.joined(ast.Or(), test, otherwise)
        if second is condition or (second == FALSE and condition.type == BOOL):
            return syntax.joined(ast.And(), test, then)
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return ast.IfExp(test.operand, otherwise, then)
        if second == TRUE or first == FALSE:
            word, rest = (ast.Or(), then) if second == TRUE else (ast.And(), otherwise)
            return syntax.joined(word, syntax.negated(test), rest)
        return ast.IfExp(test, then, otherwise)

    def apply(self, function: Callable[..., Any], args: list[ast.expr]) -> ast.expr:
        if function in BINARY and len(args) == 2:
            return ast.BinOp(args[0], BINARY[function](), args[1])
        if function in _COMPARISONS and len(args) == 2:
            return ast.Compare(args[0], [_COMPARISONS[function]()], args[1:])
        if function in (min, max) and isinstance(inner := args[0], ast.Call) and len(args) == 2:
            if isinstance(inner.func, ast.Name) and inner.func.id == function.__name__:
                args = (
                    [*inner.args, args[1]] if len(inner.args) > 1 and not inner.keywords else args
                )
        if function is operator.contains:
            return ast.Compare(args[1], [ast.In()], args[:1])
        if function in _UNARY and len(args) == 1:
            return ast.UnaryOp(_UNARY[function](), args[0])
        return self.namespace.call(_SYNTAX.get(function, function), *args)

    def _never_raising(self, op: ops.Map, args: list[ast.expr]) -> ast.expr | None:
        """An IEEE form of arithmetic that raises on Python's numbers, if ``op`` is such."""
        function, last = op.function, op.args[-1]
        if not has_kind(op.result.type, "fc"):
            return None
        if getattr(function, "__module__", None) == "math":
            if function.__name__ in _NEVER_RAISE:
                return None
            twin = getattr(np, function.__name__, None)
            if isinstance(twin, np.ufunc) and twin.nin == len(args) and twin is not np.remainder:
                return self.namespace.call(float, self.namespace.call(twin, *args))
        elif not all(map(_may_be_python, op.args)):
            return None
        elif function is operator.pow:
            return self.namespace.call(helpers.power, *args)
        elif isinstance(last, Const) and last.value != 0:
            return None
        elif function is operator.truediv:
            return self.namespace.call(helpers.divide, *args)
        elif function not in (operator.floordiv, operator.mod):
            return None
        return self.namespace.call(helpers.or_nan, self.namespace.value(function), *args)

    def call(self, op: ops.Call) -> ast.expr:
        if isinstance(op, ops.Contract) and op.function in self.local_functions:
            return syntax.call(syntax.name(self.local_functions[op.function]), *self.all(op.args))
        if isinstance(op, ops.Contract) and op.function is np.matmul:
            return ast.BinOp(self.of(op.args[0]), ast.MatMult(), self.of(op.args[1]))
        if isinstance(op, ops.Reduce):
            return self._reduce(op)
        if op.function in _REDUCTIONS and is_unranked(op.args[0].type):
            given = {key: self.namespace.value(x) for key, x in op.keywords.items() if x}
            return method(self.of(op.args[0]), op.function.__name__, **given)
        function, operands = op.function, iter(self.all(op.args))
        args = [self.namespace.filled(item, operands) for item in op.positional]
        named = {key: self.namespace.filled(item, operands) for key, item in op.keywords.items()}
        if isinstance(dtype := op.keywords.get("dtype"), np.dtype) and dtype.kind in "biufc":
            named["dtype"] = self.namespace.dtype(dtype) if dtype.isnative else named["dtype"]
        for key in needless_keywords(op):
            named.pop(key, None)
        if function is getattr and len(args) == 2:
            return self._attribute(*args)
        if function is operator.getitem:
            return subscript(*args)
        if function is primitives.instance and takes_its_fields(*op.positional):
            callee, fields = args
            assert isinstance(fields, ast.Dict)
            args, named = [], dict(zip(op.positional[1], fields.values, strict=True))
        elif function is operator.call:
            callee, *args = args
        elif is_method_call(op):
            callee, args = attribute(args[0], function.__name__), args[1:]
        elif type(function).__name__ == "builtin_function_or_method" and not named:
            return self.apply(function, args)
        else:
            callee = self.namespace.value(function)
        keywords = [
            ast.keyword(key, value)
            if syntax.is_identifier(key)
            else ast.keyword(None, ast.Dict([ast.Constant(key)], [value]))
            for key, value in named.items()
        ]
        return ast.Call(callee, args, keywords)

    def _attribute(self, owner: ast.expr, step: ast.expr) -> ast.expr:
        if isinstance(step, ast.Constant) and syntax.is_identifier(step.value):
            return attribute(owner, str(step.value))
        return self.namespace.call(getattr, owner, step)

    def _reduce(self, op: ops.Reduce) -> ast.expr:
        named: dict[str, Any] = {}
        if len(op.axes) < rank_of(op.args[0].type):
            named["axis"] = op.axes[0] if len(op.axes) == 1 else op.axes
        if op.keepdims:
            named["keepdims"] = True
        keywords = {key: self.namespace.value(value) for key, value in named.items()}
        return method(self.of(op.args[0]), op.function.__name__, **keywords)

    # Memory

    def keyed(self, op: ops.Keyed) -> ast.Subscript:
        array, key = self.of(op.args[0]), list(op.key)
        while len(key) > 1 and key[-1] == ops.Slice() and {None, ops.ELLIPSIS}.isdisjoint(key):
            key.pop()
        items = [self._key_item(item) for item in key]
        is_element_view = isinstance(op, ops.Index) and not has_axes(op.result.type)
        if isinstance(op, ops.Index) and op.derivative and is_unranked(op.result.type):
            is_element_view = set(op.pattern) <= {"index"} and ops.ELLIPSIS not in key
        if is_element_view or (op.writes and not items):
            items.append(ast.Constant(...))
        return subscript(array, syntax.row(items))

    def _key_item(self, item: Operand | ops.Slice | None) -> ast.expr:
        if isinstance(item, ops.Slice):
            if item.start == ZERO and item.step == NONE:
                item = item._replace(start=NONE)
            return ast.Slice(*(None if bound == NONE else self.of(bound) for bound in item))
        if item is not None and is_unranked(item.type) and not has_kind(item.type, "b"):
            return self.namespace.call(np.asarray, self.of(item))  # So that an int copies too.
        return ast.Constant(None) if item is None else self.of(item)

    def shape(self, shape: Operand) -> ast.expr:
        """A shape as an argument of NumPy's, which takes a lone extent bare."""
        printed = self.of(shape)
        return syntax.row(printed.elts) if isinstance(printed, ast.Tuple) else printed

    def extent(self, op: ops.Extent) -> ast.expr:
        source = self.folded_op(op.args[0])
        if isinstance(source, ops.ShapeOf) and op.axis == 0:
            return self.namespace.call(len, self.of(source.args[0]))
        return subscript(self.of(op.args[0]), self.namespace.value(op.axis))

    def copy(self, op: ops.Copy) -> ast.expr:
        source, result = array_type(op.args[0]), array_type(op.result)
        spread = self.folded_op(op.args[0])
        if isinstance(spread, ops.Broadcast) and spread.args[0].type == Scalar(result.dtype):
            if result.contiguous and type(self) is Expressions:
                self.folded.append(spread)
                return self.namespace.call(
                    np.full, self.shape(spread.args[1]), self.of(spread.args[0])
                )
        array = self.of(op.args[0])
        if is_unranked(source):  # A scalar's own copy would be a scalar, which cannot be written.
            cast = [] if source.dtype == result.dtype else [self.namespace.dtype(result.dtype)]
            return self.namespace.call(np.array, array, *cast)
        if source.dtype == result.dtype:
            return method(array, "copy", *([] if result.contiguous else [ast.Constant("K")]))
        order = [ast.Constant("C")] if op.order == "C" and not source.contiguous else []
        return method(array, "astype", self.namespace.dtype(result.dtype), *order)

    def allocate(self, op: ops.Allocate) -> ast.expr:
        (model, fill), result = op.args, array_type(op.result)
        plain = {NONE: "empty", ZERO: "zeros", Const(0.0): "zeros", ONE: "ones", Const(1.0): "ones"}
        maker = plain.get(fill, "full") if isinstance(fill, Const) else "full"
        rest = self._dtype(result.dtype)
        if maker == "full":
            is_implied = fill.type == FLOAT and not isinstance(model.type, Array) and not rest
            rest = [self.of(fill), *([] if is_implied else [self.namespace.dtype(result.dtype)])]
        if not isinstance(model.type, Array):
            return self.namespace.call(getattr(np, maker), self.shape(model), *rest)
        if result.contiguous:  # Several times quicker than the functions that copy a layout
            return self.namespace.call(
                getattr(np, maker), attribute(self.of(model), "shape"), *rest
            )
        if maker != "full":
            rest = [] if model.type.dtype == result.dtype else [self.namespace.dtype(result.dtype)]
        return self.namespace.call(getattr(np, f"{maker}_like"), self.of(model), *rest)

    def broadcast(self, op: ops.Broadcast) -> ast.expr:
        value, shape = self.all(op.args)
        if isinstance(op.args[0].type, Array):
            source, result = op.args[0].type, op.result.type
            is_ranked = not is_unranked(source, result)
            may_fit = op.derivative and is_ranked and rank_of(source) == rank_of(result)
            return self.namespace.call(
                helpers.stretched if may_fit else np.broadcast_to, value, shape
            )
        if _may_be_python(op.args[0]):
            value = self.namespace.call(dtype_of(op.result.type).type, value)
        return self.namespace.call(
            helpers.spread if op.derivative else np.broadcast_to, value, shape
        )

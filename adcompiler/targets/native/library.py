"""Kernel forms of the library calls that are common inside loops."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, ZERO, Const, Operand, Undef, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT, Array, Scalar, dtype_of, has_kind
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.nodes import Audit, Fill, NoKernelError
from adcompiler.optimize.fusion.operations import Expander
from adcompiler.optimize.fusion.views import Numbers, View
from adcompiler.targets.native import routines
from adcompiler_rules.primitives import select

MAX_DENSE = 128  # LAPACK is much quicker than plain loops for a matrix with more rows.
_F64 = np.dtype(np.float64)
_LEFT, _RIGHT = Const("left"), Const("right")
Form = Callable[..., View]
_FORMS: dict[Any, Form] = {}
# Outside a loop these gain nothing from fusion, and are left to NumPy's own libraries.
DENSE = (np.linalg.inv, np.linalg.det, np.linalg.solve, np.linalg.cholesky)


def _form(*functions: Any) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        _FORMS.update(dict.fromkeys(functions, form))
        return form

    return register


def _bound(op: ops.Call) -> inspect.BoundArguments | None:
    """The arguments of a form, each as an operand."""

    def operand(value: Any) -> Operand:
        return value if isinstance(value, (Var, Const, Undef)) else Const(value)

    form = next((form for function, form in _FORMS.items() if function is op.function), None)
    if form is None or op.has_effect or op.returns is not HOLE:
        return None
    positional, keywords = op.arguments(op.args)
    named = {key: operand(value) for key, value in keywords.items()}
    try:
        return inspect.signature(form).bind(None, op, *map(operand, positional), **named)
    except TypeError:
        return None


def has_form(op: ops.Call) -> bool:
    return _bound(op) is not None


def expand_call(kernel: Expander, op: ops.Call) -> View:
    arguments = _bound(op)
    assert arguments is not None
    return _FORMS[op.function](kernel, *arguments.args[1:], **arguments.kwargs)


def _integer(kernel: Expander, value: Operand) -> Affine:
    if not (isinstance(value.type, Scalar) and has_kind(value.type, "iu")):
        raise NoKernelError("an argument is not an integer")
    return kernel.integer(value)


def _array(kernel: Expander, value: Operand, *ranks: int) -> View:
    if not isinstance(value.type, Array) or (ranks and value.type.rank not in ranks):
        raise NoKernelError("an argument is not an array of a rank that kernels take")
    return kernel.view_of(value)


def _table(kernel: Expander, op: ops.Call, shape: Numbers, at: Callable[..., Operand]) -> View:
    for extent in shape:
        kernel.require(extent)
    return kernel.tabulate(shape, dtype_of(op.result.type), lambda index: at(*index))


@_form(np.arange)
def _arange(kernel: Expander, op: ops.Call, a: Operand, b: Operand = NONE, /) -> View:
    start, stop = (_integer(kernel, x) for x in ((ZERO, a) if b == NONE else (a, b)))
    count = stop - start
    count = count if kernel.proves(count) else kernel.apply(max, count, Affine())
    return _table(kernel, op, [kernel.natural(count)], lambda i: kernel.number(start + i))


@_form(np.eye)
def _eye(
    kernel: Expander,
    op: ops.Call,
    rows: Operand,
    columns: Operand = NONE,
    /,
    k: Operand = ZERO,
    dtype: Operand = NONE,
) -> View:
    shape = [_integer(kernel, n) for n in (rows, rows if columns == NONE else columns)]
    offset = _integer(kernel, k)
    return _table(kernel, op, shape, lambda i, j: kernel.compare(operator.eq, j - i - offset))


@_form(np.tril, np.triu)
def _triangle(kernel: Expander, op: ops.Call, m: Operand, k: Operand = ZERO) -> View:
    matrices, offset = _array(kernel, m, *range(2, 65)), _integer(kernel, k)

    def element(*index: Affine) -> Operand:
        keeps = operator.le if op.function is np.tril else operator.ge
        inside = kernel.compare(keeps, index[-1] - index[-2] - offset)
        return kernel.element(select, matrices.dtype, inside, kernel.read(matrices, index), ZERO)

    return _table(kernel, op, matrices.shape, element)


@_form(np.diagonal)
def _diagonal(kernel: Expander, op: ops.Call, a: Operand, offset: Operand = ZERO) -> View:
    matrix = _array(kernel, a, 2)
    if offset != ZERO or kernel.aliases.is_written(a):
        raise NoKernelError("the diagonal is not the main one, or is not as good as a copy")
    rows, columns = matrix.shape
    extent = rows if kernel.same(rows, columns) else kernel.apply(min, rows, columns)
    return _table(kernel, op, [kernel.natural(extent)], lambda i: kernel.read(matrix, [i, i]))


@_form(np.searchsorted)
def _searchsorted(
    kernel: Expander,
    op: ops.Call,
    a: Operand,
    v: Operand,
    side: Operand = _LEFT,
) -> View:
    if side not in (_LEFT, _RIGHT) or not has_kind(v.type, "fi"):
        raise NoKernelError("the side or the values are unusual")
    ordered, values = _array(kernel, a, 1).realize(), kernel.view_of(v)
    counts = kernel.tabulate(values.shape, INT.dtype, lambda _: ZERO)
    flat = kernel.shape([kernel.product(values.shape)])
    out, wanted = (kernel.reshape(x.base, flat) for x in (counts, kernel.copied(values)))
    kernel.emit(Fill([out, ordered, wanted, Const(side == _RIGHT)], routines.search))
    return counts


# Dense linear algebra


def _square(kernel: Expander, a: Operand) -> View:
    matrix = _array(kernel, a, 2)
    kernel.equate(*matrix.shape)
    kernel.require(Affine(MAX_DENSE) - matrix.shape[0])
    return matrix


def _eliminated(
    kernel: Expander, matrix: View, width: Affine, right: Callable[[Affine, Affine], Operand]
) -> tuple[View, Var]:
    """The solution for ``width`` columns on the right, and the determinant."""
    n = matrix.shape[0]
    system = kernel.empty([n, n + width], _F64)
    solution = system.derive([n, width], lambda at: [at[0], at[1] + n])
    kernel.assign(system.derive([n, n], tuple), matrix)
    if width.value != 0:
        kernel.each([n, width], lambda at: kernel.write(solution, at, right(*at)))
    return solution, kernel.value(Fill([system.base], routines.eliminate), Scalar(_F64))


@_form(np.linalg.det)
def _det(kernel: Expander, op: ops.Call, a: Operand) -> View:
    _, determinant = _eliminated(kernel, _square(kernel, a), Affine(), lambda *_: ZERO)
    return View(kernel.cast(determinant, dtype_of(op.result.type)), ())


@_form(np.linalg.inv, np.linalg.solve)
def _solve(kernel: Expander, op: ops.Call, a: Operand, b: Operand = NONE) -> View:
    matrix = _square(kernel, a)
    right = matrix if b == NONE else _array(kernel, b, 1, 2)
    kernel.equate(right.shape[0], matrix.shape[0])

    def element(*index: Affine) -> Operand:
        if b == NONE:
            return kernel.compare(operator.eq, index[0] - index[1])
        return kernel.read(right, index[: len(right.shape)])

    solution, determinant = _eliminated(kernel, matrix, (*right.shape, Affine(1))[1], element)
    kernel.emit(Audit([kernel.test(operator.ne, determinant, ZERO)]))
    return _table(kernel, op, right.shape, lambda *at: kernel.read(solution, (*at, Affine())[:2]))


@_form(np.linalg.cholesky)
def _cholesky(kernel: Expander, op: ops.Call, a: Operand) -> View:
    factor = kernel.copied(_square(kernel, a), dtype_of(op.result.type))
    kernel.emit(Audit([kernel.value(Fill([factor.base], routines.factorize), BOOL)]))
    return factor


def matrix_product(kernel: Expander, op: ops.Contract) -> View:
    dtype, factors = dtype_of(op.result.type), [_array(kernel, arg, 2) for arg in op.args]
    if dtype.kind != "f":
        raise NoKernelError("a product is of integers")
    (rows, inner), (other, columns) = (factor.shape for factor in factors)
    kernel.equate(inner, other)
    args = [(x if x.dtype == dtype else kernel.copied(x, dtype)).realize() for x in factors]
    result = kernel.empty([rows, columns], dtype)
    routine = routines.matrix_product if dtype == _F64 else routines.product
    is_clean = kernel.value(Fill([result.base, *args], routine), BOOL)
    if op.function is not np.matmul:
        kernel.emit(Audit([is_clean]))  # NumPy's version decides which NaN an exact zero removes.
    return result

"""Kernel forms of the library calls that are common inside loops.

A form has the signature of its NumPy function, after the kernel and the operation, and emits loops
or a call of a native routine. It raises ``NoKernelError`` for arguments that it does not cover.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.builder import array_type
from adcompiler.ir.nodes import NONE, ONE, ZERO, Const, Function, Operand, Undef, Var
from adcompiler.ir.templates import HOLE
from adcompiler.ir.types import BOOL, INT, Array, Scalar, dtype_of, has_kind, rank_of
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.nodes import DeferredGuard, Fill, NoKernelError
from adcompiler.optimize.fusion.operations import Expander
from adcompiler.optimize.fusion.views import Numbers, View
from adcompiler.targets.native import bridge, fourier, products, routines
from adcompiler.targets.native.callbacks import Callbacks
from adcompiler.targets.native.scalars import is_complex
from adcompiler_rules.primitives import select

MAX_DENSE = 128  # LAPACK is much quicker than plain loops for a matrix with more rows.
_F64, _C128 = np.dtype(np.float64), np.dtype(np.complex128)
_LEFT, _RIGHT = Const("left"), Const("right")
Form = Callable[..., View]
_FORMS: dict[Any, Form] = {}
_DENSE = (np.linalg.inv, np.linalg.det, np.linalg.solve, np.linalg.cholesky)
_FOURIER = (np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
# Outside a loop these gain nothing from fusion, and are left to NumPy's own libraries.
ONLY_IN_LOOPS = (*_DENSE, *_FOURIER)
_TAKE_COMPLEX = (np.real, np.imag, np.eye, np.tril, np.triu, np.diagonal, *_FOURIER)


class CallingExpander(Expander):
    def __init__(self, source: Function, stretching: bool) -> None:
        super().__init__(source, stretching)
        self.callbacks = Callbacks(self)

    def address_of(self, function: Callable[..., Any], name: str) -> Var:
        """For a routine that hands its large or rare cases to this function of Python's."""
        return self.callbacks.address(function, name)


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
    """A form gives new memory, even where its function gives a view."""
    if op.function in _DENSE and rank_of(op.args[0].type) != 2:
        return False
    if op.function in _FOURIER:
        is_double = dtype_of(op.result.type) in (_F64, _C128)
        if not (is_double and rank_of(op.result.type) == 1):
            return False
    return _bound(op) is not None and (op.function in _TAKE_COMPLEX or not is_complex(op))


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
def _arange(
    kernel: Expander, op: ops.Call, a: Operand, b: Operand = NONE, c: Operand = ONE, /
) -> View:
    start, stop, step = (_integer(kernel, x) for x in ((ZERO, a, c) if b == NONE else (a, b, c)))
    if (pace := step.value or 0) <= 0:
        raise NoKernelError("the step is not a positive constant")
    count = stop - start
    count = count if kernel.proves(count) else kernel.apply(max, count, Affine())
    count = count if pace == 1 else kernel.apply(operator.floordiv, count + pace - 1, step)
    return _table(kernel, op, [kernel.natural(count)], lambda i: kernel.number(start + i * pace))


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
def _diagonal(
    kernel: Expander,
    op: ops.Call,
    a: Operand,
    offset: Operand = ZERO,
    axis1: Operand = ZERO,
    axis2: Operand = ONE,
) -> View:
    matrix = _array(kernel, a, 2)
    if offset != ZERO or (axis1, axis2) not in ((ZERO, ONE), (Const(-2), Const(-1))):
        raise NoKernelError("the diagonal is not the main one")
    rows, columns = matrix.shape
    extent = rows if kernel.same(rows, columns) else kernel.apply(min, rows, columns)
    return _table(kernel, op, [kernel.natural(extent)], lambda i: kernel.read(matrix, [i, i]))


@_form(np.real, np.imag)
def _part(kernel: Expander, op: ops.Call, val: Operand) -> View:
    numbers, dtype = kernel.view_of(val), dtype_of(op.result.type)

    def element(*index: Affine) -> Operand:
        if numbers.dtype.kind == "c":
            return kernel.element(op.function, dtype, kernel.read(numbers, index))
        return kernel.read(numbers, index) if op.function is np.real else kernel.cast(ZERO, dtype)

    return (
        _table(kernel, op, numbers.shape, element) if numbers.shape else kernel.boxed(element(), op)
    )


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
    right = _array(kernel, a if b == NONE else b, 1, 2)
    matrix = _square(kernel, a)
    kernel.equate(right.shape[0], matrix.shape[0])

    def element(*index: Affine) -> Operand:
        if b == NONE:
            return kernel.compare(operator.eq, index[0] - index[1])
        return kernel.read(right, index[: len(right.shape)])

    solution, determinant = _eliminated(kernel, matrix, (*right.shape, Affine(1))[1], element)
    kernel.emit(DeferredGuard([kernel.test(operator.ne, determinant, ZERO)]))
    return _table(kernel, op, right.shape, lambda *at: kernel.read(solution, (*at, Affine())[:2]))


@_form(np.linalg.cholesky)
def _cholesky(kernel: Expander, op: ops.Call, a: Operand) -> View:
    factor = kernel.copied(_square(kernel, a), dtype_of(op.result.type))
    kernel.emit(DeferredGuard([kernel.value(Fill([factor.base], routines.factorize), BOOL)]))
    return factor


@_form(*_FOURIER)
def _fourier(
    kernel: CallingExpander,
    op: ops.Call,
    a: Operand,
    n: Operand = NONE,
    axis: Operand = ZERO,
    norm: Operand = NONE,
) -> View:
    if not (isinstance(axis, Const) and isinstance(norm, Const)):
        raise NoKernelError("the axis or the scaling is not known")
    is_inverse = op.function in (np.fft.ifft, np.fft.irfft)
    is_real = op.function in (np.fft.rfft, np.fft.irfft)
    vector, dtype = _array(kernel, a, 1), dtype_of(op.result.type)
    length = (vector.shape[0] - 1) * 2 if is_inverse and is_real else vector.shape[0]
    length = length if n == NONE else _integer(kernel, n)
    kernel.require(length - 1)
    kernel.require(vector.shape[0] - 1)
    out, numpy = kernel.empty([length], _C128), kernel.address_of(fourier.numpy_transform, "fft")
    args = [out.base, kernel.copied(vector, _C128).base, Const(is_inverse), Const(is_real), numpy]
    kernel.emit(DeferredGuard([kernel.value(Fill(args, fourier.transform), BOOL)]))
    scale: Operand = Const(1.0)
    if norm.value == "ortho" or (norm.value == "forward") != is_inverse:
        count = kernel.cast(kernel.number(length), _F64)
        count = kernel.element(np.sqrt, _F64, count) if norm.value == "ortho" else count
        scale = kernel.element(operator.truediv, _F64, scale, count)

    def element(k: Affine) -> Operand:
        number = kernel.read(out, [k])
        number = kernel.element(np.real, _F64, number) if dtype == _F64 else number
        return number if scale == Const(1.0) else kernel.element(operator.mul, dtype, number, scale)

    if is_real and not is_inverse:
        length = kernel.natural(kernel.apply(operator.floordiv, length, Affine(2))) + 1
    return _table(kernel, op, [length], element)


def matrix_product(kernel: CallingExpander, op: ops.Contract) -> View:
    dtype, factors = dtype_of(op.result.type), [_array(kernel, arg) for arg in op.args]
    if dtype.kind not in "fc":
        raise NoKernelError("a product is of integers")
    (rows, inner), (other, columns) = (factor.shape[-2:] for factor in factors)
    kernel.equate(inner, other)
    stack = kernel.joint_shape([View(x.base, x.shape[:-2]) for x in factors])
    result = kernel.empty([*stack, rows, columns], dtype)
    if stack and len(factors[1].shape) == 2:  # One product with the rows of the whole stack.
        is_packed = array_type(op.args[0]).contiguous and factors[0].dtype == dtype
        first = factors[0].realize() if is_packed else kernel.copied(factors[0], dtype).base
        second = factors[1] if factors[1].dtype == dtype else kernel.copied(factors[1], dtype)
        height = kernel.product([*stack, rows])
        routine = products.matrix_product if dtype == _F64 else products.product
        args: list[Operand] = [
            kernel.reshape(result.base, kernel.shape([height, columns])),
            kernel.reshape(first, kernel.shape([height, inner])),
            second.realize(),
        ]
    elif stack:
        routine = products.stacked_matrix_product if dtype == _F64 else products.stacked_product
        args = [_one_stack(kernel, result), *(_packed(kernel, x, stack, dtype) for x in factors)]
    else:
        routine = products.matrix_product if dtype == _F64 else products.product
        factors = [x if x.dtype == dtype else kernel.copied(x, dtype) for x in factors]
        args = [result.base, *(factor.realize() for factor in factors)]
    is_clean = kernel.value(
        Fill([*args, kernel.address_of(bridge.blas_product, "blas")], routine), BOOL
    )
    if op.function is not np.matmul:
        kernel.emit(
            DeferredGuard([is_clean])
        )  # NumPy's version decides which NaN an exact zero removes.
    return result


def _packed(kernel: Expander, factor: View, stack: Numbers, dtype: np.dtype[Any]) -> Operand:
    """One matrix for each place in ``stack``, or just one that serves them all."""
    if len(factor.shape) == 2:
        return _one_stack(kernel, kernel.copied(factor, dtype))
    stretched = kernel.stretched(factor, [*stack, *factor.shape[-2:]])
    if len(stack) == 1 and factor.dtype == dtype:
        return factor.realize()
    return _one_stack(kernel, kernel.copied(stretched, dtype))


def _one_stack(kernel: Expander, matrices: View) -> Operand:
    *stack, rows, columns = matrices.shape
    shape = kernel.shape([kernel.product(stack), rows, columns])
    return matrices.base if len(stack) == 1 else kernel.reshape(matrices.base, shape)

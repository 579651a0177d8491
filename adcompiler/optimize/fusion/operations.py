"""Expand each array operation into its own nest of axis loops, with a new array for its result.

No attempt is made here to save loops or memory. ``fuse`` does that afterwards.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import NONE, Const, Op, Operand, Undef, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import INT, Array, Scalar, dtype_of, rank_of
from adcompiler.optimize.fusion.affine import Affine
from adcompiler.optimize.fusion.expansion import Expansion, Meaning
from adcompiler.optimize.fusion.nodes import Fold, NoKernelError
from adcompiler.optimize.fusion.views import Numbers, View
from adcompiler_rules.primitives import times

Element = Callable[[Numbers], Operand]
_COMBINERS: dict[Any, Any] = {
    **{np.sum: np.add, np.prod: np.multiply, np.max: np.maximum, np.min: np.minimum},
    **{np.any: np.logical_or, np.all: np.logical_and, np.cumsum: np.add, np.cumprod: np.multiply},
}
_FREE_ORDER = np.add, np.logical_or, np.logical_and  # Reductions that a compiler can vectorise.


class Expander(Expansion):
    """``Expander(function).run()`` is the function with only scalar loads, stores and arithmetic.

    The arithmetic on elements is marked as derivative, because like that it never raises.
    """

    def compute(self, op: Op) -> Meaning | None:
        match op:
            case ops.Map() if any(isinstance(x.type, Array) for x in (op.result, *op.args)):
                return self._map(op)
            case ops.Map():
                self.keep(op)
            case ops.Load():
                return self.read(self.selection(op), ())
            case ops.Gather():
                return self.copied(self.selection(op))
            case ops.Write():
                self._write(op)
            case ops.Copy():
                return self.copied(self.view_of(op.args[0]), dtype_of(op.result.type))
            case ops.Allocate():
                shape, dtype = self.checked_shape(op.args[0]), dtype_of(op.result.type)
                if op.args[1] == NONE:
                    return self.empty(shape, dtype)
                return self.tabulate(shape, dtype, lambda _: op.args[1])
            case ops.SumTo():
                return self._sum_to(op)
            case ops.Reduce():
                return self._reduce(op)
            case ops.Scan():
                return self._scan(op)
            case ops.Contract():
                return self.product_of(op)
            case ops.Concatenate():
                return self._concatenate(op)
            case ops.Assemble():
                return self._assemble(op)
            case _:
                raise NoKernelError(f"{type(op).__name__} has no expansion")
        return None

    def element(self, function: Callable[..., Any], dtype: np.dtype[Any], *args: Operand) -> Var:
        return self.value(ops.Map(list(args), function), Scalar(dtype))

    def _map(self, op: ops.Map) -> View:
        views, dtype = [self.view_of(arg) for arg in op.args], dtype_of(op.result.type)
        shape = self.joint_shape(views)
        is_outer = all(self._rank(view.shape) < self._rank(shape) for view in views)
        views = [self.stretched(view, shape) for view in views]

        def element(index: Numbers) -> Operand:
            return self.element(op.function, dtype, *(self.read(view, index) for view in views))

        if is_outer and self._can_wait(op):
            return View(Undef(op.result.type), shape, formula=element)
        return self.tabulate(shape, dtype, element) if shape else self.boxed(element(()), op)

    def _rank(self, shape: Numbers) -> int:
        return sum(not self.same(extent, 1) for extent in shape)

    def _can_wait(self, op: ops.Map) -> bool:
        """Whether its users can compute an outer product themselves, which beats loading it."""
        aliases, users = self.aliases, self._users[op.result]
        return (
            op.function in (operator.add, operator.sub, operator.mul, times)
            and all(isinstance(user, ops.Map) and self.expands(user) for user in users)
            and all(aliases.loops[user] == aliases.loops[op] for user in users if user)
            and not any(aliases.may_be_overwritten(arg, op) for arg in op.args)
        )

    def expands(self, op: ops.Map) -> bool:
        """Whether it will become a loop, rather than be given whole arrays."""
        return True

    @cached_property
    def _users(self) -> dict[Operand, list[Op | None]]:
        """None stands for a block that hands the value on."""
        users: dict[Operand, list[Op | None]] = defaultdict(list)
        for block in self.source.body.all_blocks():
            for user, args in (None, block.results), *((op, op.args) for op in block.ops):
                for arg in args:
                    users[arg].append(user)
        return users

    def boxed(self, value: Operand, op: Op) -> View:
        """A scalar as the result of ``op``, which may be an array of rank 0."""
        if isinstance(op.result.type, Array):
            return self.tabulate((), op.result.type.dtype, lambda _: value)
        return View(value, ())

    def _write(self, op: ops.Write) -> None:
        target = self.selection(op)
        source = self.stretched(self.apart(op.value, op.args[0]), target.shape)

        def write(index: Numbers) -> None:
            if isinstance(op, ops.Accumulate):
                self.add(target, index, self.read(source, index), op.subtract)
            else:
                self.write(target, index, self.read(source, index))

        self.each(target.shape, write, serial=ops.is_advanced(op.key))

    # Reductions

    def _identity(self, combine: Any, dtype: np.dtype[Any]) -> Const:
        if combine.identity is not None:
            return Const(dtype.type(combine.identity))
        lowest = combine is np.maximum
        if dtype.kind == "f":
            return Const(dtype.type(-np.inf if lowest else np.inf))
        limits = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return Const(dtype.type(limits[not lowest]))

    def reduction(
        self,
        combine: Any,
        space: Numbers,
        element: Element,
        whole: View,
        result: View,
        axes: Sequence[int],
    ) -> None:
        """Combine ``element`` over ``space`` into ``result``: ``whole``, stretched along ``axes``.

        Trailing axes are reduced in a register, and the others through memory. Unrolled axes do
        not count as trailing: a sum down the columns of an ``(n, 3)`` array takes three registers.
        """
        combine = np.logical_or if combine is np.add and result.dtype.kind == "b" else combine
        kept = long = next(k for k in range(len(space) + 1) if self.cells(space[k:]))
        while kept and (kept - 1 in axes or self.same(space[kept - 1], 1)):
            kept -= 1
        registers: dict[Numbers, list[Numbers]] = {}  # the cells that each one combines
        for cell in self.cells(space[long:]):
            place = tuple(Affine() if k in axes else x for k, x in enumerate(cell, long))
            registers.setdefault((*[Affine()] * (long - kept), *place), []).append(cell)
        # NumPy sums pairwise, and a plain sum is as accurate only with more digits.
        dtype = np.dtype(float) if combine is np.add and result.dtype.kind == "f" else result.dtype
        identity, repeats = self._identity(combine, dtype), any(axis < kept for axis in axes)

        def combined(total: Operand, term: Operand) -> Operand:
            if combine is not np.add:
                return self.element(combine, dtype, total, term)
            term = self.cast(term, dtype)
            if total is identity:
                return term
            return self.value(Fold([total, term], operator.add), Scalar(dtype))

        def reduce_trailing(outer: Numbers) -> None:
            def step(inner: Numbers, carried: list[Operand]) -> list[Operand]:
                return [
                    reduce(combined, (element([*outer, *inner, *cell]) for cell in cells), total)
                    for total, cells in zip(carried, registers.values(), strict=True)
                ]

            if all(self.same(space[axis], 1) for axis in axes if axis >= kept):
                totals = [element([*outer, *place]) for place in registers]
            else:
                start: list[Operand] = [identity] * len(registers)
                totals = self.fold(space[kept:long], start, step, combine not in _FREE_ORDER, True)
            for place, total in zip(registers, totals, strict=True):
                at = [*outer, *place]
                if repeats and combine is np.add:
                    self.add(result, at, total)
                else:
                    self.write(
                        result, at, combined(self.read(result, at), total) if repeats else total
                    )

        if repeats:
            self.each(whole.shape, lambda index: self.write(whole, index, identity))
        self.each(space[:kept], reduce_trailing, rolled=True)

    def reduced(
        self, combine: Any, space: Numbers, element: Element, axes: Sequence[int], op: Op
    ) -> View:
        """The reduction in a new array, with the reduced axes kept if ``op``'s rank says so."""
        keepdims = rank_of(op.result.type) == len(space)
        left = [k for k in range(len(space)) if keepdims or k not in axes]
        shape = [Affine(1) if k in axes else space[k] for k in left]
        result = self.empty(shape, dtype_of(op.result.type))
        target = result.derive(space, lambda at: [Affine() if k in axes else at[k] for k in left])
        self.reduction(combine, space, element, result, target, axes)
        return result

    def _reduce(self, op: ops.Reduce) -> View:
        view, combine = self.view_of(op.args[0]), _COMBINERS[op.function]
        for axis in op.axes if combine.identity is None else ():
            self.require(view.shape[axis] - 1)
        return self.reduced(combine, view.shape, lambda at: self.read(view, at), op.axes, op)

    def _sum_to(self, op: ops.SumTo) -> View:
        view, shape = self.view_of(op.args[0]), self.shape_from(op.args[1])
        added = len(view.shape) - len(shape)
        if added < 0:
            view, added = self.stretched(view, [*[Affine(1)] * -added, *view.shape]), 0
        strides = [Affine()] * added + list(map(self.stride, shape, view.shape[added:]))
        axes = [k for k, stride in enumerate(strides) if stride.value != 1]
        if not axes and rank_of(op.args[0].type) == len(shape):
            return view
        result = self.empty(shape, view.dtype)
        target = self.stretched(result, view.shape)
        if any(stride.value is None for stride in strides):
            self.each(shape, lambda at: self.write(result, at, Const(0)))
            self.each(view.shape, lambda at: self.add(target, at, self.read(view, at)), serial=True)
        else:
            self.reduction(np.add, view.shape, lambda at: self.read(view, at), result, target, axes)
        return result

    def _scan(self, op: ops.Scan) -> View:
        view, combine = self.view_of(op.args[0]), _COMBINERS[op.function]
        result = self.empty(view.shape, dtype_of(op.result.type))
        order = [*(k for k in range(len(view.shape)) if k != op.axis), op.axis]
        source, target = view.transposed(order), result.transposed(order)

        def scan_line(outer: Numbers) -> None:
            def step(inner: Numbers, carried: list[Operand]) -> list[Operand]:
                term = self.read(source, [*outer, *inner])
                total = self.element(combine, result.dtype, carried[0], term)
                self.write(target, [*outer, *inner], total)
                return [total]

            self.fold(source.shape[-1:], [self._identity(combine, result.dtype)], step, serial=True)

        self.each(source.shape[:-1], scan_line, rolled=True)
        return result

    def product_of(self, op: ops.Contract) -> View:
        """A product with a vector, summed in the order in which the other factor is stored."""
        array, vector = map(self.view_of, op.args)
        if len(vector.shape) > 1:
            if len(array.shape) > 1:
                raise NoKernelError("a product of matrices needs a library")
            rank = len(vector.shape)
            array, vector = vector.transposed([*range(rank - 2), rank - 1, rank - 2]), array
        self.equate(array.shape[-1], vector.shape[0])
        axis, dtype = len(array.shape) - 1, dtype_of(op.result.type)
        if axis == 1 and self._is_by_column(array):
            array, axis = array.transposed([1, 0]), 0
        multiply = operator.mul if op.function is np.matmul else times

        def term(index: Numbers) -> Operand:
            factors = self.read(array, index), self.read(vector, [index[axis]])
            return self.element(multiply, dtype, *factors)

        return self.reduced(np.add, array.shape, term, [axis], op)

    def short_product(self, op: ops.Contract) -> View | None:
        """A product of matrices as plain loops, if two of its three axes are unrolled."""
        a, b = map(self.view_of, op.args)
        (rows, inner), columns, dtype = a.shape[-2:], b.shape[-1], dtype_of(op.result.type)
        self.equate(inner, b.shape[-2])
        is_thin = self.cells([inner, columns])
        if dtype.kind not in "fc" or not (is_thin or self.cells([rows, columns])):
            return None
        stack = self.joint_shape([View(x.base, x.shape[:-2]) for x in (a, b)])
        a, b = (self.stretched(x, [*stack, *x.shape[-2:]]) for x in (a, b))
        multiply = operator.mul if op.function is np.matmul else times

        def term(index: Numbers) -> Operand:
            *at, k, i, j = index
            factors = self.read(a, [*at, i, k]), self.read(b, [*at, k, j])
            return self.element(multiply, dtype, *factors)

        def element(at: Numbers) -> Operand:
            terms = (term([*at[:-2], *k, *at[-2:]]) for k in self.cells([inner]))
            return reduce(partial(self.element, operator.add, dtype), terms)

        if is_thin:
            return self.tabulate([*stack, rows, columns], dtype, element)
        return self.reduced(np.add, [*stack, inner, rows, columns], term, [len(stack)], op)

    def _is_by_column(self, matrix: View) -> bool:
        row = Var(INT)
        self.levels[row] = len(self.scopes) - 1
        place = matrix.locate([Affine.atom(row), Affine()])
        return bool(place) and row in place[-1].terms

    # Joining

    def _concatenate(self, op: ops.Concatenate) -> View:
        pieces = [self.view_of(arg) for arg in op.args]
        shape = list(pieces[0].shape)
        shape[op.axis] = sum((piece.shape[op.axis] for piece in pieces), Affine())
        result, start = self.empty(shape, dtype_of(op.result.type)), Affine()
        for piece in pieces:
            for axis, extent in enumerate(piece.shape):
                if axis != op.axis:
                    self.equate(extent, shape[axis])
            offsets = [start * (axis == op.axis) for axis in range(len(shape))]
            self.assign(_shifted(result, piece.shape, [], offsets), piece)
            start += piece.shape[op.axis]
        return result

    def _assemble(self, op: ops.Assemble) -> View:
        operands = iter(op.args)
        items = [
            (path, self.view_of(next(operands) if leaf is HOLE else Const(leaf)))
            for path, leaf in _leaves(op.positional[0])
        ]
        if not items:
            raise NoKernelError("an array is assembled from nothing")
        nesting, inner = [Affine(k + 1) for k in items[-1][0]], items[0][1].shape
        ranks = {len(path) + len(item.shape) for path, item in items}
        is_regular = self.same(self.product(nesting), len(items))
        if not is_regular or ranks != {rank_of(op.result.type)} or len(items[0][0]) != len(nesting):
            raise NoKernelError("an array is assembled from unlike items")
        result = self.empty([*nesting, *inner], dtype_of(op.result.type))
        for path, item in items:
            for extent, expected in zip(item.shape, inner, strict=True):
                self.equate(extent, expected)
            self.assign(
                _shifted(result, inner, list(map(Affine, path)), [Affine()] * len(inner)), item
            )
        return result


def _shifted(view: View, shape: Numbers, leading: Numbers, offsets: Numbers) -> View:
    return view.derive(shape, lambda at: [*leading, *map(operator.add, at, offsets)])


def _leaves(template: Template) -> Iterator[tuple[tuple[int, ...], Any]]:
    if isinstance(template, (list, tuple)):
        for step, item in enumerate(template):
            yield from (((step, *path), leaf) for path, leaf in _leaves(item))
    else:
        yield (), template

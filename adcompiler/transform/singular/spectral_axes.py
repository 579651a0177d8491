"""Follow the axis that counts eigenvalues, from a decomposition to the sums that remove it.

An array is *tracked* while each position along that spectral axis draws on one eigenvalue and its
vector alone. Its *degree* says how it depends on the vector::

    w, V = np.linalg.eigh(a)    # degrees 0 and 1
    scaled = V * np.log(w)      # degree 1, with the weight log(w)
    y = scaled @ V.T            # degree 2, and summed over the axis

A sum of degree 2, with as many vectors as conjugates, does not depend on the basis that LAPACK
chose among the vectors of equal values. Nor does one of degree 0. Such a ``Sum`` is a function of
the matrix. Any other operation that leaves the axis behind is a plain ``Use``.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import UNIT, Shapes
from adcompiler.ir import ops
from adcompiler.ir.nodes import (
    ONE,
    Block,
    Op,
    Operand,
    Var,
    is_constant,
    producer,
    variables,
)
from adcompiler.ir.types import Array, has_kind, is_unranked, rank_of
from adcompiler_rules.decompositions import Role
from adcompiler_rules.primitives import times

SPECTRAL = -1
# For each axis: SPECTRAL, the number of an axis of a stack of matrices, or None.
Axes = tuple[int | None, ...]
Item = Operand | ops.Slice

_PRODUCTS = operator.mul, np.multiply, times
_QUOTIENTS = operator.truediv, np.divide
_SUMS = operator.add, operator.sub, np.add, np.subtract
_SIGNS = operator.neg, operator.pos, np.negative


@dataclass(frozen=True)
class Weight:
    """A factor that varies along the spectral axis. A *label* is one that is not tracked."""

    var: Var
    axes: Axes


@dataclass(frozen=True)
class Track:
    axes: Axes  # A diagonal matrix has two spectral axes.
    degree: int | None  # None if it is not a polynomial in the vector, of degree two at most.
    charge: int = 0  # Complex vectors count 1, and their conjugates -1.
    parents: tuple[Var, ...] = ()
    item: Item | None = None  # What it picks from its parent's spectral axis.
    weights: tuple[Weight, ...] = ()  # Those that enter here.
    diagonal: Weight | None = None  # A matrix that multiplies it, trusted to be diagonal.
    is_trusted: bool = False  # Whether there was such a matrix, here or before.


@dataclass(frozen=True)
class Use:
    """A use of ``var``, or of ``item`` of it, before ``op`` or else at the end of ``block``."""

    var: Var
    block: Block
    op: Op | None
    item: Item | None = None


@dataclass(frozen=True)
class Sum:
    op: Op
    block: Block
    terms: Track


@dataclass
class Tracker:
    """Finds the ``sums`` and the other ``uses`` of the results of one decomposition."""

    aliases: Aliases
    activity: Activity
    shapes: Shapes
    tracks: dict[Var, Track] = field(default_factory=dict)
    sums: list[Sum] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    is_complex: bool = False

    def start(self, block: Block, op: Op, roles: Sequence[Role]) -> None:
        following = block.ops[block.ops.index(op) + 1 :]
        for result, role in zip(op.results, roles, strict=True):
            own: Axes = {"values": (SPECTRAL,), "columns": (None, SPECTRAL)}.get(
                role, (SPECTRAL, None)
            )
            axes = (*range(rank_of(result.type) - len(own)), *own)
            charge = has_kind(result.type, "c") * {"columns": 1, "rows": -1}.get(role, 0)
            self.is_complex |= bool(charge)
            if result in self.activity:
                self.tracks[result] = Track(axes, int(role != "values"), charge)
                if self.aliases.is_written(result):
                    self.uses.append(Use(result, block, next(iter(following), None)))
        self._visit(block, following)

    def track_of(self, operand: Operand) -> Track | None:
        is_known = isinstance(operand, Var) and operand in self.tracks
        return self.tracks[operand] if is_known and not self.aliases.is_written(operand) else None  # type: ignore[index]

    def history(self, track: Track) -> list[Var]:
        """The tracked variables that it is made from, each after those that it is made from."""
        found: dict[Var, None] = {}

        def visit(var: Var) -> None:
            if var not in found:
                for parent in self.tracks[var].parents:
                    visit(parent)
                found[var] = None

        for parent in track.parents:
            visit(parent)
        return list(found)

    def operations(self) -> set[Op | None]:
        """Those that it sees through, and so that no test guards."""
        return {*(var.op for var in self.tracks), *(found.op for found in self.sums)}

    def _visit(self, block: Block, statements: Sequence[Op]) -> None:
        for op in statements:
            for nested in op.blocks:
                self._visit(nested, nested.ops)
            if op.blocks:
                self._flows(block, op)
            elif any(x in self.activity for x in (*op.results, *op.args[: op.writes])):
                if not isinstance(op, ops.MAKES_CONSTANTS) and any(map(self.track_of, op.args)):
                    self._operation(block, op)

    def _flows(self, block: Block, op: Op) -> None:
        passed = {x for x, to in ops.flows(op) if to in self.activity and self.track_of(x)}
        self.uses += [Use(x, block, op) for x in variables(op.args) if x in passed]
        for nested in op.blocks:
            self.uses += [Use(x, nested, None) for x in variables(nested.results) if x in passed]

    def _operation(self, block: Block, op: Op) -> None:
        is_ranked = not is_unranked(*(x.type for x in (*op.args, *op.results)))
        found = self._result(op) if is_ranked and len(op.results) == 1 else None
        if isinstance(found, Track) and SPECTRAL not in found.axes:
            if found.degree in (0, 2) and self._can_repeat(op, found):
                self.sums.append(Sum(op, block, found))
                return
        elif isinstance(found, Track) and not self.aliases.is_written(op.result):
            self.tracks[op.result] = found
            return
        item = found.item if isinstance(found, Track) else found
        self.uses += [Use(x, block, op, item) for x in variables(op.args) if self.track_of(x)]

    def _can_repeat(self, last: Op, terms: Track) -> bool:
        """Whether the operations that lead to a sum would give the same if they all ran there."""
        aliases = self.aliases
        for var in self.history(terms):
            if self.tracks[var].parents and (op := var.op):
                loops = [loop for loop in aliases.loops[last] if loop not in aliases.loops[op]]
                span = aliases.start[op], max(aliases.end[x] for x in (last, *loops))
                if any(aliases.is_written_between(x, *span) for x in variables(op.args)):
                    return False
        return True

    # One operation

    def _result(self, op: Op) -> Track | Item | None:
        """The track of the result; or else the only item that is used, if that is known."""
        if isinstance(op, ops.Contract):
            return self._product(op)
        if isinstance(op, ops.Map) or getattr(op, "function", None) in (np.real, np.imag):
            return self._elementwise(op)
        source = op.args[0]
        if not (isinstance(source, Var) and (track := self.track_of(source))):
            return None
        same = replace(track, parents=(source,), item=None, weights=(), diagonal=None)
        if isinstance(op, ops.Transpose):
            return replace(same, axes=tuple(track.axes[axis] for axis in op.axes))
        if isinstance(op, (ops.Copy, ops.Bind, ops.Broadcast)):
            return replace(same, axes=_padded(track.axes, rank_of(op.result.type)))
        if track.axes.count(SPECTRAL) > 1:
            return None
        if isinstance(op, ops.Reduce):
            return self._reduction(op, same)
        if isinstance(op, ops.Keyed):
            return self._indexed(op, same)
        shape = producer(op.args[1]) if isinstance(op, ops.Reshape) else None
        if isinstance(shape, ops.MakeShape) and len(track.axes) == 1:
            axes = tuple(None if extent == ONE else SPECTRAL for extent in shape.args)
            return replace(same, axes=axes) if axes.count(SPECTRAL) == 1 else None
        return None

    def _indexed(self, op: ops.Keyed, track: Track) -> Track | Item | None:
        if any(self.aliases.is_written(x) for x in variables(op.args[1:])):
            return None
        ranks = [rank_of(x.type) for x in op.key if not (x is None or isinstance(x, ops.Slice))]
        if sum(ranks) > 1:
            return None
        # Integers beside an array of indices may move its axis to the front.
        is_whole = ranks == [1] or not any(ranks)
        remaining, axes, picked = list(track.axes), list[int | None](), None
        for item in op.key:
            axis = None if item is None else remaining.pop(0)
            if item is None or isinstance(item, ops.Slice) or isinstance(item.type, Array):
                axes.append(axis)
            if axis == SPECTRAL and item != ops.Slice():
                picked = item
            elif axis is not None and item != ops.Slice():
                is_whole = False
        if picked is not None and track.is_trusted:
            return None
        axes += remaining
        is_kept = is_whole and SPECTRAL in axes
        return replace(track, axes=tuple(axes), item=picked) if is_kept else picked

    def _reduction(self, op: ops.Reduce, track: Track) -> Track | None:
        gone = [track.axes[axis] for axis in op.axes]
        kept = [None if axis in op.axes else x for axis, x in enumerate(track.axes)]
        axes = tuple(x for axis, x in enumerate(kept) if op.keepdims or axis not in op.axes)
        if SPECTRAL not in gone:
            degree = track.degree if op.function is np.sum or track.degree == 0 else None
            return (
                None
                if any(x is not None for x in gone)
                else replace(track, axes=axes, degree=degree)
            )
        is_product = op.function is np.prod and track.degree == 0 and has_kind(op.result.type, "f")
        if not (op.function is np.sum or is_product):
            return None
        weights = [Weight(x, track.axes) for x in track.parents if track.degree == 0]
        return replace(track, axes=axes, weights=tuple(weights))

    def _elementwise(self, op: Any) -> Track | None:
        rank, function = rank_of(op.result.type), op.function
        tracks = [self.track_of(x) for x in op.args]
        if diagonal := self._diagonal(op, tracks):
            return diagonal
        places = [range(rank - rank_of(x.type), rank) for x in op.args]
        if (met := self._meeting(op.args, places, rank)) is None:
            return None
        degrees = [(x.degree, x.charge) if x else (0, 0) for x in tracks]
        (degree, charge), last = degrees[0], degrees[-1]
        if any(x is None for x, _ in degrees) or degree is None or met.degree is None:
            return replace(met, degree=None)
        if function in _PRODUCTS or all(x == 0 for x, _ in degrees):
            return self._multiplied(met)
        if function is np.square or (
            function in (operator.pow, np.power) and is_constant(op.args[1], 2)
        ):
            return self._multiplied(replace(met, degree=2 * degree, charge=2 * charge))
        if function is np.conjugate:
            return replace(met, charge=-charge)
        if function is np.where:
            arms = {
                x
                for x, arg in zip(degrees[1:], op.args[1:], strict=True)
                if not is_constant(arg, 0)
            }
            return replace(met, degree=None if len(arms) > 1 else max(arms)[0], charge=max(arms)[1])
        is_linear = function in _SIGNS or (function in (np.real, np.imag) and not charge)
        is_linear |= (function in _SUMS and last == degrees[0]) or (
            function in _QUOTIENTS and last[0] == 0
        )
        return replace(met, degree=degree if is_linear else None, charge=charge)

    def _diagonal(self, op: Op, tracks: Sequence[Track | None]) -> Track | None:
        """``np.diag(w)``, ``w[..., None] * np.eye(n)``, or a multiple or the root of either."""
        (var, track), *others = [x for x in zip(op.args, tracks, strict=True) if x[1]]
        if others or not (isinstance(op, ops.Map) and isinstance(var, Var) and track):
            return None
        axes, rest = (
            _padded(track.axes, rank_of(op.result.type)),
            [x for x in op.args if x is not var],
        )
        if axes.count(SPECTRAL) > 1:
            scales = op.function in _PRODUCTS and not any(rank_of(x.type) for x in rest)
            is_diagonal = scales or op.function is np.sqrt
        else:
            picks = op.function is np.where and var is op.args[1] and is_constant(op.args[2], 0)
            is_diagonal = (picks or op.function in _PRODUCTS) and self._is_identity(rest[:1])
            is_diagonal &= set(axes[-2:]) == {None, SPECTRAL}
            axes = (*axes[:-2], SPECTRAL, SPECTRAL)
        return Track(axes, 0, parents=(var,)) if is_diagonal and track.degree == 0 else None

    def _is_identity(self, operands: Sequence[Operand]) -> bool:
        op = producer(operands[0]) if operands else None
        if not (isinstance(op, ops.Call) and op.function in (np.eye, np.identity)):
            return False
        is_plain = len(op.positional) == 1 and "M" not in op.keywords and not op.keywords.get("k")
        return is_plain and not self.aliases.is_written(op.result)

    def _product(self, op: ops.Contract) -> Track | None:
        """As an elementwise product over ``(stack, rows, inner, columns)``, and a sum."""
        ranks = [rank_of(x.type) for x in op.args]
        rows = max(*ranks, 2) - 2
        inner, columns = rows + 1, rows + 2
        places = [
            [*range(rows + 2 - rank, rows), *own] if rank > 1 else [inner]
            for rank, own in zip(ranks, ((rows, inner), (inner, columns)), strict=True)
        ]
        operands, moved_to, trusted = list(op.args), None, None
        for side, outer in enumerate((rows, columns)):
            own, other = self.track_of(op.args[side]), self.track_of(op.args[1 - side])
            meets = other and other.degree and other.axes[places[1 - side].index(inner)] == SPECTRAL
            if own and own.axes.count(SPECTRAL) > 1:
                if not (meets and own.axes[-2:] == (SPECTRAL, SPECTRAL)):
                    return None
                moved_to = outer
            elif other and other.degree == 1 and meets and not own and ranks[side] > 1:
                own_axes = _padded((None, SPECTRAL) if side == 0 else (SPECTRAL, None), ranks[side])
                moved_to, trusted = outer, Weight(cast(Var, op.args[side]), own_axes)
            if moved_to == outer:  # A diagonal matrix stands for its diagonal.
                places[side] = [*places[side][:-2], inner, inner]
        if (met := self._meeting(operands, places, columns + 1)) is None:
            return None
        axes = list(met.axes)
        if moved_to is not None:
            axes[moved_to] = SPECTRAL
        elif axes[inner] not in (None, SPECTRAL):
            return None
        if trusted:
            met = replace(met, diagonal=trusted, is_trusted=True)
        if met.degree == 0 and SPECTRAL == axes[inner]:
            met = replace(met, weights=(*met.weights, *self._values_among(met.parents)))
        absent = {inner, *([rows] * (ranks[0] == 1)), *([columns] * (ranks[1] == 1))}
        kept = tuple(x for axis, x in enumerate(axes) if axis not in absent)
        return self._multiplied(replace(met, axes=kept))

    def _meeting(
        self, operands: Sequence[Operand], places: Sequence[Sequence[int]], rank: int
    ) -> Track | None:
        """The product of operands, whose axes lie at ``places`` among ``rank`` common ones."""
        frames, parents = set[Axes](), []
        for operand, own in zip(operands, places, strict=True):
            if isinstance(operand, Var) and (track := self.track_of(operand)):
                frames.add(tuple(map(dict(zip(own, track.axes, strict=True)).get, range(rank))))
                parents.append(operand)
        axes, tracks = frames.pop(), [self.tracks[x] for x in parents]
        if frames or axes.count(SPECTRAL) != 1:
            return None
        others = [
            Weight(operand, tuple(axes[k] for k in at))
            for operand, at in zip(operands, places, strict=True)
            if isinstance(operand, Var) and operand not in parents
        ]
        labels = [
            x
            for x in others
            if SPECTRAL in x.axes and self.shapes[x.var][x.axes.index(SPECTRAL)] != UNIT
        ]
        is_polynomial = all(x.degree is not None for x in tracks)
        is_polynomial &= all(self._is_steady(label.var) for label in labels)
        degree = sum(x.degree or 0 for x in tracks)
        return Track(
            axes,
            degree if is_polynomial else None,
            sum(x.charge for x in tracks),
            tuple(parents),
            weights=(*labels, *(self._values_among(parents) if degree else ())),
            is_trusted=any(x.is_trusted for x in tracks),
        )

    def _values_among(self, parents: Sequence[Var]) -> Iterator[Weight]:
        return (Weight(x, self.tracks[x].axes) for x in parents if self.tracks[x].degree == 0)

    def _multiplied(self, track: Track) -> Track:
        is_beyond = track.degree and (track.degree > 2 or (track.degree == 2 and track.charge))
        return replace(track, degree=None) if is_beyond else track

    def _is_steady(self, label: Operand, depth: int = 8) -> bool:
        """Whether it cannot hide a function of the values: a constant, or ``det(U @ Vh)``.

        ``depth`` bounds the search, and past it the answer is the safe one, no.
        """
        if not isinstance(label, Var) or label not in self.activity:
            return True
        if found := next((x.terms for x in self.sums if x.op is label.op), None):
            return all(self.tracks[x].degree for x in self.history(found))
        op = label.op
        if op is None or op.blocks or label in self.tracks or depth == 0:
            return False
        sources = [*op.args, *(write.args[-1] for write in self.aliases.writes(label))]
        is_listed = self.aliases.is_joined(label) or isinstance(op, (ops.GetRow, ops.Pop))
        return not is_listed and all(self._is_steady(x, depth - 1) for x in sources)


def _padded(axes: Axes, rank: int) -> Axes:
    return (None,) * (rank - len(axes)) + axes

"""Typed forward mode in many directions at once, and on sets of positions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from adcompiler import transform
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Function, Operand
from adcompiler.ir.ops import View
from adcompiler.ir.types import Type, rank_of
from adcompiler.matrices.vectors import Vector
from adcompiler.runtime import seeds, vectorizing
from adcompiler.runtime.boundary import as_one
from adcompiler.runtime.typed import Args, Keywords, TypedJvp
from adcompiler.specialize import Specialization
from adcompiler.transform.sweeps import value_types
from adcompiler_rules.arrays import is_array, is_numpy

_ELEMENTS_IN_A_PASS = 2**21  # What the largest tangent may come to.
_FEWEST_IN_A_PASS = 8


class _FromVector(TypedJvp):
    """Takes the tangents of all the variables together, along the first axis of one array."""

    def tangent_of(self, builder: Builder, type_: Type, flat: Iterator[Operand]) -> Operand | None:
        return as_one(builder, type_, flat)

    def tangent_count(self) -> int:
        params = compress(self.function.body.params, self.active)
        return sum(len(value_types(param.type)) for param in params)

    def tangents(self, leaves: Args, inputs: Vector, numbers: Any, dtype: Any = None) -> list[Any]:
        def piece(place: int, form: seeds.Form) -> Any:
            rows = numbers[inputs.parts[(place, *form.path)].span]
            array = rows.reshape(form.shape + rows.shape[1:]).astype(
                dtype or form.dtype, copy=False
            )
            return array if form.is_array or array.ndim else array[()]

        given: list[Any] = []
        for position, variable, path, width in self.seeded:
            place, forms = (
                self.task.variables.index(variable),
                seeds.forms_of(leaves[position], path),
            )
            if isinstance(forms, seeds.Form):
                given.append(piece(place, forms))
            else:
                given += [[piece(place, x) for x in column] for column in forms or [[]] * width]
        return given


class TypedDirections(_FromVector):
    summary = "Value, and tangents in many directions,"
    batch = staticmethod(transform.batch)

    def vectorized(self, typed: Specialization, call: vectorizing.Call) -> Specialization:
        return vectorizing.vectorized(typed, self.active, self.task.target, call, directions=True)

    def linearized(self, wanted: list[bool]) -> Function:
        derived = super().linearized(wanted)
        outputs = len(derived.body.results) - len(wanted)
        made = (x for op in derived.body.walk() if not isinstance(op, View) for x in op.results)
        variables = compress(self.function.body.params, self.active)
        self._tangent_rank = max((rank_of(x.type) for x in (*made, *variables)), default=0)
        return self.batch(derived, self.tangent_count(), outputs)

    def directions_in_a_pass(self, leaves: Args) -> int:
        """The largest tangent is taken to have the longest axes of some input."""
        shapes = (sorted(leaf.shape, reverse=True) for leaf in leaves if is_array(leaf))
        largest = max([1, *(math.prod(shape[: self._tangent_rank]) for shape in shapes)])
        return max(_ELEMENTS_IN_A_PASS // largest, _FEWEST_IN_A_PASS)

    def along(self, leaves: Args, inputs: Vector, columns: Any) -> list[Any]:
        """The further arguments that give a tangent for each column of a matrix."""
        return [*self.tangents(leaves, inputs, columns), columns.shape[1]]

    def along_basis(self, leaves: Args, inputs: Vector, start: int, count: int) -> list[Any]:
        """As ``along``, for some columns of the identity."""
        if is_numpy(inputs.library) and count == inputs.size and count**2 <= _ELEMENTS_IN_A_PASS:
            return self.along(leaves, inputs, _identity(count, inputs.dtype))
        columns = inputs.library.eye(inputs.size, count, -start, inputs.dtype)
        return self.along(leaves, inputs, columns)


@lru_cache(maxsize=2)
def _identity(size: int, dtype: np.dtype[Any]) -> Any:
    """It is kept, since paging one in can take as long as the derivative."""
    matrix = np.eye(size, dtype=dtype)
    matrix.flags.writeable = False
    return matrix


class TypedBasis(TypedDirections):
    """Takes only columns of the identity, and skips their zeros."""

    summary = "Value, and columns of the Jacobian,"
    batch = staticmethod(transform.batch_basis)

    def along_basis(self, leaves: Args, inputs: Vector, start: int, count: int) -> list[Any]:
        places = np.arange(-start, inputs.size - start)
        directions = places.clip(0, count - 1)
        return [
            *super().along_basis(leaves, inputs, start, count),
            *self.tangents(leaves, inputs, places == directions),
            *self.tangents(leaves, inputs, directions, np.intp),
        ]


class TypedDependence(_FromVector):
    summary = "Value and dependences"

    def vectorized(self, typed: Specialization, call: vectorizing.Call) -> Specialization:
        return typed  # A mask counts both its sides, so the pattern would grow.

    def linearized(self, wanted: list[bool]) -> Function:
        derived = super().linearized(wanted)
        self.deciding = transform.deciding_parameters(derived)
        return transform.trace(derived, self.tangent_count(), in_double=True)

    def finished(self, function: Function) -> Function:
        return function  # It is no longer arithmetic, so no pass may touch it.

    def sets(self, args: Args, kwargs: Keywords, leaves: Args, inputs: Vector) -> Any:
        """The value, and for each of its floats the number of the set that it depends on."""
        singletons = np.arange(1.0, inputs.size + 1)
        return self.call(args, kwargs, leaves, self.tangents(leaves, inputs, singletons, float))[:2]

    def circumstances(self, leaves: Args) -> list[Any]:
        """All about a call that its dependences can turn on."""
        return list(map(_described, leaves, self.deciding))


def _described(leaf: Any, in_full: bool) -> Any:
    if type(leaf) in (list, tuple):
        return [_described(item, in_full) for item in leaf]
    if isinstance(leaf, (np.ndarray, np.generic, int, float, complex)):
        return np.shape(leaf), np.asarray(leaf).tobytes() if in_full else None
    return object() if in_full else None  # Nothing is known of it, so it equals no other.

"""Where a Jacobian can have entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from adcompiler import transform
from adcompiler.dynamic.core.ledger import running
from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.dynamic.modes.forward import ForwardLedger
from adcompiler.errors import CompileError
from adcompiler.matrices.directions import TypedDependence
from adcompiler.matrices.linearization import Linearization, Problem
from adcompiler.matrices.vectors import Part, Vector, memory_size
from adcompiler.objects.copying import renewed
from adcompiler.runtime.typed import Args
from adcompiler.transform.jacobians.index_sets import IndexSets, decoded, encoded, of_anything

_BYTES_FOR_A_MEMBER = 64  # With the temporaries that joining sets takes.


def _sets_over(layout: Vector) -> IndexSets:
    return IndexSets(layout.size, memory_size() // _BYTES_FOR_A_MEMBER)


def _pattern(sets: IndexSets, layout: Vector, tangent: Any) -> Any:
    """A CSR array with a row for each number of the layout."""
    numbers = np.zeros(layout.size, np.int64)
    for part, leaf in layout.found_in(tangent):
        numbers[part.span] = decoded(leaf).ravel()
    sizes, members = sets.members(numbers)
    kind = np.int32 if max(len(members), sets.size) < 2**31 else np.int64
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(kind)
    parts = np.ones(len(members), bool), members.astype(kind), starts
    return sparse.csr_array(parts, shape=(layout.size, sets.size))


def of_typed(problem: Problem, compiled: TypedDependence, leaves: Args) -> Any:
    """This runs the function, which must therefore have no effects."""
    sets = _sets_over(problem.inputs)
    with sets.in_use(), np.errstate(all="ignore"):
        value, tangent = compiled.sets(problem.args, problem.kwargs, leaves, problem.inputs)
    return _pattern(sets, problem.outputs_of(value), tangent)


_traced: WeakKeyDictionary[Program, Program] = WeakKeyDictionary()


class _TracingLedger(ForwardLedger):
    """Its tangents are the numbers of sets."""

    is_complete = True  # Whether every custom pullback could be followed.

    def _record(self, program: Program, derivative: Derivative, leaves: Sequence[Any]) -> list[Any]:
        if (traced := _traced.get(derivative.forward)) is None:
            function = derivative.forward.function.clone()
            count = len(function.body.params) - len(program.parameter_types)
            traced = Program(transform.trace(function, count, in_double=False), "numpy")
            _traced[derivative.forward] = traced
        return super()._record(program, derivative._replace(forward=traced), leaves)

    def adopt(self, value: Any, tangent: Any) -> NoReturn:
        refuse("a pullback applies a function whose pattern is not known")

    def follow(self, linear: Callable[[Any], list[Any]], seeds: Sequence[Any]) -> list[Any]:
        """What cannot be followed makes all of its results depend on all of its seeds."""
        sets = [0.0, *(self.read(seed) for seed in seeds if self.is_active(seed))]
        try:
            return super().follow(linear, seeds)
        except CompileError:
            self.is_complete, self.run_state.refusal = False, None
        with running(None):
            terms = map(renewed, linear(seeds))
        adopt = super().adopt
        return [adopt(x, of_anything(np.result_type(x), x, *sets)) for x in terms]


def of_linearization(linear: Linearization) -> tuple[Any, bool]:
    """Follow the outputs' sets through the pullback, so that the function need not run again.

    Gives the pattern, and whether all of the pullback could be followed, as a transpose needs.
    """
    sets, ledger = _sets_over(linear.outputs), _TracingLedger("numpy")

    def cotangent(part: Part) -> Any:
        array = np.zeros(part.shape, part.dtype)
        singletons = np.arange(part.span.start + 1, part.span.stop + 1).reshape(part.shape)
        ledger.shadow_of(array)[...] = encoded(singletons, part.dtype)
        return array

    with sets.in_use(), running(ledger):
        gradients = linear.pullback(linear.outputs.built(cotangent))
    found = iter([ledger.read(leaf) for _, leaf in linear.inputs.found_in(gradients)])
    transposed = _pattern(sets, linear.inputs, linear.inputs.built(lambda _: next(found)))
    return transposed.T.tocsr(), ledger.is_complete

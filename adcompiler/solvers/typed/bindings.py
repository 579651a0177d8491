"""A compiled callback together with the leaves of one call, some of which are active."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from types import CodeType
from typing import Any

import numpy as np

from adcompiler.compiling import compiling, with_large_stack
from adcompiler.dynamic.core.failures import as_untypable
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import call_chain
from adcompiler.dynamic.escapes.screening import Screen
from adcompiler.dynamic.jit import withheld
from adcompiler.errors import UntypableError
from adcompiler.frontend.functions import CodeTable
from adcompiler.objects.memory import Array
from adcompiler.solvers.directions import NUDGE, directions_for
from adcompiler.solvers.typed.callbacks import Callback
from adcompiler.specialize import Specialization, specialize
from adcompiler.specialize.cache import SpecializationCache
from adcompiler.specialize.core import overrides
from adcompiler.transform.lanes import is_refusal

_MOST_VERSIONS, _MOST_CALLBACKS = 8, 256


class Bound:
    """Points that are given to it have a last axis of lanes, except for ``plain``."""

    def __init__(
        self, callback: Callback, leaves: Sequence[Any], active: Sequence[int], target: str
    ) -> None:
        self.callback, self.leaves, self.active, self.target = callback, leaves, active, target
        self.places = tuple([callback.points + k for k in active])  # Among all the parameters.
        self._probe: list[Any] | None = None

    @property
    def plain(self) -> Any:
        """The callback itself."""
        run, leaves = self.callback.program.run, self.leaves
        if self.callback.points == 1:
            return lambda x: run(x, *leaves)[0]
        return lambda t, y: run(float(t), y, *leaves)[0]

    @property
    def sources(self) -> list[Any]:
        """The active leaves."""
        return [self.leaves[k] for k in self.active]

    @property
    def probe(self) -> list[Any]:
        """An arbitrary direction for each active leaf."""
        if self._probe is None:
            self._probe = directions_for(self.sources)
        return self._probe

    def constant(self) -> Bound:
        return Bound(self.callback, self.leaves, (), self.target)

    def nudged(self) -> Bound:
        leaves = list(self.leaves)
        for k, direction in zip(self.active, self.probe, strict=True):
            leaves[k] = leaves[k] + NUDGE * direction
        twin = Bound(self.callback, leaves, self.active, self.target)
        twin._probe = self._probe
        return twin

    def probed(self, point: Sequence[Array], *of_state: Array) -> tuple[Array, Array]:
        """The values, and their tangents along the probe and that of a state, if there is one."""
        seeds = [np.asarray(x)[..., None] for x in (*of_state, *self.probe)]
        values, tangents = self.pushed(point, seeds, 1)
        return values, tangents[..., 0]

    def pushed(self, point: Sequence[Array], seeds: Sequence[Array], count: int) -> Any:
        """The values, and tangents in ``count`` directions. A further seed is first, of a state."""
        places = (1, *self.places) if len(seeds) > len(self.places) else self.places
        arguments = *seeds, count, *point, *self.leaves
        return self.callback.run_many("directions", places, self.target, *arguments)

    def pulled(self, point: Sequence[Array], cotangent: Array) -> Sequence[Any]:
        """The cotangent of each active leaf, summed over the lanes."""
        if not self.places:
            return ()
        arguments = cotangent, *point, *self.leaves
        return self.callback.run_many("reverse", self.places, self.target, *arguments)[1:]  # type: ignore[no-any-return]

    def followed(self, ledger: Ledger, point: Sequence[Array]) -> Any:
        """The values, with derivatives that the ledger knows."""
        program = self.callback.at_many(None, (), self.target)
        return withheld.run(ledger, program, (*point, *self.leaves), atomic=False)[0]


class _Version:
    def __init__(self, specialization: Specialization, points: int) -> None:
        self.specialization, function = specialization, specialization.function
        self.callback, self.screen = Callback(function, points), Screen(function)
        first = [*specialization.arguments][:points]
        if specialization.sources[:points] != first or len(function.body.results) != 1:
            raise UntypableError("the callback does not take its point as it is")
        speculates = specialization.skips_handlers or any(map(is_refusal, function.body.walk()))
        if speculates or self.callback.program.calls_rules:
            raise UntypableError("the callback may have to run dynamically")


_versions: CodeTable[SpecializationCache[_Version]] = CodeTable(most=_MOST_CALLBACKS)


def bound_in(
    ledger: Ledger, code: CodeType, function: Any, point: tuple[Any, ...], callback: Any
) -> Bound | None:
    """``function(*point, callback)`` in dynamic code, if it has a typed form and no effects."""
    if ledger.run_state.shares_instances or ledger.target == "cupy":
        return None
    if (versions := _versions.get(code)) is None:
        versions = _versions[code] = SpecializationCache()
    args, key = (*point, callback), (function, overrides.epoch[0])
    try:
        if (found := versions.match(function, args, {})) is None:
            if versions.failure(key) or len(versions.entries) >= _MOST_VERSIONS:
                return None
            versions.add(_compiled(code, function, args))
            found = versions.match(function, args, {})
        if found is None:
            return None
        compiled, leaves = found[0].callback, found[1]
        is_active = ledger.activity(compiled.program, leaves)[len(point) :]
        active = [*compress(range(len(is_active)), is_active)]
        if found[0].screen.has_suspects:
            varied = (*[True] * len(point), *is_active)
            found[0].screen.check(leaves, varied, (at for _, at in call_chain()))
        compiled.require_differentiable(active)
    except UntypableError as error:
        versions.note_failure(key, error)
        return None
    return Bound(compiled, leaves[len(point) :], active, ledger.target)


@with_large_stack
def _compiled(code: CodeType, function: Any, args: tuple[Any, ...]) -> _Version:
    with compiling(code.co_qualname), as_untypable():
        return _Version(specialize(function, args, {}, just_in_time=True), len(args) - 1)

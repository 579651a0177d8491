"""What a survey leaves in the IR, and which of it a differentiated value reaches.

Findings are operations, so those of a typing that is abandoned go away with its block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.ir.nodes import Function, Op, Var
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.core.values import Missing


@dataclass(frozen=True)
class Unknown(Missing):
    """The value of an expression that has no type. There is one for each site, so loops settle."""

    site: Hashable = None


# What may carry a derivative: a typed value, an untyped one, or an object from outside the call.
Carrier = Var | Unknown | Source


@dataclass(eq=False)
class Dynamic(Op):
    """Typing failed here, and not merely for want of an earlier value's type."""

    reason: str


@dataclass(eq=False)
class Refusal(Op):
    """This point is refused if any of ``given`` is differentiated. With None, it always is."""

    reason: str
    given: frozenset[Carrier] | None


class Doubt(Refusal):
    """The survey cannot see what happens here to any of ``given`` that is differentiated."""


@dataclass
class Dependences:
    """The edges that typed IR lacks: into unknown values, and from those into typed storage."""

    sources: dict[Carrier, set[Carrier]] = field(default_factory=lambda: defaultdict(set))
    observed: set[Carrier] = field(default_factory=set)
    unseen: set[Carrier] = field(default_factory=set)  # These may not depend on their sources.

    def add(self, destination: Carrier, sources: Iterable[Carrier]) -> None:
        self.sources[destination].update(sources)

    def varied(
        self, function: Function, is_seed: Callable[[Carrier], bool], surely: bool
    ) -> Callable[[Carrier], bool]:
        """A test for the carriers that may depend on a seed, or ``surely`` do, and are observed."""
        everything = [var for block in function.body.all_blocks() for var in block.definitions()]
        outputs = [x for x in self.observed.union(*self.sources.values()) if isinstance(x, Var)]
        aliases = Aliases(function)
        found: set[Carrier] = set(filter(is_seed, function.body.params))

        def is_varied(carrier: Carrier) -> bool:
            return carrier in found or is_seed(carrier)

        while True:
            inputs = [var for var in found if isinstance(var, Var)]
            activity = Activity(function, aliases, inputs, outputs, checked=False)
            found.update(var for var in everything if var in activity)
            before = len(found)
            for destination, sources in self.sources.items():
                if any(map(is_varied, sources)) and not (surely and destination in self.unseen):
                    found.add(destination)
            if len(found) == before:
                return is_varied

"""A builder that reasons about integers, and turns what it cannot prove into guards.

Extents and indices are affine forms. Each open block has a ``Scope`` of facts about them:
equalities, lower bounds, and the range of its loop index. ``require`` emits a guard only if the
facts do not prove it, and hoists the guard as far as it can. In ``for i in range(n): a[i + 1]``,
the bounds check becomes one guard ``len(a) >= n + 1`` before the loop.

``equate`` also substitutes one side for the other everywhere. That is what lets the loops over two
arrays be recognised as having one extent, and so be merged.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import FALSE, Block, Const, Op, Operand, Var
from adcompiler.ir.types import BOOL, INT, Type
from adcompiler.optimize.fusion.affine import Affine, affine_of
from adcompiler.optimize.fusion.nodes import Guard
from adcompiler_rules.primitives import select


class Span(NamedTuple):
    """The bounds of a loop's index, inclusive. If ``exact``, it takes both unless it is empty."""

    var: Var
    low: Affine | None
    high: Affine | None
    exact: bool


@dataclass(eq=False)
class Scope:
    """A block being built, and the facts that hold throughout it."""

    block: Block
    conditional: bool = False  # No guard may move out of it.
    span: Span | None = None
    equal: dict[Var, Affine] = field(default_factory=dict)
    slack: dict[Hashable, int] = field(default_factory=dict)  # linear part + slack >= 0
    computed: dict[Hashable, Var] = field(default_factory=dict)


class Integers(Builder):
    """Guards and index arithmetic go as early, and as far out of loops, as their operands allow.

    An equality is applied to the code already built, so equal extents end up as equal forms.
    """

    def __init__(self, body: Block) -> None:
        super().__init__(body, derivative=True)
        self.scopes = [Scope(body)]
        self.levels: dict[Var, int] = dict.fromkeys(body.params, 0)

    def emit(self, op: Op, *types: Type) -> list[Var]:
        results = super().emit(op, *types)
        self.levels.update(dict.fromkeys(results, len(self.scopes) - 1))
        return results

    @contextmanager
    def within(self, scope: Scope) -> Iterator[Block]:
        self.levels.update(dict.fromkeys(scope.block.params, len(self.scopes)))
        self.scopes.append(scope)
        with self.inside(scope.block):
            yield scope.block
        self.scopes.pop()

    # Forms

    def form(self, operand: Operand) -> Affine:
        return self.normal(affine_of(operand))

    def normal(self, number: Affine) -> Affine:
        for atom in number.terms:
            for scope in self.scopes:
                if atom in scope.equal:
                    return self.normal(number.replace(atom, scope.equal[atom]))
        return number

    def same(self, first: Affine, second: Affine | int) -> bool:
        return self.normal(first - second).value == 0

    def level(self, *numbers: Affine) -> int:
        """The depth of the outermost scope in which all the numbers are known."""
        atoms = (atom for number in numbers for atom in self.normal(number).terms)
        return max((self.levels[atom] for atom in atoms), default=0)

    def number(self, number: Affine) -> Operand:
        """Compute ``number`` here."""
        number = self.normal(number)
        terms = sorted(number.terms.items(), key=lambda term: term[1] < 0)
        leads = not terms or terms[0][1] < 0
        total: Operand | None = Const(number.constant) if leads else None
        for atom, factor in terms:
            term = atom if abs(factor) == 1 else self.exact(operator.mul, Const(abs(factor)), atom)
            sign = operator.add if factor > 0 else operator.sub
            total = term if total is None else self.exact(sign, total, term)
        assert total is not None
        if number.constant and not leads:
            sign = operator.add if number.constant > 0 else operator.sub
            total = self.exact(sign, total, Const(abs(number.constant)))
        return total

    def exact(self, function: Callable[..., Any], *args: Operand, type_: Type = INT) -> Var:
        """Arithmetic on extents and indices, which belongs to no line and cannot overflow."""
        result = self.value(ops.Map(list(args), function), type_)
        assert result.op is not None
        result.op.origin = None
        return result

    def test(self, function: Callable[..., Any], *args: Operand) -> Var:
        return self.exact(function, *args, type_=BOOL)

    def early(self, compute: Callable[..., Var], *numbers: Affine, key: Hashable = None) -> Var:
        """``compute(*numbers)``, once, and as soon as the numbers are known."""
        numbers = tuple(map(self.normal, numbers))
        level, key = self.level(*numbers), (key or compute, numbers)
        if key not in self.scopes[level].computed:
            with self._earliest(level, numbers):
                result = compute(*map(self.number, numbers))
            self.scopes[level].computed[key] = result
        return self.scopes[level].computed[key]

    def apply(self, function: Callable[..., Any], *numbers: Affine) -> Affine:
        """``function`` of integers, which is ``min``, ``max`` or an operator."""
        values = [self.normal(number).value for number in numbers]
        if None not in values:
            return Affine(int(function(*values)))
        return self.form(self.early(lambda *x: self.exact(function, *x), *numbers, key=function))

    def choose(self, compare: Any, a: Affine, b: Affine, then: Affine, otherwise: Affine) -> Affine:
        def compute(a: Operand, b: Operand, *arms: Operand) -> Var:
            return self.exact(select, self.test(compare, a, b), *arms)

        return self.form(self.early(compute, a, b, then, otherwise, key=(select, compare)))

    def product(self, numbers: Iterable[Affine]) -> Affine:
        total = Affine(1)
        for number in numbers:
            if self.normal(total).value is not None:
                total = number * self.normal(total).constant
            elif self.normal(number).value is not None:
                total *= self.normal(number).constant
            else:
                total = self.apply(operator.mul, total, number)
        return total

    def shape(self, extents: Sequence[Affine]) -> Var:
        return self.early(lambda *x: self.make_shape(x), *extents, key=ops.MakeShape)

    # Facts

    def learn(self, number: Affine, level: int = -1) -> None:
        """Note that ``number >= 0``."""
        number, slack = self.normal(number), self.scopes[level].slack
        slack[number.linear] = min(number.constant, slack.get(number.linear, number.constant))

    def natural(self, number: Affine) -> Affine:
        """Note that ``number``, wherever it is known, is not negative."""
        self.learn(number, self.level(number))
        return number

    def proves(self, number: Affine) -> bool:
        """Whether ``number >= 0``."""
        number = self.normal(number)
        for scope in reversed(self.scopes):
            if scope.span and (factor := number.terms.get(scope.span.var)):
                bound = scope.span.low if factor > 0 else scope.span.high
                if self._is_known(number) or bound is None:
                    break
                number = self.normal(number.replace(scope.span.var, bound))
        return self._is_known(number)

    def _is_known(self, number: Affine) -> bool:
        def slack(linear: Hashable) -> float:
            return min(scope.slack.get(linear, float("inf")) for scope in self.scopes)

        parts = (abs(k) * slack(frozenset([(a, k // abs(k))])) for a, k in number.terms.items())
        return number.constant >= min(slack(number.linear), sum(parts))

    def guard(self, condition: Operand) -> None:
        self.emit(Guard([condition]))

    def require(self, number: Affine) -> None:
        """Guard that ``number >= 0``. Out of a loop, that is checked at the extreme index."""
        if self.proves(number):
            return
        number, level, empty = self.normal(number), len(self.scopes) - 1, None
        while level and not self.scopes[level].conditional and empty is None:
            span, outside, trips = self.scopes[level].span, number, Affine()
            if span and span.exact and span.low is not None and span.high is not None:
                extreme = span.low if number.terms.get(span.var, 0) > 0 else span.high
                outside, trips = number.replace(span.var, extreme), span.high - span.low
            if self.level(outside) >= level:
                break
            # A loop that is empty only on some passes must not make its guards fail on those.
            if span and self.level(trips) > 0 and not self.proves(trips):
                empty = trips
            elif span and not span.exact and self.level(outside) > 0:
                break
            self.learn(number, level)
            number, level = self.normal(outside), level - 1
        with self._earliest(level, [number, empty or Affine()]):
            if not self.proves(number):
                holds = self.compare(operator.ge, number)
                if empty is not None:
                    holds = self.test(operator.or_, holds, self.compare(operator.lt, empty))
                self.guard(holds)
        if empty is None:
            self.learn(number, level)

    def equate(self, first: Affine, second: Affine) -> None:
        """Guard that two numbers are equal, and write the later atom in terms of the others."""
        difference = self.normal(first - second)
        if not difference.terms:
            if difference.constant:
                self.guard(FALSE)
            return
        branches = [level for level, scope in enumerate(self.scopes) if scope.conditional]
        level = max([self.level(difference), *branches])
        latest = max(difference.terms, key=lambda atom: (self.levels[atom], self._place(atom)))
        factor = difference.terms[latest]
        solution = Affine.atom(latest) - difference * factor
        with self._earliest(level, [difference]) as later:
            self.guard(self.compare(operator.eq, difference))
            replacement = self.number(solution) if abs(factor) == 1 else None
        if replacement is not None and latest.type == INT:
            for block in later, *(scope.block for scope in self.scopes[level + 1 :]):
                block.substitute({latest: replacement})
            natural = self.proves(Affine.atom(latest))
            self.scopes[level].equal[latest] = solution
            if natural:
                self.learn(solution, level)

    def compare(self, function: Callable[..., Any], number: Affine) -> Operand:
        """``function(number, 0)``, with each term on the side where it is positive."""
        number = self.normal(number)
        left = Affine(max(number.constant, 0), {a: k for a, k in number.terms.items() if k > 0})
        if number.value is not None:
            return Const(bool(function(number.value, 0)))
        return self.test(function, self.number(left), self.number(left - number))

    def _place(self, atom: Var) -> int:
        """How many operations of its block precede the first that can use ``atom``."""
        return self.scopes[self.levels[atom]].block.ops.index(atom.op) + 1 if atom.op else 0

    @contextmanager
    def _earliest(self, level: int, numbers: Sequence[Affine]) -> Iterator[Block]:
        """Build at the first place in a scope where ``numbers`` are known; gives what follows."""
        atoms = [a for number in numbers for a in self.normal(number).terms]
        place = max((self._place(atom) for atom in atoms if self.levels[atom] == level), default=0)
        target, saved = self.scopes[level].block, (self.scopes, self.origin)
        self.scopes, self.origin = self.scopes[: level + 1], None
        with self.inside(Block()) as new:
            yield Block(ops=target.ops[place:])
        self.scopes, self.origin = saved
        target.ops[place:place] = new.ops

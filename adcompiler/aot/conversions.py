"""Find which arguments may be converted to doubles with no change to what the function computes.

Typed code takes a double where a call may give a flag, an integer or a single. The conversion
merely comes early if the value meets a float before any arithmetic: ``x * n``. In ``image - 5`` or
``a + b`` it does not, and a plain call would wrap around, or take the "or" of two masks.

So each value gets its *ways* of being an integer in a plain call: the sets of arguments that would
all have to be integers, each with a bound on its size. Arithmetic on such a value puts a ``Limit``
on that set, which the entry point checks. Small integers of 32 or 64 bits nearly always pass.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from adcompiler.aot import support
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Const, Function, Op, Operand, Var, producer, variables
from adcompiler.ir.types import BOOL, List, Numeric, Opaque, has_kind
from adcompiler.specialize.any_rank import Remark

_EXACT_BITS = 49  # A double has 53. The rest is room for sums, which no bound follows.
_COUNT_BITS = 10  # What a count or an extent is taken to need.
_MOST_WAYS, _PASSES_BEFORE_WIDENING = 16, 4

_COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "less", "less_equal", "greater", "equal"}
_COMPARISONS |= {"greater_equal", "not_equal"}
_CHOICES = {"where", "select", "max", "min", "maximum", "minimum", "fmax", "fmin", "abs", "pos"}
_CHOICES |= {"absolute", "positive", "arange", "sort"}
_PRODUCTS = {"mul", "multiply", "times", "matmul", "matmul_times"}
_TO_DOUBLES = {"truediv", "divide", "float_power", "float", "float64"}
_SIGNED = {"add", "sub", "subtract", "neg", "negative", "mod", "remainder", "fmod", "floordiv"}
_SIGNED |= {"floor_divide", "sign", "rint", "floor", "ceil", "trunc", "reciprocal"}


class Bound(NamedTuple):
    """It has up to ``degree`` times the bits of the arguments, and ``bits`` more."""

    degree: float
    bits: float
    may_be_flag: bool


class Limit(NamedTuple):
    """The bits that NumPy's integers may have, those that Python's may, and whether flags pass."""

    numpy_bits: int
    python_bits: int
    booleans: bool


Ways = dict[frozenset[Var], Bound]
_UNBOUNDED = Bound(math.inf, math.inf, True)
_ONLY_FLOATS, _ANY = Limit(0, 0, False), Limit(53, 53, True)


class Conversions:
    """``limits`` are for sets of the ``converted`` parameters. ``exact`` ones must be doubles.

    ``comparisons`` pair a parameter with a number that a single would be compared with as a single.
    """

    def __init__(self, function: Function, converted: Iterable[Var]) -> None:
        self._converted = set(converted)
        self._ways: dict[Var | None, Ways] = {  # None stands for the rows of any list.
            var: {frozenset([var]): Bound(1, 0, True)} for var in self._converted
        }
        self.limits: dict[frozenset[Var], Limit] = {}
        self.exact: set[Var] = set()
        steps, self._passes, self._has_changed = list(_reached(function.body)), 0, True
        while self._has_changed:
            self._passes, self._has_changed = self._passes + 1, False
            for op in steps:
                self._visit(op)
        self.comparisons = [pair for op in steps for pair in self._compared(op)]

    def _of(self, operand: Operand) -> Ways:
        if not isinstance(operand.type, (Numeric, List)):
            return {}
        if isinstance(operand.type, List):
            return _joined(self._ways.get(x, {}) for x in (None, *variables([operand])))
        if has_kind(operand.type, "biu"):
            size = abs(int(operand.value)) if isinstance(operand, Const) else 2**_COUNT_BITS
            is_flag = has_kind(operand.type, "b")
            return {frozenset(): Bound(0, 0 if is_flag else math.log2(size or 1), is_flag)}
        return self._ways.get(operand, {}) if isinstance(operand, Var) else {}

    def _add(self, var: Var | None, ways: Ways) -> None:
        old = self._ways.get(var, {})
        if (new := _joined([old, ways])) != old:
            if self._passes > _PASSES_BEFORE_WIDENING:
                new = {key: x if old.get(key, x) == x else _UNBOUNDED for key, x in new.items()}
            self._ways[var], self._has_changed = new, True

    def _visit(self, op: Op) -> None:
        given = list(map(self._of, op.args))
        found: Ways = {}
        if isinstance(op, ops.Differentiate):
            for param, ways in zip(op.blocks[0].params, given, strict=False):
                self._add(param, ways)
        elif ops.is_control(op):
            for source, destination in ops.flows(op):
                self._add(destination, self._of(source))
        elif isinstance(op, Remark) and op.fact != "array":
            if op.fact == "class":
                self.exact.update(var for key in given[0] for var in key)
        elif isinstance(op, ops.Write):
            made = producer(_moved_from(op.args[0]))
            is_new = isinstance(made, ops.Allocate) and not self._of(made.args[0])
            if made is not None and is_new and made.origin == op.origin:
                self._add(made.result, given[-1])  # A rule fills it, as that of np.array does.
            else:  # It may have taken its dtype from an argument, and would truncate.
                self._limit(given[0], _ONLY_FLOATS)
        elif isinstance(op, ops.Allocate) and getattr(op.args[1], "value", 2) not in (None, 0, 1):
            self._limit(given[0], _ONLY_FLOATS)
        elif isinstance(op, (ops.NewList, ops.Append, ops.SetRow, ops.CopyList)):
            self._add(None, _joined(given))
        elif isinstance(op, (ops.Map, ops.Call)):
            found = self._computed(op, given)
        elif given:
            found = given[0]
        for result in op.results:
            self._add(result, found)

    def _computed(self, op: ops.Map | ops.Call, given: list[Ways]) -> Ways:
        name = getattr(op.function, "__name__", "")
        if op.has_effect or any(isinstance(x.type, Opaque) for x in op.results):
            self._limit(_joined(given), _ONLY_FLOATS)  # It may show 3.0 for 3.
            return {}
        if name in _TO_DOUBLES or getattr(op.function, "__module__", "") == "math":
            return {}
        given = [self._of(x) for x in op.args if isinstance(x.type, (Numeric, List))]
        given = given[1:] if name in ("where", "select") else given
        ways = reduce(lambda a, b: _combined(a, b, name in _PRODUCTS), given) if given else {}
        if name in _CHOICES or isinstance(op, (ops.Assemble, ops.Concatenate)):
            known = (x.value for x in op.args if isinstance(x, Const) and has_kind(x.type, "i"))
            if not all(0 <= x < 128 for x in known):  # It would wrap around in a narrow dtype.
                self._limit(ways, _ANY)
            return ways
        if name in _COMPARISONS or not all(has_kind(x.type, "fc") for x in op.results):
            grown = {key: x for key, x in ways.items() if x.degree > 1}
            self._limit_size(grown, expose=True, flags=True)
            return {}
        if name in ("pow", "power", "square", "prod", "cumprod"):
            exponent = Const(2) if name == "square" else op.args[-1]
            ways = {key: _power(x, exponent) for key, x in ways.items()}
            self._limit_size(ways, expose=False, flags=name != "square")
        elif name in ("sum", "cumsum"):  # These widen what they are given.
            return {key: x._replace(may_be_flag=False) for key, x in ways.items()}
        elif name in _PRODUCTS:
            self._limit_size(ways, expose=False, flags=isinstance(op, ops.Map))
            return ways
        elif isinstance(op, ops.Map) and name not in _SIGNED:
            self._limit(ways, Limit(53, 53, False))  # The sine of a byte has half precision.
            return {}
        else:
            self._limit_size(ways, expose=True, flags=False)
            if name == "reciprocal":
                self._limit(ways, _ONLY_FLOATS)
        return {key: x._replace(may_be_flag=False) for key, x in ways.items()}

    def _limit_size(self, ways: Ways, expose: bool, flags: bool) -> None:
        """Python's integers only round when converted, which only some results ``expose``."""
        for key, bound in ways.items():
            room = (_EXACT_BITS - bound.bits) / max(bound.degree, 1)
            bits = int(room) if room > 0 else 0
            limit = Limit(bits, bits if expose else 53, flags or not bound.may_be_flag)
            self._limit({key: bound}, limit)

    def _limit(self, ways: Ways, limit: Limit) -> None:
        for key in filter(None, ways):
            self.limits[key] = stricter(self.limits.get(key, _ANY), limit)

    def _compared(self, op: Op) -> Iterator[tuple[Var, Operand]]:
        if isinstance(op, ops.Map) and getattr(op.function, "__name__", "") in _COMPARISONS:
            first, second = map(_moved_from, op.args)
            for array, number in (first, second), (second, first):
                is_rounded = isinstance(number, Const) and has_kind(number.type, "f")
                is_rounded = is_rounded and not support.is_single(number.value)  # type: ignore[union-attr]
                if array in self._converted and (is_rounded or number in self._converted):
                    yield array, number  # type: ignore[misc]


def stricter(first: Limit, second: Limit) -> Limit:
    return Limit(*map(min, first, second))  # type: ignore[arg-type]


def _reached(block: Block) -> Iterator[Op]:
    """Without the blocks that end in an error, whose message alone could differ."""
    for op in block.ops:
        yield op
        for inner in op.blocks:
            if not any(isinstance(x, ops.Raise) for x in inner.ops):
                yield from _reached(inner)


def _joined(alternatives: Iterable[Ways]) -> Ways:
    found: Ways = {}
    for key, bound in (item for ways in alternatives for item in ways.items()):
        found[key] = Bound(*map(max, found.get(key, bound), bound))  # type: ignore[arg-type]
    if len(found) > _MOST_WAYS:
        singles = {frozenset([var]): _UNBOUNDED for key in found for var in key}
        return singles | {key: x for key, x in found.items() if not key}
    return found


def _combined(first: Ways, second: Ways, is_product: bool) -> Ways:
    """The ways of a value that is an integer only if both of these are."""
    merge = operator.add if is_product else max
    return _joined(
        {one | other: Bound(merge(a.degree, b.degree), merge(a.bits, b.bits), a[2] and b[2])}
        for one, a in first.items()
        for other, b in second.items()
    )


def _power(base: Bound, exponent: Operand) -> Bound:
    if not (isinstance(exponent, Const) and isinstance(exponent.value, int)) or base == _UNBOUNDED:
        return _UNBOUNDED
    if exponent.value < 0:  # NumPy's integers raise.
        return _UNBOUNDED
    k = max(exponent.value, 1)
    return Bound(base.degree * k, base.bits * k, base.may_be_flag)


def _moved_from(operand: Operand) -> Operand:
    """What the operand's elements were taken from with no arithmetic."""
    while isinstance(op := producer(operand), (ops.Bind, ops.View, ops.Keyed, ops.Copy)):
        operand = op.args[0]
    return operand


def flags_in_arithmetic(function: Function) -> set[Operand]:
    """The flags for which Python's and NumPy's differ, as they do in ``~a`` and ``a + b``."""
    differing = operator.invert, operator.add, operator.sub, operator.neg
    steps = (x for x in function.body.walk() if isinstance(x, ops.Map) and x.function in differing)
    steps = (x for x in steps if all(has_kind(arg.type, "b") for arg in x.args))
    return {_moved_from(arg) for op in steps for arg in op.args if arg.type == BOOL}

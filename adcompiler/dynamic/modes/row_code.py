"""Write the code that evaluates a formula on numbers and records it as one row of the tape.

The code is specialized for the class of each leaf, and for which leaves may be active. It is put
together from the snippets of its operations, which is far quicker than typing it afresh. For
``p + 0.01 * s`` in reverse mode it is, in outline::

    def run(p, s):
        if not (type(p) is float and type(s) is float and ...):
            return miss(p, s)
        slot_p, slot_s = slots.get(id(p)), slots.get(id(s))
        if slot_p is None and slot_s is None:
            return p + 0.01 * s
        slots[id(result := p + 0.01 * s)] = row = Row()
        row.value, row.derivative, row.slot_p, row.slot_s = result, None, slot_p, slot_s
        ledger.tape.append(row)
        return result

    def pull(row, outer):
        d_p, d_s = row.derivative, row.derivative * 0.01
        ...  # Add them to the two slots.

Forward mode puts the tangent in a plain slot. Both use plain products. If that gives a NaN, or an
outer ledger follows the sweep, the operations' own programs run instead, one at a time.
"""

from __future__ import annotations

import ast
import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from adcompiler.dynamic.codegen.formulas import OPERATORS, Formula
from adcompiler.dynamic.core.ledger import Ledger, Slot, current, run_under
from adcompiler.dynamic.jit.snippets import Operation, Snippet, operation_for
from adcompiler.dynamic.modes import arithmetic, steps
from adcompiler.ir.nodes import Const
from adcompiler.ir.types import members_of
from adcompiler.specialize.core.overrides import revision
from adcompiler.targets.tracebacks import Listing

Run = Callable[..., Any]
T = TypeVar("T")

INEXACT = frozenset({float, complex, np.float32, np.float64, np.complex64, np.complex128})
_POWERS = operator.pow, operator.ipow
# Any other operation may hand back an object that exists, as `+x` and `max(x, y)` do.
_MAKE_NEW_OBJECTS = {operator.add, operator.sub, operator.mul, operator.truediv, operator.neg}
_MAKE_NEW_OBJECTS |= {operator.iadd, operator.isub, operator.imul, operator.itruediv}
_RESERVED = {*"bind general id ledger miss old outer row run seed slot slots type".split()}


class RowCode(NamedTuple):
    # It takes what to call for other classes or activity, and for values that it does not cover.
    bind: Callable[[Run, Run], Run]
    source: str


class _Value(NamedTuple):
    """A leaf, a literal or the result of an operation. The last has ``operands``."""

    name: str
    example: Any
    is_varied: bool = False
    operation: Operation | None = None
    operands: Sequence[_Value] = ()
    saved: Sequence[str] = ()  # For the operation's backward function.

    def inputs(self) -> list[_Value]:
        """The operands that its derivative depends on."""
        return [self.operands[at] for at in self.operation.varied] if self.operation else []


class _Row(Slot):
    """An entry of the tape, which is also the slot of its result."""

    __slots__ = ()
    __init__ = object.__init__


def compile_row(
    formula: Formula, leaves: Sequence[Any], varied: Sequence[bool], reverse: bool
) -> RowCode:
    """Code for leaves like these, on which the formula must not raise. May raise UntypableError."""
    writer = (_ReverseWriter if reverse else _ForwardWriter)(formula, leaves, varied)
    with np.errstate(all="ignore"):
        source = "\n".join(writer.module()) + "\n"
    listing = Listing("row", source, {})
    writer.namespace["__listing__"] = listing  # So its text lives as long as its code.
    exec(listing.compile(), writer.namespace)
    return RowCode(writer.namespace["bind"], source)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


class _Writer(ABC):
    reverse: bool

    def __init__(self, formula: Formula, leaves: Sequence[Any], varied: Sequence[bool]) -> None:
        self._formula, self._numbers = formula, itertools.count(1)
        self._leaves = [*map(_Value, map("x{}".format, itertools.count()), leaves, varied)]
        self._varied = [leaf for leaf in self._leaves if leaf.is_varied]
        self._arguments = ", ".join(leaf.name for leaf in self._leaves)
        self._lines: list[str] = []
        self._definitions: list[str] = []
        self.namespace: dict[str, Any] = {"current": current, "revision": revision, "Row": _Row}
        self._names: dict[int, str] = {}

    def _fresh(self, hint: str) -> str:
        return f"{hint}_{next(self._numbers)}"

    def _global(self, value: Any) -> str:
        if id(value) not in self._names:
            name = str(getattr(value, "__name__", "")).rpartition(".")[2]
            if not name.isidentifier() or name in self.namespace or name in _RESERVED:
                name = self._fresh("known")
            self._names[id(value)], self.namespace[name] = name, value
        return self._names[id(value)]

    def _inline(self, snippet: Snippet, args: Sequence[str]) -> list[str]:
        """Add its lines, and give a variable or a literal for each result."""
        lines, results = snippet.inlined(args, self._fresh, self._global)
        self._lines += lines
        return [x if x.isidentifier() or x in args else self._assign("t", x) for x in results]

    def _assign(self, hint: str, expression: str) -> str:
        self._lines.append(f"{(name := self._fresh(hint))} = {expression}")
        return name

    def module(self) -> Iterator[str]:
        self._write_guards()
        if self._varied:
            self._write_record(result := self._value(self._formula))
            self._lines.append(f"return {result.name}")
        yield from self._definitions
        yield "def bind(miss, general):"
        yield from _indented([f"def run({self._arguments}):", *_indented(self._lines)])
        yield "    return run"

    def _write_guards(self) -> None:
        """All that comes before the work on active values."""
        tests = [f"type({x.name}) is {self._global(type(x.example))}" for x in self._leaves]
        floats = [x for x in self._leaves if type(x.example) in INEXACT]
        if floats:
            tests += ["(ledger := current()) is not None", "ledger.writes_rows"]
            tests += [f"id({x.name}) not in ledger.slots" for x in floats if not x.is_varied]
        if self._varied:
            tests += [f"{'not ' * (not self.reverse)}ledger.reverse"]
        tests += [f"revision[0] == {revision[0]}"]
        self._lines += [f"if not ({' and '.join(tests)}):", f"    return miss({self._arguments})"]
        plain = f"return {self._plain(self._formula, self._leaves)}"
        if not self._varied:
            self._lines.append(plain)
            return
        self._lines.append("slots = ledger.slots")
        self._lines += [f"slot_{x.name} = slots.get(id({x.name}))" for x in self._varied]
        constant = " and ".join(f"slot_{x.name} is None" for x in self._varied)
        self._lines += [f"if {constant}:", f"    {plain}"]

    def _plain(self, formula: Formula, leaves: Sequence[_Value]) -> str:
        names = [leaf.name for leaf in leaves]
        if formula.function in OPERATORS:
            return formula.expression(names)
        return f"{self._global(formula.function)}({', '.join(names)})"

    def _give_up_if(self, test: str) -> None:
        self._lines += [f"if {test}:", f"    return general({self._arguments})"]

    def _value(self, node: Formula | Const | int) -> _Value:
        """Write the plain work, and in reverse mode what must be saved of it."""
        if isinstance(node, int):
            return self._leaves[node]
        if isinstance(node, Const):
            return _Value(f"({node.value!r})", node.value)
        operands = [*map(self._value, node.operands)]
        args = tuple(x.example for x in operands)
        plain = self._plain(Formula(node.function, (*range(len(args)),)), operands)
        active = tuple(x.is_varied for x in operands)
        operation = self._operation(node, operands, active) if any(active) else None
        if operation and self.reverse:
            name, *saved = self._inline(
                operation.primal, [operands[k].name for k in operation.places]
            )
        else:
            name, saved = self._assign("t", plain), []
        # By now the function is known to have no effect.
        value = _Value(name, node.function(*args), any(active), operation, operands, saved)
        if node.function in _POWERS:  # Its class depends on the signs of its operands.
            self._give_up_if(f"type({value.name}) is not {self._global(type(value.example))}")
        return self._renewed(value) if node is self._formula else value

    def _operation(
        self, node: Formula, operands: list[_Value], active: tuple[bool, ...]
    ) -> Operation:
        """Its derivative, once its guard has been written."""
        last, args = node.operands[-1], tuple(x.example for x in operands)
        exponent = last if node.function in _POWERS and isinstance(last, Const) else None
        operation = operation_for(node.function, args, active, self.reverse, exponent)
        if operation.guard:
            call = f"{self._global(node.function)}, ({', '.join(x.name for x in operands)},)"
            self._give_up_if(f"{self._global(operation.guard)}({call}, {{}}) is None")
        return operation

    def _renewed(self, result: _Value) -> _Value:
        """The formula's result as a new object, which may have a slot."""
        assert result.operation is not None
        if len(members_of(result.operation.derivative.forward.result_types[0])) > 1:
            inexact = self._global(INEXACT)  # As in max(0, x).
            self._lines += [f"if type({result.name}) not in {inexact}:"]
            self._lines += [f"    return {result.name}"]
        if self._formula.function in _MAKE_NEW_OBJECTS:
            return result
        return result._replace(name=self._assign("result", f"-(-{result.name})"))

    def _write_cast(self, name: str, kind: type) -> None:
        """Python's doubles are far quicker to make than NumPy's, but arithmetic on them raises."""
        shown = self._global(float if kind is np.float64 else kind)
        self._lines += [f"if type({name}) is not {shown}:"]
        self._lines += [f"    {name} = {shown}(0 if {name} is None else {name})"]

    def _write_attempt(self, lines: list[str], results: Iterable[str], otherwise: str) -> None:
        """Derivative arithmetic with plain products, and what is done if they will not do."""
        is_nan = " or ".join(f"{x} != {x}" for x in results)
        self._lines += ["try:", *_indented(lines), f"    has_failed = {is_nan}"]
        self._lines += ["except ArithmeticError:", "    has_failed = True"]
        self._lines += ["if has_failed:", *_indented(otherwise.splitlines())]

    def _apart(self, write: Callable[[], T]) -> tuple[list[str], T]:
        """The lines that ``write`` adds, and what it gives."""
        outside, self._lines = self._lines, []
        result = write()
        written, self._lines = self._lines, outside
        return written, result

    @abstractmethod
    def _write_record(self, result: _Value) -> None:
        """Give the result its slot."""


class _ForwardWriter(_Writer):
    reverse = False
    _may_warn = False

    def _write_record(self, result: _Value) -> None:
        lines, tangent = self._apart(lambda: self._tangent(result, {}))
        quietly = f"with {self._global(np.errstate)}(all='ignore'):"
        lines = [quietly, *_indented(lines)] if self._may_warn else lines
        # The plain work has given any warning already.
        self._write_attempt(lines, [tangent], f"{quietly}\n    return general({self._arguments})")
        self._lines += [
            f"slots[id({result.name})] = slot = Row()",
            f"slot.value, slot.derivative = {result.name}, {tangent}",
        ]

    def _tangent(self, value: _Value, known: dict[str, str]) -> str:
        if (operation := value.operation) is None:
            if value.name not in known:
                slot = f"slot_{value.name}"
                known[value.name] = self._assign("d", f"{slot} and {slot}.derivative")
                self._write_cast(known[value.name], type(value.example))
            return known[value.name]
        uses_numpy = any(isinstance(x.example, np.generic) for x in value.operands)
        self._may_warn |= uses_numpy or operation.linear.calls_numpy
        args = [value.operands[at].name for at in operation.places]
        args += [self._tangent(x, known) for x in value.inputs()]
        lines, (_, tangent) = operation.linear.inlined(args, self._fresh, self._global)
        self._lines += lines
        return tangent if tangent.isidentifier() else self._assign("d", tangent)


class _ReverseWriter(_Writer):
    reverse = True

    def _write_record(self, result: _Value) -> None:
        saved = [*dict.fromkeys(_saved_by(result))]
        fields = [*saved, *(f"slot_{x.name}" for x in self._varied)]
        self._lines += [f"slots[id({result.name})] = row = ThisRow()"]
        self._lines += [f"row.value, row.derivative = {result.name}, None"]
        self._lines += [f"row.{name} = {name}" for name in fields]
        self._lines += ["ledger.tape.append(row)"]
        pull, _ = self._apart(lambda: self._write_pull(result, saved))
        members = [f"__slots__ = {tuple(fields)!r}", "def pull(row, outer):", *_indented(pull)]
        self._definitions = ["class ThisRow(Row):", *_indented(members)]

    def _write_pull(self, result: _Value, saved: list[str]) -> None:
        assert result.operation is not None and result.operation.derivative.backward is not None
        carefully = f"{self._global(_pull_carefully)}(row, {self._global(result)}, seed, outer)"
        self._lines += ["if (seed := row.derivative) is None:", "    return"]
        self._lines += ["if outer is not None:", f"    return {carefully}"]
        self._write_cast("seed", result.operation.derivative.backward.scalar_classes[-1])
        self._lines += [f"{name} = row.{name}" for name in saved]
        terms: dict[str, list[str]] = {}
        lines, _ = self._apart(lambda: self._spread(result, "seed", terms))
        totals = {x: parts[0] if len(parts) == 1 else f"d_{x}" for x, parts in terms.items()}
        lines += [f"d_{x} = {' + '.join(parts)}" for x, parts in terms.items() if len(parts) > 1]
        self._write_attempt(lines, dict.fromkeys(totals.values()), f"return {carefully}")
        for leaf, total in totals.items():
            self._lines += [
                f"if (slot := row.slot_{leaf}) is not None:",
                "    old = slot.derivative",
                f"    slot.derivative = {total} if old is None else old + {total}",
            ]

    def _spread(self, value: _Value, cotangent: str, terms: dict[str, list[str]]) -> None:
        if value.operation is None:
            terms.setdefault(value.name, []).append(cotangent)
            return
        parts = self._inline(value.operation.linear, [*value.saved, cotangent])
        for operand, part in zip(value.inputs(), parts, strict=True):
            self._spread(operand, part, terms)


def _saved_by(value: _Value) -> Iterator[str]:
    yield from filter(str.isidentifier, value.saved)
    for operand in value.inputs():
        yield from _saved_by(operand)


def _pull_carefully(row: Slot, value: _Value, seed: Any, outer: Ledger | None) -> None:
    """Run the backward programs, whose products let a zero win over an infinity."""
    if value.operation is None:
        steps.credit([getattr(row, f"slot_{value.name}")], [seed], outer)
        return
    backward = value.operation.derivative.backward
    assert backward is not None
    seed = arithmetic.cast(outer, seed, backward.scalar_classes[-1])
    saved = [getattr(row, x) if x.isidentifier() else ast.literal_eval(x) for x in value.saved]
    terms = run_under(outer, backward, [*saved, seed])
    for operand, term in zip(value.inputs(), terms, strict=True):
        _pull_carefully(row, operand, term, outer)

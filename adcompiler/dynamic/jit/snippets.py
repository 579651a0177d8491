"""The derivative of one operation on numbers, as text that other generated code can inline.

The text is what the transform and the NumPy target make of the operation's region, so it holds the
rules' own partial derivatives. For ``operator.mul`` on two floats, the backward snippet is::

    $d_arg0 = $d_result * $arg1
    $d_arg1 = $d_result * $arg0
"""

from __future__ import annotations

import ast
import builtins
import math
import operator
from collections.abc import Callable, Sequence
from string import Template
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from adcompiler import targets
from adcompiler.compiling import cached_property
from adcompiler.dynamic.core.programs import Derivative, Program
from adcompiler.dynamic.jit import regions
from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Function
from adcompiler.ir.types import dtype_of
from adcompiler.specialize.core.guards import Match, Source
from adcompiler.specialize.core.misses import Claim
from adcompiler.targets.python.writer import Style
from adcompiler_rules.primitives import times


class Snippet:
    """The body of a function with no early return, in which every name is a placeholder."""

    def __init__(self, function: Function, style: Style) -> None:
        writer = targets.writer("numpy")
        (name,) = targets.define(writer, [function], "numpy", style)
        module = writer.finish([name], "")
        definitions = (x for x in ast.parse(module.source).body if isinstance(x, ast.FunctionDef))
        definition = next(x for x in definitions if x.name == name)
        *body, last = definition.body
        nodes = [node for statement in definition.body for node in ast.walk(statement)]
        if sum(isinstance(node, (ast.Return, ast.Lambda, ast.FunctionDef)) for node in nodes) > 1:
            raise UntypableError("its code cannot be inlined")
        assert isinstance(last, ast.Return) and isinstance(last.value, ast.Tuple)

        results = last.value.elts
        while body and _is_moved_into(results, body[-1]):
            body.pop()
        names = [x for part in (*body, last) for x in ast.walk(part) if isinstance(x, ast.Name)]
        self._parameters = [arg.arg for arg in definition.args.args]
        self._assigned = {x.id for x in names if not isinstance(x.ctx, ast.Load)}
        scope = vars(builtins) | module.functions[0].__globals__
        outside = {x.id for x in names} - self._assigned - {*self._parameters}
        self._globals = {name: scope[name] for name in outside}
        # NumPy warns of what Python's own arithmetic, as it is printed, passes over in silence.
        self.calls_numpy = any(
            value is not math and value is not vars(builtins).get(name)
            for name, value in self._globals.items()
        )
        for node in names:
            node.id = f"${{{node.id}}}"
        self._lines = [Template(line) for x in body for line in ast.unparse(x).splitlines()]
        self._results = [Template(ast.unparse(x)) for x in results]

    def inlined(
        self, args: Sequence[str], fresh: Callable[[str], str], name_of: Callable[[Any], str]
    ) -> tuple[list[str], list[str]]:
        """Its lines, and an expression for each result.

        Each of ``args`` is a name or a literal. ``fresh`` makes a variable, and ``name_of`` a
        global for an object.
        """
        given = dict(zip(self._parameters, args, strict=True))
        own = {name: fresh(name) for name in sorted(self._assigned)}
        names = {name: name_of(value) for name, value in self._globals.items()} | given | own
        lines = [f"{own[name]} = {arg}" for name, arg in given.items() if name in own]
        lines += [line.substitute(names) for line in self._lines]
        return lines, [result.substitute(names) for result in self._results]


def _is_moved_into(results: list[ast.expr], statement: ast.stmt) -> bool:
    """Put each value of a last assignment in place of its one use, if those are whole results."""
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            pass
        case ast.Assign([target], value):
            targets, values = [target], [value]
        case _:
            return False
    names = [getattr(x, "id", None) for x in targets]
    uses = [x for y in results for x in ast.walk(y) if isinstance(x, ast.Name) and x.id in names]
    if sorted(x.id for x in uses if x in results) != sorted(map(str, names)) or uses[len(names) :]:
        return False
    for use in uses:
        results[results.index(use)] = values[names.index(use.id)]
    return True


class Operation:
    """One derivative of a call on numbers. ``places`` says which arguments its programs take."""

    def __init__(self, derivative: Derivative, places: list[int], guard: Match | None) -> None:
        self.derivative, self.places = derivative, places
        self.guard = guard  # None if it serves all arguments of these classes.
        self.varied = [at for at, wanted in zip(places, derivative.inputs, strict=True) if wanted]

    @cached_property
    def primal(self) -> Snippet:
        """In reverse mode: the result, and what the backward function needs."""
        return Snippet(self.derivative.forward.function, Style(strict_errors=True))

    @cached_property
    def linear(self) -> Snippet:
        """The backward function, or the whole of forward mode. It is right unless it gives NaN."""
        program = self.derivative.backward or self.derivative.forward
        return Snippet(_unguarded(program.function.clone()), Style(silenced=False))


def _unguarded(function: Function) -> Function:
    """With plain products, and with no conversion of a double to Python's own class for it."""
    body = function.body
    for op in [op for op in body.walk() if isinstance(op, ops.Map) and op.derivative]:
        if op.function is times:
            op.function = operator.mul
        elif op.function is float and op in body.ops and dtype_of(op.args[0].type) == np.float64:
            body.ops.remove(op)
            body.substitute({op.result: op.args[0]})
    return function


class _Key(NamedTuple):
    reverse: bool
    active: tuple[bool, ...]
    exponent: Const | None


_operations: WeakKeyDictionary[regions.Region, dict[_Key, Operation]] = WeakKeyDictionary()


def operation_for(
    function: Any,
    args: tuple[Any, ...],
    active: tuple[bool, ...],
    reverse: bool,
    exponent: Const | None = None,
) -> Operation:
    """Raise UntypableError unless the call just maps numbers to one that has a derivative.

    An ``exponent`` is compiled in as the last argument, which spares a power most of its tests.
    """
    region, _ = regions.operation(function, args, {})
    known = _operations.setdefault(region, {})
    if (key := _Key(reverse, active, exponent)) not in known:
        typed, program = region.specialization, region.program
        if not (region.maps_numbers and all(map(_is_argument, typed.sources))):
            raise UntypableError("it does more than map numbers to a number")
        places = [source.step for source in typed.sources]
        if exponent is not None and places[-1:] == [len(args) - 1]:
            body = (special := program.function.clone()).body
            body.substitute({body.params.pop(): exponent})
            program, places = Program(special, program.target), places[:-1]
        derivative = program.derivative(reverse, tuple(active[at] for at in places), ())
        if not all(derivative.outputs):
            raise UntypableError("its result has no derivative")
        if derivative.backward and derivative.backward.may_refuse:
            raise UntypableError("a row could not say at which line its slope is refused")
        needs_guard = not all(map(_follows_from_classes, typed.misses.claims))
        known[key] = Operation(derivative, places, typed.match if needs_guard else None)
    return known[key]


def _is_argument(source: Source) -> bool:
    return source.parent == Source("call", "args")


def _follows_from_classes(claim: Claim) -> bool:
    """Whether it is about the form of the call, or the class of an argument."""
    sources = [x for x in claim.subjects if isinstance(x, Source)]
    if claim.condition == "type({}) is {}":
        return all(map(_is_argument, sources))
    return all(source.access == "call" for source in sources)

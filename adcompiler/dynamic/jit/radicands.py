"""Cancel a square against a root that an earlier region took, for a second derivative at zero.

Typed code does so when it is differentiated (``transform/singular``), but here the two are in
different regions. So a root that holds a zero is remembered with a *formula* for it: the square
root of its radicand, or the region that scaled or indexed another root. A region that is given such
roots is joined to their formulas, and runs in that form if a square then cancels.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from adcompiler.compiling import compiling
from adcompiler.dynamic.core.ledger import Ledger, references
from adcompiler.dynamic.core.programs import Program
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Operand, Var
from adcompiler.ir.types import Type
from adcompiler.optimize import optimize
from adcompiler.transform.singular.squares import cancel_squares, conformed, squared

_DEEPEST = 4


@dataclass(frozen=True, eq=False)
class _Formula:
    """``program(*args)``, or with no program a square root. An argument may be a formula too."""

    program: Program | None
    args: Sequence[Any]

    @property
    def depth(self) -> int:
        return 1 + max([x.depth for x in self.args if isinstance(x, _Formula)], default=0)

    def values(self) -> Iterator[Any]:
        for arg in self.args:
            yield from arg.values() if isinstance(arg, _Formula) else [arg]

    def skeleton(self, places: dict[Hashable, int]) -> Any:
        """The same with numbers for values. ``places`` gains each one that is new."""
        return self.program, *(
            x.skeleton(places)
            if isinstance(x, _Formula)
            else places.setdefault(_key(x), len(places))
            for x in self.args
        )


def _key(value: Any) -> Hashable:
    return (str(type(value)), int(value)) if isinstance(value, (int, np.integer)) else id(value)


class _Roots:
    """Those of one ledger."""

    def __init__(self) -> None:
        self.by_id: dict[int, tuple[Any, _Formula]] = {}
        self.by_call: dict[Hashable, tuple[_Formula, _Formula]] = {}  # For one that is repeated.
        self.squares: dict[int, tuple[Any, Any]] = {}  # With their roots, by the id of the root.
        self._views: dict[Hashable, _Formula] = {}

    def formula_for(self, value: Any) -> Any:
        """The value itself if it is no root. A view of one is the root of a view of its square."""
        if found := self.by_id.get(id(value)):
            return found[1]
        if type(value) is not np.ndarray or id(value.base) not in self.squares or not value.size:
            return value
        root, square = self.squares[id(value.base)]
        if (square.strides, square.dtype) != (root.strides, value.dtype) or not square.flags.forc:
            return value
        offset = value.__array_interface__["data"][0] - root.__array_interface__["data"][0]
        view = np.ndarray(value.shape, value.dtype, square, offset, value.strides)
        key = id(square), offset, value.shape, value.strides
        return self._views.setdefault(key, _Formula(None, [view]))

    def forget(self, is_changed: Callable[[Any], bool]) -> None:
        self.by_call.clear()
        for key, (root, formula) in list(self.by_id.items()):
            if any(map(is_changed, (root, *formula.values()))):
                del self.by_id[key]
                self.squares.pop(key, None)


_roots: WeakKeyDictionary[Ledger, _Roots] = WeakKeyDictionary()
_variants: WeakKeyDictionary[Program, dict[Hashable, Program | None]] = WeakKeyDictionary()


def run(ledger: Ledger, program: Program, leaves: Sequence[Any]) -> Sequence[Any]:
    """``ledger.run``, for a ledger whose work is differentiated again."""
    known = _roots.get(ledger) or _roots.setdefault(ledger, _Roots())
    if program.writes:
        places = [x for x in program.references if program.written[x[0]] and known.by_id]
        owners = {id(ledger.owner(x)) for at, kind in places for x in references(leaves[at], kind)}
        known.forget(lambda x: id(ledger.owner(x)) in owners)
        return ledger.run(program, leaves)
    call = _Formula(program, [*map(known.formula_for, leaves)])
    results = _run_changed(ledger, call, _cancelled) if call.depth > 1 else None
    results = ledger.run(program, leaves) if results is None else results
    if len(results) == 1 and ledger.is_active(root := results[0]) and not np.all(root):
        key = program, *map(_key, leaves)
        if key not in known.by_call and (square := _run_changed(ledger, call, squared)):
            known.by_call[key] = call, call if 1 < call.depth < _DEEPEST else _Formula(None, square)
            known.squares[id(root)] = root, square[0]
        if key in known.by_call:
            known.by_id[id(root)] = root, known.by_call[key][1]
    return results


def _cancelled(function: Function) -> Function | None:
    active = [True] * len(function.body.params)
    return function if cancel_squares(optimize(function), active) else None


def _run_changed(
    ledger: Ledger, call: _Formula, change: Callable[[Function], Function | None]
) -> Sequence[Any] | None:
    """The results of what ``change`` makes of the whole formula, if it makes anything of it."""
    assert call.program is not None
    skeleton, variants = call.skeleton({}), _variants.setdefault(call.program, {})
    key = change, skeleton[1:]
    if key not in variants:
        with compiling(name := call.program.function.name):
            builder, params = Builder(derivative=True), dict[int, Var]()
            results = _write(builder, params, skeleton)
            changed = change(Function(name, Block([*params.values()], builder.block.ops, results)))
        variants[key] = Program(changed, call.program.target) if changed else None
    if (variant := variants[key]) is None:
        return None
    return ledger.run(variant, [*{_key(x): x for x in call.values()}.values()])


def _write(builder: Builder, params: dict[int, Var], skeleton: Any) -> list[Operand]:
    def operand(part: Any, type_: Type) -> Operand:
        if isinstance(part, int):
            return params.setdefault(part, Var(type_))
        if part[0] is None:
            return conformed(builder, builder.map(np.sqrt, operand(part[1], type_)), type_)
        return _write(builder, params, part)[0]

    body: Block = skeleton[0].function.clone().body
    args = [operand(part, x.type) for part, x in zip(skeleton[1:], body.params, strict=True)]
    body.substitute(dict(zip(body.params, args, strict=True)))
    builder.block.ops += body.ops
    return body.results

"""Outlining: lift the loops and long expressions of a dynamic function into functions of their own.

Each outline is a candidate for a typed region. It is a closure over the variables that it shares
with the rest of its function, which typed code reads and writes as it does any other cells. In
``for x in xs: total += x * x``, those are ``xs`` and ``total``, and ``x`` only if it is read later.

A loop has up to three outlines, in case the larger ones cannot be typed: the whole loop, the rest
of it after some dynamic iterations, and one iteration.

A ``return`` in a loop is a *side exit*. The outline gives its number, and leaves the variables as
they are at that point. Dynamic code then evaluates the statement, whose value so needs no type.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import CodeType, FunctionType
from typing import Any

from adcompiler import frontend
from adcompiler.dynamic.codegen import liveness
from adcompiler.errors import Position
from adcompiler.frontend.functions import CodeTable
from adcompiler.ir import surface as s
from adcompiler.objects import libraries

Loop = s.For | s.While
_LEAST_OPERATIONS = 3  # In an expression. Fewer would not repay the call of a region.
_CONSUMERS = {"list", "sum", "fromiter"}
_private: CodeTable[list[int]] = CodeTable()


@dataclass
class SmallOutline:
    """An expression or one iteration, which is worth compiling only if it runs often."""

    code: CodeType
    is_hot: bool = False
    is_open: bool = True  # Whether attempts are still made.
    derivative: int | None = None  # The serial number of the last one in which it ran.
    wait: int = 0  # How many more runs in that derivative would make it hot.
    declined: int = 0  # How many of the latest attempts have failed.


@dataclass
class Outlines:
    whole: CodeType
    rest: CodeType | None  # What is left after some iterations. For a `for`, it takes the items.
    iteration: SmallOutline | None
    exits: list[s.Return]  # They are numbered from 1. An outline that takes none gives 0.

    @property
    def codes(self) -> list[CodeType]:
        found = self.whole, self.rest, self.iteration.code if self.iteration else None
        return [code for code in dict.fromkeys(found) if code]

    @property
    def shared(self) -> list[str]:
        return sorted({name for code in self.codes for name in code.co_freevars})


def private_cells(callee: Any) -> list[object]:
    """If it is an outline, the variables that it assigns and only its own function can read."""
    places = _private.get(callee.__code__) if type(callee) is FunctionType else None
    return [callee.__closure__[at] for at in places or ()]


def _may_loop(node: s.Node) -> bool:
    """Whether it is a comprehension, or looks as if it used up a generator."""
    if isinstance(node, s.Call) and getattr(node.callee, "name", None) in _CONSUMERS:
        return any(isinstance(arg, s.Call) for arg in node.args[:1])
    return isinstance(node, s.Comprehension)


def outline_value(function: s.Function, value: s.Expr) -> SmallOutline | None:
    """None if a region could gain nothing. A loop of the user's own may be long."""
    nodes, at, file = list(s.walk(value)), value.position, function.code.co_filename
    has_loop = any(map(_may_loop, nodes))
    count = sum(isinstance(node, (s.Operation, s.Call)) for node in nodes)
    is_lazy = isinstance(value, s.Closure) or getattr(value, "kind", None) == "generator"
    if is_lazy or any(isinstance(node, (s.Named, s.Yield)) for node in nodes):
        return None
    if count < _LEAST_OPERATIONS and not has_loop:
        return None
    name = f"{function.code.co_name.strip('<>')}_line_{at.line}_value"
    code = _outline(function, name, [s.Return(value, position=at)], set(), at)
    is_own = not (libraries.is_library_file(file) or libraries.installed_package(file))
    return SmallOutline(code, is_hot=has_loop and is_own)


def outline_loops(function: s.Function) -> dict[Loop, Outlines]:
    always_shared = liveness.captured(function.body) | set(function.code.co_freevars)
    return {
        loop: _outlines(function, loop, live | always_shared)
        for loop, live in _loops(function.body, set())
        if _can_be_left(loop) and not _jumps_out(loop.otherwise)
    }


def _can_be_left(loop: Loop) -> bool:
    """A side exit would take a ``return`` out of the ``try`` or ``with`` around it."""
    nodes = list(s.walk(loop))
    protected = s.walk([node for node in nodes if isinstance(node, (s.Try, s.With))])
    return not any(isinstance(x, s.Yield) for x in nodes) and s.Return not in map(type, protected)


def _with_exits(block: list[s.Stmt], exits: list[s.Return]) -> list[s.Stmt]:
    """A copy in which each ``return`` gives its place in ``exits``, to which it is added."""
    copied: list[s.Stmt] = []
    for statement in block:
        if isinstance(statement, s.Return):
            exits.append(statement)
            copied.append(_exit(len(exits), statement.position))
        elif isinstance(statement, (s.If, s.For, s.While)):
            names = "then" if isinstance(statement, s.If) else "body", "otherwise"
            parts: Any = {name: _with_exits(getattr(statement, name), exits) for name in names}
            copied.append(replace(statement, **parts))
        else:
            copied.append(statement)
    return copied


def _exit(number: int, at: Position) -> s.Return:
    return s.Return(s.Constant(number, position=at), position=at)


def _loops(block: list[s.Stmt], live_after: set[str]) -> Iterator[tuple[Loop, set[str]]]:
    """Each loop, with the names that may be read after it."""
    for index, statement in enumerate(block):
        if not (inner := _blocks(statement)):
            continue
        live = live_after | liveness.exposed(block[index + 1 :])
        if isinstance(statement, Loop):
            yield statement, live
        if not isinstance(statement, s.If):  # Control can pass from one of its blocks to another.
            live = live | liveness.exposed([statement])
        for nested in inner:
            yield from _loops(nested, live)


def _blocks(statement: s.Stmt) -> list[list[s.Stmt]]:
    holders = statement, *getattr(statement, "handlers", ())
    names = "then", "body", "otherwise", "final"
    return [getattr(holder, name) for holder in holders for name in names if hasattr(holder, name)]


def _jumps_out(block: list[s.Stmt]) -> bool:
    """Whether it holds a ``break`` or ``continue`` for a loop around it."""
    return any(
        isinstance(statement, (s.Break, s.Continue))
        or any(
            map(
                _jumps_out,
                [statement.otherwise] if isinstance(statement, Loop) else _blocks(statement),
            )
        )
        for statement in block
    )


def _outlines(function: s.Function, loop: Loop, live: set[str]) -> Outlines:
    at = loop.position
    name = f"{function.code.co_name.strip('<>')}_line_{at.line}"
    exits: list[s.Return] = []
    (loop,), end = _with_exits([loop], exits), _exit(0, at)  # type: ignore[assignment]
    live = live | liveness.mentioned(exits)
    whole = _outline(function, name, [loop, end], live, at)
    rest = iteration = None
    if isinstance(loop, s.While) and not loop.otherwise:
        rest = whole
    elif isinstance(loop, s.For) and not loop.otherwise:
        items, taken = "items", liveness.mentioned(loop)
        while items in taken:
            items += "_"
        resumed = s.For(loop.target, s.Name(items, position=at), loop.body, [], position=at)
        rest = _outline(function, f"{name}_rest", [resumed, end], live, at, items)
    if not (exits or _jumps_out(loop.body)):
        live = live | liveness.exposed([loop])
        code = _outline(function, f"{name}_iteration", [*loop.body, end], live, at)
        iteration = SmallOutline(code)
    return Outlines(whole, rest, iteration, exits)


def _outline(
    function: s.Function,
    name: str,
    body: list[s.Stmt],
    live: set[str],
    at: Position,
    *parameters: str,
) -> CodeType:
    variables = liveness.mentioned(body) & {*function.local_names, *function.code.co_freevars}
    exposed = liveness.exposed(body)
    shared = variables & (exposed | live) - set(parameters)
    # Only the stub's signature and free variables count.
    stub = f"lambda {', '.join(shared)}: lambda {', '.join(parameters)}: [{', '.join(shared)}]"
    code: CodeType = eval(stub)(*shared).__code__.replace(
        co_name=name, co_qualname=name, co_filename=at.file, co_firstlineno=at.line
    )
    local_names = frozenset(variables - shared | set(parameters))
    private = (liveness.assigned(body) & function.local_names) - liveness.captured(function.body)
    _private[code] = [at for at, name in enumerate(code.co_freevars) if name in private]
    frontend.register(code, s.Function(code, body, local_names, position=at))
    return code

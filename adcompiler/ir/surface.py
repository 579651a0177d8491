"""The untyped IR: Python with its sugar removed.

The front end writes it. The specializer turns it into typed IR, and the dynamic route prints it
back with every operation routed through the ledger. Evaluation order is Python's. Private names
are already mangled, and every node has a source position.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from types import CodeType
from typing import Any, Literal

from adcompiler.errors import Position


@dataclass(eq=False)
class Node:
    position: Position = field(kw_only=True, repr=False)


class Expr(Node):
    """An expression. Name, Attribute, Item, Display and Starred also serve as targets."""


class Stmt(Node):
    """A statement."""


@dataclass(eq=False)
class Constant(Expr):
    """A literal, or any object that desugaring refers to."""

    value: Any


@dataclass(eq=False)
class Name(Expr):
    name: str


@dataclass(eq=False)
class Attribute(Expr):
    owner: Expr
    name: str


@dataclass(eq=False)
class Item(Expr):
    """``owner[key]``. A slice in the key is ``Operation(slice, [start, stop, step])``."""

    owner: Expr
    key: Expr


@dataclass(eq=False)
class Operation(Expr):
    """An operator, as its function in the ``operator`` module. Comparisons are ``Compare``."""

    function: Callable[..., Any]
    operands: list[Expr]


@dataclass(eq=False)
class Starred(Expr):
    value: Expr


@dataclass(eq=False)
class Call(Expr):
    """A call. A keyword named ``None`` is ``**``. ``super()`` has been given its two arguments."""

    callee: Expr
    args: list[Expr]
    keywords: list[tuple[str | None, Expr]]


@dataclass(eq=False)
class Display(Expr):
    """A tuple, list or set written out. As a target, it unpacks."""

    kind: type
    items: list[Expr]


@dataclass(eq=False)
class DictDisplay(Expr):
    """A dict written out. A key of ``None`` is ``**``."""

    items: list[tuple[Expr | None, Expr]]


@dataclass(eq=False)
class Conditional(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(eq=False)
class Logical(Expr):
    kind: Literal["and", "or"]
    left: Expr
    right: Expr


Comparison = Literal["<", "<=", ">", ">=", "==", "!=", "is", "is not", "in", "not in"]


@dataclass(eq=False)
class Compare(Expr):
    """One comparison or a chain of them."""

    first: Expr
    rest: list[tuple[Comparison, Expr]]


@dataclass(eq=False)
class Named(Expr):
    """``name := value``."""

    name: str
    value: Expr


ANNOTATE = "__annotate__"  # As the key of an annotation: the function that computes them all.


@dataclass(eq=False)
class Closure(Expr):
    """Make a function from ``code``, capturing its ``co_freevars``. Both ``lambda`` and ``def``.

    The body is lowered when it is called, like that of any other function.
    """

    code: CodeType
    defaults: list[Expr]
    keyword_defaults: list[tuple[str, Expr]]
    annotations: list[tuple[str, Expr]] = field(default_factory=list)  # Only dynamic code has them.


@dataclass(eq=False)
class Clause(Node):
    target: Expr
    iterable: Expr
    conditions: list[Expr]


@dataclass(eq=False)
class Comprehension(Expr):
    """For a dict, ``element`` is a two-item tuple display of key and value."""

    kind: Literal["list", "set", "dict", "generator"]
    element: Expr
    clauses: list[Clause]


@dataclass(eq=False)
class Text(Expr):
    """An f-string, as ``template.format(*values)``; the template has conversions and specs."""

    template: str
    values: list[Expr]


@dataclass(eq=False)
class Yield(Expr):
    value: Expr
    delegates: bool


@dataclass(eq=False)
class Unsupported(Expr):
    """Syntax that is refused if it is reached."""

    reason: str


@dataclass(eq=False)
class Assign(Stmt):
    """Also ``def``, ``class`` and ``import``, which bind the result of an expression."""

    targets: list[Expr]
    value: Expr


@dataclass(eq=False)
class Update(Stmt):
    """Augmented assignment; ``function`` is the in-place operator, such as ``operator.iadd``."""

    target: Expr
    function: Callable[[Any, Any], Any]
    value: Expr


@dataclass(eq=False)
class Evaluate(Stmt):
    value: Expr


@dataclass(eq=False)
class Delete(Stmt):
    target: Expr


@dataclass(eq=False)
class If(Stmt):
    """Also ``assert`` and ``match``."""

    test: Expr
    then: list[Stmt]
    otherwise: list[Stmt]


@dataclass(eq=False)
class While(Stmt):
    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


@dataclass(eq=False)
class For(Stmt):
    target: Expr
    iterable: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


@dataclass(eq=False)
class Break(Stmt):
    pass


@dataclass(eq=False)
class Continue(Stmt):
    pass


@dataclass(eq=False)
class Return(Stmt):
    value: Expr


@dataclass(eq=False)
class Raise(Stmt):
    exception: Expr | None
    cause: Expr | None


@dataclass(eq=False)
class Handler(Node):
    kind: Expr | None
    name: str | None
    body: list[Stmt]


@dataclass(eq=False)
class Try(Stmt):
    body: list[Stmt]
    handlers: list[Handler]
    otherwise: list[Stmt]
    final: list[Stmt]
    splits_groups: bool = False  # Whether the handlers are ``except*``.


@dataclass(eq=False)
class With(Stmt):
    manager: Expr
    target: Expr | None
    body: list[Stmt]


@dataclass(eq=False)
class Function(Node):
    """The body of ``code``, which itself gives the parameters and the free variables.

    A name is local if it is in ``local_names``, free if in ``code.co_freevars``, else global.
    Comprehension targets have a scope of their own and are not among the local names.
    """

    code: CodeType
    body: list[Stmt]
    local_names: frozenset[str]


def walk(node: object) -> Iterator[Node]:
    """Every node in ``node`` (a node, or nested lists and tuples of them), parents first."""
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            yield item
            if not isinstance(item, Constant):
                pending.extend(getattr(item, part.name) for part in reversed(fields(item)))
        elif isinstance(item, (list, tuple)):
            pending.extend(reversed(item))

"""Leave SSA form: give variables the user's names, shared wherever their live ranges allow.

This is register allocation, with names for registers. A liveness analysis of the syntax tree gives
the interference graph. The two ends of a move are coalesced unless they interfere, and each group
then takes the first free name of ``x``, ``x_2`` and so on. So the several SSA versions of a loop's
``s`` are all ``s`` again, and the moves between them become ``s = s``, which ``tidy.py`` drops.
Only variables that wish for the same name ever share one, so a name keeps its meaning.
"""

from __future__ import annotations

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from adcompiler.ir import ops
from adcompiler.ir.names import DerivativeHint, DerivativeName
from adcompiler.ir.nodes import Function, Hint, Var, producer
from adcompiler.ir.types import INT
from adcompiler.targets.python import syntax
from adcompiler.targets.python.iteration import ForEach

_MOST_SHARING = 1000  # Variables. Finding which of them may share a name takes quadratic time.


@dataclass(eq=False)
class _Group:
    """Variables that share a name."""

    members: list[str]
    wish: str | None
    first: Var
    conflicts: set[str] = field(default_factory=set)
    follows: str | None = None  # For a derivative, the name that matches its variable's.
    name: str | None = None

    @property
    def yields(self) -> bool:
        """Whether its wish gives way to a name of the user's."""
        return self.wish is None or isinstance(self.wish, Hint)


def assign_names(
    function: ast.FunctionDef,
    variables: Mapping[str, Var],
    taped: Sequence[tuple[Var, Var]],
    reserved: set[str],
    family: Callable[[Var], Hashable],
) -> None:
    """Replace the placeholders in ``function``. A name is reused only within one ``family``."""
    params = [arg.arg for arg in function.args.args if arg.arg in variables]
    nodes = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id in variables]
    if len(variables) > _MOST_SHARING:
        names = _distinct_names({key: variables[key] for key in (*params, *variables)}, reserved)
    else:
        groups = _groups(function, params, nodes, variables, taped, family)
        groups = {key: groups[key] for key in (*params, *variables)}
        names = _shared_names(groups, variables, reserved, family)
    for node in nodes:
        node.id = names[node.id]
    for arg in function.args.args:
        arg.arg = names.get(arg.arg, arg.arg)


def taped_pairs(function: Function) -> Iterator[tuple[Var, Var]]:
    """Each value that is read from a tape, with the one that was put there."""
    appends = (op for op in function.body.walk() if isinstance(op, ops.Append))
    rows = {(op.args[0], *(x.type for x in op.args[1:])): op.args[1:] for op in appends}
    for op in function.body.walk():
        if isinstance(op, (ops.GetRow, ops.Pop, ForEach)):
            tape = op.args[isinstance(op, ForEach)]
            while isinstance(made := producer(tape), ops.CopyList):
                tape = made.args[0]
            read = (op.body.ops[0] if isinstance(op, ForEach) else op).results
            if isinstance(made, ops.NewTape) and (row := rows.get((tape, *(x.type for x in read)))):
                pairs = zip(read, row, strict=True)
                yield from ((new, old) for new, old in pairs if isinstance(old, Var))


def _distinct_names(variables: Mapping[str, Var], reserved: set[str]) -> dict[str, str]:
    names, taken = {}, {*reserved, "_"}
    untried: dict[str, Iterator[str]] = {}  # By the first candidate.
    for key, var in variables.items():
        group = _Group([key], var.name, var)
        candidates = untried.setdefault(next(_candidates(group)), _candidates(group))
        names[key] = next(name for name in candidates if name not in taken)
        taken.add(names[key])
    return names


def _groups(
    function: ast.FunctionDef,
    params: list[str],
    nodes: list[ast.Name],
    variables: Mapping[str, Var],
    taped: Sequence[tuple[Var, Var]],
    family: Callable[[Var], Hashable],
) -> dict[str, _Group]:
    graph = _Interference(variables)
    graph.define(params, graph.scan(function.body, set(), set()), {})
    groups = {
        key: _Group([key], var.name, var, graph.conflicts[key]) for key, var in variables.items()
    }
    keys = {var: key for key, var in variables.items()}
    moves = sorted(graph.moves, key=lambda move: groups[move[0]].wish != groups[move[1]].wish)
    moves += [(keys[old], keys[new]) for new, old in taped if old in keys and new in keys]
    _coalesce(groups, moves, Counter(node.id for node in nodes), set(params), family)
    return groups


def _shared_names(
    groups: Mapping[str, _Group],
    variables: Mapping[str, Var],
    reserved: set[str],
    family: Callable[[Var], Hashable],
) -> dict[str, str]:
    """The user's names are given out first, and derivatives last, so that they can follow suit."""
    families: dict[str, Hashable] = {}
    wished = {group.wish for group in groups.values()}
    # Different variables may have equal names, so identity tells them apart.
    owners = {id(var.name): groups[key] for key, var in reversed(list(variables.items()))}
    misleading: set[str | None] = set()  # what would pass for the derivative of a temporary

    def turn(group: _Group) -> tuple[bool, bool, bool]:
        is_derived = isinstance(group.wish, DerivativeName)
        is_late = is_derived or (group.yields and str(group.wish).startswith("d_"))
        return is_late, group.yields, is_derived

    def follow_primal(group: _Group) -> None:
        """Of the versions of a variable that it is the derivative of, take the plainest name."""
        own = [group.wish, *(variables[key].name for key in group.members)]
        derived = [x for x in own if isinstance(x, DerivativeName) and x == group.wish]
        names = [primal.name for x in derived if (primal := owners.get(id(x.primal)))]
        if name := min(filter(None, names), key=len, default=None):
            group.follows = f"d_{name}"
            wished.add(group.follows)

    order = sorted(dict.fromkeys(groups.values()), key=turn)
    first_late = next((group for group in order if turn(group)[0]), None)
    for group in order:
        for waiting in order if group is first_late else [group]:
            if isinstance(waiting.wish, DerivativeName):
                follow_primal(waiting)
        taken = {groups[other].name for other in group.conflicts}
        if isinstance(group.wish, DerivativeHint) and isinstance(group.wish.primal, Hint):
            taken |= set() if group.follows else misleading
        for name in _candidates(group):
            is_free = name not in taken and name not in reserved and name != "_"
            if is_free and (name == (group.follows or group.wish) or name not in wished):
                if families.setdefault(name, family(group.first)) == family(group.first):
                    group.name = name
                    break
        if group.yields:
            misleading.add(f"d_{group.name}")
    return {key: str(group.name) for key, group in groups.items()}


def _candidates(group: _Group) -> Iterator[str]:
    if group.wish in ("i", "_") and group.first.type == INT:
        return itertools.chain("ijkm", syntax.variants("index"))
    wish = "unused" if group.wish == "_" else group.wish or "result"
    first = [syntax.identifier(group.follows)] if group.follows else []
    return itertools.chain(first, syntax.variants(syntax.identifier(wish)))


def _coalesce(
    groups: dict[str, _Group],
    moves: Sequence[tuple[str, str]],
    mentions: Counter[str],
    params: set[str],
    family: Callable[[Var], Hashable],
) -> None:
    """Merge the two ends of each move, unless their lifetimes clash or a name would be lost."""
    for target, source in moves:
        kept, merged = groups[target], groups[source]
        passing = len(merged.members) == 1 and mentions[source] == 2 and source not in params
        agree = kept.yields or merged.yields or kept.wish == merged.wish or passing
        if kept is merged or not agree or not kept.conflicts.isdisjoint(merged.members):
            continue
        if family(kept.first) == family(merged.first):
            if kept.wish is None or (kept.yields and not merged.yields):
                kept.wish = merged.wish
            kept.members += merged.members
            kept.conflicts |= merged.conflicts
            groups.update(dict.fromkeys(merged.members, kept))


class _Interference:
    """Finds the conflicts of each variable: those that are live where it is assigned."""

    def __init__(self, variables: Mapping[str, Var]) -> None:
        self.variables = variables
        self.conflicts: dict[str, set[str]] = defaultdict(set)
        self.moves: list[tuple[str, str]] = []
        self._recording = True
        self._read: dict[ast.AST, set[str]] = {}

    def read(self, node: ast.AST) -> set[str]:
        if node not in self._read:
            names = (x.id for x in ast.walk(node) if isinstance(x, ast.Name))
            self._read[node] = {name for name in names if name in self.variables}
        return self._read[node]

    def define(self, targets: Sequence[str], live: set[str], copied: Mapping[str, str]) -> None:
        for target in targets if self._recording else ():
            others = (live - {copied.get(target)}).union(targets) - {target}
            self.conflicts[target] |= others
            for other in others:
                self.conflicts[other].add(target)

    def scan(self, body: list[ast.stmt], live: set[str], after_loop: set[str]) -> set[str]:
        """The variables that are live before ``body``, given those live after it."""
        for statement in reversed(body):
            match statement:
                case ast.Break():
                    live = after_loop
                case ast.If():
                    arms = [self.scan(arm, live, after_loop) for arm in syntax.bodies(statement)]
                    live = self.read(statement.test).union(*arms)
                case ast.With():
                    live = self.scan(statement.body, live, after_loop)
                case ast.For() | ast.While():
                    live = self._scan_loop(statement, live)
                case ast.Assign(targets=[ast.Name() | ast.Tuple() as target]):
                    live = self._scan_assignment(target, statement.value, live)
                case _:
                    live = live | self.read(statement)
        return live

    def _scan_assignment(self, target: ast.expr, value: ast.expr, live: set[str]) -> set[str]:
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = list(zip(target.elts, value.elts, strict=True))
        copied = {
            to.id: source.id
            for to, source in pairs
            if isinstance(to, ast.Name) and isinstance(source, ast.Name)
            if to.id in self.variables and source.id in self.variables
        }
        if self._recording:
            self.moves += copied.items()
        self.define(list(self.read(target)), live, copied)
        return (live - self.read(target)) | self.read(value)

    def _scan_loop(self, loop: ast.For | ast.While, live: set[str]) -> set[str]:
        index = self.read(loop.target) if isinstance(loop, ast.For) else set()
        recording, self._recording = self._recording, False
        at_head = live | (self.scan(loop.body, set(), live) - index)
        self._recording = recording
        if recording:
            self.scan(loop.body, at_head | index, live)
            self.define(list(index), at_head, {})
        return at_head | (self.read(loop.iter) if isinstance(loop, ast.For) else set())

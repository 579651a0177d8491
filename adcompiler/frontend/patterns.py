"""Lower ``match`` to tests and assignments.

Each case becomes nested ``if`` statements that set a flag, and then a branch on the flag. So
``case (0, y): body`` becomes, in short,

    matched = False
    if is_sequence(subject) and len(subject) == 2:
        item, item_2 = subject
        if item == 0:
            y, matched = item_2, True
    if matched:
        body

The later cases go in the ``else`` arm of that last branch.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gast

from adcompiler.errors import Position
from adcompiler.frontend.expressions import Expressions, Syntax, call
from adcompiler.ir import surface as s

MISSING = object()
_MATCH_THEMSELVES = bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple

Block = list[s.Stmt]


def lower_match(node: Syntax, scope: Expressions, block: Callable[[list[Syntax]], Block]) -> Block:
    at = scope.position(node)
    subject = scope.temporary("subject", at)
    later: Block = []
    for case in reversed(node.cases):
        patterns = _Patterns(scope, scope.position(case.pattern))
        later = patterns.case(case, subject, block(case.body), later)
    return [s.Assign([subject], scope.lower(node.subject), position=at), *later]


class _Patterns:
    """Each method gives statements that run ``success`` if the subject matches."""

    def __init__(self, scope: Expressions, at: Position) -> None:
        self.scope, self.at = scope, at
        self._held: dict[str, s.Name] = {}  # A name is bound only once the whole pattern matches.

    def case(self, case: Syntax, subject: s.Name, body: Block, otherwise: Block) -> Block:
        if case.guard is None:
            if test := self._plain_test(case.pattern, subject):
                return [s.If(test, body, otherwise, position=self.at)]
            if isinstance(case.pattern, gast.MatchAs) and case.pattern.pattern is None:
                return [*self._bind(case.pattern.name, subject), *body]
        flag = self.scope.temporary("matched", self.at)
        success = [self._set(flag, True)]
        if case.guard is not None:
            success = self._when(self.scope.lower(case.guard), success)
        self._held = {name: self.scope.temporary(name, self.at) for name in _captures(case.pattern)}
        bindings = [x for name, held in self._held.items() for x in self._bind(name, held)]
        attempt = self._pattern(case.pattern, subject, [*bindings, *success])
        return [self._set(flag, False), *attempt, s.If(flag, body, otherwise, position=self.at)]

    def _plain_test(self, node: Syntax, subject: s.Name) -> s.Expr | None:
        """The test for a pattern that binds nothing and has no parts."""
        match node:
            case gast.MatchValue():
                return self._compare(subject, "==", self.scope.lower(node.value))
            case gast.MatchSingleton():
                return self._compare(subject, "is", self._constant(node.value))
            case gast.MatchOr():
                *earlier, test = (self._plain_test(part, subject) for part in node.patterns)
                for other in reversed(earlier):
                    test = other and test and s.Logical("or", other, test, position=self.at)
                return test
        return None

    def _pattern(self, node: Syntax, subject: s.Name, success: Block) -> Block:
        if test := self._plain_test(node, subject):
            return self._when(test, success)
        match node:
            case gast.MatchOr():
                return self._alternatives(node.patterns, subject, success)
            case gast.MatchSequence():
                return self._sequence(node.patterns, subject, success)
            case gast.MatchMapping():
                return self._mapping(node, subject, success)
            case gast.MatchClass():
                return self._instance(node, subject, success)
        success = [*self._capture(node.name, subject), *success]
        inner = getattr(node, "pattern", None)
        return self._pattern(inner, subject, success) if inner else success

    def _alternatives(self, nodes: list[Syntax], subject: s.Name, success: Block) -> Block:
        flag = self.scope.temporary("matched", self.at)
        attempts: Block = [
            s.If(flag, [], self._pattern(node, subject, [self._set(flag, True)]), position=self.at)
            for node in nodes
        ]
        return [self._set(flag, False), *attempts, *self._when(flag, success)]

    def _sequence(self, nodes: list[Syntax], subject: s.Name, success: Block) -> Block:
        targets: list[s.Expr] = []
        for node in reversed(nodes):
            item = self.scope.temporary("item", self.at)
            starred = isinstance(node, gast.MatchStar)
            targets.insert(0, s.Starred(item, position=self.at) if starred else item)
            success = self._pattern(node, item, success)
        stars = sum(isinstance(node, gast.MatchStar) for node in nodes)
        length, least = call(len, subject, at=self.at), self._constant(len(nodes) - stars)
        unpack = s.Assign([s.Display(tuple, targets, position=self.at)], subject, position=self.at)
        fits = self._when(self._compare(length, ">=" if stars else "==", least), [unpack, *success])
        return self._when(call(is_sequence, subject, at=self.at), fits)

    def _mapping(self, node: Syntax, subject: s.Name, success: Block) -> Block:
        keys = s.Display(tuple, self.scope.each(node.keys), position=self.at)
        success = [*self._capture(node.rest, call(without, subject, keys, at=self.at)), *success]
        get = s.Attribute(subject, "get", position=self.at)
        parts: list[s.Expr] = [
            s.Call(get, [key, self._constant(MISSING)], [], position=self.at)
            for key in self.scope.each(node.keys)
        ]
        test = call(isinstance, subject, self._constant(Mapping), at=self.at)
        return self._when(test, self._parts(node.patterns, parts, success))

    def _instance(self, node: Syntax, subject: s.Name, success: Block) -> Block:
        kind, missing = self.scope.lower(node.cls), self._constant(MISSING)
        parts: list[s.Expr] = [
            call(positional_part, subject, kind, self._constant(index), at=self.at)
            for index in range(len(node.patterns))
        ]
        names = map(self._constant, node.kwd_attrs)
        parts += [call(getattr, subject, name, missing, at=self.at) for name in names]
        inner = self._parts([*node.patterns, *node.kwd_patterns], parts, success)
        return self._when(call(isinstance, subject, kind, at=self.at), inner)

    def _parts(self, nodes: list[Syntax], parts: list[s.Expr], success: Block) -> Block:
        """Match parts of the subject, each of which may turn out to be MISSING."""
        for node, part in zip(reversed(nodes), reversed(parts), strict=True):
            name = self.scope.temporary("part", self.at)
            present = self._compare(name, "is not", self._constant(MISSING))
            rest = self._when(present, self._pattern(node, name, success))
            success = [s.Assign([name], part, position=self.at), *rest]
        return success

    def _capture(self, name: str | None, value: s.Expr) -> Block:
        return [s.Assign([self._held[name]], value, position=self.at)] if name else []

    def _bind(self, name: str | None, value: s.Expr) -> Block:
        return [s.Assign([self.scope.bind(name, self.at)], value, position=self.at)] if name else []

    def _when(self, test: s.Expr, then: Block) -> Block:
        return [s.If(test, then, [], position=self.at)]

    def _set(self, flag: s.Name, value: bool) -> s.Stmt:
        return s.Assign([flag], self._constant(value), position=self.at)

    def _compare(self, left: s.Expr, symbol: s.Comparison, right: s.Expr) -> s.Expr:
        return s.Compare(left, [(symbol, right)], position=self.at)

    def _constant(self, value: object) -> s.Expr:
        return s.Constant(value, position=self.at)


def _captures(pattern: Syntax) -> list[str]:
    names = (getattr(x, "name", None) or getattr(x, "rest", None) for x in gast.walk(pattern))
    return [name for name in dict.fromkeys(names) if name]


# Lowered patterns call these, and the compiler reads them like any other helper.


def is_sequence(subject: object) -> bool:
    return isinstance(subject, Sequence) and not isinstance(subject, (str, bytes, bytearray))


def without(subject: Mapping[Any, Any], keys: tuple[Any, ...]) -> dict[Any, Any]:
    return {key: value for key, value in subject.items() if key not in keys}


def positional_part(subject: object, kind: type, index: int) -> object:
    names = getattr(kind, "__match_args__", None)
    if names is None and index == 0 and issubclass(kind, _MATCH_THEMSELVES):
        return subject
    if names is None or index >= len(names):
        raise TypeError(f"{kind.__name__}() accepts fewer positional sub-patterns")
    return getattr(subject, names[index], MISSING)

"""Recognise hand-written caches in the user's source, since a cache hit can lose a derivative.

``keys.py`` finds the comparisons that decide whether to reuse an earlier result, and ``lazy.py``
the attributes that are filled on first use. Both are heuristics that only find suspects: the
dynamic route settles by experiment whether a hit matters. Read ``keys.py`` first.
"""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterable
from types import CodeType

from adcompiler.compiling import cached_property
from adcompiler.errors import Position
from adcompiler.frontend import texts
from adcompiler.frontend.memoization.keys import SMALL, KeyTests, Role, Test
from adcompiler.frontend.memoization.lazy import lazy_attributes

__all__ = ["SMALL", "Role", "Test", "find_test", "lazy_attribute"]


class _File:
    def __init__(self, text: str) -> None:
        try:
            self._tree = texts.compile_quietly(text, ast.PyCF_ONLY_AST)
        except (SyntaxError, ValueError):
            self._tree = ast.Module([], [])
        self.test_at = KeyTests(self._tree, text.split("\n")).test_at

    @cached_property
    def lazy_attributes(self) -> dict[int, tuple[str, bool]]:
        return lazy_attributes(self._tree)


_files: dict[str, tuple[list[str], _File]] = {}


def _file(name: str) -> _File:
    lines = linecache.getlines(name)  # It is a new list once the file has been read again.
    if name not in _files or _files[name][0] is not lines:
        _files[name] = lines, _File("".join(lines))
    return _files[name][1]


def find_test(chain: Iterable[Position]) -> Test | None:
    """The test that a comparison is part of, given where it is and the calls that led there.

    Its role is ``TESTS_PARAMETERS`` if the chain ends before any caller has decided.
    """
    innermost = None
    for at in chain:
        if (test := _file(at.file).test_at(at.line, at.column, at.end_column)) is None:
            return None
        if innermost is not None:
            test = Test(test.role, distance=innermost.distance)
        if test.role is Role.TESTS_KEY:
            return test
        innermost = test
    return innermost


def lazy_attribute(getter: CodeType) -> tuple[str, bool] | None:
    """The attribute that only this getter fills, on first use, and whether it is None till then."""
    steps = dis.get_instructions(getter) if getter.co_argcount == 1 else ()
    if not any(step.opname == "STORE_ATTR" for step in steps):  # Most files need not be parsed.
        return None
    return _file(getter.co_filename).lazy_attributes.get(getter.co_firstlineno)

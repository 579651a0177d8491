"""Find the syntax tree from which a running code object was compiled.

The whole file is compiled again, and the code object is matched with its twin. That tells apart
lambdas that share a line, and exposes a file that has been edited since it was imported.
"""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from adcompiler.errors import RULE_REMEDY, CompileError, Origin, Position
from adcompiler.frontend.bytecode import nested_code, same_program

Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
Start = tuple[int, int]  # The line and byte offset at which a node begins.


@dataclass(frozen=True)
class Site:
    """A ``def``, ``lambda`` or ``class`` in a file, and the code that it compiles to."""

    node: Scope
    class_name: str | None  # For mangling.
    twin: CodeType


class SourceFile:
    def __init__(self, name: str, text: str, flags: int) -> None:
        self.name, self.lines = name, text.split("\n")
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        with warnings.catch_warnings(action="ignore"):  # The import has given them already.
            tree = ast.parse(text, name)
            module = compile(text, name, "exec", flags, dont_inherit=True)
        self._assert_lines = {
            line
            for node in ast.walk(tree)
            if isinstance(node, ast.Assert)
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
        }
        self._scopes = defaultdict[tuple[str, int], list[tuple[Scope, str | None]]](list)
        for node, class_name in _scopes(tree):
            self._scopes[_label(node)].append((node, class_name))
        self._parents = defaultdict[tuple[str, int], list[tuple[CodeType, CodeType]]](list)
        for parent in nested_code(module):
            for twin in parent.co_consts:
                if isinstance(twin, CodeType):
                    self._parents[twin.co_name, twin.co_firstlineno].append((twin, parent))

    def sites(self, code: CodeType) -> list[Site]:
        """The sites that compile to ``code``, those whose columns agree too first."""
        label = code.co_name, code.co_firstlineno
        found = [
            Site(node, class_name, twin)
            for twin, parent in self._parents[label]
            if same_program(code, twin, self._assert_lines)
            for node, class_name in self._scopes[label]
            if len(self._scopes[label]) == 1 or node.col_offset in _columns(twin, parent)
        ]
        return sorted(found, key=lambda site: not _same_columns(site.twin, code))


@dataclass(frozen=True)
class Definition:
    code: CodeType
    site: Site
    file: SourceFile

    def inner_code(self) -> dict[Start, CodeType]:
        """The running code of each scope nested in this one."""
        found: dict[Start, CodeType] = {}
        for code in nested_code(self.code):
            for site in self.file.sites(code):
                start = site.node.lineno, site.node.col_offset
                if start not in found or _same_columns(site.twin, code):
                    found[start] = code
        return found


def find_definition(code: CodeType, globals_: dict[str, Any] | None) -> Definition:
    name = _file_name(code)
    for _ in range(2):
        text = "".join(linecache.getlines(name, globals_))
        try:
            file = _parse(name, text, code.co_flags & __future__.annotations.compiler_flag)
        except (SyntaxError, ValueError):
            pass
        else:
            if sites := file.sites(code):
                return Definition(code, sites[0], file)
        linecache.checkcache(name)  # The module may have been edited and then reloaded.
    if not text:
        remedy = f"define it in a file or a notebook cell, or {RULE_REMEDY}"
        raise refusal(code, "has no source code", remedy)
    remedy = "reload its module or restart Python, if the file has been edited since its import"
    raise refusal(code, "is not the code that its source file now holds", remedy)


def refusal(code: CodeType, fault: str, remedy: str) -> CompileError:
    position = Position(_file_name(code), code.co_firstlineno, function=code.co_name)
    return CompileError(f"{code.co_name} {fault}", remedy, Origin(position))


def _file_name(code: CodeType) -> str:
    if code.co_filename.startswith("<frozen "):
        module = sys.modules.get(code.co_filename.removeprefix("<frozen ").removesuffix(">"))
        return getattr(module, "__file__", None) or code.co_filename
    return code.co_filename


_parse = functools.lru_cache(maxsize=32)(SourceFile)


def _scopes(tree: ast.AST) -> Iterator[tuple[Scope, str | None]]:
    """Each scope, with the name of the class whose body holds it."""
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, Scope):
            yield node, class_name
        for child in ast.iter_child_nodes(node):
            if isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt):
                pending.append((child, node.name))
            else:
                pending.append((child, class_name))


def _label(node: Scope) -> tuple[str, int]:
    """The ``co_name`` and ``co_firstlineno`` that the compiler gives the node."""
    if isinstance(node, ast.Lambda):
        return "<lambda>", node.lineno
    return node.name, (node.decorator_list[0] if node.decorator_list else node).lineno


def _columns(code: CodeType, parent: CodeType) -> set[int | None]:
    """Where ``parent`` makes a function of ``code``."""
    steps = dis.get_instructions(parent)
    return {step.positions.col_offset for step in steps if step.argval is code and step.positions}


def _same_columns(first: CodeType, second: CodeType) -> bool:
    return set(first.co_positions()) == set(second.co_positions())

"""Find the syntax tree from which a running code object was compiled.

The whole file is compiled again, and the running code is matched with its *twin*: the new code
object that has the same name, line and bytecode. That tells apart lambdas that share a line, and
detects a file that has been edited since it was imported.
"""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import importlib
from collections import defaultdict
from dataclasses import dataclass
from types import CodeType
from typing import Any

from adcompiler.errors import RULE_REMEDY, CompileError, Origin, Position
from adcompiler.frontend import texts
from adcompiler.frontend.bytecode import nested_code, same_program

Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
Start = tuple[int, int]  # The line and byte offset at which a node begins.

_UNKEPT = "<string>", "<stdin>"  # The file names of code whose source Python does not keep.
_LOAD_CONST = dis.opmap["LOAD_CONST"]


@dataclass(frozen=True)
class Site:
    """A ``def``, ``lambda`` or ``class`` in a file, and the code that it compiles to."""

    node: Scope
    class_name: str | None  # For mangling.
    twin: CodeType


class SourceFile:
    def __init__(self, name: str, text: str, flags: int, pytest_config: Any = False) -> None:
        self.name, self.lines = name, text.split("\n")
        tree = texts.compile_quietly(text, ast.PyCF_ONLY_AST)
        compiled = text if pytest_config is False else _as_pytest_has_it(text, pytest_config)
        module = texts.compile_quietly(compiled, flags)
        # Only a few of a file's definitions are ever asked for.
        self._statements: list[ast.stmt] = tree.body
        self._scopes_in = functools.cache(_scopes)
        self._parents = defaultdict[tuple[str, int], list[tuple[CodeType, CodeType]]](list)
        for parent in nested_code(module):
            for twin in parent.co_consts:
                if isinstance(twin, CodeType):
                    self._parents[twin.co_name, twin.co_firstlineno].append((twin, parent))

    def sites(self, code: CodeType) -> list[Site]:
        """The sites that compile to ``code``, those whose columns agree too first."""
        label = code.co_name, code.co_firstlineno
        scopes = self._scopes_at(label)
        found = [
            Site(node, class_name, twin)
            for twin, parent in self._parents[label]
            if same_program(code, twin)
            for node, class_name in scopes
            if len(scopes) == 1 or node.col_offset in _columns(twin, parent)
        ]
        return sorted(found, key=lambda site: not _same_columns(site.twin, code))

    def _scopes_at(self, label: tuple[str, int]) -> list[tuple[Scope, str | None]]:
        line = label[1]
        around = (x for x in self._statements if _first_line(x) <= line <= (x.end_lineno or line))
        return [found for x in around for found in self._scopes_in(x).get(label, ())]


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
    own, has_text = texts.file_name(code), False
    settings: list[Any] = [code.co_flags & __future__.annotations.compiler_flag]
    if any("@pytest_ar" in part.co_names for part in nested_code(code)):
        settings.append(getattr((globals_ or {}).get("__loader__"), "config", None))
    for name, text in texts.candidates(code, globals_):
        has_text |= bool(text) and name == own
        try:
            file = _parse(name, text, *settings)
        except (SyntaxError, ValueError):
            continue
        if sites := file.sites(code):
            texts.show(name, text)
            return Definition(code, sites[0], file)
    if not has_text or own in _UNKEPT:
        raise refusal(code, "has no source code", f"{_way_to_source(own)}; or {RULE_REMEDY}")
    remedy = "reload its module or restart Python, if the file has been edited since its import"
    raise refusal(code, "is not the code that its source file now holds", remedy)


def _way_to_source(name: str) -> str:
    if name in _UNKEPT:
        return (
            "define it in a file or a notebook cell, since Python keeps no source for exec, eval "
            "and piped input, nor before 3.13 for its prompt and -c"
        )
    return (
        "define it in a file or a notebook cell that this process can read; to use it in another "
        "process, make the derivative first and send that, which takes the source along"
    )


def refusal(code: CodeType, fault: str, remedy: str) -> CompileError:
    position = Position(texts.file_name(code), code.co_firstlineno, function=code.co_name)
    return CompileError(f"{code.co_name} {fault}", remedy, Origin(position))


def _as_pytest_has_it(text: str, config: Any) -> ast.Module:
    """pytest rewrites ``assert`` statements before it compiles a module."""
    tree: ast.Module = texts.compile_quietly(text, ast.PyCF_ONLY_AST)
    rewriter = importlib.import_module("_pytest.assertion.rewrite")
    rewriter.rewrite_asserts(tree, text.encode(), None, config)
    return tree


_parse = functools.lru_cache(maxsize=32)(SourceFile)


def _scopes(tree: ast.AST) -> dict[tuple[str, int], list[tuple[Scope, str | None]]]:
    """Each scope by its label, with the name of the class whose body holds it."""
    found = defaultdict(list)
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, Scope):
            found[_label(node)].append((node, class_name))
        for child in ast.iter_child_nodes(node):
            if isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt):
                pending.append((child, node.name))
            else:
                pending.append((child, class_name))
    return found


def _label(node: Scope) -> tuple[str, int]:
    """The ``co_name`` and ``co_firstlineno`` that the compiler gives the node."""
    return getattr(node, "name", "<lambda>"), _first_line(node)


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    decorators = getattr(node, "decorator_list", ())
    return (decorators[0] if decorators else node).lineno


def _columns(code: CodeType, parent: CodeType) -> set[int | None]:
    """Where ``parent`` makes a function of ``code``."""
    wanted = next(place for place, x in enumerate(parent.co_consts) if x is code)
    raw, columns, high = parent.co_code, set(), 0  # The dis module takes thirty times as long.
    for opcode, low, place in zip(raw[::2], raw[1::2], parent.co_positions(), strict=True):
        if opcode == _LOAD_CONST and high + low == wanted:
            columns.add(place[2])
        high = (high + low) << 8 if opcode == dis.EXTENDED_ARG else 0
    return columns


def _same_columns(first: CodeType, second: CodeType) -> bool:
    return set(first.co_positions()) == set(second.co_positions())

"""The dynamic version of each Python function, generated and compiled once for its code."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from adcompiler import frontend
from adcompiler.compiling import compiling
from adcompiler.dynamic.codegen.statements import Translation
from adcompiler.errors import CompileError, Origin, Position
from adcompiler.frontend.bytecode import nested_code
from adcompiler.frontend.functions import CodeTable, too_deep
from adcompiler.ir import surface
from adcompiler.targets.printing import Comment, unparse
from adcompiler.targets.tracebacks import Listing

# The user's position for each generated call, by its span, and each statement, by its line.
Sites = dict[Hashable, Position]

_versions: CodeTable[Version | CompileError] = CodeTable()
_sites: CodeTable[Sites] = CodeTable()
_added: CodeTable[set[str]] = CodeTable()
_originals: CodeTable[CodeType] = CodeTable()
call_sites = _sites.get  # None unless the code is dynamic code.


class Version:
    def __init__(self, function: surface.Function) -> None:
        translation = Translation(function)
        self.source = unparse(translation.module)

        sites: Sites = {}
        origins: dict[int, Origin] = {}
        for made, read in zip(
            _sited(translation.module), _sited(ast.parse(self.source)), strict=True
        ):
            if position := translation.positions.get(made):
                span = read.lineno, read.end_lineno, read.col_offset, read.end_col_offset
                sites[span] = position
                origins.setdefault(read.lineno, Origin(sites.setdefault(read.lineno, position)))
        self.position = Position(
            function.code.co_filename, function.position.line, function=function.code.co_qualname
        )
        self.last_line = max(at.line for at in (self.position, *sites.values()))
        self._listing = Listing(translation.name, self.source, origins)
        parts = nested_code(self._listing.compile())
        self._code = next(code for code in parts if code.co_name == translation.name)
        original = function.code.replace()  # The code itself must be free to die.
        for code in nested_code(self._code):
            _sites[code], _added[code] = sites, translation.added_names
            _originals[code] = original

        # What generated code calls is what calls generated code, so it cannot be imported above.
        support = importlib.import_module("adcompiler.dynamic.support")
        table: dict[str, Any] = {}
        formulas = translation.formulas.items()
        self.formulas = {text: support.FormulaSite(x, table, text) for text, x in formulas}
        known = {translation.ledger: support, translation.table: table, **translation.constants}
        free = function.code.co_freevars
        self._cells = [
            CellType(known[name]) if name in known else free.index(name)
            for name in self._code.co_freevars
        ]

    def bind(self, function: FunctionType) -> FunctionType:
        """The dynamic version of one function, with the same globals, cells and defaults."""
        own = function.__closure__ or ()
        cells = tuple([own[cell] if isinstance(cell, int) else cell for cell in self._cells])
        bound = FunctionType(self._code, function.__globals__, None, function.__defaults__, cells)
        bound.__kwdefaults__, bound.__qualname__ = function.__kwdefaults__, function.__qualname__
        return bound


def version_of(function: FunctionType) -> Version | CompileError:
    """The function's dynamic version, or why it can have none."""
    if (version := _versions.get(function.__code__)) is None:
        try:
            with compiling(function.__qualname__):
                version = Version(frontend.lower_function(function))
        except (RecursionError, SyntaxError):  # Dynamic code nests more deeply than its source.
            version = too_deep(function.__code__)
        except CompileError as error:
            version = error.with_traceback(None)
        _versions[function.__code__] = version
    return version


def original_of(code: CodeType) -> CodeType:
    """The code from which dynamic code was printed, or else ``code`` itself."""
    return _originals.get(code) or code


def generated_names(code: CodeType) -> set[str]:
    """The variables of dynamic code that are not the user's."""
    return _added.get(code) or set()


def _sited(node: ast.AST) -> Iterator[ast.Call | ast.stmt]:
    """The calls and statements, in an order that printing and parsing preserve."""
    if isinstance(node, (ast.Call, ast.stmt)) and not isinstance(node, Comment):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from _sited(child)

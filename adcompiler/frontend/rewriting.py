"""Code that is compiled from a changed copy of a function's syntax tree.

It keeps the file and the positions of the original, so errors and tracebacks show the user's lines.
"""

from __future__ import annotations

import ast
import copy
import dis
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from adcompiler.frontend import texts
from adcompiler.frontend.functions import register
from adcompiler.frontend.source import Definition, Site, Start, find_definition
from adcompiler.frontend.statements import lower_definition

_Function = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class _Rewritten(Definition):
    inner: dict[Start, CodeType]

    def inner_code(self) -> dict[Start, CodeType]:
        return self.inner


def rewrite(code: CodeType, globals_: dict[str, Any], change: ast.NodeTransformer) -> CodeType:
    """Code with the same parameters and free variables. An ``ast.Constant`` may hold a callable."""
    original = find_definition(code, globals_)
    node = copy.deepcopy(original.site.node)
    assert isinstance(node, _Function)
    # The function object keeps what these came to.
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    node = ast.fix_missing_locations(change.visit(node))
    twin = _compiled(node, code)

    scopes = [x for x in ast.walk(node) if isinstance(x, _Function)]
    inner = {(x.lineno, x.col_offset): found for x in scopes[1:] for found in _code_of(x, twin)}
    for scope in scopes:
        if own := twin if scope is node else inner.get((scope.lineno, scope.col_offset)):
            definition = _Rewritten(own, Site(scope, None, own), original.file, inner)
            register(own, lower_definition(definition))
    return twin


def _compiled(node: _Function, model: CodeType) -> CodeType:
    """Python compiles only literals, so a string holds the place of each function or class."""
    literals: list[Any] = [x for x in ast.walk(node) if isinstance(x, ast.Constant)]
    constants = [x for x in literals if callable(x.value)]
    objects = {f"\0{k}": constant.value for k, constant in enumerate(constants)}
    # The enclosing function binds the free variables, and must not bind the function's own name.
    is_global = model.co_name not in (*model.co_freevars, "<lambda>")
    first = f"global {model.co_name}" if is_global else "pass"
    module: Any = ast.parse(f"def outer({', '.join(model.co_freevars)}): {first}")
    last = ast.copy_location(ast.Return(node), node) if isinstance(node, ast.Lambda) else node
    module.body[0].body.append(last)
    for constant, placeholder in zip(constants, objects, strict=True):
        constant.value = placeholder
    *_, found = _children(next(_children(texts.compile_quietly(module, 0))))
    for constant, value in zip(constants, objects.values(), strict=True):
        constant.value = value

    def filled(code: CodeType) -> CodeType:
        own = (filled(x) if isinstance(x, CodeType) else objects.get(x, x) for x in code.co_consts)
        return code.replace(co_consts=tuple(own), co_filename=model.co_filename)

    return filled(found).replace(co_qualname=model.co_qualname)


def _children(code: CodeType) -> Iterator[CodeType]:
    return (x for x in code.co_consts if isinstance(x, CodeType))


def _code_of(scope: _Function, parent: CodeType) -> Iterator[CodeType]:
    """The instruction that loads a function's code has the position of its definition."""
    for instruction in dis.get_instructions(parent):
        if isinstance(code := instruction.argval, CodeType) and (at := instruction.positions):
            if (at.lineno, at.col_offset) == (scope.lineno, scope.col_offset):
                yield code
            else:
                yield from _code_of(scope, code)

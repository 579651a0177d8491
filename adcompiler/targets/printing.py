"""Turn Python syntax trees into text. Nothing else in the compiler prints code."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from adcompiler.targets.wrapping import WIDTH, pieces_of, wrap

# On Python 3.12 and 3.13 it touches deprecated names, which would stop a program under -W error.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import astor
    from astor.code_gen import Precedence, SourceGenerator, set_precedence

_C_LINES = textwrap.TextWrapper(
    WIDTH, " " * 4, " " * 12, break_long_words=False, break_on_hyphens=False
)


class Comment(ast.stmt):
    """A line of commentary, which stays one whatever characters ``text`` holds."""

    def __init__(self, text: str = "", *, spaced: bool = False) -> None:
        super().__init__()
        self.text, self.spaced = text, spaced


class TallCall(ast.Call):
    """A call of strings, with a line for each, and for each line of one that has several."""


def unparse(module: ast.Module) -> str:
    """The text of ``module``. Its nodes need no positions."""
    text: str = astor.to_source(module, pretty_source=_wrapped, source_generator_class=_Generator)
    return text.lstrip("\n")


def one_line(node: ast.AST) -> str:
    text: str = astor.to_source(node, pretty_source="".join, source_generator_class=_Generator)
    return text.strip()


def _wrapped(fragments: list[str]) -> str:
    """Each line break of astor's own is a fragment. Text that holds others is laid out already."""
    runs = ("".join(run) for _, run in groupby(fragments, lambda x: set(x) == {"\n"}))
    return "".join(x if "\n" in x or x.lstrip().startswith('"""') else wrap(x) for x in runs)


def statement_lines(module: ast.Module, text: str) -> dict[ast.stmt, range]:
    """The lines of each statement in ``text = unparse(module)``, less those of its body."""
    pairs = zip(_statements(module), _statements(ast.parse(text)), strict=True)
    return {statement: _own_lines(parsed) for statement, parsed in pairs}


def _own_lines(statement: ast.stmt) -> range:
    body = getattr(statement, "body", None)
    stop = body[0].lineno if body else (statement.end_lineno or 0) + 1
    return range(statement.lineno, stop)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.expr, Comment)):
            continue
        if isinstance(child, ast.stmt):
            yield child
        yield from _statements(child)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Generator(SourceGenerator):  # type: ignore[misc]
    """astor, corrected where it misprints or predates the grammar."""

    def visit_Comment(self, node: Comment) -> None:
        self.newline(extra=int(node.spaced))
        self.write(f"# {_printable(node.text)}".rstrip())

    def visit_TallCall(self, node: TallCall) -> None:
        self.write(node.func, "(")
        named = [(f"{keyword.arg}=", keyword.value) for keyword in node.keywords]
        for prefix, value in [*(("", arg) for arg in node.args), *named]:
            text = ast.literal_eval(value)
            if "\n" in text:
                lines = (x for line in text.split("\n") for x in _C_LINES.wrap(line))
                quoted = "\n".join(['"""', *lines, '    """'])
            else:
                quoted = "\n    ".join(map(repr, pieces_of(text, WIDTH - 5 - len(prefix))))
            self.write(f"\n    {prefix}{quoted},")
        self.write("\n)")

    def visit_Expr(self, node: ast.Expr) -> None:
        if not (isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)):
            super().visit_Expr(node)
            return
        text = node.value.value.replace("\\", "\\\\")
        text = re.sub(r'"(?="|\Z)', r'\\"', text)  # Only these quotes could end it.
        self.newline()
        self.write('"""' + "\n".join(map(_printable, text.split("\n"))) + '"""')

    def visit_Constant(self, node: ast.Constant) -> None:
        text = ast.unparse(ast.Constant(node.value))
        if isinstance(node.value, (int, float, complex)):
            # Without brackets, (-2.0) ** x would change its meaning and (1).real would not parse.
            binding = self.get__pp(node)
            signed = text.startswith("-") and binding > Precedence.Pow
            if signed or (binding == Precedence.highest and text.isdigit()):
                text = f"({text})"
        self.write(text)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> None:
        if isinstance(node.op, ast.Not) and isinstance(node.operand, ast.BinOp):
            with self.delimit(node, node.op):  # ``not a & b`` is easy to misread.
                self.write("not (")
                set_precedence(Precedence.Comma, node.operand)
                self.write(node.operand, ")")
        else:
            super().visit_UnaryOp(node)

    def visit_Tuple(self, node: ast.Tuple) -> None:
        if len(node.elts) == 1:  # A lone comma is easy to miss.
            set_precedence(Precedence.highest, node)
        super().visit_Tuple(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        # astor brackets a tuple here, which is a syntax error if the tuple holds a slice.
        self.write(node.value, "[")
        items = node.slice.elts if isinstance(node.slice, ast.Tuple) else []
        if items and not any(isinstance(item, ast.Starred) for item in items):
            self.comma_list(items, len(items) == 1)
        else:
            set_precedence(Precedence.Comma, node.slice)
            self.write(node.slice)
        self.write("]")

    def _standard_expression(self, node: Any) -> None:
        self.write(ast.unparse(node))

    def _standard_statement(self, node: Any) -> None:
        for line in ast.unparse(ast.fix_missing_locations(node)).strip("\n").split("\n"):
            self.newline()
            self.write(line)

    visit_JoinedStr = _standard_expression
    visit_Match = visit_TryStar = visit_TypeAlias = _standard_statement

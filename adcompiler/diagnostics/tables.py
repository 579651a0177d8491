"""Print rows of text as a table. The first row is the heading, and alone it prints as nothing."""

from __future__ import annotations

import html
from collections.abc import Sequence

from adcompiler.runtime.display import highlighted

Rows = Sequence[Sequence[str]]


def text_table(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([heading, "  ".join("-" * x for x in widths), *body]) if body else ""


def html_table(rows: Rows) -> str:
    """A column that is headed "Code" is highlighted."""
    heading, *body = rows

    def cell(title: str, text: str) -> str:
        if title == "Code":
            return f"<td><code>{highlighted(text, as_html=True)}</code></td>"
        return f"<td>{html.escape(text)}</td>"

    lines = ["".join(f"<th>{title}</th>" for title in heading)]
    lines += ["".join(map(cell, heading, row)) for row in body]
    return f"<table>{''.join(f'<tr>{x}</tr>' for x in lines)}</table>" if body else ""

"""Output: coloured and fitted on a terminal, and plain with whole lines anywhere else."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

_UNLIMITED = 100_000
_COLOURS = {"refused": "bold red", "dynamic": "yellow", "interpreted": "cyan", "constant": "dim"}


def _console(stream: TextIO) -> Console:
    if reconfigure := getattr(stream, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else _UNLIMITED
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False)


def code(source: str) -> None:
    if sys.stdout.isatty():
        coloured = Syntax("", "python", theme="ansi_dark").highlight(source)
        _console(sys.stdout).print(coloured, end="", soft_wrap=True)
        return
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(encoding="utf-8")  # Python reads a source file as that, whatever the locale.
    sys.stdout.write(source)


def line(text: str, style: str = "") -> None:
    _console(sys.stdout).print(Text(text, style), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Only the last column wraps, so that names and places stay in one piece."""
    columns = [Column(x, no_wrap=x != headings[-1], overflow="fold") for x in headings]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console = _console(sys.stdout)
    with console.capture() as captured:
        console.print(grid)
    sys.stdout.writelines(f"{text.rstrip()}\n" for text in captured.get().splitlines())


def note(text: str, label: str = "note", style: str = "cyan") -> None:
    _console(sys.stderr).print(Text.assemble((f"{label}: ", style), text), soft_wrap=True)


def error(text: str) -> None:
    note(text, "adcompiler: error", "bold red")

"""Generated source that IPython and Jupyter show with highlighting."""

from __future__ import annotations

import io
from typing import Any


class Source(str):
    """A string in all other ways."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return f"<pre style='text-align: left'>{highlighted(self, as_html=True)}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(highlighted(self, as_html=False))


def highlighted(code: str, as_html: bool) -> str:
    # They take longer to import than all the rest.
    from rich.console import Console
    from rich.syntax import Syntax

    text = Syntax("", "python", theme="ansi_light" if as_html else "ansi_dark").highlight(code)
    text.rstrip()
    console = Console(file=io.StringIO(), record=True, force_jupyter=False, color_system="standard")
    console.print(text, end="", soft_wrap=True)
    if as_html:
        return console.export_html(inline_styles=True, code_format="{code}")
    return console.export_text(styles=True)

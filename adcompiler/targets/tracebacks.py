"""Make generated code visible to tracebacks and debuggers, and trace its lines to the user's."""

from __future__ import annotations

import ast
import itertools
import linecache
import re
import traceback
import weakref
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, TracebackType

from adcompiler.errors import Origin, Position

_listings: weakref.WeakValueDictionary[str, Listing] = weakref.WeakValueDictionary()
_numbers = itertools.count(1)
_SYNTHETIC = "__synthetic_user_frame__"


class Listing:
    """Generated text, which ``linecache`` serves under ``filename`` while this object lives.

    ``origins`` gives the user code that each line came from.
    """

    def __init__(self, name: str, source: str, origins: Mapping[int, Origin]) -> None:
        self.filename = f"<adcompiler {name} {next(_numbers)}>"
        self.source, self.origins = source, origins
        lines = [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
        linecache.cache[self.filename] = (len(source), None, lines, self.filename)
        _listings[self.filename] = self
        weakref.finalize(self, linecache.cache.pop, self.filename, None)

    def compile(self) -> CodeType:
        return compile(self.source, self.filename, "exec", dont_inherit=True)


def is_generated(code: CodeType) -> bool:
    return code.co_filename in _listings


def origins_in(code: CodeType) -> Mapping[int, Origin] | None:
    """The user code that each line came from, or None if ``code`` is not generated."""
    listing = _listings.get(code.co_filename)
    return listing.origins if listing else None


def origin_of(error: BaseException) -> Origin | None:
    """The user's lines for the generated code that ``error`` has passed through."""
    origin = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        listing = _listings.get(frame.f_code.co_filename)
        if listing is not None and line in listing.origins:
            origin = listing.origins[line].called_from(origin)
    return origin


def attribute(error: BaseException) -> BaseException:
    """Follow each frame of generated code in the traceback with frames for the user's lines."""
    entry = error.__traceback__
    while entry is not None:
        following = entry.tb_next
        listing = _listings.get(entry.tb_frame.f_code.co_filename)
        done = following is not None and _SYNTHETIC in following.tb_frame.f_globals
        if listing is not None and not done:
            for position in listing.origins.get(entry.tb_lineno, ()):
                frame = _frame_at(position)
                entry.tb_next = TracebackType(entry.tb_next, frame, frame.f_lasti, position.line)
        entry = following
    return error


def _frame_at(position: Position) -> FrameType:
    """A frame that seems to be at ``position``. Only running code can make one."""
    tree = ast.parse("(yield)", mode="eval")
    function = ast.Expression(ast.Lambda(ast.arguments([], [], None, [], [], None, []), tree.body))
    text = position.text
    for node in ast.walk(function.body):
        if isinstance(node, ast.expr):
            node.lineno = node.end_lineno = position.line
            node.col_offset = len(text) - len(text.lstrip())
            node.end_col_offset = len(text.encode(errors="replace"))
    function.body.lineno = _first_line(position)
    generator_function = eval(compile(function, position.file, "eval"), {_SYNTHETIC: True})
    generator_function.__code__ = generator_function.__code__.replace(
        co_name=position.function, co_qualname=position.function
    )
    generator: Iterator[None] = generator_function()
    next(generator)
    frame: FrameType = generator.gi_frame  # type: ignore[attr-defined]
    return frame


def _first_line(position: Position) -> int:
    """That of the function's ``def``, from which Jupyter numbers the lines that it shows."""
    header = re.compile(rf"\s*def\s+{re.escape(position.function.rpartition('.')[2])}\b")
    above = range(position.line, 0, -1)
    found = (line for line in above if header.match(linecache.getline(position.file, line)))
    return next(found, position.line)

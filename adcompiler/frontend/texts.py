"""Where to look for the source text of a code object. ``source.py`` checks each candidate.

The places are its file, the interactive prompt, IPython's history, and the texts that arrived with
derivatives pickled by another process.
"""

from __future__ import annotations

import ast
import functools
import linecache
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

from adcompiler.compiling import fork_safe

_MOST_RECEIVED = 1024  # Texts kept from other processes, so that a worker's memory is bounded.
_QUIET = "<adcompiler source>"
_TIMED = "<timed exec>", "<timed eval>"

_received: dict[tuple[str, str], None] = {}  # File names and texts, the latest last.
_lock = fork_safe(threading.Lock())


def file_name(code: CodeType) -> str:
    if code.co_filename.startswith("<frozen "):
        module = sys.modules.get(code.co_filename.removeprefix("<frozen ").removesuffix(">"))
        return getattr(module, "__file__", None) or code.co_filename
    return code.co_filename


def candidates(code: CodeType, globals_: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    """Each possible text, with the name of its file."""
    name = file_name(code)
    yield name, "".join(linecache.getlines(name, globals_))
    linecache.checkcache(name)  # The module may have been edited and then reloaded.
    yield name, "".join(linecache.getlines(name, globals_))
    if typed_at_prompt := getattr(linecache, "_getlines_from_code", None):  # From Python 3.13.3.
        yield name, "".join(typed_at_prompt(code))
    if name in _TIMED and globals_ and "get_ipython" in globals_:
        yield from _timed_texts(globals_["get_ipython"]())
    with _lock:
        received = list(reversed(_received))
    # Newer versions of cloudpickle do not send the name of the file.
    word = "lambda" if code.co_name == "<lambda>" else code.co_name
    for file, text in sorted(received, key=lambda found: found[0] != name):
        if word in text and "".join(
            text.split("\n")[code.co_firstlineno - 1 : code.co_firstlineno]
        ):
            yield file, text


def _timed_texts(shell: Any) -> Iterator[tuple[str, str]]:
    """IPython keeps the code under ``%time`` and ``%%time`` only as a string in its history."""
    history = list(enumerate(shell.history_manager.input_hist_parsed))
    for number, cell in reversed(history):
        try:
            tree = compile_quietly(cell if "_magic('time'" in cell else "", ast.PyCF_ONLY_AST)
        except (SyntaxError, ValueError):
            continue
        for node in ast.walk(tree):
            match node:
                case ast.Call(args=[ast.Constant(value="time"), *_, ast.Constant(value=str(text))]):
                    yield f"<timed cell {number}, line {node.lineno}>", shell.transform_cell(text)


def show(name: str, text: str) -> None:
    """Let messages quote a text that is in no file."""
    if name != "<string>" and not os.path.exists(name):
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name


def receive(file: str, text: str) -> None:
    """Keep a text that came from another process."""
    with _lock:
        _received.pop((file, text), None)
        _received[file, text] = None
        if len(_received) > _MOST_RECEIVED:
            del _received[next(iter(_received))]


@functools.lru_cache(maxsize=256)
def definitions_in(text: str) -> str:
    """The text to send to another process: top-level statements that define nothing are blanked."""
    statements = compile_quietly(text, ast.PyCF_ONLY_AST).body
    scopes = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
    spans: list[tuple[int, int, bool]] = []
    for node in statements:
        first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
        defines = any(isinstance(x, scopes) for x in ast.walk(node))
        if spans and spans[-1][1] == first:  # Statements that share a line stay together.
            first, _, kept = spans.pop()
            defines |= kept
        spans.append((first, node.end_lineno, defines))
    wanted = {line for first, last, kept in spans if kept for line in range(first, last + 1)}
    lines = enumerate(text.split("\n"), 1)
    return "\n".join(line if number in wanted else "" for number, line in lines).rstrip() + "\n"


def compile_quietly(source: str | ast.Module, flags: int) -> Any:
    """The import has given the warnings already. ``catch_warnings`` would not be thread-safe."""
    warnings.filterwarnings("ignore", module=re.escape(_QUIET))
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return compile(source, _QUIET, "exec", flags, dont_inherit=True)

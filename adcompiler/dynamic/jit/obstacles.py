"""Remember where typing has failed inside installed packages, so as not to fail there again.

Say ``flash`` calls ``solve``, which calls ``newton``, which has a line with no type. Dynamic code
tries a region for each of the three, and for each loop around those calls, and every attempt would
type all the way down to that line. So the first failure names ``newton`` as the *culprit*, and
blocks the calls that led to it. Code that holds a blocked call is not tried, unless the culprit
proves to have a type by itself, when it is given the values of a real call.
"""

from __future__ import annotations

from types import CodeType

from adcompiler import frontend
from adcompiler.errors import CompileError, UntypableError
from adcompiler.frontend.functions import CodeTable
from adcompiler.ir import surface
from adcompiler.objects.libraries import installed_package, is_library_file

Name = tuple[str, str]  # A function's file and qualified name.

_blocked: dict[str, dict[int, Name]] = {}  # The culprit, by the file and the line of a call.
_typed: set[Name] = set()
_lines: CodeTable[set[int]] = CodeTable()


def note_failure(error: UntypableError) -> None:
    chain = [at for at in error.origin or () if not is_library_file(at.file)]
    if chain and installed_package(chain[0].file):
        culprit = chain[0].file, chain[0].function
        for at in chain if culprit not in _typed else ():
            if (at.file, at.function) != culprit:
                _blocked.setdefault(at.file, {})[at.line] = culprit


def note_success(code: CodeType) -> None:
    if installed_package(code.co_filename):
        _typed.add((code.co_filename, code.co_qualname))


def is_blocked(code: CodeType, namespace: dict[str, object]) -> bool:
    """Whether a function or an outline makes a call that is known to have no type."""
    if (blocked := _blocked.get(code.co_filename)) is None:
        return False
    if (lines := _lines.get(code)) is None:
        try:
            lines = {node.position.line for node in surface.walk(frontend.lower(code, namespace))}
        except CompileError:
            lines = set()
        _lines[code] = lines
    return any(blocked[line] not in _typed for line in blocked.keys() & lines)

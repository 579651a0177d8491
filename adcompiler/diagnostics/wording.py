"""Tell the user's code from the rest, and put the specializer's reasons in its terms."""

from __future__ import annotations

import textwrap
from pathlib import PurePath

from adcompiler.errors import NoRuleError, Origin, Position, UntypableError
from adcompiler.objects.libraries import installed_package, is_library_file

_LONGEST_QUOTE = 40


def is_generated_file(file: str) -> bool:
    """That of a guard, or of a method of a dataclass."""
    return file.startswith(("<adcompiler ", "<string>"))


def is_users_file(file: str, home: str) -> bool:
    """A package counts only if it holds ``home``, the file of the function itself."""
    is_foreign = installed_package(file) not in (None, installed_package(home))
    return not (is_foreign or is_library_file(file) or is_generated_file(file))


def users_position(origin: Origin | None, home: str) -> Position | None:
    return next((at for at in origin or () if is_users_file(at.file, home)), None)


def in_users_words(error: UntypableError) -> str:
    """What stops typing deep inside a library would mean nothing to the caller."""
    if error.origin and is_library_file(error.origin.position.file):
        return "the library's code has no static types"
    if isinstance(error, NoRuleError):  # Nor does it need one, or it would be refused.
        return error.reason.replace("has no rule", "is resolved at run time")
    return error.reason


def located(reason: str, origin: Origin | None, home: str) -> str:
    """A reason that holds for a line of a package says which line that is."""
    if origin is None or is_library_file((at := origin.position).file):
        return reason
    if (package := installed_package(at.file)) in (None, installed_package(home)):
        return reason
    return f"{reason} (at {PurePath(at.file).name}:{at.line}, in {package})"


def quoted(at: Position, reason: str) -> str:
    """The reason, after the expression that it is about, if that is known."""
    if not (code := at.text[at.column : at.end_column].strip()):
        return reason
    short = textwrap.shorten(code, _LONGEST_QUOTE, placeholder=" ...")
    return f"in `{code[:_LONGEST_QUOTE] if short == '...' else short}`, {reason}"

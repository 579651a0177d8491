"""Source positions, and the two ways in which compilation stops."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Position:
    """A span that starts on one line of a source file. Columns count characters from 0."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0
    function: str = "<module>"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).rstrip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Origin:
    """A position in user code, and the chain of inlined calls that led to it."""

    position: Position
    caller: Origin | None = None
    # Whether what happens here is part of a function that the user compiled with Numba.
    is_jitted: bool = field(default=False, compare=False)
    # The step of an unrolled loop that it is in: an origin of the loop's, made anew for each step.
    step: Origin | None = field(default=None, compare=False, repr=False)

    def __iter__(self) -> Iterator[Position]:
        """The positions of the chain, innermost first."""
        origin: Origin | None = self
        while origin is not None:
            yield origin.position
            origin = origin.caller

    def called_from(self, outer: Origin | None) -> Origin:
        """This chain, continued outwards by ``outer``."""
        for position in reversed(list(self)):
            outer = Origin(position, outer)
        assert outer is not None
        return outer


def describe_at(origin: Origin, cause: str) -> str:
    """The position and the cause, the line with a caret, and the calls that led there."""
    here, *callers = origin
    lines = [f"{here}: {cause}"]
    if code := here.text.lstrip():
        start = max(here.column - (len(here.text) - len(code)), 0)
        width = max(min(here.end_column - here.column, len(code) - start), 1)
        lines += [f"    {code}", f"    {' ' * start}{'^' * width}"]
    lines += [f"  called from {at}, in {at.function}: {at.text.strip()}" for at in callers]
    return "\n".join(lines)


RULE_REMEDY = (
    "give it a derivative with adcompiler.vjp_rule, or mark it with "
    "adcompiler.non_differentiable if its result should count as a constant"
)


class CompileError(Exception):
    """The compiler cannot follow a dependence, and refuses to guess.

    The message gives the file and line, the chain of calls that led there, the cause and a remedy.
    An ``except`` block inside the differentiated function cannot swallow it.
    """

    def __init__(self, cause: str, remedy: str, origin: Origin | None = None) -> None:
        super().__init__(cause, remedy, origin)
        self.cause, self.remedy, self.origin = cause, remedy, origin

    def __str__(self) -> str:
        if self.origin is None:
            return f"{self.cause}\nRemedy: {self.remedy}."
        return f"{describe_at(self.origin, self.cause)}\nRemedy: {self.remedy}."


class UntypableError(Exception):
    """Code has no typed form. Users never see this: the code takes the dynamic route."""

    def __init__(self, reason: str, origin: Origin | None = None) -> None:
        super().__init__(reason)
        self.reason, self.origin = reason, origin


class NoRuleError(UntypableError):
    """A function is not written in Python, and has no rule."""


class SignatureNeededError(UntypableError):
    """The meaning of the code depends on more than "a number or an array of any rank"."""

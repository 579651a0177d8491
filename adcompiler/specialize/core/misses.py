"""Say which assumption of a specialization a call breaks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from adcompiler.ir.types import Numeric, type_of

_CHANGING = str, bytes, int, list, tuple, dict


class Claim(NamedTuple):
    """What a guard requires of a source. Each ``{}`` in ``condition`` is one of ``subjects``."""

    condition: str
    subjects: tuple[Any, ...]


class Check(NamedTuple):
    """One line of a guard. ``value`` is the expression for what it is about, if it has one."""

    line: str
    subject: str
    value: str = "None"
    was: str = ""
    claim: Claim | None = None


class Miss(NamedTuple):
    reason: str
    is_of_data: bool  # A new text, integer or length, of which there may be no end.


def described(value: Any) -> str:
    kind = type(value)
    if kind is np.ndarray:
        layout = "" if value.flags.c_contiguous else "non-contiguous "
        return f"a {layout}{value.dtype} array of rank {value.ndim}"
    if value is None or kind is bool or kind is int and abs(value) < 10**20:
        return repr(value)
    if kind in (str, bytes):
        return repr(value[:40])
    if kind in (list, tuple, dict):
        return f"a {kind.__name__} of {len(value)}"
    return f"a {type_of(value) if isinstance(type_of(value), Numeric) else kind.__name__}"


class Misses:
    """Runs the lines of a guard one at a time, which the guard itself has no time for."""

    def __init__(self, checks: Sequence[Check], objects: dict[str, Any]) -> None:
        self._checks, self._objects = checks, objects

    @property
    def claims(self) -> list[Claim]:
        """For code that is kept, and must make the same checks in another process."""
        return [check.claim for check in self._checks if check.claim is not None]

    @cached_property
    def _first_failure(self) -> Any:
        lines = ["def find(callee, args, kwargs):", "    try:"]
        for place, check in enumerate(self._checks):
            line = check.line.replace("): return None", f"): return place, ({check.value},)")
            lines += [f"        place = {place}", f"        {line}"]
        lines += [
            "    except (LookupError, AttributeError, ValueError):",
            "        return place, ()",
        ]
        namespace = dict(self._objects)
        exec(compile("\n".join(lines), "<adcompiler guards>", "exec"), namespace)
        return namespace.pop("find")

    def __call__(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Miss:
        if (failure := self._first_failure(callee, args, kwargs)) is None:
            return Miss("a value changed back", False)
        check, found = self._checks[failure[0]], failure[1]
        if not found:
            return Miss(f"{check.subject} is gone", False)
        is_of_data = bool(check.was) and type(found[0]) in _CHANGING
        if check.was and (now := described(found[0])) != check.was:
            return Miss(f"{check.subject} is now {now}, and was {check.was}", is_of_data)
        return Miss(f"{check.subject} changed", is_of_data)

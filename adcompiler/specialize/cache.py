"""Keep what has been compiled for one function, and find the entry whose guards accept a call."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Generic, Protocol, TypeVar

from adcompiler.errors import UntypableError
from adcompiler.specialize.specialization import Specialization


class _Entry(Protocol):
    specialization: Specialization


T = TypeVar("T", bound=_Entry)

MAX_ENTRIES = 32
_MAX_FAILURES = 256


class SpecializationCache(Generic[T]):
    """The newest entry comes first. Readers need no lock, since the list is replaced whole.

    Typing that fails is slow too. So failures are kept as well, by a *fingerprint* of the call that
    the owner of the cache makes: a hashable summary of what typing depends on.
    """

    def __init__(self) -> None:
        self.entries: list[T] = []
        self._failures: dict[Hashable, UntypableError] = {}

    def match(self, callee: Any, args: Any, kwargs: Any) -> tuple[T, tuple[Any, ...]] | None:
        """An entry for the call, with the numbers and arrays that it reads."""
        for entry in self.entries:
            if (leaves := entry.specialization.match(callee, args, kwargs)) is not None:
                if not entry.specialization.is_stale:
                    return entry, leaves
        return None

    def add(self, entry: T) -> None:
        current = [x for x in self.entries if not x.specialization.is_stale]
        self.entries = [entry, *current[: MAX_ENTRIES - 1]]

    def failure(self, fingerprint: Hashable) -> UntypableError | None:
        known = self._failures.get(fingerprint)
        return known and _without_frames(known)

    def note_failure(self, fingerprint: Hashable, error: UntypableError) -> UntypableError:
        if len(self._failures) >= _MAX_FAILURES:
            self._failures.clear()
        self._failures[fingerprint] = _without_frames(error)
        return _without_frames(error)


def _without_frames(error: UntypableError) -> UntypableError:
    """A traceback would keep the arguments of the call alive."""
    return type(error)(error.reason, error.origin)

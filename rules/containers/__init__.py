"""Rules for libraries that keep numbers inside objects of their own, on the dynamic route.

These rules are not compiled. They run as they are and do their bookkeeping on plain values, so
they must hand all arithmetic on active values to the ``Tracker``. Most let the library make its
object, which settles structure, labels and errors, and then store the same numbers in it again.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

from adcompiler_rules.registry import composite

F = TypeVar("F", bound=Callable[..., Any])

# What a rule returns to have the call treated as if there were no rule.
PASS: Any = object()


class Tracker(Protocol):
    @property
    def order(self) -> int:
        """How many derivatives are being taken, one inside another."""

    def varies(self, *values: Any) -> bool:
        """Whether an active value can be reached from these."""

    def follow(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Make a call as differentiated code would."""

    def follow_source(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The same for a Python function, as if it had no rule."""

    def trust(self, items: Iterable[Any]) -> Iterator[Any]:
        """An iterator that may run uncompiled, with no search for active values at each step."""

    def variables(self) -> dict[str, Any]:
        """The global and local variables of the code that makes the call."""

    def refuse(self, cause: str, remedy: str) -> NoReturn: ...

    def refuse_at_nan(self, cause: str, remedy: str) -> None:
        """Refuse only if a NaN, which stands for an unknown slope, reaches the derivative."""


Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
CallRule = Callable[[Tracker, Any, Arguments, Keywords], Any]


@dataclass(frozen=True)
class Keeper:
    """Decides every call that involves one kind of container, whose code is never compiled."""

    classes: tuple[type, ...]
    modules: tuple[str, ...]  # What the names of the library's modules start with.
    own_call: CallRule  # For a function or class of those modules.
    other_call: CallRule  # For another library's function or operator that is given a container.


KEEPERS: list[Keeper] = []
FOLLOWERS: dict[Any, Callable[..., Any]] = {}


def follows(*functions: Any) -> Callable[[F], F]:
    """A rule for functions or classes. It takes the tracker and then their own arguments."""

    def decorate(rule: F) -> F:
        FOLLOWERS.update(dict.fromkeys(functions, rule))
        return rule

    return decorate


def container_composite(*functions: Any, **options: Any) -> Callable[[F], F]:
    """A composite rule that dynamic code follows too, since containers often have no type."""

    def decorate(definition: F) -> F:
        @follows(*functions)
        def rule(tracker: Tracker, /, *args: Any, **kwargs: Any) -> Any:
            if not tracker.varies(*args[::-1], *kwargs.values()):
                return PASS
            return tracker.follow(definition, *args, **kwargs)

        return composite(*functions, **options)(definition)

    return decorate


def methods_named(kinds: tuple[Any, ...], *names: str) -> list[Any]:
    """The functions behind those of the methods that this release of the library has."""
    return [*{getattr(kind, name): None for kind in kinds for name in names if hasattr(kind, name)}]

"""Register stand-ins and look them up."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from adcompiler_rules.plain import SUBSTITUTES
from adcompiler_rules.registry import key_of

F = TypeVar("F", bound=Callable[..., Any])

_stand_ins: dict[Hashable, Callable[..., Any]] = {}


class StandIn:
    """The base of a class that plays a library's. No instance leaves typed code."""

    plays: type


def stands_in_for(*functions: Any) -> Callable[[F], F]:
    def decorate(definition: F) -> F:
        _stand_ins.update(dict.fromkeys(map(key_of, functions), definition))
        return definition

    return decorate


def stand_in_for(function: Any) -> Callable[..., Any] | None:
    """What dynamic code runs in place of a function will do, unless typed code has its own."""
    return _stand_ins.get(key_of(function)) or SUBSTITUTES.get(key_of(function))


def assume(condition: Any, claim: str) -> None:
    """Leave the call to the dynamic route unless the condition holds. The compiler knows this."""
    assert condition, claim

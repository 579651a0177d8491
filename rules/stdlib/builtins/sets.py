"""``set`` and ``frozenset``. In typed code a set is a dict of its members."""

from collections.abc import Iterable
from typing import Any

from adcompiler_rules.movers import SETS, VIEWS, From, methods, moves
from adcompiler_rules.polyfills import PolyfillClass, Use, polyfill
from adcompiler_rules.primitives import unsupported

ALGEBRA = "update union intersection difference symmetric_difference issubset issuperset isdisjoint"
ALGEBRA += " intersection_update difference_update symmetric_difference_update"
OPERATORS = " ".join(
    f"__{side}{name}__" for side in ("", "r", "i") for name in ("or", "and", "sub", "xor")
)
moves(*SETS, members=(0,))
moves(set.pop)
moves(set.add, keys=(1,), finds=(1,))
moves(*methods(*SETS, names=f"__init__ {ALGEBRA}"), members=From(1))
moves(*methods(*SETS, names=OPERATORS))
moves(*methods(VIEWS[0], names=f"{OPERATORS} isdisjoint"), members=(1,))


def in_any_order(items: Any) -> Any:
    """The items, for a use to which their order makes no difference."""
    return items._members if isinstance(items, Set) else items


@polyfill(set, use=Use.TYPED)
class Set(PolyfillClass):
    """It cannot be iterated over, since its order would not be that of a real set."""

    imitates = set

    def __init__(self, items: Iterable[Any] = (), /) -> None:
        self._members = {item: True for item in in_any_order(items)}

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Any:
        unsupported("the order of a set is known only at run time")

    def __contains__(self, item: Any) -> bool:
        return item in self._members

    def add(self, item: Any, /) -> None:
        self._members.setdefault(item, True)

    def update(self, items: Iterable[Any], /) -> None:
        for item in in_any_order(items):
            self.add(item)

    def __or__(self, other: Any) -> "Set":
        (union := Set(self)).update(_as_set(other))
        return union

    def __sub__(self, other: Any) -> "Set":
        return Set(item for item in self._members if item not in _as_set(other))


def _as_set(other: Any) -> Any:
    if not isinstance(other, (set, frozenset)):
        unsupported("a set is combined with something else")
    return other

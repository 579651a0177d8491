"""How a region tells the ledger that parts of a result have only so many derivatives."""

from __future__ import annotations

from typing import Any

# By the id of the result, until the ledger takes it: the order of each position along one axis,
# that axis, and what is the matter.
notices: dict[int, tuple[Any, int, str]] = {}


def withhold(result: Any, orders: Any, axis: int, trouble: str) -> None:
    notices[id(result)] = orders, axis, trouble

"""How a typed region tells the ledger that parts of a result have only so many derivatives.

A region may return eigenvectors, whose uses are then in dynamic code. At a tie it calls
``withhold``, and the ledger refuses any later use of the parts that are not determined.
"""

from __future__ import annotations

from typing import Any

# By the id of the result, until the ledger takes it: the order of each position along one axis,
# that axis, and the reason to give in a refusal.
notices: dict[int, tuple[Any, int, str]] = {}


def withhold(result: Any, orders: Any, axis: int, trouble: str) -> None:
    notices[id(result)] = orders, axis, trouble

"""How much code is typed at once. What is larger takes the dynamic route, piece by piece."""

from __future__ import annotations

from types import CodeType

from adcompiler.errors import UntypableError
from adcompiler.frontend.functions import CodeTable

MAX_OPERATIONS = 30_000
MAX_STEPS = 100_000  # Every call and operator is one, for each pass over a loop.
MAX_SEARCH_STEPS = 4 * MAX_STEPS  # Of all the attempts at one specialization.
MAX_DEPTH = 60  # Of branches and loops, through calls too. Python allows 100 levels in all.
MAX_LOOP_DEPTH = 10  # Each level doubles the passes over what is inside it.

# Of operations and steps, for code that is typed only by unrolling, or with lines of Python.
LAST_RESORT_SHARE = 0.3

_oversized: CodeTable[bool] = CodeTable()


class Budget:
    """Once it is exceeded it stays so, since typing retries some failures in other ways."""

    def __init__(self, is_last_resort: bool) -> None:
        self.steps, self._share = 0, LAST_RESORT_SHARE if is_last_resort else 1.0
        self._excess: str | None = None

    def spend(self, steps: int, depth: int, loop_depth: int, operations: int) -> None:
        self.steps += steps
        if self.steps > self._share * MAX_STEPS or operations > self._share * MAX_OPERATIONS:
            self._excess = "the inlined code is too large"
        elif depth > MAX_DEPTH or loop_depth > MAX_LOOP_DEPTH:
            self._excess = "the code is nested too deeply"
        if self._excess:
            raise UntypableError(self._excess)

    @property
    def is_exceeded(self) -> bool:
        return self._excess is not None

    def blame(self, code: CodeType, steps_before: int) -> None:
        """Note a function that took a good part of an exceeded budget."""
        if self._excess and self._share == 1 and self.steps - steps_before > MAX_STEPS // 20:
            _oversized[code] = True


def is_oversized(code: CodeType) -> bool:
    """Whether trying it as a region would only spend the budget again."""
    return bool(_oversized.get(code))

"""The guards of guessed types. Generated modules hold copies of those that they call.

Each gives its value back if the guess holds. Otherwise it hands the value to the compiler, under
the number of the ``site`` that made it, so that the next guess there is better.
"""

from typing import Any

import numpy as np

from adcompiler_rules.polyfills import GuardError


def expect(value: Any, kind: type, site: int) -> Any:
    if type(value) is kind:
        return value
    raise GuardError(f"compiled for a {kind.__name__}, not a {type(value).__name__}", site, value)


def expect_one_of(value: Any, kinds: tuple[type, ...], site: int) -> Any:
    if type(value) in kinds:
        return value
    raise GuardError(f"not compiled for a {type(value).__name__}", site, value)


def expect_array(value: Any, dtype: Any, rank: int, site: int) -> Any:
    if type(value) is np.ndarray and value.dtype == dtype and value.ndim == rank:
        return value
    raise GuardError(f"compiled for an array of rank {rank} and {np.dtype(dtype)}", site, value)


def expect_value(value: Any, known: Any, site: int) -> None:
    if not (value is known or (type(value) is type(known) and value == known)):
        raise GuardError(f"compiled for the value {known!r}", site, value)


def expect_own(owner: object, name: str, is_own: bool, site: int) -> None:
    """Whether an instance has an attribute of its own, which hides that of its class."""
    if (name in owner.__dict__) != is_own:
        raise GuardError(f"compiled for another way to find {name}", site, owner)


GUARDS = expect, expect_one_of, expect_array, expect_value, expect_own


class ReadingAhead:
    """Around reads that were moved to the start of a call, which might never have come to them."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception) and not isinstance(error, GuardError):
            raise GuardError("compiled for calls in which this can be read") from error

"""What the rules for SciPy's modules share."""

import functools
import inspect
from typing import Any, NoReturn

import numpy as np

from adcompiler_rules.helpers import as_array, cast, where
from adcompiler_rules.primitives import unsupported


def available(module: Any, names: str) -> list[Any]:
    """Those of the functions that this version of SciPy has."""
    return [getattr(module, name) for name in names.split() if name in module.__all__]


def unknown(*_: Any) -> NoReturn:
    """A partial that refuses its argument."""
    unsupported("there is no rule for the derivative in this parameter")


def double(x: Any) -> Any:
    return cast(x, np.result_type(x, np.float64))


def relative_where(condition: Any, x: Any, relative: Any, plain: Any) -> tuple[Any, Any]:
    """The factors of a slope that is ``relative / x`` where a power of x takes it out of range."""
    return 1 / where(condition, x, 1), where(condition, relative, plain)


def power_series(coefficients: tuple[float, ...], x: Any) -> Any:
    """The lowest power comes first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def checked(a: Any, check_finite: bool) -> Any:
    a = as_array(a)
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


_signature = functools.cache(inspect.signature)


def arguments(function: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Every parameter by its name, with the library's own defaults."""
    bound = _signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments

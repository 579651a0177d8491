"""Arithmetic on an ``Index``, as in ``np.sin(rate * dates.dayofyear)``.

Labels are never searched for active values, so the result cannot be an ``Index``. It is an array,
which meets a table just as an ``Index`` does: by position.
"""

from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import PASS, Arguments, Keywords, Tracker
from adcompiler_rules.pandas.tables import refuse


class Labels(np.ndarray[Any, Any]):
    @property
    def values(self) -> Any:
        return np.asarray(self)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        return np.array(self, dtype) if copy else np.asarray(self, dtype)

    def _not_in_place(self, other: Any) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _not_in_place
    __ifloordiv__ = __imod__ = _not_in_place

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


def computed(tracker: Tracker, function: Any, result: Any, operands: Arguments) -> Labels:
    """What stands for ``result``, the ``Index`` that pandas has made of these operands."""
    arrays = [np.asarray(x) if isinstance(x, pd.Index | Labels) else x for x in operands]
    if result.dtype != np.float64:
        refuse(tracker, f"arithmetic that gives an Index of dtype {result.dtype}")
    with np.errstate(all="ignore"):  # pandas has given whatever warnings it gives.
        labels: Labels = tracker.follow(tracker.follow(function, *arrays).view, Labels)
    return labels


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if function is Labels.__getattr__ and hasattr(pd.Index, args[1]) and args[1][0] != "_":
        refuse(tracker, f"{args[1]} of an Index")
    return PASS

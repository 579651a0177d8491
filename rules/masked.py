"""``numpy.ma``. A mask changes what every later operation means, so active values are refused."""

from typing import Any

import numpy as np

from adcompiler_rules.containers import KEEPERS, PASS, Arguments, Keeper, Keywords, Tracker

REMEDY = (
    "convert it with .filled(), .compressed() or np.ma.getmaskarray, "
    "and leave elements out with np.where or a boolean index"
)
QUESTIONS = {"isMaskedArray", "is_masked", "getmask", "getmaskarray", "is_mask"}


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if function.__name__ in QUESTIONS:
        return function(*args, **kwargs)
    if function.__name__ in ("getdata", "filled") and type(args[0]) is np.ndarray:
        return args[0]
    other_call(tracker, function, args, kwargs)
    return function(*args, **kwargs)


def other_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if tracker.varies(*args, *kwargs.values()):
        tracker.refuse("a differentiated value meets a masked array", REMEDY)
    return PASS


KEEPERS.append(Keeper((np.ma.MaskedArray,), ("numpy.ma.",), own_call, other_call))

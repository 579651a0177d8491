"""Rank filters, and the flat morphology that is made of them. Each picks one value from a window.

Which one it picks depends only on the order of the values. So the filter is run on their ranks, and
its result says where to gather. Equal values are ranked by their places.
"""

import operator
from typing import Any

import numpy as np
from scipy import ndimage

from adcompiler_rules.arrays import is_device
from adcompiler_rules.containers import PASS, Tracker, follows
from adcompiler_rules.containers.storage import Array
from adcompiler_rules.registry import compiled_through
from adcompiler_rules.scipy.support import arguments

FILTERS = """median_filter rank_filter percentile_filter minimum_filter maximum_filter
    minimum_filter1d maximum_filter1d grey_erosion grey_dilation"""
COMBINED = "grey_opening grey_closing morphological_gradient white_tophat black_tophat"


def _with_fill(image: Array, fill: Any) -> Array:
    return np.append(image, np.asarray(fill, image.dtype))


def follow_ranks(function: Any, parameter: str = "input") -> None:
    """``parameter`` names the image. Beyond its edges lies ``cval``, or else zero."""

    @follows(function)
    def rule(tracker: Tracker, *args: Any, **kwargs: Any) -> Any:
        given = arguments(function, *args, **kwargs)
        if not tracker.varies(given[parameter], given.get("cval")):
            return PASS
        image, output = tracker.follow(np.asarray, given[parameter]), given.pop("output", None)
        if is_device(image):
            cause = f"{function.__name__} has a derivative on the host, and none on the device"
            tracker.refuse(cause, "sort a sliding_window_view")
        is_stored = isinstance(output, np.ndarray)
        if given.get("structure") is not None or not (output is None or is_stored):
            cause = f"{function.__name__} is given a structure, or a dtype for its output"
            tracker.refuse(cause, "use a footprint, and convert the result")
        pool = tracker.follow(_with_fill, image, given.get("cval", 0.0))
        if pool.dtype.kind != "f" or np.isnan(pool).any():
            cause = f"{function.__name__} is given values that have no order, such as NaN"
            tracker.refuse(cause, "replace them with np.nan_to_num")
        order, ranks = np.argsort(pool, kind="stable"), np.empty(len(pool))
        ranks[order] = np.arange(len(pool))
        given[parameter] = (ranks[:-1] - ranks[-1]).reshape(image.shape)
        picked = function(**given | ({"cval": 0.0} if "cval" in given else {})) + ranks[-1]
        values = tracker.follow(operator.getitem, pool, order[picked.astype(np.intp)])
        if is_stored:
            tracker.follow(operator.setitem, output, ..., values)
        return output if is_stored else values

    compiled_through(function)


for _name in FILTERS.split():
    follow_ranks(getattr(ndimage, _name))
compiled_through(*(getattr(ndimage, name) for name in COMBINED.split()))

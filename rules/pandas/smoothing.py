"""Exponentially weighted means and variances, which have derivatives in their decay too."""

import math
from typing import Any

import numpy as np

from adcompiler_rules.containers.storage import Array

DECAYS = {
    "alpha": lambda alpha: 1.0 * alpha,
    "com": lambda com: 1 / (1 + com),
    "span": lambda span: 2 / (span + 1),
    "halflife": lambda halflife: -math.expm1(-math.log(2) / halflife),
}
STATISTICS = "mean", "var", "std"


def smoothed(
    values: Array, is_first: Array, alpha: Any, adjust: bool, ignore_na: bool, bias: bool
) -> tuple[Array, Array]:
    """The running means and variances, which start afresh wherever ``is_first``.

    Each value takes a share of the weight. ``squares`` is the sum of the squares of all the shares,
    which gives the correction for bias.
    """
    means, variances = np.zeros(len(values)), np.zeros(len(values))
    mean = variance = squares = weight = np.float64(0.0)
    for k in range(len(values)):
        if is_first[k]:
            weight = np.float64(0.0)
        is_missing = np.isnan(values[k])
        if not (is_missing and ignore_na):
            weight = weight * (1 - alpha)
        if not is_missing:
            added = np.float64(1.0 if adjust else alpha)
            share, gap = added / (weight + added), values[k] - mean
            mean = (1 - share) * mean + share * values[k]
            variance = (1 - share) * (variance + share * gap * gap)
            squares = (1 - share) ** 2 * squares + share * share
            weight = weight + added if adjust else np.float64(1.0)
        means[k], variances[k] = (
            mean,
            variance if bias or squares >= 1 else variance / (1 - squares),
        )
    return means, variances

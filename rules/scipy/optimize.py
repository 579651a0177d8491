"""The functions of ``scipy.optimize`` that take no callback."""

from typing import Any

import numpy as np
from scipy import optimize

from adcompiler_rules.helpers import as_array, as_inexact
from adcompiler_rules.registry import composite, constant

constant(optimize.linear_sum_assignment)


@composite(optimize.rosen)
def rosen(x: Any) -> Any:
    x = as_inexact(as_array(x))
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0)

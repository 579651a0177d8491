"""Polynomials, highest power first."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_result
from adcompiler_rules.registry import composite


@composite(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = as_array(p), as_array(x)
    y = as_result(np.zeros(x.shape, np.result_type(p, x)))
    for coefficient in p:
        y = y * x + coefficient
    return y

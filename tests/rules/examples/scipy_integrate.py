"""``scipy.integrate``, and the few functions of ``optimize`` and ``constants``."""

import numpy as np
from scipy import constants, integrate, optimize


def decay(x, rate):
    return np.exp(-rate * x * x)


NAMESPACE = dict(integrate=integrate, optimize=optimize, constants=constants, decay=decay)
INPUTS = {"nine": np.sin(np.arange(9.0))}

EXAMPLES = """
integrate.trapezoid(A, knots); integrate.cumulative_trapezoid(A, knots, initial=0)
integrate.cumulative_trapezoid(A, dx=s, axis=0); integrate.simpson(A, knots)
integrate.simpson(nine, dx=s); integrate.simpson(A, x=np.cumsum(A * A, 0), axis=0)
integrate.simpson(T, axis=0); integrate.cumulative_simpson(A, x=knots, initial=s)
integrate.cumulative_simpson(nine, dx=s); integrate.romb(nine, s); integrate.romb(A, axis=0)
integrate.fixed_quad(decay, t, s, (r,), 4)[0]; optimize.rosen(v); optimize.rosen(A)
s * constants.value("standard acceleration of gravity"); s * constants.precision("electron mass")
constants.convert_temperature(v, "C", "F"); constants.lambda2nu(1e8 * x)
constants.nu2lambda(1e8 * x); A[optimize.linear_sum_assignment(A)]
"""

# These get every check, and stand for the others.
SAMPLE = r"cumulative_trapezoid\(A, k|\.simpson\(A, k|romb\(nine"

EXCEPTIONS = {
    "dynamic": r"convert_temp|2nu|nu2",
    "odd_when_empty": r"simpson",
    "real": r"simpson",
    "repetitive": f"^(?!.*({SAMPLE}))",
}

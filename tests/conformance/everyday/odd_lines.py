"""One loop, with one line in its helper that no differentiated value reaches."""

import datetime
import decimal
import os
import re
import sys
import types
import warnings

import numpy as np
import pandas as pd

SETTINGS = types.MappingProxyType({"stiffness": "0.75"})
TABLE = pd.DataFrame({"gain": [0.5, 0.7, 0.9]}, index=["low", "middle", "high"])
START = datetime.date(2024, 1, 1)


def oscillator(gain):
    def response(k, x, t):
        return gain(t) * k * np.sin(x) + 0.1 * x * x * x

    def f(k):
        x, v, total = 1.0, 0.0, 0.0
        for t in range(400):
            v -= 0.01 * response(k, x, t)
            x += 0.01 * v
            total += x * x + v * v
        return total

    return dict(f=f, args=(1.3,))


def case_no_odd_line():
    return oscillator(lambda t: 0.75)


def case_version_check():
    return oscillator(lambda t: 0.75 if sys.version_info >= (3, 8) else 0.5)


def case_import_inside_a_function():
    def gain(t):
        from fractions import Fraction

        return float(Fraction(3, 4))

    return oscillator(gain)


def case_number_from_a_setting():
    return oscillator(lambda t: float(SETTINGS["stiffness"]))


def case_environment_variable():
    return oscillator(lambda t: 0.5 if os.environ.get("NO_SUCH_SWITCH") else 0.75)


def case_regular_expression():
    return oscillator(lambda t: len(re.findall("s", "stresses")) / 4)


def case_calendar():
    return oscillator(lambda t: 1.0 if (START + datetime.timedelta(t)).weekday() < 5 else 0.5)


def case_cell_of_a_table():
    return oscillator(lambda t: TABLE.at["middle", "gain"])


def case_decimal_constant():
    return oscillator(lambda t: float(decimal.Decimal("0.25") * 3))


def case_arm_that_is_never_taken():
    def gain(t):
        if t < 0:
            warnings.warn(f"step {t} is before the start")  # noqa: B028
            return {"left": "?", "right": object()}
        return 0.75

    return oscillator(gain)

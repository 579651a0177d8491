"""A line that needs no derivative, and has no type, is written into the module as Python."""

import numpy as np
import pytest
from comparing import assert_agrees, assert_same

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8])

MODEL = """
    import datetime, functools, json, re, sys
    from fractions import Fraction
    import pandas as pd

    TODAY = datetime.date(2020, 1, 1)
    TABLE = pd.DataFrame({"gain": [2.0, 3.0]}, index=["low", "high"])
    SETTINGS = '{"power": 3}'

    def dated(x, dates):
        return sum(x[k] ** 2 * (date - TODAY).days for k, date in enumerate(dates))

    def parsed(x, name):
        return np.sum(x ** json.loads(SETTINGS)["power"]) * float(re.findall(r"[0-9.]+", name)[0])

    def looked_up(x):
        return np.sum(np.sin(x)) * TABLE.at["high", "gain"] * float(Fraction(1, 3))

    def checked(x):
        if sys.version_info < (3, 0) or np.any(x > 100):
            print(json.dumps(x.tolist()))
        return np.sum(x * x)

    @functools.cache
    def weights(n):
        return np.arange(n) + 1.0

    def cached(x):
        return weights(len(x)) @ x**2

    DATES = [datetime.date(2020, 1, k) for k in (3, 5, 9)]
"""


def compiled_from(project, name, arguments):
    example = f"{name}({arguments})"
    compiled, model = project.compile(MODEL, "--function", name, "--example", example)
    assert "adcompiler" not in (project.folder / "out.py").read_text().split('"""')[2]
    return compiled, model


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("dated", "DATES"),
        ("parsed", "'run 2.5'"),
        ("looked_up", ""),
        ("checked", ""),
        ("cached", ""),
    ],
)
def test_the_module_needs_no_compiler(project, name, more):
    compiled, model = compiled_from(project, name, f"np.ones(3), {more}")
    assert_agrees(compiled, getattr(model, name), (X, *eval(f"[{more}]", vars(model))))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_such_a_line_follows_the_modules_data_or_raises(project):
    compiled, model = compiled_from(project, "looked_up", "np.ones(3)")
    model.TABLE.at["high", "gain"] = 6.0
    assert_same(compiled.looked_up_grad(X), ad.grad(model.looked_up)(X))
    model.TABLE = model.TABLE.astype(object).map(str)
    with pytest.raises((AssertionError, RuntimeError)):
        compiled.looked_up_grad(X)

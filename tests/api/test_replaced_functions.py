"""A program's own calls follow a library function that it replaces. The compiler's do not."""

import subprocess
import sys

import pytest

PROGRAM = """
import math
import numpy as np

def replace():
    np.sum, np.zeros, np.cos, np.conjugate = np.prod, np.ones, np.sin, np.negative
    math.cos = math.sin
    math.exp = lambda x, exp=math.exp: exp(2 * x)

{first}
{second}

def typed(x):
    y = np.sin(x) * x[0] + np.cos(x)
    return np.sum(x) + (y[[0, 0, 2]] * abs(x + 1j)).sum() + math.sin(x[1]) * math.exp(x[2])

def dynamic(x):
    table = {{}}
    for v in x:
        table[str(len(table))] = v * x
    return typed(sum(table.values()))

x, v = np.array([0.4, 0.2, 0.3]), np.array([0.3, -0.5, 0.8])
for f in typed, dynamic:
    slope = (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6
    value, gradient = ad.value_and_grad(f)(x)
    found = [value, gradient @ v, *ad.jvp(f, (x,), (v,))]
    np.testing.assert_allclose(found, [f(x), slope] * 2, rtol=1e-6)
"""
STEPS = "import adcompiler as ad; ad.grad(np.tanh)(1.0)", "replace()"


@pytest.mark.parametrize("steps", [STEPS, STEPS[::-1]], ids=["after import", "before import"])
def test_functions_that_are_replaced(steps, tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM.format(first=steps[0], second=steps[1]))
    subprocess.run([sys.executable, path], check=True)


IN_SCIPY = """
from scipy import special
import adcompiler as ad

special.erf = lambda x: x * x
assert ad.grad(lambda x: special.erf(x))(3.0) == 6.0
"""


def test_a_replacement_in_scipy_does_not_get_the_rule_of_the_original(tmp_path):
    (path := tmp_path / "program.py").write_text(IN_SCIPY)
    subprocess.run([sys.executable, path], check=True)

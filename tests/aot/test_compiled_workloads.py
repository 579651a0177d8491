"""Every benchmark program compiles from a signature, and agrees with the decorator."""

import numpy as np
import pytest
import workloads
from comparing import assert_same

import adcompiler as ad

PROGRAMS = {f.__name__: f for group in workloads.GROUPS.values() for f in group}


def spelled(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype.kind}64[{', '.join(':' * value.ndim)}]"
    if isinstance(value, (tuple, list)):
        parts = value if isinstance(value, tuple) else value[:1]
        return f"{type(value).__name__}[{', '.join(map(spelled, parts))}]"
    return type(value).__name__


@pytest.mark.parametrize(
    "target", ["numpy", pytest.param("numba", marks=[pytest.mark.slow, pytest.mark.exhaustive])]
)
@pytest.mark.parametrize("name", PROGRAMS)
def test_workload(project, name, target):
    args = workloads.inputs(name)
    signature = f"{name}({', '.join(map(spelled, args))})"
    place = f"{workloads.__file__}:{name}"
    result = project.run(
        "compile", place, "-o", "out.py", "--signature", signature, "--target", target
    )
    assert result.status == 0 and "imports" not in result.err
    compiled = project.load("out.py")
    value, gradient = ad.value_and_grad(PROGRAMS[name])(*args)
    assert_same(getattr(compiled, f"{name}_value_and_grad")(*args), (value, gradient), 1e-7)
    assert_same(getattr(compiled, f"{name}_vjp")(*args)[1](1.0)[0], gradient, 1e-7)

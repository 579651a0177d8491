"""Each formula of a kernel gives NumPy's value, in each dtype and at the awkward points too."""

import numpy as np
import pytest
from moving import assert_same, to_device
from scipy import special

import adcompiler as ad
from adcompiler.targets.device import formulas

DTYPES = list(formulas.C_TYPES)
LIBRARIES = {"np": np, "special": special}
pytestmark = pytest.mark.filterwarnings("ignore")


def operands(dtype):
    """Every pair of some values."""
    values = [0, 1, -1, 2, -3]
    if dtype.kind == "f":
        values += [0.25, -0.5, np.inf, -np.inf, np.nan]
    values = np.array(values) * (0.5 - 0.25j if dtype.kind == "c" else 1)
    return [x.ravel().astype(dtype) for x in np.meshgrid(values, values)]


def maps(dtype):
    """A call of each ufunc that has a formula. A second operation puts it in a kernel."""
    for (name, kind), text in (formulas.ARITHMETIC | formulas.TESTS).items():
        homes = [key for key, x in LIBRARIES.items() if isinstance(getattr(x, name, 0), np.ufunc)]
        if kind == dtype.kind and homes:
            # CuPy's complex quotient by zero is NaN in both parts, where NumPy's may be infinite.
            fits = "b != 0" if (name, kind) == ("divide", "c") else "a == a"
            yield f"np.where({fits}, {homes[0]}.{name}({'a, b' if '{b}' in text else 'a'}), False)"
    yield from [f"(a == b) * a ** {n}" for n in (1, 2, 3)] if dtype.kind != "b" else ()
    for target in formulas.C_TYPES:
        if np.can_cast(dtype, target, "same_kind"):
            yield f"np.where(a == b, a, np.{target.name}(1)) * b"


def reductions(dtype):
    names = ["sum", "any", "all", "prod"] + ["max", "min"] * (dtype.kind == "f")
    for k, name in enumerate(names):
        rows = "a.reshape(5, -1)"
        yield f"np.{name}(np.where({rows} == {k}, b.reshape(5, -1), {rows}), axis=1)"


def program(expressions, folder):
    file = folder / "formulas.py"
    results = "".join(f"        {expression},\n" for expression in expressions)
    file.write_text(f"def f(s, a, b):\n    return s, (\n{results}    )\n")
    namespace = dict(LIBRARIES)
    exec(compile(file.read_text(), str(file), "exec"), namespace)
    return namespace["f"]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_formulas(with_nvrtc, tmp_path, dtype):
    f, args = program([*maps(dtype), *reductions(dtype)], tmp_path), to_device(operands(dtype))
    found, _ = ad.jvp(f, (1.0, *args), (1.0, None, None))
    assert_same(found, f(1.0, *operands(dtype)), 1e-5 if dtype in ("f4", "c8") else 1e-12)

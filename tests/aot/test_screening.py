"""Where a derivative could vanish unnoticed, a compiled module is as careful as a call is."""

import numpy as np
import pytest

import adcompiler as ad

MODEL = """
    import functools

    BITS = 53
    last = {"x": 0.0, "y": 0.0}

    def literal(x: float):
        return int(x * 2**53) / 2**53

    def scaled(x: float):
        return int(x * 2.0**BITS) / 2.0**BITS

    def coarse(x: float):
        return int(x * 8) * x

    def remembered(x: float):
        if x != last["x"]:
            last["x"], last["y"] = x, x**3
        return last["y"]

    class Disc:
        def __init__(self, radius):
            self.radius = radius

        @functools.cached_property
        def area(self):
            return 3.0 * self.radius**2

    def used(radius):
        disc = Disc(radius)
        disc.area
        return disc

    def price(disc):
        return 2.0 * disc.area
"""


@pytest.mark.parametrize("name", ["literal", "scaled"])
@pytest.mark.parametrize("mode", ["grad", "hessian"])
def test_lossless_rounding_is_refused(project, name, mode):
    compiled, _ = project.compile(MODEL, "--function", name, "--emit", mode)
    with pytest.raises(ad.CompileError, match="no loss"):
        getattr(compiled, f"{name}_{mode}")(0.7)


def test_other_rounding_needs_no_compiler(project):
    compiled, _ = project.compile(MODEL, "--function", "coarse")
    assert compiled.coarse_grad(0.7) == 5.0
    assert "import adcompiler" not in (project.folder / "out.py").read_text()


def test_a_cache_of_the_last_point_is_followed(project):
    compiled, model = project.compile(MODEL, "--function", "remembered")
    model.remembered(2.0)
    assert [compiled.remembered_grad(2.0) for _ in range(2)] == [12.0, 12.0]


def test_what_an_example_has_cached_is_no_variable(project):
    compiled, model = project.compile(MODEL, "--function", "price", "--example", "price(used(1.0))")
    assert np.isclose(compiled.price_grad(model.used(2.0)).radius, 24.0)

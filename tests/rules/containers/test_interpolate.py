"""The interpolants of scipy.interpolate, in their points, their values and their knots."""

import numpy as np
import pytest
from container_checks import check, compiled, is_typed, split, weighted
from scipy import interpolate

import adcompiler as ad

X = np.array([0.0, 0.7, 1.1, 2.0, 2.6, 3.5, 4.0])
Y = np.array([0.3, 1.2, 1.5, 0.4, -0.8, -0.5, 0.9])
Q = np.array([-0.3, 0.4, 1.7, 3.1, 4.2])  # The first and the last are outside.
NAMES = {name: getattr(interpolate, name) for name in interpolate.__all__ if name[0].isupper()}
NAMES |= {name: getattr(interpolate, name) for name in "splrep splev splint splder interpn".split()}
NAMES |= {"make_lsq_spline": interpolate.make_lsq_spline}
NAMES |= dict(np=np, make=interpolate.make_interp_spline, interp1d=interpolate.interp1d, X=X, Y=Y)
NAMES |= dict(Grid=NAMES["RegularGridInterpolator"], Through=NAMES["InterpolatedUnivariateSpline"])

COMMON = """
CubicSpline(x, y)(q); PchipInterpolator(x, y)(q); make(x, y)(q); interp1d(x, y)(q[1:4])
splev(q, splrep(x, y)); Grid((x, x[:4]), z)(np.column_stack([q[1:4], q[1:4] / 2]))
"""
OTHERS = """
CubicSpline(x, y, bc_type="natural")(q, 1); CubicSpline(x, y, bc_type=((1, q[0]), (2, q[1])))(q[2])
CubicSpline(x, cycle, bc_type="periodic")(q * 2); CubicSpline(x[:3], y[:3])(q)
CubicSpline(x[:2], y[:2])(q)
CubicSpline(x, z.T, axis=1, bc_type="clamped")(np.outer(q, q) / 5)
CubicSpline(list(x), list(y * 1j))(q)
CubicSpline(x, y).derivative(2)(q); CubicSpline(x, z).antiderivative(2)(q); CubicSpline(x, y).c
CubicSpline(x, y).integrate(q[3], q[0])
CubicSpline(x, cycle, bc_type="periodic").integrate(q[0], 9.5)
CubicSpline(x, y, extrapolate=False)(q)[1:4]; CubicSpline(x, y)(q, 4); PchipInterpolator(x, z)(q)
Akima1DInterpolator(x, y)(q[1:4]); Akima1DInterpolator(x, y, method="makima")(q[1:4])
CubicHermiteSpline(x, y, y**2)(q); PPoly(z[:6].T, x)(q); PPoly(z[:6].T, x[::-1])(q)
make(x, y, 0)(q); make(x, y, 1)(q); make(x, z, 2)(q, 1); make(x, z.T, 5, axis=1)(q[1:4])
make(x, y, bc_type="natural")(q); make(x, y, bc_type=([(1, q[0]), (2, 0.5)], None))(q)
make(x, cycle, bc_type="periodic")(2 * q)
make(x, cycle, 2, bc_type="periodic").integrate(q[0], 9.5)
make(x, y).derivative()(q); make(x, y).antiderivative(2)(q); make(x, z).integrate(q[0], q[3])
make_lsq_spline(x, z, [-1, -1, q[2], 5, 5], 1, y + 2)(q)
BSpline(x, y[:4], 2)(q); BSpline(x, y[:4], 2, False).integrate(q[0], q[2]); BSpline(X, y[:4], 2).c
splev(q, splrep(x, y, k=2, s=0), 1); splev(q, splder(splrep(x, y)), ext=1)
splev(q, splrep(x, y), ext=3)
splint(q[0], q[3], splrep(x, y)); Through(x, y, k=4, ext="const")(q); Through(x, y).derivative()(q)
UnivariateSpline(x, y, s=0).integral(q[1], q[4]); UnivariateSpline(X, Y, s=0.1)(q)
Through(x, y).get_coeffs()
interp1d(x, y, "cubic", fill_value="extrapolate")(q); interp1d(x[::-1], z, axis=0)(q[1:4])
interp1d(x, y, bounds_error=False, fill_value=(y[0], 2.0))(q); interp1d(x, y, "previous")(q[1:4])
interp1d(x, y, "nearest")(q[2]); interp1d(X, Y, "quadratic")(q[1:4])
interp1d(x, y, fill_value="extrapolate")(q)
Grid([x[::-1], x[:4]], z, bounds_error=False, fill_value=None)((q[:, None], q))
Grid((x,), z)(q[1:4])
Grid((x, x[:4]), z, "nearest", False, y[0])((q, 0.8))
Grid((X, X), np.outer(Y, Y), "cubic")([q[1], q[2]])
interpn((x, x[:4]), z, q[1:3]); RectBivariateSpline(x, x[:4], z, ky=2)(q, q[:3])
RectBivariateSpline(x, x[:4], z).ev(q, q[::-1], dx=1); BarycentricInterpolator(X, y)(q)
"""


def function_of(expression, folder):
    source = f"""def f(x, y, q):
    z, cycle = np.sin(np.outer(y, q[:4])), np.append(y[:-1], y[0])
    return weighted({expression})
"""
    return compiled(source, NAMES, folder)


@pytest.mark.parametrize(
    "expression", split(COMMON) + [pytest.param(x, marks=pytest.mark.slow) for x in split(OTHERS)]
)
def test_expression(expression, tmp_path):
    check(function_of(expression, tmp_path), X, Y, Q, step=1e-5)


@pytest.mark.parametrize(
    "expression",
    [
        "UnivariateSpline(x, y)(q)",
        "splev(q, splrep(x, y, s=1))",
        "CubicSpline(x, y).roots()",
        "BPoly(Y[:, None], [0, 1])(q)",
        'Grid((x, x[:4]), z, "cubic")([1, 1])',
    ],
)
def test_what_has_no_rule_is_refused(expression, tmp_path):
    with pytest.raises(ad.CompileError, match="expression.py:3"):
        ad.grad(function_of(expression, tmp_path), (0, 1, 2))(X, Y, Q)


@pytest.mark.parametrize(
    "make", [interpolate.CubicSpline, interpolate.make_interp_spline, interpolate.interp1d]
)
def test_a_loop_that_looks_up_a_table_is_typed(make):
    table = make(X, Y)

    def f(x):
        for _ in range(3):
            x = x + 0.3 * table(x)
        return float(x)

    assert is_typed(f, 0.5)
    check(f, 0.5, order=2)


@pytest.mark.slow
@pytest.mark.parametrize("make", [interpolate.CubicSpline, interpolate.make_interp_spline])
def test_second_derivatives_in_the_knots(make):
    check(lambda x, y: weighted(make(x, y)(Q)), X, Y, order=2)


def test_points_out_of_bounds_raise_as_in_scipy():
    with pytest.raises(ValueError, match="out of bounds"):
        ad.grad(lambda q: interpolate.RegularGridInterpolator((X,), Y)(q).sum())(Q)

"""``scipy.interpolate``. Its options and edges are checked in ``tests/rules/containers``."""

import numpy as np
from scipy import interpolate

X = np.array([-1.0, -0.3, 0.1, 0.9, 1.4, 2.5])
Y = np.sin(2 * X)
NAMESPACE = {
    "interpolate": interpolate,
    "cubic": interpolate.CubicSpline(X, Y),
    "spline": interpolate.make_interp_spline(X, Y),
    "fitpack": interpolate.UnivariateSpline(X, Y, s=0),
    "tck": interpolate.splrep(X, Y),
    "table": interpolate.interp1d(X, Y, fill_value="extrapolate"),
    "grid": interpolate.RegularGridInterpolator((X, X), np.outer(Y, X)),
    "surface": interpolate.RectBivariateSpline(X, X, np.outer(Y, X)),
    "product": interpolate.NdBSpline((interpolate.splrep(X, Y)[0],) * 2, np.outer(Y, X), 3),
}
EXAMPLES = """
cubic.__call__(z); cubic.integrate(s, t); spline.__call__(y, 1); spline.integrate(s, t)
fitpack.__call__(y); fitpack.integral(s, t); interpolate.splev(y, tck)
interpolate.splint(s, t, tck)
table.__call__(y); grid.__call__(z.T); surface.__call__(y, x, grid=False); product.__call__(z.T)
"""
EXAMPLES += """
interpolate.CubicSpline(knots, v)(y); interpolate.CubicHermiteSpline(knots, v, w)(y)
interpolate.PchipInterpolator(knots, v)(y); interpolate.Akima1DInterpolator(knots, v)(t)
interpolate.PPoly(z, knots)(y); interpolate.BSpline(knots, y[:2], 1)(t)
interpolate.interp1d(knots, v)(t)
interpolate.make_interp_spline(knots, v)(y)
interpolate.make_lsq_spline(knots, v, [-1, -1, 1, 1], 1)(y)
interpolate.splev(y, interpolate.splder(interpolate.splantider(interpolate.splrep(knots, v))))
interpolate.InterpolatedUnivariateSpline(knots, v)(y); interpolate.interpn((knots,), v, [t])
interpolate.RegularGridInterpolator((knots,), v)([t])
interpolate.RectBivariateSpline(knots, knots, np.outer(v, w))(s, t)
interpolate.griddata(knots, v, y / 2); interpolate.RBFInterpolator(knots[:, None], v)(x)
interpolate.LinearNDInterpolator((knots, knots**2), v)(t / 9, t)
interpolate.NearestNDInterpolator((knots, w), v)(s, t)
"""
EXCEPTIONS = {"repetitive": r"^(?!cubic.__call__)", "real": "", "dynamic": "product|knots"}

"""``scipy.interpolate``. Evaluation is typed. SciPy builds each object, and a rule refills it."""

from scipy import interpolate

from adcompiler_rules.registry import compiled_through
from adcompiler_rules.scipy.interpolate import grids, lookup, piecewise, radial, scattered  # noqa: F401

NAMES = """CubicSpline CubicHermiteSpline PchipInterpolator Akima1DInterpolator PPoly BSpline
    make_interp_spline make_lsq_spline splrep splder splantider InterpolatedUnivariateSpline
    RegularGridInterpolator interpn RectBivariateSpline interp1d griddata LinearNDInterpolator
    NearestNDInterpolator RBFInterpolator"""

compiled_through(*(getattr(interpolate, name) for name in NAMES.split()))

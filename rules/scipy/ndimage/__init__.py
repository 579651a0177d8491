"""``scipy.ndimage``."""

from adcompiler_rules.scipy.ndimage import filters, interpolation  # noqa: F401

"""``scipy.ndimage``."""

from adcompiler_rules.scipy.ndimage import filters, interpolation, ranks  # noqa: F401

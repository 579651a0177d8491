"""``scipy.spatial``."""

from adcompiler_rules.scipy.spatial import distance, rotation  # noqa: F401

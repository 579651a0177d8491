"""``scipy.spatial``."""

from adcompiler_rules.scipy.spatial import distance, hulls, rotation, trees  # noqa: F401

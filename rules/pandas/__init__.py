"""pandas. A Series or DataFrame stays pandas' own, and is active if the arrays inside it are."""

from adcompiler_rules.pandas import columns, routing  # noqa: F401

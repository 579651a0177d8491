"""The two intermediate forms: ``surface`` (untyped Python) and ``nodes`` with ``ops`` (typed)."""

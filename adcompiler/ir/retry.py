"""The loop that runs a reverse sweep a second time. See ``transform/singular/retry.py``."""

from adcompiler.ir import ops


class Retry(ops.Loop):
    """A loop of two steps that carries only its results. The first may leave out the guards."""

"""Forward and reverse mode, from typed IR to typed IR, so that they compose."""

from adcompiler.transform.jacobians.basis import batch_basis
from adcompiler.transform.jacobians.batching import batch
from adcompiler.transform.jacobians.sparsity import deciding_parameters, trace
from adcompiler.transform.packaging import Forward, Reverse, finish, forward, gradient, reverse
from adcompiler.transform.sweeps import review_checkpoints

__all__ = [
    "Forward",
    "Reverse",
    "batch",
    "batch_basis",
    "deciding_parameters",
    "finish",
    "forward",
    "gradient",
    "reverse",
    "review_checkpoints",
    "trace",
]

"""Forward and reverse mode, from typed IR to typed IR, so that they compose to any order.

Read ``sweeps.py`` first: it states both algorithms. ``packaging.py`` wraps them for callers.

- Forward mode is ``tangents.py``.
- Reverse mode is ``recording.py``, ``adjoints.py`` with ``cotangents.py``, and ``saving.py``.
- Both use ``calculus.py``, ``mirroring.py``, ``call_rules.py`` and ``foreign.py``.
- ``checkpoints``, ``jacobians``, ``singular`` and ``vectorizing`` are each a subject of their own.
"""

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

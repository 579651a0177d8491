"""Checkpointing: run the code between two marks with no tape, and again when it is reversed.

Such a *span* is outlined into a function and differentiated, and both of its sweeps go into the
reverse sweep around it. This *replay* reads snapshots of the span's inputs, and accumulates
directly into the buffers of their cotangents. Read ``planning.py`` first, then ``replays.py``.
"""

from adcompiler.transform.checkpoints.planning import Note, Planner
from adcompiler.transform.checkpoints.replays import Replay
from adcompiler.transform.checkpoints.segments import split_loops

__all__ = ["Note", "Planner", "Replay", "split_loops"]

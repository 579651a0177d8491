"""Reverse mode for the code between two marks: run it with no tape, and again when it is reversed.

The stretch becomes a function of its own, whose two sweeps both go into the reverse sweep around
it. They read snapshots of its inputs, and work directly on the buffers of their cotangents.
"""

from adcompiler.transform.checkpoints.planning import Note, Planner
from adcompiler.transform.checkpoints.replays import Replay
from adcompiler.transform.checkpoints.segments import split_loops

__all__ = ["Note", "Planner", "Replay", "split_loops"]

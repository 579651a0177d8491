"""Faults that generated programs found, each held to the check that found it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))

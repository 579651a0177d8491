"""Say what the compiler would do with a call, without running it."""

from adcompiler.runtime.inspection.explaining import explain
from adcompiler.runtime.inspection.report import Entry, Report

__all__ = ["Entry", "Report", "explain"]

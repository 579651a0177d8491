"""Say what the compiler would do with a call, without running it."""

from adcompiler.diagnostics.callees import declare_constant
from adcompiler.diagnostics.explaining import explain, report_on
from adcompiler.diagnostics.report import Entry, Report

__all__ = ["Entry", "Report", "declare_constant", "explain", "report_on"]

"""Say what the compiler would do with a call, without running it, and where its time goes."""

from adcompiler.diagnostics.callees import declare_constant
from adcompiler.diagnostics.explaining import explain, report_on
from adcompiler.diagnostics.profiling import Profiled
from adcompiler.diagnostics.report import Entry, Report

__all__ = ["Entry", "Profiled", "Report", "declare_constant", "explain", "report_on"]

"""Say what the compiler would do with a call, without running it."""

from adcompiler.runtime.inspection.callees import declare_constant
from adcompiler.runtime.inspection.explaining import explain, report_on
from adcompiler.runtime.inspection.report import Entry, Report

__all__ = ["Entry", "Report", "declare_constant", "explain", "report_on"]

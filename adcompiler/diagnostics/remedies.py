"""What the user can do about a slow line, from how it ran and from what ``explain`` knows."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

from adcompiler.diagnostics.report import Entry, Report
from adcompiler.diagnostics.tracing import Account, How, Place

# Below these seconds for each of Python's steps, the time goes to Python and not to arithmetic.
_LIGHT_STEP = 2e-5
_MANY_STEPS = 100  # Typed code that takes fewer is not in a loop worth compiling.
_MANY_REPEATS = 8  # Nor is code whose lines run less often, as that of a long inlined call does.

_PLAIN = (
    "No derivative passes through it. If its result is the same on each call, compute it once and "
    "pass it in."
)
_NATIVE = 'Its loop runs in Python. Pass target="numba", or work on whole arrays.'
_LOST_KERNEL = (
    "Its native code gave up, and NumPy did the work again. That happens under np.errstate or a "
    "filter that makes warnings errors, and for integers of more than 62 bits."
)
_ISOLATE = "move the loop into a helper that takes only numbers and arrays"


def remedy_for(
    account: Account, accounts: Mapping[tuple[Place, How], Account], report: Report
) -> str | None:
    if account.how == "plain":
        return _PLAIN
    if account.seconds > account.steps * _LIGHT_STEP:
        return None
    if account.how == "dynamic":
        return _for_dynamic(account, _culprit(report.dynamic, account, accounts))
    if account.steps < max(_MANY_STEPS, _MANY_REPEATS * account.size):
        return None
    if any(x.has_lost_kernel for x in accounts.values() if x.place == account.place):
        return _LOST_KERNEL
    # A loop is listed after the line that keeps it in Python, and that line is the one to change.
    causes = [x for x in report.interpreted if not x.code.startswith(("for ", "while "))]
    if culprit := _culprit(causes or report.interpreted, account, accounts):
        return f"Its loop stays in Python because of {_cited(culprit)} Move that out of the loop."
    return _NATIVE if report.target == "numpy" and account.how == "typed" else None


def _for_dynamic(account: Account, culprit: Entry | None) -> str:
    if account.package:
        return (
            f"It runs code of {account.package} dynamically. Call that once on whole arrays, give "
            "the call a rule with adcompiler.vjp_rule, or mark it with "
            "adcompiler.non_differentiable if its result should count as a constant."
        )
    if culprit is None:
        return (
            "Typed code covers only the usual course of a call, and this one caught an exception "
            f"or broke an assumption. Test for that case before the call, or {_ISOLATE}."
        )
    return (
        f"It runs dynamically because of {_cited(culprit)} Do that work before the call and pass "
        f"the result in, or {_ISOLATE}."
    )


def _culprit(
    entries: list[Entry], account: Account, accounts: Mapping[tuple[Place, How], Account]
) -> Entry | None:
    """The entry for the line itself, or else the one that did the most."""

    def weight(entry: Entry) -> tuple[bool, float]:
        place = entry.file, entry.line
        own = [x.steps for x in accounts.values() if x.place == place and x.how != "plain"]
        return place == account.place, sum(own)

    return max(entries, key=weight, default=None)


def _cited(entry: Entry) -> str:
    return f"{PurePath(entry.file).name}:{entry.line}: {entry.reason}."

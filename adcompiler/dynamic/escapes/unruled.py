"""Refuse a function that has no rule, with the skeleton of one."""

from __future__ import annotations

from functools import lru_cache
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, NoReturn

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.refusals import refuse
from adcompiler.errors import RULE_REMEDY, CompileError
from adcompiler.objects.libraries import is_library_file
from adcompiler_rules.skeleton import advice, no_rule, public_name, shown_name
from adcompiler_rules.unsupported import reason_for

Call = tuple[Any, tuple[Any, ...], dict[str, Any]]

# No rule can serve these, because bytes have no derivative.
_SERIALIZERS = {"pickle.dump", "pickle.dumps", "marshal.dump", "marshal.dumps", "struct.pack"}
_AS_NUMBERS = (
    "keep it a number, and copy it with copy.deepcopy. If the bytes are only saved or hashed, "
    "make them inside `with adcompiler.ignore():`"
)


@lru_cache(maxsize=1024)
def is_unsupported(function: Any) -> bool:
    """Whether following its source is known to lead nowhere."""
    return reason_for(function) is not None


def explanation(call: Call, reason: str | None = None) -> tuple[str, str]:
    """The cause and the remedy. ``reason`` says why the function's rule, if any, does not apply."""
    if reason is None:
        return no_rule(call[0]), _remedy(call)
    name = shown_name(call[0])
    return f"{name} cannot be differentiated as it is called here: {reason}", _remedy(call)


def refuse_unruled(ledger: Ledger, call: Call, reason: str | None) -> NoReturn:
    try:
        refuse(*explanation(call, reason))
    except CompileError as error:
        ledger.run_state.unruled = error
        raise


def pass_through(ledger: Ledger, error: CompileError, call: Call) -> None:
    """A refusal is leaving this call. The rule to write is for the library's outermost function."""
    function: FunctionType = call[0]
    if error is not ledger.run_state.unruled:
        return
    if not is_library_file(function.__code__.co_filename):
        ledger.run_state.unruled = None
    elif (found := public_name(function)) and not found[0].startswith("adcompiler"):
        error.remedy = _remedy((resolve_name(":".join(found)), *call[1:]))
        error.args = error.cause, error.remedy, error.origin


def _remedy(call: Call) -> str:
    function, args, kwargs = call
    if shown_name(function) in _SERIALIZERS:
        return _AS_NUMBERS
    return f"{RULE_REMEDY}. {advice(function, len(args), kwargs)}"

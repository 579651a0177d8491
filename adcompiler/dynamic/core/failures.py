"""Keep the compiler's own exceptions from the user, and let the user's through.

A failure while compiling sends the code down the next route, like any other code with no typed
form. Where there is no next route, it becomes a refusal at the user's line. The environment
variable ``ADCOMPILER_STRICT`` lets such failures escape instead, for tests and bug reports.
"""

from __future__ import annotations

import dis
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from adcompiler.compiling import logger
from adcompiler.errors import RULE_REMEDY, CompileError, Origin, Position, UntypableError
from adcompiler.ir.ops import Differentiate, Foreign
from adcompiler.objects.libraries import is_library_file, is_own_file
from adcompiler.specialize import Specialization
from adcompiler.targets.tracebacks import is_generated, origin_of
from adcompiler_rules.primitives import unsupported, unsupported_if

_REMEDY = (
    "write this line another way, or give its function a rule with adcompiler.vjp_rule. To report "
    "the fault, set ADCOMPILER_STRICT=1 for its traceback"
)
# What faulty code raises, as opposed to a lack of memory, a warning or a signal.
_FAULTS = TypeError, ValueError, LookupError, AttributeError, NameError, AssertionError
_ARITHMETIC_FAULTS = ZeroDivisionError, OverflowError


def _described(error: Exception) -> str:
    if os.environ.get("ADCOMPILER_STRICT"):
        raise error
    logger.debug("the compiler failed", exc_info=error)
    return f"the compiler failed on this code ({type(error).__name__}: {error})"


def _frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _is_usage_error(error: Exception) -> bool:
    """Whether a ``raise`` statement of ours has told the caller of a wrong argument."""
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        entry = entry.tb_next
    if entry is None or type(error) not in (TypeError, ValueError):
        return False
    code = entry.tb_frame.f_code
    is_statement = dis.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"
    return is_statement and is_own_file(code.co_filename)


@contextmanager
def as_untypable() -> Iterator[None]:
    """For a block that compiles, and runs none of the user's code."""
    try:
        yield
    except (CompileError, UntypableError, MemoryError):
        raise
    except Exception as error:
        # A signal handler, such as that of a timeout, runs wherever the program happens to be.
        is_foreign = not is_library_file(file := _frames(error)[-1].f_code.co_filename)
        if _is_usage_error(error) or (is_foreign and not file.startswith("<")):
            raise
        raise UntypableError(_described(error)) from None


def is_from_generated_code(error: Exception) -> bool:
    """Whether typed code raised it, or a library that it called, and not a function of the user."""
    if not isinstance(error, _FAULTS + _ARITHMETIC_FAULTS):
        return False
    for frame in reversed(_frames(error)):
        if is_generated(frame.f_code):
            return True
        is_compiler = str(frame.f_globals.get("__name__")).startswith("adcompiler.")
        if is_compiler or not is_library_file(frame.f_code.co_filename):
            return False
    return False


def fault_in(
    typed: Specialization, error: Exception, callee: Any, args: Any, kwargs: Any
) -> str | None:
    """What to say of ``error``, if it is a failure of the code generated for this call.

    That is so if a plain call raises nothing. Only one with no effects can be asked.
    """
    if not is_from_generated_code(error) or typed.has_effects or typed.stores:
        return None
    if any(isinstance(op, (Foreign, Differentiate)) for op in typed.function.body.walk()):
        return None  # A rule may have effects, and an inner derivative is no plain call.
    try:
        with np.errstate(all="ignore"):
            callee(*args, **kwargs)
    except Exception:
        return None
    return _described(error)


def refusal_for(error: Exception, default: Position) -> CompileError:
    """``error``, which is known to be the compiler's, at the user's line that it came from."""
    return CompileError(_described(error), _REMEDY, _users_line(error, default))


def _users_line(error: Exception, default: Position) -> Origin:
    origin = origin_of(error)
    while origin is not None and is_library_file(origin.position.file):
        origin = origin.caller
    return origin or Origin(default)


def refusal_if_internal(error: BaseException | None, default: Position) -> CompileError | None:
    """The refusal that stands for an exception in dynamic code, unless it is the program's own."""
    if not isinstance(error, Exception) or isinstance(error, CompileError):
        return None
    if not (frames := _frames(error)):
        return None
    code = frames[-1].f_code
    # A part of a rule that sees only constants runs uncompiled, and declines by raising.
    if code in (unsupported.__code__, unsupported_if.__code__):
        return CompileError(str(error), RULE_REMEDY, _users_line(error, default))
    is_private = type(error).__module__.partition(".")[0] in ("adcompiler", "adcompiler_rules")
    is_broken = type(error) in (AssertionError, NameError, UnboundLocalError)
    if is_private or (is_broken and is_own_file(code.co_filename)):
        return refusal_for(error, default)
    return None

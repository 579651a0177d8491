"""A real call, whose arguments give the types as they would for a derivative made just in time."""

from __future__ import annotations

import ast
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

from adcompiler.aot.signatures import SignatureError
from adcompiler.objects.libraries import is_library_file
from adcompiler.runtime.derivative import Derivative

_FILE = "<example>"


@dataclass(frozen=True)
class ExampleCall:
    """``function(*args, **kwargs)``. The receiver of a method is its first argument."""

    text: str
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def evaluate(text: str, scope: dict[str, Any]) -> ExampleCall:
        """Evaluate the function and the arguments in ``scope``, but do not make the call."""
        try:
            call = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            call = None
        if not isinstance(call, ast.Call):
            raise SignatureError(
                f"cannot read the example {text!r}: write a call, as in 'loss(np.ones(3), 2.0)'"
            )
        gather = ast.parse("lambda f, /, *args, **kwargs: (f, args, kwargs)", mode="eval").body
        parts = ast.Expression(ast.Call(gather, [call.func, *call.args], call.keywords))
        with _reported(text):
            code = compile(ast.fix_missing_locations(parts), _FILE, "eval")
            function, args, kwargs = eval(code, {"np": sys.modules["numpy"], **scope})
        return ExampleCall(text, function, args, kwargs)

    def calls(self, function: Any) -> ExampleCall | None:
        """The same call with ``function`` in front, if it is what this one comes down to."""
        callee: Any = self.function
        args = self.args
        if inspect.ismethod(callee) and not (inspect.ismethod(function) and callee == function):
            args = (callee.__self__, *args)
            callee = callee.__func__
        plain = [x.primal if isinstance(x, Derivative) else x for x in (callee, function)]
        is_same = plain[0] is plain[1] or (inspect.ismethod(callee) and callee == function)
        return ExampleCall(self.text, plain[1], args, self.kwargs) if is_same else None

    def run(self) -> None:
        with _reported(self.text):
            self.function(*self.args, **self.kwargs)


@contextmanager
def _reported(text: str) -> Iterator[None]:
    """What the user's code prints must not mix with the source that a command prints."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        inner = [x for x in frames if not (x.filename == _FILE or is_library_file(x.filename))][-1:]
        where = "".join(f" at {x.filename}:{x.lineno}" for x in inner)
        raise SignatureError(
            f"the example {text!r} raised {type(error).__name__}{where}: {error}"
        ) from None

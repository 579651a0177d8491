"""Time one call of a derivative, line by line of the user's code.

A trace function sees every Python call and each line of generated code, and adds the time between
two events to the current *account*: one of the user's lines, and the way in which it ran. Generated
lines know which of the user's they came from, so both sweeps of ``y = np.sin(x)`` go to that line.
Any other frame, such as the ledger's or NumPy's, keeps the account of its caller.

Two kinds of work show no lines, so their time is divided by an estimate. A native kernel's goes by
the operations that each line has in it. The reverse sweep over the ledger's tape goes by the time
that each dynamic line took on the way forward.
"""

from __future__ import annotations

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Literal

from adcompiler.compiling import is_compiling
from adcompiler.diagnostics.wording import is_generated_file, is_users_file, users_position
from adcompiler.dynamic.codegen.versions import call_sites
from adcompiler.dynamic.entry import Pullback
from adcompiler.dynamic.escapes.text import call_plainly
from adcompiler.errors import Origin
from adcompiler.objects.libraries import installed_package, is_library_file
from adcompiler.targets.tracebacks import origins_in

How = Literal["native", "typed", "dynamic", "plain"]
Place = tuple[str, int]
Trace = Callable[[FrameType, str, Any], Any]
Handler = Callable[[FrameType], Trace | None]  # Of a frame that begins.

_STEPS_OF_A_LOOP = 10  # Assumed of each loop in a kernel.
_OPERATIONS = ast.BinOp, ast.Call, ast.Subscript, ast.AugAssign


@dataclass(eq=False)
class Account:
    place: Place | None = None
    how: How = "plain"
    seconds: float = 0.0
    steps: float = 0  # Of Python's: lines and calls.
    size: int = 0  # How many lines of generated code it has.
    package: str | None = None  # An installed one, whose dynamic code ran for this line.
    has_lost_kernel: bool = False  # Whether a kernel that holds the line gave up.

    def take(self, other: Account, share: float) -> None:
        self.seconds += share * other.seconds
        self.steps += share * other.steps


class Tracer:
    """``home`` is the file of the function that is differentiated."""

    def __init__(self, home: str, clock: Callable[[], float]) -> None:
        self.accounts: dict[tuple[Place, How], Account] = {}
        self.overhead, self.compiling, self._sweep = Account(), Account(), Account()
        self._kernels: dict[tuple[Any, Place | None], Account] = {}
        self._home, self._clock = home, clock
        self._current, self._since = self.overhead, 0.0
        self._handlers: dict[int, tuple[CodeType, Handler | None]] = {}

    def run(self, function: Callable[[], Any]) -> Any:
        before, self._since = sys.gettrace(), self._clock()
        sys.settrace(self._on_call)
        try:
            result = function()
        finally:
            sys.settrace(before)
        self._charge()
        self._divide_kernels()
        self._divide_sweep()
        return result

    def _account(self, place: Place | None, how: How) -> Account:
        if place is None:
            return self._current
        return self.accounts.setdefault((place, how), Account(place, how))

    def _place_of(self, origin: Origin | None) -> Place | None:
        at = users_position(origin, self._home)
        return (at.file, at.line) if at else None

    # Events. The clock stands still while one is handled.

    def _charge(self) -> None:
        self._current.seconds += self._clock() - self._since
        self._current.steps += 1

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Trace | None:
        if self._current is self.compiling:
            return None
        self._charge()
        if is_compiling():
            trace: Trace | None = self._switch(frame, self.compiling)
        else:
            if id(code := frame.f_code) not in self._handlers:  # It is kept, so the id is its own.
                self._handlers[id(code)] = code, self._handler_for(code)
            handler = self._handlers[id(code)][1]
            trace = handler(frame) if handler else None
        self._since = self._clock()
        return trace

    def _switch(
        self,
        frame: FrameType,
        account: Account,
        at_line: Callable[[int], Account | None] | None = None,
        on_return: Callable[[Any], None] | None = None,
    ) -> Trace:
        """Use ``account`` until the frame returns, or ``at_line`` gives another."""
        outer, self._current = self._current, account
        frame.f_trace_lines = at_line is not None

        def trace(frame: FrameType, event: str, value: Any) -> Trace:
            self._charge()
            if event == "line" and at_line:
                self._current = at_line(frame.f_lineno) or self._current
            elif event == "return":
                self._current = outer
                if on_return:
                    on_return(value)
            self._since = self._clock()
            return trace

        return trace

    # What to do with the frames of one piece of code

    def _handler_for(self, code: CodeType) -> Handler | None:
        file, origins = code.co_filename, origins_in(code)
        if origins is not None and code.co_name == "launch" and "kernel" in code.co_varnames:
            return self._launch
        if origins is not None:
            how: How = "typed" if call_sites(code) is None else "dynamic"
            lines = {line for *_, line in code.co_lines()}
            return self._generated({k: x for k, x in origins.items() if k in lines}, how)
        if code is Pullback.__call__.__code__:
            return lambda frame: self._switch(frame, self._sweep)
        if installed_package(file) == "numba" or file.startswith("<frozen importlib"):
            return lambda frame: self._switch(frame, self.compiling)
        if is_users_file(file, self._home):
            return lambda frame: self._switch(
                frame, self._current, lambda line: self._account((file, line), "plain")
            )
        if code is call_plainly.__code__ or not (is_library_file(file) or is_generated_file(file)):
            return lambda frame: self._switch(frame, self._account(self._current.place, "plain"))
        return None

    def _generated(self, origins: Mapping[int, Origin], how: How) -> Handler:
        places = {line: self._place_of(origin) for line, origin in origins.items()}
        accounts = {line: self._account(place, how) for line, place in places.items() if place}
        for account in accounts.values():
            account.size += 1
        if accounts:
            return lambda frame: self._switch(frame, self._current, accounts.get)
        files = [origin.position.file for origin in origins.values() if how == "dynamic"]
        package = installed_package(files[0]) if files and not is_library_file(files[0]) else None
        package = package and package.removesuffix(".py")

        def note_package(_: FrameType) -> None:
            self._current.package = self._current.package or package

        return note_package

    def _launch(self, frame: FrameType) -> Trace:
        key = frame.f_locals["kernel"], self._current.place
        account = self._kernels.setdefault(key, Account(self._current.place, "native"))

        def note(results: Any) -> None:
            account.has_lost_kernel |= results is None

        return self._switch(frame, account, on_return=note)

    # Estimates

    def _divide_kernels(self) -> None:
        for (kernel, caller), account in self._kernels.items():
            work: Counter[Place | None] = Counter()
            for origin, operations in _work_in(getattr(kernel, "py_func", kernel)):
                work[self._place_of(origin) or caller] += operations
            for place, operations in (work or {caller: 1}).items():
                part = self._account(place, "native")
                part.take(account, operations / (work.total() or 1))
                part.has_lost_kernel |= account.has_lost_kernel

    def _divide_sweep(self) -> None:
        dynamic = [x for x in self.accounts.values() if x.how == "dynamic" and x.seconds]
        total = sum(x.seconds for x in dynamic)
        for account in dynamic or [self.overhead]:
            account.take(self._sweep, account.seconds / total if dynamic else 1.0)


def _work_in(kernel: Any) -> Iterator[tuple[Origin, int]]:
    """The origin of each statement, and a guess at how many operations it does."""
    (lines, first), origins = inspect.getsourcelines(kernel), origins_in(kernel.__code__) or {}
    pending: list[tuple[ast.AST, int]] = [(ast.parse("".join(lines)), 1)]
    for node, repeats in pending:
        if inner := [*getattr(node, "body", ()), *getattr(node, "orelse", ())]:
            repeats *= _STEPS_OF_A_LOOP if isinstance(node, (ast.For, ast.While)) else 1
            pending += [(statement, repeats) for statement in inner]
        elif isinstance(node, ast.stmt) and (origin := origins.get(first + node.lineno - 1)):
            yield origin, repeats * (1 + sum(isinstance(x, _OPERATIONS) for x in ast.walk(node)))

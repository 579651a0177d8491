"""What surrounds all compilation: one thread at a time, room to recurse, and a sign of life."""

from __future__ import annotations

import dis
import functools
import gc
import importlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, ParamSpec, Self, TextIO, TypeVar, overload

logger = logging.getLogger("adcompiler")

P = ParamSpec("P")
T = TypeVar("T")

_FREE_FRAMES = 6000  # Compiling may recurse this deep, however deep its caller already is.
# The most frames allowed for each call of the user's. The cap ends an endless recursion.
_FRAMES_FOR_A_CALL = 10
# Of C's stack, for each `f(*args)`. It takes 380, and the margin is left for compiling.
_BYTES_FOR_A_CALL = 480
_STACK_SLOTS = 2**15  # Claimed by `with_large_stack`. It makes CPython map a block of 512 KiB.
_YOUNG_OBJECTS = 50_000  # Allocations between collections. Python's default is 700 to 2000.
PATIENCE = 1.0  # Seconds of compiling before a terminal is told.
_PAUSE = 0.5  # Compilations closer together than this are one wait for the user.

# Locks

_locks: list[Any] = []


def fork_safe(lock: T) -> T:
    """Make a fork wait for ``lock``, or the child would inherit it held by a thread that is gone.

    The child so never sees half a compilation either. A fork takes the locks in the order in which
    they came here, so a thread that holds one must not wait for an earlier one.
    """
    _locks.append(lock)
    return lock


compiler_lock = fork_safe(threading.RLock())
is_compiling: Callable[[], bool] = compiler_lock._is_owned  # type: ignore[attr-defined]
_held_for_fork: list[Any] = []


def _before_fork() -> None:
    for lock in _locks:
        lock.acquire()
        _held_for_fork.append(lock)


def _after_fork() -> None:
    held, _held_for_fork[:] = _held_for_fork[::-1], []
    for lock in held:
        lock.release()


def _after_fork_in_child() -> None:
    _after_fork()
    _recursion.forget_other_threads()


if hasattr(os, "register_at_fork"):
    # That module has fork hooks too. Imported while a fork waits, it would miss its "before" hook.
    importlib.import_module("concurrent.futures.thread")
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )


class cached_property(functools.cached_property[T]):  # noqa: N801
    """Computes under the compiler's lock. Python 3.11's has a lock that no fork would wait for."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        with compiler_lock:
            if self.attrname not in (known := vars(instance)):
                known[self.attrname] = self.func(instance)
            return known[self.attrname]


@contextmanager
def compiling(subject: str) -> Iterator[None]:
    with compiler_lock, deeper_recursion(), fewer_collections(), progress(subject):
        yield


# Memory and the stack


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Compiling makes so many objects that scanning them would take a quarter of its time."""
    young, *older = gc.get_threshold()
    if not 0 < young < _YOUNG_OBJECTS:  # Only the thread that raised it puts it back.
        yield
        return
    try:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
        yield
    finally:
        gc.set_threshold(young, *older)


def with_large_stack(function: Callable[P, T]) -> Callable[P, T]:
    """Run ``function`` in a frame so large that its callees need no further memory for theirs.

    CPython maps memory for frames 16 KiB at a time, and unmaps it on the way back. Recursion to and
    fro across those edges takes a tenth of a compilation's time. A frame that claims a very deep
    stack gets one large block, and its callees share what is left of that.
    """

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_STACK_SLOTS)
    return functools.wraps(function)(call)


class _RecursionLimit:
    """Sets the process's recursion limit to the most that any thread needs, or to the user's."""

    def __init__(self) -> None:
        self.lock = fork_safe(threading.RLock())
        self.needs: dict[object, tuple[int, int]] = {}  # a thread and a depth for each request
        # The user's limit behind each that was set here. Any other that is found is the user's own.
        self._replaced: dict[int, int] = {}

    def update(self) -> None:
        found = sys.getrecursionlimit()
        limit = usual = self._replaced.get(found, found)
        if self.needs:
            depth = min(max(x for _, x in self.needs.values()), _FRAMES_FOR_A_CALL * usual)
            limit = min(depth + max(usual, _FREE_FRAMES), 2**31 - 1)
            self._replaced[limit] = usual
        sys.setrecursionlimit(limit)
        if not self.needs:
            self._replaced.clear()

    def forget_other_threads(self) -> None:
        self.needs = {x: need for x, need in self.needs.items() if need[0] == threading.get_ident()}
        self.update()


_recursion = _RecursionLimit()


@contextmanager
def deeper_recursion() -> Iterator[None]:
    """Start the count of frames afresh, so that none of those below count against the limit."""
    request, need = object(), (threading.get_ident(), sum(1 for _ in _frames()))
    try:
        with _recursion.lock:
            _recursion.needs[request] = need
            _recursion.update()
        yield
    finally:
        with _recursion.lock:
            _recursion.needs.pop(request, None)
            try:
                _recursion.update()
            except KeyboardInterrupt:  # It must not leave the limit raised.
                _recursion.update()
                raise


def is_stack_nearly_full() -> bool:
    """Python 3.11 recurses in C for each ``f(*args)``, and crashes if that overflows the stack."""
    if sys.version_info >= (3, 12):
        return False
    starred = dis.opmap["CALL_FUNCTION_EX"]
    calls = sum(frame.f_code.co_code[frame.f_lasti] == starred for frame in _frames())
    return calls * _BYTES_FOR_A_CALL > _stack_size()


def _stack_size() -> int:
    if sys.platform == "win32":
        return 2_000_000
    import resource

    size = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return 2**23 if size == resource.RLIM_INFINITY else size


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


# Progress


class _Terminal:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held while progress may be shown.
        self.waiting_since = self.waited_until = -_PAUSE


_terminal = _Terminal()


@contextmanager
def progress(subject: str) -> Iterator[None]:
    """If this takes long, count the seconds on a terminal, in a line that is erased afterwards."""
    state, stream = _terminal, sys.stderr
    if not (_is_terminal(stream) and state.lock.acquire(blocking=False)):
        yield
        return
    done = threading.Event()
    try:
        if time.monotonic() - state.waited_until > _PAUSE:
            state.waiting_since = time.monotonic()
        arguments = stream, subject, state.waiting_since, done
        counter = threading.Thread(target=_count_seconds, args=arguments, daemon=True)
        with suppress(RuntimeError):  # No thread can be had.
            counter.start()
        yield
    finally:
        done.set()
        state.waited_until = time.monotonic()
        state.lock.release()
        if counter.is_alive():
            counter.join()


def _is_terminal(stream: TextIO) -> bool:
    try:
        return stream.isatty()
    except (AttributeError, ValueError):  # There is none, or it is closed.
        return False


def _count_seconds(stream: TextIO, subject: str, since: float, done: threading.Event) -> None:
    delay, line = since + PATIENCE - time.monotonic(), ""
    while not done.wait(max(delay, 0.0)):
        line = f"adcompiler: compiling {subject[:40]} ({time.monotonic() - since:.0f} s)"
        print(f"\r{line}", end="", file=stream, flush=True)
        delay = _PAUSE
    if line:
        print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)

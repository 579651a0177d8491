"""What surrounds all compilation: one thread at a time, room to recurse, and a sign of life."""

from __future__ import annotations

import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import ParamSpec, TextIO, TypeVar

logger = logging.getLogger("adcompiler")

P = ParamSpec("P")
T = TypeVar("T")

RECURSION_LIMIT = 6000
_STACK_SLOTS = 2**15
_YOUNG_OBJECTS = 50_000  # between collections, where Python's own number is 700 to 2000
PATIENCE = 1.0  # Seconds of compiling before a terminal is told.
_PAUSE = 0.5  # Compilations closer together than this are one wait for the user.


class _State:
    def __init__(self) -> None:
        self.compiler = threading.RLock()
        self.terminal = threading.Lock()  # Held while progress may be shown.
        self.recursion = threading.Lock()
        self.recursing: set[object] = set()
        self.usual_limit = 0
        self.waiting_since = self.waited_until = -_PAUSE


_state = _State()
if hasattr(os, "register_at_fork"):  # A child has none of the threads that held the locks.
    os.register_at_fork(after_in_child=lambda: globals().update(_state=_State()))


@contextmanager
def compiling(subject: str) -> Iterator[None]:
    with _state.compiler, deeper_recursion(), fewer_collections(), progress(subject):
        yield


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
    """CPython maps memory for frames 16 KiB at a time, and unmaps it on the way back.

    Recursion to and fro across those edges takes a tenth of a compilation's time. A frame that
    claims a very deep stack gets one large block, and its callees share what is left of that.
    """

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_STACK_SLOTS)
    return wraps(function)(call)


@contextmanager
def deeper_recursion() -> Iterator[None]:
    """The limit is the process's, so it is put back only when no thread needs more."""
    state, user = _state, object()
    try:
        with state.recursion:
            if not state.recursing:
                state.usual_limit = sys.getrecursionlimit()
            state.recursing.add(user)
            sys.setrecursionlimit(max(state.usual_limit, RECURSION_LIMIT))
        yield
    finally:
        with state.recursion:
            if state.recursing == {user}:
                sys.setrecursionlimit(state.usual_limit)
            state.recursing.discard(user)


@contextmanager
def progress(subject: str) -> Iterator[None]:
    """If this takes long, count the seconds on a terminal, in a line that is erased afterwards."""
    state, stream = _state, sys.stderr
    if not (_is_terminal(stream) and state.terminal.acquire(blocking=False)):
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
        state.terminal.release()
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

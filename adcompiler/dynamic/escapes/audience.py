"""Where printed and logged numbers go, since the program may get them back from there."""

from __future__ import annotations

import dis
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.escapes.implicit import Call, is_users, relay_methods
from adcompiler.specialize.core.guards import class_attribute

_HOOKS = "handle", "emit", "filter", "format"
_STORES = {"STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL", "STORE_DEREF"}


def _listeners(logger: Any) -> Iterator[Any]:
    """The handlers, filters and formatters that a record of this logger goes to."""
    while isinstance(logger, logging.LoggerAdapter):
        logger = logger.logger
    if isinstance(logger, logging.Logger):
        yield from logger.filters
    while isinstance(logger, logging.Logger):
        for handler in logger.handlers:
            yield from (handler, handler.formatter, *handler.filters)
        logger = logger.parent if logger.propagate else None


def recorders(logger: Any) -> list[type]:
    """The user's classes among those, if they store anything."""
    found = []
    for kind in map(type, _listeners(logger)):
        methods = filter(is_users, (class_attribute(kind, name) for name in _HOOKS))
        codes = [getattr(method, "method", method).__code__ for method in methods]
        steps = (step for code in codes for step in dis.get_instructions(code))
        if any(step.opname in _STORES or step.argval == "append" for step in steps):
            found.append(kind)
    return found


def note_files(ledger: Ledger, logger: Any) -> None:
    """A number is about to go to this logger, or else to a standard stream."""
    streams = [getattr(x, "stream", None) for x in _listeners(logger)] or [sys.stdout, sys.stderr]
    paths = [getattr(x, "baseFilename", None) for x in _listeners(logger)]
    for name in *paths, *(getattr(stream, "name", None) for stream in streams):
        if isinstance(name, str) and os.path.isfile(name):
            ledger.run_state.shown_in.add(os.path.realpath(name))


def follow(ledger: Ledger, function: Any, args: tuple[Any, ...], call: Call) -> None:
    """The same for a call that dynamic code makes, whose recorders can be followed."""
    is_method = args and isinstance(args[0], (logging.Logger, logging.LoggerAdapter))
    is_logged = getattr(function, "__module__", None) == "logging"
    logger = args[0] if is_method else logging.root if is_logged else None
    note_files(ledger, logger)
    for kind in recorders(logger):
        relay_methods(ledger, kind, call, _HOOKS)

"""Follow the methods that Python or a library calls by itself, such as ``__del__``.

No line of dynamic code makes those calls, so they would run uncompiled, and a float that they store
would pass for a constant. For the length of the outermost call, the class gets a relay in place of
each. In any other thread the relay just calls the method.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from adcompiler.compiling import fork_safe
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.objects.libraries import installed_package, is_library_file

Call = Callable[..., Any]  # Makes a call through the current ledger, if there is one.

_OF_INSTANCES = "__del__", "__index__"

_users: Counter[tuple[type, str]] = Counter()  # How many calls need each relay.
_lock = fork_safe(threading.RLock())


class _Relay:
    def __init__(self, method: FunctionType, call: Call) -> None:
        self.method, self._call = method, call

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self.method
        return MethodType(partial(self._call, self.method), instance)


def is_users(method: object) -> bool:
    if type(method) is not FunctionType:
        return type(method) is _Relay
    return not (is_library_file(file := method.__code__.co_filename) or installed_package(file))


def relay_methods(
    ledger: Ledger, kind: type, call: Call, names: tuple[str, ...] = _OF_INSTANCES
) -> None:
    state = ledger.run_state
    if (examined := (kind, names)) in state.relayed:
        return
    state.relayed.add(examined)
    for base, name in ((base, name) for base in kind.__mro__[:-1] for name in names):
        if is_users(vars(base).get(name)) and (base, name) not in state.relayed:
            state.relayed.add((base, name))
            state.cleanups.callback(_release, base, name)
            with _lock:
                if not _users[base, name]:
                    type.__setattr__(base, name, _Relay(vars(base)[name], call))
                _users[base, name] += 1


def _release(base: type, name: str) -> None:
    with _lock:
        _users[base, name] -= 1
        if not _users[base, name]:
            del _users[base, name]
            if type(relay := vars(base).get(name)) is _Relay:
                type.__setattr__(base, name, relay.method)

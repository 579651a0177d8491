"""Modules that have only a few movers each."""

import contextlib
import contextvars
import dataclasses
import inspect
import queue
import signal
import sys
import types
import typing
import weakref

from adcompiler_rules.movers import methods, moves


def is_users_function(value: object) -> bool:
    return inspect.isfunction(value) and value.__module__ not in sys.stdlib_module_names


moves(types.MethodType, types.SimpleNamespace, types.SimpleNamespace.__init__)
moves(weakref.ref.__call__, weakref.ref.__init__)
# The callbacks of the library's own weak containers only remove an entry.
moves(weakref.ref, weakref.proxy, calls=(1,), when=lambda *args: is_users_function(args[-1]))
moves(weakref.ref, weakref.proxy, weakref.ref.__new__)
moves(weakref.finalize, calls=(1,), when=lambda *args: len(args) > 1 and callable(args[1]))
moves(signal.signal, calls=(1,), when=lambda *args: is_users_function(args[-1]))
moves(*methods(contextvars.ContextVar, names="get set reset"))
moves(dataclasses.dataclass, dataclasses.field, dataclasses.fields, dataclasses.is_dataclass)
moves(typing.NewType.__call__, contextlib.contextmanager, sys.getsizeof)
moves(sys.exc_info, sys.exception)
moves(*methods(types.FunctionType, types.MemberDescriptorType, names="__get__ __set__ __delete__"))
moves(*methods(queue.SimpleQueue, names="put put_nowait get get_nowait qsize empty"))

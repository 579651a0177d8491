"""``apply``, ``map`` and the other methods that hand pieces of a table to the user's function.

pandas runs once, on the table's twin (see ``codes.py``). Each piece is decoded on its way to the
function, and each result is encoded on its way back. So pandas splits and combines as it always
does, and the function runs as often as in a plain call.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from adcompiler_rules.containers import Arguments, Keywords, Tracker
from adcompiler_rules.pandas import moves
from adcompiler_rules.pandas.codes import Codes
from adcompiler_rules.pandas.tables import TABLES, refuse

AGGREGATORS = {"agg", "aggregate", "transform"}
_PARAMETERS = "func", "arg"  # What pandas calls the function.


def resolved(function: Any) -> Any:
    """Before version 3, an aggregator takes ``np.std`` for "std", whose ``ddof`` is another."""
    if callable(function) and pd.__version__.startswith("2."):
        return pd.core.common.get_cython_func(function) or function
    return function


def map_functions(replace: Any, spec: Any) -> Any:
    """``spec`` with ``replace(f)`` for each function or name in it, as ``agg`` takes them."""
    if isinstance(spec, dict):
        return {label: map_functions(replace, item) for label, item in spec.items()}
    if isinstance(spec, list):
        return [map_functions(replace, item) for item in spec]
    if isinstance(spec, pd.NamedAgg):
        return spec.column, replace(spec.aggfunc)
    if isinstance(spec, tuple):
        return spec[0], replace(spec[1])
    return replace(spec)


def named_like(function: Any, replacement: Any) -> Any:
    """pandas labels a result with the name of its function."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    replacement.__name__ = function if isinstance(function, str) else name
    return replacement


def function_and_rest(args: Arguments, kwargs: Keywords) -> tuple[Any, Arguments, Keywords]:
    """From what follows the table in a call. The function is None in a named aggregation."""
    if args:
        return args[0], args[1:], kwargs
    given = [kwargs[name] for name in _PARAMETERS if name in kwargs]
    return [*given, None][0], (), {k: x for k, x in kwargs.items() if k not in _PARAMETERS}


def applied(tracker: Tracker, method: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A method of a table, which need not be cut up for a mapping, a name or a ufunc."""
    table, name = args[0], method.__name__
    spec, rest, options = function_and_rest(args[1:], kwargs)
    spec = resolved(spec) if name in AGGREGATORS else spec
    if name == "map" and not callable(spec):
        return moves.moved(tracker, method, args, kwargs)
    if isinstance(spec, str):
        options = options | {"axis": rest[0]} if rest else dict(options)
        return tracker.follow(getattr(table, spec), *options.pop("args", ()), **options)
    if isinstance(spec, np.ufunc) and not (rest or options):
        return tracker.follow(spec, table)
    return called(tracker, method, args, kwargs)


def called(tracker: Tracker, method: Any, args: Arguments, kwargs: Keywords) -> Any:
    source, name = args[0], method.__name__
    spec, rest, options = function_and_rest(args[1:], kwargs)
    if options.get("engine") not in (None, "python", "cython"):
        refuse(tracker, f"{name} with another engine")
    codes = Codes(tracker)
    twin = codes.encode(source)

    def followed(function: Any) -> Any:
        function = resolved(function) if name in AGGREGATORS else function
        if isinstance(function, str) and not isinstance(source, TABLES):
            if spec is not None and tracker.varies(rest, options):
                refuse(tracker, f"an option of {function}")
            return function  # These are groups of constants.

        def callback(piece: Any, *args: Any, **kwargs: Any) -> Any:
            decoded = codes.decode(piece)
            if isinstance(piece, pd.DataFrame) and "name" in vars(piece):  # That of its group.
                object.__setattr__(decoded, "name", piece.name)
            if not isinstance(function, str):
                return codes.encode(tracker.follow(function, decoded, *args, **kwargs))
            if not isinstance(piece, TABLES):  # pandas 2 tries each element first.
                raise TypeError(f"{function} needs a whole column")
            return codes.encode(tracker.follow(getattr(decoded, function), *args, **kwargs))

        return named_like(function, callback)

    if spec is None:
        return codes.decode(method(twin, **map_functions(followed, options)))
    return codes.decode(method(twin, map_functions(followed, spec), *rest, **options))


def pieces(tracker: Tracker, method: Any, args: Arguments, kwargs: Keywords) -> Iterator[Any]:
    """The rows, columns or groups of a table, one at a time."""
    codes = Codes(tracker)
    for piece in method(codes.encode(args[0]), *args[1:], **kwargs):
        yield codes.decode(piece)


def piped(tracker: Tracker, _: Any, args: Arguments, kwargs: Keywords) -> Any:
    function, rest, options = function_and_rest(args[1:], kwargs)
    if isinstance(function, tuple):
        return tracker.follow(function[0], *rest, **options, **{function[1]: args[0]})
    return tracker.follow(function, args[0], *rest, **options)


def assigned(tracker: Tracker, method: Any, args: Arguments, kwargs: Keywords) -> Any:
    """A function among the new columns sees those before it."""
    if not any(map(callable, kwargs.values())):
        return moves.moved(tracker, method, args, kwargs)
    (table,) = args
    for label, value in kwargs.items():
        value = tracker.follow(value, table) if callable(value) else value
        table = tracker.follow(method, table, **{label: value})
    return table

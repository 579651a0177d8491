"""Differentiate an accelerator, which is compiled and has no rule, through its twin in Python.

Such a package ships a fallback of the same name in one of its modules, or imitates the function of
that name in NumPy: ``bottleneck.nanmean`` has both. A name proves little, so the twin must also
give the accelerator's result, on the call's own arguments and on a second set of numbers.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, call
from adcompiler.dynamic.core.ledger import Ledger, running
from adcompiler.dynamic.core.reach import reachable
from adcompiler.objects import libraries
from adcompiler.objects.copying import map_data, renewed
from adcompiler.objects.snapshots import Watch
from adcompiler.objects.structures import is_float_leaf, walk
from adcompiler.specialize.core.resolution import DECLINED

_CACHE: Any = type(functools.cache(len))

_twins: dict[Any, Any] = {}  # For each accelerator, the twin that has passed the second test.


def call_twin(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    """The result of the call with a derivative, or DECLINED if no twin gives it."""
    for twin in [_twins[function]] if function in _twins else _namesakes(function):
        trials = [renewed] if function in _twins else [renewed, _shifted]
        with running(None, may_store=False):
            agrees = all(_agree(function, twin, map_data((args, kwargs), x)) for x in trials)
        if agrees:
            _twins[function] = twin
            return call(twin, *args, **kwargs)
    return DECLINED


def _namesakes(function: Any) -> Iterator[Any]:
    name, home = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if not isinstance(home, ModuleType):
        home = sys.modules.get(str(getattr(function, "__module__", None)))
    if home is None or libraries.is_library_module(home) or _member(home, name) is not function:
        return
    package = home.__name__.partition(".")[0]
    loaded = [x for path, x in [*sys.modules.items()] if path.partition(".")[0] == package]
    for module in chain(loaded, _sources_beside(home, name)):
        found = _member(module, name)
        # A wrapper of the accelerator may have its name too.
        if type(found) is FunctionType and not any(x is function for x in reachable([found])):
            yield found
    if callable(found := vars(np).get(name)):
        yield found


def _member(module: object, name: str) -> Any:
    """What it defines under that name, without any ``lru_cache`` around it."""
    found: Any = getattr(module, "__dict__", {}).get(name)
    return found.__wrapped__ if type(found) is _CACHE else found


def _sources_beside(extension: ModuleType, name: str) -> Iterator[ModuleType]:
    """The modules in its folder that define ``name``. A package loads only the one it prefers."""
    file, package = vars(extension).get("__file__"), extension.__name__.rpartition(".")[0]
    for path in sorted(Path(file).parent.glob("[!_]*.py")) if file and package else ():
        if f"\ndef {name}(".encode() in b"\n" + path.read_bytes():
            spec = importlib.util.spec_from_file_location(f"{package}.{path.stem}", path)
            assert spec is not None and spec.loader is not None
            module = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except Exception:  # It may need what is not installed.
                continue
            yield module


def _shifted(value: Any) -> Any:
    """Other numbers, so that an agreement at a special point such as zero does not pass."""
    if not is_float_leaf(value):
        return renewed(value)
    step = np.random.default_rng(0).uniform(0.05, 0.2, np.shape(value))
    moved = (value * (1 - step) + step / 2).astype(np.result_type(value))
    return np.asarray(moved) if isinstance(value, np.ndarray) else type(value)(moved)


def _agree(function: Any, twin: Any, given: tuple[Args, Keywords]) -> bool:
    """Whether the two give the same, and neither writes to its arguments."""
    args, kwargs = given
    watch = Watch(part for _, part in walk(given))
    with suppress(Exception), np.errstate(all="ignore"):
        results = [[x for _, x in walk(f(*args, **kwargs))] for f in (function, twin)]
        leaves = [[x for x in parts if not isinstance(x, (list, tuple))] for parts in results]
        pairs = list(zip(*leaves, strict=True))
        has_floats = any(is_float_leaf(x) for x, _ in pairs)
        return has_floats and not watch.changed() and all(_is_close(*pair) for pair in pairs)
    return False


def _is_close(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second) or not is_float_leaf(first):
        return bool(np.array_equal(first, second))
    error = 1e3 * max(np.finfo(np.result_type(x)).eps for x in (first, second))
    scale = np.max(np.abs(first), initial=0.0, where=np.isfinite(first))
    return bool(np.allclose(first, second, error, error * scale, equal_nan=True))

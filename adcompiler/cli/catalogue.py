"""What becomes of a derivative that reaches each public function of the libraries."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from adcompiler.diagnostics.callees import gives_a_constant
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler_rules.kinds import Composite, Elementwise, Marker
from adcompiler_rules.numpy.listing import CONSTANT, FAMILIES
from adcompiler_rules.polyfills import CONDITIONS, Use, polyfill_of
from adcompiler_rules.registry import is_compiled_through, key_of, lookup
from adcompiler_rules.unsupported import UNSUPPORTED, find

Result = Literal["differentiable", "constant", "unsupported", "unknown"]

STANDARD = "builtins cmath math operator".split()
NUMPY = "numpy numpy.ndarray numpy.emath numpy.fft numpy.lib.stride_tricks numpy.linalg".split()
NUMPY += ["numpy.polynomial", *(f"numpy.polynomial.{name}" for name in [*FAMILIES, "polyutils"])]
SCIPY = [
    f"scipy.{name}"
    for name in """
    fft integrate interpolate linalg ndimage optimize signal sparse sparse.linalg spatial
    spatial.distance special stats
    """.split()
]
_CONSTANT = {key_of(find(f"numpy.{name}")) for name in CONSTANT.split()} - {None}


class Entry(NamedTuple):
    library: str
    name: str
    function: Any
    result: Result
    how: str  # The kind of rule, or the reason why there is none.


def catalogue(libraries: list[str]) -> Iterator[Entry]:
    """An entry for each public name of those libraries that are installed."""
    for library in libraries:
        with suppress(ImportError):
            for name, function in _public_functions(library):
                yield Entry(library, name, function, *_classified(name, function))


def _classified(name: str, function: Any) -> tuple[Result, str]:
    rule = lookup(function)
    if name in UNSUPPORTED:
        return "unsupported", UNSUPPORTED[name]
    if key_of(function) in _CONSTANT:
        return "constant", "listed"
    if isinstance(rule, Composite) and not inspect.isfunction(rule.definition):
        return _classified(name, rule.definition)
    if gives_a_constant(function) or (isinstance(rule, Elementwise) and not any(rule.partials)):
        return "constant", "marker"
    if rule is not None and not isinstance(rule, Marker):
        return "differentiable", type(rule).__name__.lower()
    is_polyfilled = polyfill_of(function, Use.DYNAMIC) and key_of(function) not in CONDITIONS
    if is_compiled_through(function) or is_polyfilled:
        return "differentiable", "compiled through"
    return ("unknown", "") if find_intrinsic(function) is None else ("differentiable", "built in")


def _public_functions(library: str) -> Iterator[tuple[str, Any]]:
    package, _, last = library.rpartition(".")
    owner = getattr(np, last) if package == "numpy" else importlib.import_module(library)
    listed = [x for x in getattr(owner, "__all__", ()) if x[0] != "_" or x.endswith("__")]
    names = listed or [name for name in vars(owner) if name[0] != "_"]
    for name in sorted(set(names) & set(dir(owner))):
        value, path = getattr(owner, name), f"{library}.{name}".removeprefix("builtins.")
        if not isinstance(value, ModuleType) and (callable(value) or owner is np.ndarray):
            yield path, value
            yield from ((f"{path}.{x}", getattr(value, x)) for x in _methods_of(library, value))


def _methods_of(library: str, value: Any) -> list[str]:
    """The methods of a ufunc that can give floats, or those of a probability distribution."""
    if isinstance(value, np.ufunc):
        kinds = {types for types in value.types if types.endswith("->d") and types[0] == "d"}
        if not kinds or value.signature or library not in NUMPY:
            return []
        folds = ["accumulate", "reduce", "reduceat"] * ("dd->d" in kinds)
        return sorted(["at", *folds, *["outer"] * (value.nin == 2)])
    if library != "scipy.stats" or isinstance(value, type) or inspect.isroutine(value):
        return []
    return [
        name for name in dir(type(value)) if name[0] != "_" and callable(getattr(type(value), name))
    ]

"""Pair each CuPy function with the NumPy or SciPy function that it imitates.

Programs are typed and differentiated in terms of the host's functions, so one rule serves both.
"""

import importlib
import sys
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from adcompiler_rules.cupy.api import PARAMETERS, host_path
from adcompiler_rules.registry import key_of

_NAMES: dict[str, list[str]] = defaultdict(list)
for _module, _, _name in (path.rpartition(".") for path in PARAMETERS):
    _NAMES[_module].append(_name)

_OTHER_MEANINGS = {
    f"scipy.signal.{name}": f"adcompiler_rules.cupy.scipy_signal.cupy_{name}"
    for name in ("lfilter", "sosfilt")
}

# Both tables grow as the modules that they describe are imported.
_device_paths: dict[Hashable, str] = {}
_host_paths: dict[int, tuple[Any, str]] = {}
_indexed: dict[str, object] = {}


def _newly_imported(name: str) -> Any:
    module = sys.modules.get(name)
    if module is None or _indexed.get(name) is module:
        return None
    _indexed[name] = module
    return module


def device_path(function: Any) -> str | None:
    """The dotted name of CuPy's version of a NumPy or SciPy function, if it has one."""
    for module, names in _NAMES.items():
        if host := _newly_imported(host_path(module)):
            for name in names:
                if (twin := getattr(host, name, None)) is None:
                    continue
                if twin not in _device_paths or getattr(twin, "__name__", None) == name:
                    # SciPy shares some functions with NumPy, whose module comes first.
                    if _device_paths.get(twin, module).startswith(module):
                        _device_paths[twin] = f"{module}.{name}"
    return _device_paths.get(key_of(function))


def imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name, None)


def host_twin(function: Any) -> Any:
    """NumPy's or SciPy's version of a CuPy function, or None."""
    for module, names in _NAMES.items():
        if device := _newly_imported(module):
            for name in names:
                if (own := getattr(device, name, None)) is not None:
                    _host_paths.setdefault(id(own), (own, host_path(f"{module}.{name}")))
    if id(function) in _host_paths:
        path = _host_paths[id(function)][1]
        try:
            return imported(_OTHER_MEANINGS.get(path, path))
        except ImportError:  # CuPy works without SciPy.
            return None
    if function is getattr(sys.modules.get("cupyx"), "scatter_add", _NAMES):
        return np.add.at
    if type(function).__name__ in ("builtin_function_or_method", "method"):
        if id(function.__self__) in _host_paths:  # It is a method of a ufunc.
            return getattr(host_twin(function.__self__), function.__name__, None)
    return None


def is_from_cupy(value: object) -> bool:
    """Whether it is a function or class of CuPy's, or an instance such as a kernel."""
    owner = value if type(value).__name__ in ("function", "type") else type(value)
    module = getattr(owner, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] in ("cupy", "cupyx")

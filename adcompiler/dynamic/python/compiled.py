"""Calls of compiled code that has no rule, and whose result needs no derivative.

``cKDTree(x).query_pairs(r)`` gives indices, which do not vary smoothly with ``x``. So a call that
has no twin in Python (``twins.py``) runs as it is, and is judged by what it gives:

- Integers and flags are constants. Floats beside them are refused once a derivative needs them.
- Bytes, and objects that can be read only through their methods, are sealed (``core/sealed.py``).
  So is any compiled object of a package that the call is given.
- Anything else is refused, as is a call that writes to its arguments or could call back.

A call that gives nothing, or only a status or a handle, may have kept the numbers for a later one.
So a lone integer counts only as the answer of a sealed object, or as a hash.
"""

from __future__ import annotations

import io
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from adcompiler.dynamic.calls import Args, Keywords, lookup_rule
from adcompiler.dynamic.core.ledger import Ledger, running
from adcompiler.dynamic.core.reach import reachable
from adcompiler.dynamic.core.refusals import located
from adcompiler.dynamic.core.sealed import Bits
from adcompiler.dynamic.escapes.unruled import Call, explanation, is_unsupported, refuse_unruled
from adcompiler.dynamic.modes.unknown import withheld
from adcompiler.dynamic.python.digests import call_hash
from adcompiler.dynamic.python.twins import call_twin
from adcompiler.objects import libraries
from adcompiler.objects.parts import INERT, traverse
from adcompiler.objects.snapshots import Watch
from adcompiler.objects.structures import is_float_leaf, native_base
from adcompiler.specialize.core.guards import ABSENT, class_attribute
from adcompiler.specialize.core.intrinsics import find_intrinsic
from adcompiler.specialize.core.resolution import DECLINED, Step, handles_any
from adcompiler_rules.polyfills import Use, polyfill_of

_HASH = 2**32  # A larger integer that is made from bytes is taken for their hash.
# Through any of these, code with a rule could read an object's numbers and take them for constants.
_PROTOCOLS = (
    "__float__ __index__ __array__ __array_interface__ __iter__ __getitem__ __call__".split()
)


@handles_any(Step.COMPILED)
def _call_compiled(ledger: Ledger, function: Any, args: Args, kwargs: Keywords) -> Any:
    given = list(traverse([*args, *kwargs.values()]))
    is_query = bool(args) and id(args[0]) in ledger.run_state.sealed
    if not _is_unknown(function) or any(map(_may_call_back, given)):
        return DECLINED
    is_on_bytes = getattr(function, "__objclass__", None) is bytes
    if not (is_query or is_on_bytes or _is_extension(function)):
        return DECLINED
    if (result := call_twin(ledger, function, args, kwargs)) is not DECLINED:
        return result

    initializes = getattr(function, "__name__", None) == "__init__"
    watch = Watch(given[initializes:])
    with running(None):
        result = function(*args, **kwargs)
    # A compiled object among the arguments may have kept the numbers, where no watch can look.
    keepers = [x for x in given if _is_of_package(x) or (initializes and x is args[0])]
    if watch.changed() or any(_seal(ledger, x) is DECLINED for x in keepers):
        result = DECLINED
    elif initializes:
        return None
    elif not is_on_bytes and Bits in map(type, args) and _is_hash(result):
        result = call_hash(ledger, function, args, kwargs)
    else:
        result = _without_derivative(ledger, result, (function, args, kwargs), is_query)
    if result is DECLINED:
        refuse_unruled(ledger, (function, args, kwargs), None)
    return result


def read_sealed(ledger: Ledger, owner: object, name: str, value: Any) -> Any:
    """What a compiled getter of a sealed object has given."""
    if value is None or ledger.is_active(value):
        return value
    if type(value) is np.ndarray and is_float_leaf(value):
        value = value.copy()  # It may be the object's own memory, which must stay a constant.
    call: Call = class_attribute(type(owner), name), (owner,), {}
    if (value := _without_derivative(ledger, value, call, is_query=True)) is DECLINED:
        refuse_unruled(ledger, call, None)
    return value


def is_judged_by_result(function: Any) -> bool:
    """Whether only a call can show if it is refused."""
    return _is_unknown(function) and _is_extension(function)


def _is_unknown(function: Any) -> bool:
    """Whether it is compiled code, of which nothing is known. A ufunc has a step of its own."""
    if isinstance(function, (FunctionType, libraries.DISPATCHER, np.ufunc)):
        return False
    if not callable(function) or hasattr(function, "argtypes") or not hasattr(function, "__name__"):
        return False  # What a function of ctypes or cffi does with a pointer cannot be seen.
    is_known = lookup_rule(function) or find_intrinsic(function) or is_unsupported(function)
    return not (is_known or polyfill_of(function, Use.FALLBACK))


def _is_extension(function: Any) -> bool:
    """NumPy's compiled code and Python's own are covered by rules, or have effects."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    definition = owner if isinstance(owner, type) else function
    package = str(getattr(definition, "__module__", None)).partition(".")[0]
    return package not in (*libraries.STANDARD, "numpy", "None")


def _is_of_package(value: object) -> bool:
    """Whether it is a compiled object, and not one of a library, whose queries keep nothing."""
    base = native_base(type(value))
    return _is_extension(base) and libraries.package_of(base) not in libraries.PACKAGES


def _may_call_back(value: object) -> bool:
    return type(value) in (FunctionType, MethodType, partial) or isinstance(value, io.IOBase)


def _is_hash(value: object) -> bool:
    return abs(value) > _HASH if type(value) is int else hasattr(type(value), "hexdigest")


def _without_derivative(ledger: Ledger, result: Any, call: Call, is_query: bool) -> Any:
    """The result as the program is to see it, or DECLINED. A query is of a sealed object."""
    parts = result if type(result) is tuple else (result,)
    floats = [x for x in parts if is_float_leaf(x) and not ledger.is_active(x)]
    rest = [x for x in parts if not is_float_leaf(x)]
    if result is None or not all(map(_is_integral, reachable(rest, through_globals=False))):
        return _seal(ledger, result)
    if any(isinstance(x, (str, bytes)) for x in rest):
        return _seal(ledger, result)
    if not (is_query or any(type(x) in (np.ndarray, list, set) for x in rest)):
        return DECLINED
    marked = withheld(ledger, floats, located(*explanation(call))) if floats else []
    marked_by_id = dict(zip(map(id, floats), marked, strict=True))
    parts = tuple(marked_by_id.get(id(x), x) for x in parts)
    return parts if type(result) is tuple else parts[0]


def _is_integral(part: Any) -> bool:
    kind = type(part)
    is_array = kind is np.ndarray and part.dtype.kind in "biuO"
    return is_array or kind in (list, tuple, set) or issubclass(kind, np.integer)


def _seal(ledger: Ledger, value: Any) -> Any:
    """The value as the program is to see it, or DECLINED if its numbers could not be guarded."""
    kind = type(value)
    if kind is bytes:
        return Bits(value)
    if kind in INERT or any(class_attribute(kind, name) is not ABSENT for name in _PROTOCOLS):
        return DECLINED
    own = object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else {}
    if any(map(is_float_leaf, reachable([own], through_globals=False))):
        return DECLINED
    ledger.run_state.sealed[id(value)] = value
    return value

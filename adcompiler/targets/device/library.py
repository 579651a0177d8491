"""Library calls in the form that CuPy takes them."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from adcompiler.ir import ops
from adcompiler.ir.nodes import Const, Op, Var
from adcompiler.ir.templates import Template, map_leaves
from adcompiler.ir.types import Array
from adcompiler.targets.device import matrices, routines
from adcompiler_rules import primitives
from adcompiler_rules.arrays import is_device
from adcompiler_rules.cupy.api import BUILT_ON_HOST, PARAMETERS
from adcompiler_rules.cupy.limits import LIMITS
from adcompiler_rules.cupy.twins import device_path
from adcompiler_rules.registry import key_of, lookup

# What is printed for a helper that would wait for the device, or a call that needs adapting.
ROUTINES: dict[Any, Any] = {
    primitives.times: routines.times,
    primitives.matmul_times: matrices.matmul_times,
    primitives.unbroadcast: routines.unbroadcast,
    np.linalg.det: matrices.det,
    np.tril: matrices.tril,
    np.triu: matrices.triu,
    np.lexsort: routines.lexsort,
    np.interp: routines.interp,
    np.fft.irfft: routines.irfft,
}

# The parameters for which CuPy takes only arrays, by its own names for them.
DATA = frozenset(
    """A XA XB X a a1 a2 ar ar1 ar2 arr arr1 arr2 array ary b c element fp h in1 in2 indices input
    m p r seq_of_zeros sorter test_elements u v val values weights x x1 x2 xp y z zi""".split()
)
# These describe a shape, which CuPy reads on the host.
EXTENTS = frozenset("dims shape new_shape output_shape reps pad_width".split())
# They choose an algorithm or skip a check. Every sort of CuPy's is stable.
_HINTS = frozenset(
    "check_finite kind stable overwrite_a overwrite_b overwrite_x overwrite_input workers".split()
)


REMEDY = "write it with functions that CuPy has, or differentiate on the host with NumPy arrays"


class LackingError(Exception):
    """Its message says what CuPy lacks."""


@dataclass(frozen=True)
class Host:
    """A function of NumPy's or SciPy's that is to run as it is, on the host."""

    function: Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _package(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    home = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return str(home).partition(".")[0]


def is_array_function(function: Any) -> bool:
    """Whether it is NumPy's or SciPy's, or a helper of the rules that is written with theirs."""
    if inspect.isclass(function) or function is primitives.instance:
        return False
    return _package(function) in ("numpy", "scipy", "adcompiler_rules")


def is_outside(op: Op) -> bool:
    """Whether it hands its operands to code that takes them wherever they are."""
    if not isinstance(op, ops.Call) or isinstance(op.function, routines.Kernel):
        return False
    if isinstance(op, (ops.Draw, ops.Enter)) or isinstance(op.function, Host):
        return True
    own = getattr(op.function, "__module__", None) in (routines.__name__, matrices.__name__)
    return not (own or is_array_function(op.function))


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", str(function))
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(owner)}.{function.__name__}"
    if isinstance(function, np.ufunc):
        return f"numpy.{name}" if getattr(np, name, None) is function else f"scipy.special.{name}"
    public = [x for x in str(getattr(function, "__module__", "")).split(".") if x[:1] != "_"]
    return ".".join([*public, name])


def absence_of(function: Any) -> str:
    """Why a library's function cannot be given an array on the device."""
    name = name_of(function).removesuffix(".__init__")
    if name.startswith(BUILT_ON_HOST):
        return f"{name} has a derivative only for arrays on the host, and none on the device"
    if device_path(function) is not None:
        return f"{name} cannot be differentiated on the device as it is called here"
    return f"CuPy has no {name}"


def require(function: Any) -> None:
    """Raise LackingError unless the function, and all that it calls, can run on the device."""
    if key_of(function) in ROUTINES or device_path(function) is not None:
        return
    if _package(function) != "adcompiler_rules":
        raise LackingError(absence_of(function))
    if handles := getattr(lookup(function), "handles", ()):
        raise LackingError(f"{handles[0].__name__} works on the host, and cannot read the device")
    for called in _library_calls(function):
        require(called)


@cache
def _library_calls(helper: Any) -> list[Any]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(helper)))
    (definition,) = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    return list(_resolved(definition.body, helper))


def _resolved(body: list[ast.stmt], helper: Any) -> Iterator[Any]:
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Call):
            root, *steps = ast.unparse(node.func).split(".")
            found = helper.__globals__.get(root)
            for step in steps:
                found = getattr(found, step, None)
            if found is not helper and is_array_function(found):
                yield found


def lack_of(op: ops.Map | ops.Call) -> str | None:
    """Why CuPy cannot run it as it stands, if it cannot."""
    try:
        require(op.function)
        if isinstance(op, ops.Call):
            arguments_for(op.function, *op.arguments(op.args))
        else:
            _require_within_limits(op.function, tuple(op.args), {})
    except LackingError as error:
        return str(error)
    return None


def lack_in_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    """Why CuPy's version of the function cannot be given these arguments, if it cannot."""
    try:
        arguments_for(function, args, kwargs)
    except LackingError as error:
        return str(error)
    return None if device_path(function) else absence_of(function)


class Argument(NamedTuple):
    keyword: str | None
    template: Template
    is_data: bool
    is_shape: bool = False


def arguments_for(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Argument]:
    """The arguments of a call of ``function``, arranged for the parameters of CuPy's version."""
    path = device_path(function)
    theirs = PARAMETERS[path] if path else None
    _require_within_limits(function, args, kwargs)
    try:
        signature = inspect.signature(function)
        given = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        theirs = theirs and ("*args", *theirs)
    if path is None or theirs is None or any(x.startswith("*") and x != "*" for x in theirs):
        named = [Argument(key, value, False) for key, value in kwargs.items()]
        return [*(Argument(None, value, False) for value in args), *named]

    if any(x.kind is x.VAR_POSITIONAL for x in signature.parameters.values()):
        placed = [Argument(None, x, _is_data(k, path)) for k, x in zip(theirs, args, strict=False)]
        return [*placed, *(Argument(key, value, False) for key, value in kwargs.items())]

    ours, found = list(signature.parameters), list[Argument]()
    positional = theirs[: theirs.index("*")] if "*" in theirs else theirs
    for name, value in given.items():
        if name in _HINTS or _is_default(value, signature.parameters[name].default):
            continue
        place = ours.index(name)
        renamed = place < min(len(positional), 3) and positional[place] not in ours
        if name not in theirs and not renamed:
            raise LackingError(f"CuPy's {name_of(function)} has no parameter {name}")
        name = name if name in theirs else positional[place]
        in_order = positional[len(found) : len(found) + 1] == (name,)
        by_place = in_order and not any(x.keyword for x in found) and len(found) < len(args)
        keyword = None if by_place else name
        found.append(Argument(keyword, value, _is_data(name, path), name in EXTENTS))
    return found


def _require_within_limits(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if function is primitives.binned:  # It hands its arguments on.
        function, args = np.histogram, args[:2]
    if (test := LIMITS.get(device_path(function) or "")) is None:
        return
    try:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # The call will say what is wrong with it.
        return
    if limit := test(**map_leaves(dict(given), _sample)):
        raise LackingError(f"CuPy's {name_of(function)} {limit}")


def _sample(value: Any) -> Any:
    if isinstance(value, Var):
        type_ = value.type
        return np.empty((0,) * type_.rank, type_.dtype) if isinstance(type_, Array) else ...
    if is_device(value):
        return np.empty((0,) * value.ndim, value.dtype)
    return value.value if isinstance(value, Const) else value


def _is_data(name: str, path: str) -> bool:
    if ".special." in path and name in ("n", "theta", "phi"):
        return True
    return name in DATA and not (name == "m" and path.endswith("_indices"))


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and repr(value) == repr(default))

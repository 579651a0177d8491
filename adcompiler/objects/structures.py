"""The structure of arguments, gradients and tangents: floats and arrays, in nested containers.

Nothing here runs a method of the user's, which a plain call might never have run. A subclass of a
container is read and written through the built-in class that stores its items.
"""

from __future__ import annotations

import array
import enum
import functools
import inspect
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from types import FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from adcompiler.objects.libraries import ARRAY_PACKAGES, PACKAGES, STANDARD, package_of
from adcompiler_rules.arrays import is_array, is_device

T = TypeVar("T")
Path = tuple[Any, ...]  # The indices, keys and attribute names that lead to a part.
Twins = dict[int, tuple[Any, Any]]  # Each object with its copy, by the id of the first.
OPEN = object()

_SEQUENCES = list, tuple, deque
_CONTAINERS = {*_SEQUENCES, dict, OrderedDict, set, frozenset}
_WITHOUT_PARTS = type, ModuleType, FunctionType, enum.Enum, np.ndarray, np.generic, str, int, float
# Instances of these packages' classes keep private state, which is no variable of the user's.
_PRIVATE = {"adcompiler", *PACKAGES, *STANDARD} - {"collections"}
_SCALARS = {float, np.float64, int, bool, str, type(None), np.ndarray}
_IS_FLOAT = dict.fromkeys([*_CONTAINERS, int, bool, str, type(None)], False)
_IS_FLOAT |= dict.fromkeys([float, np.float64], True)


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(maxsize=1024)(function)


def is_float_leaf(x: Any) -> bool:
    """Whether this is a real or complex number, or a plain array of them."""
    if (known := _IS_FLOAT.get(type(x))) is not None:
        return known
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return bool(x.dtype.kind in "fc")
    if isinstance(x, (float, complex)):
        return not isinstance(x, enum.Enum)
    return is_device(x) and x.dtype.kind in "fc"


def children(x: Any) -> dict[Any, Any]:
    """The parts of a container or an object, by index, key or attribute name."""
    if (kind := type(x)) in _SCALARS:
        return {}
    if has_only_dict(kind):
        return dict(object.__getattribute__(x, "__dict__"))
    if isinstance(x, _SEQUENCES):
        return dict(enumerate(storage_class(type(x)).__iter__(x)))
    if isinstance(x, dict):
        return dict(storage_class(type(x)).items(x))
    return attributes(x) if is_record(type(x)) else {}


@per_class
def has_only_dict(kind: type) -> bool:
    """Whether it is a record of the usual sort, all of whose parts are in its ``__dict__``."""
    is_simple = bool(kind.__dictoffset__) and storage_class(kind) is None
    return is_simple and is_record(kind) and not _slots(kind)


@per_class
def shows_dict(kind: type) -> bool:
    """Whether its instances have a ``__dict__``. A ``TypeVar`` may hide the one that it has."""
    return bool(kind.__dictoffset__) and any("__dict__" in vars(x) for x in kind.__mro__)


@per_class
def storage_class(kind: type) -> Any:
    """The built-in container that ``kind`` is or extends, or None."""
    return next((base for base in kind.__mro__ if base in _CONTAINERS), None)


def mirrored_names(x: object) -> list[str]:
    """The keys of a dict whose items are also stored as its attributes, as in ``EasyDict``."""
    if not (isinstance(x, dict) and is_record(type(x))):
        return []
    return [name for name, part in attributes(x).items() if dict.get(x, name, x) is part]


@per_class
def is_record(kind: type) -> bool:
    """Whether instances are the user's own objects, whose attributes are their parts."""
    if issubclass(kind, _WITHOUT_PARTS):
        return False
    package = package_of(kind)
    if kind is SimpleNamespace or kind.__name__ == "Namespace" or package not in _PRIVATE:
        return True
    # A module of the user's may have the name of a standard one, and `types` makes classes too.
    return hasattr(kind, "__dataclass_fields__") and package in STANDARD


def attributes(x: object) -> dict[str, Any]:
    """What an instance stores, found without running any code of its class."""
    found = dict(object.__getattribute__(x, "__dict__")) if type(x).__dictoffset__ else {}
    for name, slot in _slots(type(x)).items():
        try:
            found[name] = slot.__get__(x)
        except AttributeError:
            continue
    return found


def set_attribute(x: object, name: str, value: object) -> None:
    """Store an attribute without running any code of the class."""
    if slot := _slots(type(x)).get(name):
        slot.__set__(x, value)
    else:
        object.__getattribute__(x, "__dict__")[name] = value


@per_class
def _slots(kind: type) -> dict[str, Any]:
    """In declared order, which the class's own namespace does not keep."""
    return {
        name: slot
        for base in reversed(kind.__mro__)
        if "__slots__" in vars(base)
        for name in (*base.__slots__, *vars(base))  # type: ignore[attr-defined]
        if inspect.ismemberdescriptor(slot := vars(base).get(name))
    }


def walk(x: object) -> Iterator[tuple[Path, Any]]:
    """Every part, parents first. A list, dict or instance that is reached twice is opened once."""
    pending: list[tuple[Path, Any]] = [((), x)]
    opened: set[int] = set()
    while pending:
        path, part = pending.pop()
        yield path, part
        if type(part) not in _SCALARS and id(part) not in opened and (parts := children(part)):
            if not isinstance(part, tuple):
                opened.add(id(part))
            pending += [((*path, key), child) for key, child in reversed(parts.items())]


def float_leaves(x: object) -> list[tuple[Path, Any]]:
    if is_float_leaf(x):  # Hot loops pass bare numbers.
        return [((), x)]
    if type(x) in (int, bool, str) or x is None:
        return []
    return [(path, part) for path, part in walk(x) if is_float_leaf(part)]


def map_floats(x: object, function: Callable[[Path, Any], Any]) -> Any:
    """The same structure, with ``function`` of each float leaf and None for every other leaf.

    Leaves are visited as ``float_leaves`` lists them. Sharing and cycles are kept.
    """
    if is_float_leaf(x):
        return function((), x)
    twins: Twins = {}

    def visit(path: Path, part: Any) -> Any:
        if is_float_leaf(part):
            return function(path, part)
        if isinstance(part, tuple):
            return OPEN
        if isinstance(part, (*_SEQUENCES, dict)) or is_record(type(part)):
            try:
                twins[id(part)] = part, empty_like(part)
                return OPEN
            except TypeError:  # The class is built on one written in C.
                if float_leaves(part):
                    raise
        return None

    return rebuild(x, visit, twins, path=())


def rebuild(x: object, visit: Callable[[Any, Any], Any], twins: Twins, path: Path | None) -> Any:
    """A copy in which each part is ``visit(path, part)``. Paths are left out if ``path`` is None.

    To have the children of a container visited, ``visit`` gives OPEN. Unless that is a tuple, it
    first puts an empty copy in ``twins``, which then also serves for each later occurrence.
    """
    made: list[Any] = []  # The finished parts of the containers that are still open.
    # A container is on the stack twice: to be opened, and then with its keys, to be closed.
    pending: list[tuple[Path | None, Any, list[Any] | None]] = [(path, x, None)]
    while pending:
        path, part, keys = pending.pop()
        if keys is not None:
            values = [made.pop() for _ in keys][::-1]
            if isinstance(part, tuple):
                made.append(tuple.__new__(type(part), values))
            else:
                made.append(twins[id(part)][1])
                fill(made[-1], dict(zip(keys, values, strict=True)))
        elif id(part) in twins:
            made.append(twins[id(part)][1])
        elif (twin := visit(path, part)) is not OPEN:
            made.append(twin)
        else:
            parts = children(part)
            pending.append((path, part, list(parts)))
            for key, child in reversed(parts.items()):
                pending.append((None if path is None else (*path, key), child, None))
    return made[0]


def empty_like(x: Any) -> Any:
    """An empty list, deque, dict or instance of the same class. ``__init__`` is not run."""
    kind = type(x)
    twin = native_base(kind).__new__(kind)
    if has_only_dict(kind):
        return twin
    if isinstance(x, deque):
        deque.__init__(twin, (), x.maxlen)
    elif isinstance(x, defaultdict):
        twin.default_factory = x.default_factory
    if kind.__dictoffset__ and object.__getattribute__(x, "__dict__") is x:
        object.__setattr__(twin, "__dict__", twin)  # Its attributes are its items.
    else:
        for name in mirrored_names(x):
            set_attribute(twin, name, None)  # `fill` gives it its value.
    return twin


@per_class
def native_base(kind: type) -> Any:
    """The nearest of its bases that is written in C."""
    return next(base for base in kind.__mro__ if inspect.isbuiltin(vars(base).get("__new__")))


def fill(x: Any, parts: dict[Any, Any]) -> None:
    """Give an empty list, deque, dict or instance its children."""
    if has_only_dict(type(x)):
        object.__getattribute__(x, "__dict__").update(parts)
        return
    if isinstance(x, (list, deque)):
        storage_class(type(x)).extend(x, parts.values())
        return
    names = list(parts)
    if isinstance(x, dict):
        names = [name for name in attributes(x) if name in parts]
        for key, part in parts.items():
            storage_class(type(x)).__setitem__(x, key, part)
    for name in names:
        set_attribute(x, name, parts[name])


def replace(x: Any, parts: dict[Any, Any]) -> None:
    """Give a list, deque, dict or instance these children in place of its own."""
    if isinstance(x, (list, deque, dict)):
        storage_class(type(x)).clear(x)
    fill(x, parts)


def leaf_at(tree: Any, path: Path) -> Any:
    """The part at ``path``, or None if a None is on the way. LookupError if there is none."""
    for key in path:
        if tree is None:
            return None
        indexed = isinstance(tree, dict) or (isinstance(tree, _SEQUENCES) and type(key) is int)
        tree = storage_class(type(tree)).__getitem__(tree, key) if indexed else children(tree)[key]
    return tree


def describe(name: str, x: object, path: Path) -> str:
    """A path as the user would write it, such as ``model.layers[0]``."""
    for key in path:
        name += f"[{key!r}]" if isinstance(x, (*_SEQUENCES, dict)) else f".{key}"
        x = leaf_at(x, (key,))
    return name


def require_differentiable(x: object, name: str) -> None:
    """Raise TypeError unless ``x`` holds a float, and holds all of them in forms that count."""
    if not holds_variables(x, name):
        given = f"an array of {x.dtype}" if is_array(x) else type(x).__name__
        raise TypeError(
            f"cannot differentiate with respect to {name}, which holds no float ({given}): pass a "
            "float (3.0, not 3) or a float array (x.astype(float)), or choose another argument "
            "with argnums"
        )


def holds_variables(x: object, name: str) -> bool:
    """Whether ``x`` holds a float. TypeError if it holds some in a form not differentiated."""
    found = False
    for path, part in walk(x):
        if is_float_leaf(part) and not _has_own_arithmetic(type(part)):
            found = True
        elif is_float_leaf(part) or _holds_foreign_floats(part):
            raise TypeError(
                f"{describe(name, x, path)} holds floats in a {type(part).__name__}, which is not "
                "differentiated: convert it to a NumPy array, or choose the fields to "
                "differentiate with adcompiler.flatten"
            )
    return found


@per_class
def _has_own_arithmetic(kind: type) -> bool:
    """Such a float cannot stand for a variable or its derivative, which are plain floats."""
    names = "new add radd sub rsub mul rmul truediv rtruediv pow neg".split()
    return any(inspect.isfunction(getattr(kind, f"__{name}__", None)) for name in names)


@per_class
def _is_of_array_package(kind: type) -> bool:
    return not ARRAY_PACKAGES.isdisjoint(map(package_of, kind.__mro__))


def _holds_foreign_floats(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        if x.dtype.names:
            return any(_holds_foreign_floats(x[name]) for name in x.dtype.names)
        return x.dtype.kind in "fc" or (x.dtype.kind == "O" and bool(float_leaves(x.tolist())))
    if isinstance(x, (set, frozenset, array.array)):
        return any(map(is_float_leaf, x))
    if isinstance(x, MappingProxyType):
        return bool(float_leaves(dict(x)))
    if not _is_of_array_package(type(x)):
        return False
    dtypes = [x.dtype] if hasattr(x, "dtype") else getattr(x, "dtypes", ())
    return any(word in str(dtype).lower() for dtype in dtypes for word in ("float", "complex"))

"""Structures as one vector, for optimisers.

``unflatten`` is generated as straight-line Python, so the compiler types it like any helper.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adcompiler.objects import structures
from adcompiler.objects.structures import Path
from adcompiler.specialize.core.classes import is_named_tuple, is_plain_class
from adcompiler.targets.tracebacks import Listing
from adcompiler_rules.arrays import is_device, placed_like
from adcompiler_rules.primitives import instance

Selection = str | int | Sequence[Any]
# A place that holds a float. Paths through a shared list, dict or instance lead to the same one.
Place = tuple[int | None, Path]

_LONG = 8  # A longer list of floats is filled by a loop.


def flatten(
    tree: Any, only: Selection | Iterable[Selection] | None = None
) -> tuple[NDArray[Any], Callable[[Any], Any]]:
    """Put the floats of a structure into one vector, for optimisers and samplers.

    Args:
        tree: A float or an array, or containers and objects that hold them.
        only: The parts to take, in order. The default is every float and float array. A part is a
            path of keys, attributes and indices, written as ``"layers.0.weights"`` or as a tuple.

    Returns:
        ``(vector, unflatten)``. The vector is a new array of the parts' common dtype.
            ``unflatten(vector)`` is differentiable, and restores each class, shape and dtype in new
            memory. It makes new containers around the parts that were taken, without running
            ``__init__``, and keeps their sharing and cycles. Everything else is the same object as
            in ``tree``. It is typed for tuples, named tuples, lists, dicts and plain instances.
    """
    selections = [only] if isinstance(only, (str, int)) else only
    roots = [()] if selections is None else [_resolve(tree, x) for x in selections]
    leaves: dict[Place, Any] = {}
    for root in roots:
        part, name = structures.leaf_at(tree, root), structures.describe("tree", tree, root)
        if not structures.holds_variables(part, name) and selections is not None:
            raise TypeError(f"{name} holds no float to take: make it one (3.0, not 3)")
        for path, leaf in structures.float_leaves(part):
            if (place := _place(tree, root + path)) in leaves:
                raise ValueError(f"{structures.describe('tree', tree, root + path)} is taken twice")
            leaves[place] = leaf
    model = next(filter(is_device, leaves.values()), None)
    parts = [np.ravel(placed_like(leaf, model)) for leaf in leaves.values()]
    vector = np.concatenate(parts or [np.empty(0)])
    return vector, _Rebuilder(tree, leaves, vector.dtype).function()


def _resolve(tree: Any, selection: Selection) -> Path:
    if not isinstance(selection, (str, int)):
        selection = tuple(selection)
        try:
            structures.leaf_at(tree, selection)
        except (LookupError, TypeError):
            selection = ".".join(map(str, selection))
        else:
            return selection
    rest, path = re.sub(r"\[['\"]?(.*?)['\"]?\]", r".\1", str(selection)).lstrip("."), list[Any]()
    while rest:
        keys = _keys_by_name(structures.leaf_at(tree, tuple(path)))
        # A key may itself hold a dot.
        matches = [name for name in keys if f"{rest}.".startswith(f"{name}.")]
        if not matches:
            where = structures.describe("tree", tree, tuple(path))
            known = ", ".join([name for name in keys if not name.startswith("-")][:20])
            raise ValueError(
                f"the path {selection!r} leads nowhere: {where} has no part "
                f"{rest.partition('.')[0]!r}" + (f", only {known}" if known else "")
            )
        path.append(keys[name := max(matches, key=len)])
        rest = rest[len(name) + 1 :]
    return tuple(path)


def _keys_by_name(part: Any) -> dict[str, Any]:
    keys = list(structures.children(part))
    names = dict(zip(getattr(type(part), "_fields", ()), keys, strict=False))
    names |= {str(key): key for key in keys}
    if isinstance(part, Sequence):
        names |= {str(key - len(keys)): key for key in keys}
    return names


def _place(tree: Any, path: Path) -> Place:
    place: Place = None, ()
    for key in path:
        place, tree = _step(place, tree, key), structures.leaf_at(tree, (key,))
    return place


def _step(place: Place, container: Any, key: Any) -> Place:
    return (place[0], (*place[1], key)) if isinstance(container, tuple) else (id(container), (key,))


class _Rebuilder:
    """Writes ``unflatten``. It makes the containers empty and then fills them, so cycles work."""

    def __init__(self, tree: Any, leaves: dict[Place, Any], dtype: np.dtype[Any]) -> None:
        self.tree, self.is_complex = tree, dtype.kind == "c"
        self.offsets, self.size = dict[Place, int](), 0
        for place, leaf in leaves.items():
            self.offsets[place], self.size = self.size, self.size + np.size(leaf)
        self.kept: list[Any] = []
        containers = self._containers_to_copy()
        self.names = {id(x): f"part_{number}" for number, x in enumerate(containers)}
        self.lines = [f"{self.names[id(x)]} = {self._empty(x)}" for x in containers]
        self.lines += [line for x in containers for line in self._fill(x)]
        self.lines.append(f"return {self._value(tree, (None, ()))}")

    def function(self) -> Callable[[Any], Any]:
        complaint = f"expected a vector of length {self.size}, not an array of shape {{}}"
        source = [
            f"def make({', '.join(f'kept_{k}' for k in range(len(self.kept)))}):",
            "    def unflatten(vector):",
            "        vector = vector if hasattr(vector, 'astype') else np.asarray(vector)",
            f"        if vector.ndim != 1 or len(vector) != {self.size}:",
            f"            raise ValueError({complaint!r}.format(vector.shape))",
            *(f"        {line}" for line in self.lines),
            "    return unflatten",
        ]
        return _compiled("\n".join(source))(*self.kept)

    def _containers_to_copy(self) -> list[Any]:
        """The mutable ones from which a taken float can be reached."""
        containers, holders = {}, defaultdict(list)
        for _, part in structures.walk(self.tree):
            if not isinstance(part, tuple) and id(part) not in containers:
                containers[id(part)] = part
                for child in _beyond_tuples(structures.children(part).values()):
                    holders[id(child)].append(id(part))
        needed, pending = set(), [owner for owner, _ in self.offsets if owner is not None]
        while pending:
            if (key := pending.pop()) not in needed:
                needed.add(key)
                pending += holders[key]
        return [part for key, part in containers.items() if key in needed]

    def _keep(self, value: Any) -> str:
        if type(value) in (str, int, bool, type(None)):
            return repr(value)
        self.kept.append(value)
        return f"kept_{len(self.kept) - 1}"

    def _empty(self, container: Any) -> str:
        if type(container) in (list, dict):
            return repr(type(container)())
        if is_plain_class(type(container)):
            return f"instance({self._keep(type(container))}, {{}})"
        return f"empty_like({self._keep(structures.empty_like(container))})"

    def _fill(self, container: Any) -> Iterator[str]:
        name, parts = self.names[id(container)], structures.children(container)
        places = [(id(container), (key,)) for key in parts]
        if type(container) is list and len(parts) > _LONG and {*map(type, container)} == {float}:
            first = self.offsets.get(places[0], -1)
            span = range(first, first + len(places))
            if list(map(self.offsets.get, places)) == list(span):
                yield f"{name}.extend(map(float, np.real(vector[{span.start}:{span.stop}])))"
                return
        for (key, part), place in zip(parts.items(), places, strict=True):
            value = self._value(part, place)
            if isinstance(container, dict):
                yield f"{name}[{self._keep(key)}] = {value}"
            elif isinstance(container, Sequence):
                yield f"{name}.append({value})"
            else:
                store = "setattr" if type(container) is SimpleNamespace else "object.__setattr__"
                yield f"{store}({name}, {key!r}, {value})"

    def _value(self, part: Any, place: Place) -> str:
        if place in self.offsets:
            return self._taken(part, self.offsets[place])
        if type(part) is MethodType and id(part.__self__) in self.names:
            return f"MethodType({self._keep(part.__func__)}, {self.names[id(part.__self__)]})"
        if not isinstance(part, tuple):
            return self.names.get(id(part)) or self._keep(part)
        items = "".join(f"{self._value(x, _step(place, part, k))}, " for k, x in enumerate(part))
        if type(part) is tuple:
            return f"({items})"
        kind = self._keep(type(part))
        return f"{kind}({items})" if is_named_tuple(type(part)) else f"new_tuple({kind}, ({items}))"

    def _taken(self, leaf: Any, start: int) -> str:
        is_array = isinstance(leaf, np.ndarray) or is_device(leaf)
        found = f"vector[{start}:{start + leaf.size}]" if is_array else f"vector[{start}]"
        if self.is_complex and not np.iscomplexobj(leaf):
            found = f"np.real({found})"
        if is_array:
            return f"{found}.reshape({leaf.shape}).astype({self._keep(leaf.dtype)})"
        return f"{self._keep(type(leaf))}({found})"


def _beyond_tuples(parts: Iterable[Any]) -> Iterator[Any]:
    """The objects that these parts refer to, through tuples and bound methods."""
    for part in parts:
        if isinstance(part, tuple):
            yield from _beyond_tuples(part)
        else:
            yield part.__self__ if type(part) is MethodType else part


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> Callable[..., Callable[[Any], Any]]:
    """Trees of one structure share their code, and so do the derivatives compiled for it."""
    listing = Listing("unflatten", source, {})
    namespace: dict[str, Any] = {"__name__": "adcompiler_generated", "__listing__": listing}
    namespace |= {"np": np, "instance": instance, "empty_like": structures.empty_like}
    namespace |= {"MethodType": MethodType, "new_tuple": tuple.__new__}
    exec(listing.compile(), namespace)
    make: Callable[..., Callable[[Any], Any]] = namespace["make"]
    return make

"""Templates: the static shape of nested arguments and results, with holes for the operands.

The call ``np.concatenate([a, b], 0)`` has the operands ``a, b`` and the template
``([HOLE, HOLE], 0)``. Passes see only the flat operands, and a target fills the holes to print it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


class _Hole:
    def __repr__(self) -> str:
        return "_"


HOLE = _Hole()

# HOLE; a tuple, named tuple, list, dict or slice of templates; or any other value, as itself.
Template = Any


def map_leaves(template: Template, function: Callable[[Any], Any]) -> Any:
    """The same nesting, with ``function`` applied to each leaf from left to right."""
    if isinstance(template, tuple):
        items = [map_leaves(item, function) for item in template]
        return type(template)(*items) if hasattr(template, "_fields") else tuple(items)
    if type(template) is list:
        return [map_leaves(item, function) for item in template]
    if type(template) is dict:
        return {key: map_leaves(item, function) for key, item in template.items()}
    if type(template) is slice:
        return slice(*map_leaves((template.start, template.stop, template.step), function))
    return function(template)


def leaves(template: Template) -> list[Any]:
    found: list[Any] = []
    map_leaves(template, found.append)
    return found


def fill(template: Template, values: Iterable[Any]) -> Any:
    """``template`` with its holes replaced by ``values``, in order."""
    remaining = iter(values)
    return map_leaves(template, lambda leaf: next(remaining) if leaf is HOLE else leaf)

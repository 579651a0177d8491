"""The types of run-time lists: the form that their items share, and how two such types join."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from adcompiler.ir.types import List, Numeric, Opaque, Type, join


@dataclass(frozen=True)
class Form:
    """A compound, or a record of the kind ``tag``.

    A part is a form, a hole, a constant, or the source of an outside object that all rows share.
    ``keys`` are those of a dict or an instance, and ``sites`` those that made a flattened list.
    """

    kind: type
    tag: Any
    parts: tuple[Hashable, ...]
    keys: tuple[Hashable, ...] = ()
    sites: frozenset[Hashable] = frozenset()


def common_list(types: Iterable[List | None]) -> List | None:
    """The type of a list that holds the items of all these, if they are alike."""
    common: List | None = None
    for type_ in types:
        if type_ is None:
            return None
        old = common or type_
        if type_.form != old.form or len(type_.columns) != len(old.columns):
            return None
        joined = map(join, old.columns, type_.columns)
        columns = tuple(x for x in joined if isinstance(x, Numeric | List | Opaque))
        if len(columns) != len(type_.columns):
            return None
        common = List(columns, type_.form)
    return common


def parts_of(part: Type | Hashable) -> Iterator[Hashable]:
    """The types, forms and sites within a type or a form, at any depth."""
    inner: tuple[Hashable, ...] = ()
    if isinstance(part, List):
        inner = part.form, *part.columns
    elif isinstance(part, Form):
        inner = *part.parts, *part.sites
    for each in inner:
        yield each
        yield from parts_of(each)

"""Calls of an ``lru_cache`` function from outside, which typed code makes through the real cache.

The body is typed only to learn the result's type and what it depends on. Those values are operands
of a call that has no derivative, so the whole takes the dynamic route if one of them is active.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adcompiler.errors import UntypableError
from adcompiler.ir import ops
from adcompiler.ir.nodes import Operand
from adcompiler.ir.templates import HOLE, Template, fill, leaves
from adcompiler.ir.types import Array, Numeric, Type, accepts, is_differentiable, type_of
from adcompiler.specialize.core.context import Context
from adcompiler.specialize.core.inputs import Memoized
from adcompiler.specialize.core.speculation import is_output
from adcompiler.specialize.core.values import Value, is_operand
from adcompiler.specialize.datamodel.bodies import typed_aside
from adcompiler.specialize.numpy.library import DeclinedError, template_of, value_of


def call(
    context: Context, memoized: Memoized, args: Sequence[Value], kwargs: Mapping[str, Value]
) -> Value:
    (cache, function), name = memoized.parts, memoized.tag
    # Around a region, dynamic code may have put active values into what the cache holds.
    if not (context.is_whole_call and context.is_just_in_time and is_operand(cache)):
        raise UntypableError(f"{name} has a cache, which is followed at run time")
    operands: list[Operand] = [cache]
    given = tuple(template_of(context, x, operands) for x in (*args, *kwargs.values()))
    found = typed_aside(context, name, lambda: context.call(function, args, kwargs))
    if found is None or not _is_plain(found[0]) or any(map(is_output, found[1].walk())):
        raise UntypableError(f"what {name} puts in its cache is known only at run time")
    layout, body = found
    if not all(isinstance(x.type, Numeric) for x in body.results):
        raise UntypableError(f"what {name} puts in its cache is not numeric")
    types = [_as_copied(x.type) for x in body.results]
    hidden = [x for x in body.free_variables() if is_differentiable(x.type) and x not in operands]
    op = ops.Foreign(
        [*operands, *hidden],
        ThroughCache(name, given, tuple(kwargs), layout, types),
        (HOLE,) * (len(operands) + len(hidden)),
        returns=(HOLE,) * len(types),
        visible=len(operands),
        reads="outside data" if hidden else "arguments",
    )
    results = context.builder.emit(op, *types)
    context.cached_arrays += [x for x in results if isinstance(x.type, Array)]
    return value_of(context, fill(layout, results))


def _is_plain(layout: Template) -> bool:
    """Anything else could be changed by one caller and seen by the next."""
    return all(map(_is_plain, layout)) if type(layout) is tuple else layout is HOLE


def _as_copied(type_: Type) -> Type:
    return Array(type_.dtype, type_.rank, True) if isinstance(type_, Array) else type_


def _fits(value: Any, layout: Template) -> bool:
    if layout is HOLE:
        return not isinstance(value, (tuple, list, dict))
    return type(value) is tuple and len(value) == len(layout) and all(map(_fits, value, layout))


class ThroughCache:
    """The call as typed code makes it: on the cache and the operands, giving these ``types``."""

    def __init__(
        self,
        name: str,
        given: Template,
        keywords: tuple[str, ...],
        layout: Template,
        types: list[Type],
    ) -> None:
        self.__name__ = self.__qualname__ = name
        count = len(given) - len(keywords)
        self.arguments = given[:count], dict(zip(keywords, given[count:], strict=True))
        self.layout, self.types = layout, types

    def __call__(self, cache: Any, *operands: Any) -> tuple[Any, ...]:
        args, kwargs = fill(self.arguments, operands)
        value = cache(*args, **kwargs)
        # Typed code may reuse the memory of what it takes for a new array.
        results = [x.copy() if type(x) is np.ndarray else x for x in leaves(value)]
        if not (_fits(value, self.layout) and all(map(accepts, self.types, map(type_of, results)))):
            name = self.__name__
            cause = f"the cache of {name} holds a value of another type than its code now gives"
            raise DeclinedError(cause, f"call {name}.cache_clear()")
        return tuple(results)

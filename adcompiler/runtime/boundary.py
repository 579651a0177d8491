"""Give a flat derivative the user's own signature: fetch its leaves, and pack its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from adcompiler.ir import ops
from adcompiler.ir.builder import Builder, columns_of
from adcompiler.ir.nodes import Const, Function, Operand, Var
from adcompiler.ir.templates import HOLE, Template
from adcompiler.ir.types import PYTHON_SCALARS, List, Opaque, Type, is_differentiable
from adcompiler.objects.structures import Path
from adcompiler.specialize import Specialization
from adcompiler.specialize.core.guards import Source
from adcompiler.specialize.datamodel.layouts import Instance
from adcompiler_rules.primitives import instance


def parts_of(layout: Template) -> dict[Any, Template] | None:
    if type(layout) is Instance:
        return layout.attributes
    if isinstance(layout, (tuple, list)):
        return dict(enumerate(layout))
    return layout if type(layout) is dict else None


def leaves_of(layout: Template, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (parts := parts_of(layout)) is None:
        yield path, layout
    else:
        for key, part in parts.items():
            yield from leaves_of(part, (*path, key))


def map_layout(layout: Template, function: Callable[[Any], Any]) -> Template:
    if (parts := parts_of(layout)) is None:
        return function(layout)
    return _with_parts(layout, {key: map_layout(part, function) for key, part in parts.items()})


def _with_parts(layout: Template, parts: dict[Any, Template]) -> Template:
    if type(layout) is Instance:
        return Instance(layout.kind, parts)
    if isinstance(layout, tuple):
        return tuple.__new__(type(layout), parts.values())
    return parts if type(layout) is dict else list(parts.values())


def pack(builder: Builder, layout: Template) -> Operand:
    """The object that a layout describes. Its leaves are operands or constants."""
    operands: list[Operand] = []

    def template(part: Template, into: list[Operand]) -> Template:
        if type(part) is Instance:
            own: list[Operand] = []
            call = ops.Call(own, instance, (part.kind, template(part.attributes, own)))
            part = builder.value(call, Opaque(part.kind))
        if (parts := parts_of(part)) is not None:
            return _with_parts(part, {key: template(item, into) for key, item in parts.items()})
        if isinstance(part, Operand):
            into.append(part)
            return HOLE
        return part

    shape = template(layout, operands)
    return operands[0] if shape is HOLE else builder.value(ops.Pack(operands, shape), Opaque())


def as_one(builder: Builder, type_: Type, derivatives: Iterator[Operand]) -> Operand | None:
    """The derivative of a value of ``type_``. Those of a list's columns are zipped into rows."""
    if not is_differentiable(type_):
        return None
    if not isinstance(type_, List) or len(type_.columns) == 1:
        return next(derivatives)
    columns = [next(derivatives) if is_differentiable(x) else None for x in type_.columns]
    lists = [column for column in columns if column is not None]
    rows = builder.new_list(
        [Opaque(type(None)) if x is None else columns_of(x)[0] for x in columns]
    )
    rows.name = getattr(lists[0], "name", None)
    with builder.for_each(builder.length(lists[0])) as index:
        builder.append(
            rows, [Const(None) if x is None else builder.get_row(x, index)[0] for x in columns]
        )
    return rows


class Signature:
    """The parameters of an entry point: the call's arguments, then the data it reads elsewhere.

    ``outside`` gives the position, among the leaves, of each datum that is no part of an argument.
    """

    def __init__(self, specialization: Specialization) -> None:
        self.specialization = specialization
        sources = specialization.sources
        outside = [place for place, source in enumerate(sources) if not _is_in_argument(source)]
        # Module-level numbers go last, with a default, so that the text runs by itself.
        self.outside = sorted(outside, key=lambda k: type(sources[k].example) in PYTHON_SCALARS)

    def apply(self, function: Function) -> dict[Var, Any]:
        """Change the parameters, keeping any that follow the leaves. Returns the defaults."""
        body, sources = function.body, self.specialization.sources
        leaves = dict(zip(sources, body.params, strict=False))
        builder = Builder()

        def fetched(source: Source) -> Var:
            if source not in found:
                assert source.parent is not None
                fetch = ops.Fetch(
                    [fetched(source.parent)], source.step, source.access == "attribute"
                )
                builder.emit(fetch, Opaque())
                if source in leaves:
                    fetch.results, leaves[source].op = [leaves[source]], fetch
                found[source] = fetch.result
            return found[source]

        found = {
            source: leaves.get(source) or Var(Opaque(), name)
            for source, name in self.specialization.arguments.items()
        }
        arguments = list(found.values())
        for source in filter(_is_in_argument, sources):
            fetched(source)
        outside = {body.params[place]: sources[place].example for place in self.outside}
        body.params = [*arguments, *body.params[len(sources) :], *outside]
        body.ops[:0] = builder.block.ops
        return {var: value for var, value in outside.items() if type(value) in PYTHON_SCALARS}


def _is_in_argument(source: Source) -> bool:
    while source.parent is not None and not str(source.step).startswith("__"):
        source = source.parent
    return source.access == "call" and source.step != "callee"

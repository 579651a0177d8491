"""Typed IR as text, for debugging and for the verifier's messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from adcompiler.ir.nodes import Block, Const, Function, Operand, Undef, Var, static_fields
from adcompiler.ir.types import AnyRank, AnyShape, Array, List, Scalar, Shape, Type


def to_text(function: Function) -> str:
    """One operation a line. A prime marks derivative arithmetic."""
    return "\n".join(_Writer().block(function.name, function.body, ""))


def _notation(type_: Type) -> str:
    """All that a type says. ``str`` gives less, in words for the user."""
    if isinstance(type_, Scalar):
        prefix = {"python": "py.", "numpy": "", "either": "~"}[type_.flavor]
        return "|".join(map(_notation, type_.mixed)) or prefix + type_.dtype.name
    if isinstance(type_, (AnyRank, AnyShape)):
        return f"{type_} of any rank"
    if isinstance(type_, Array):
        return f"{type_.dtype.name}[{', '.join(':' * type_.rank)}]{'c' * type_.contiguous}"
    if isinstance(type_, List):
        return f"list[{', '.join(map(_notation, type_.columns))}]"
    return f"shape{type_.rank}" if isinstance(type_, Shape) else str(type_)


class _Writer:
    def __init__(self) -> None:
        self.numbers: dict[Var, int] = {}

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return repr(operand.value)
        if isinstance(operand, Undef):
            return "undef"
        return f"{operand.name or ''}%{self.numbers.setdefault(operand, len(self.numbers))}"

    def declarations(self, variables: Iterable[Var]) -> str:
        return ", ".join(f"{self.operand(var)}: {_notation(var.type)}" for var in variables)

    def block(self, label: str, block: Block, indent: str) -> Iterator[str]:
        yield f"{indent}{label}({self.declarations(block.params)}):"
        indent += "  "
        for op in block.ops:
            static = static_fields(op)
            details = " ".join(str(getattr(x, "__name__", x)) for x in static if x not in ({}, ()))
            name = type(op).__name__ + "'" * op.derivative + (f"<{details}>" if details else "")
            target = f"{self.declarations(op.results)} = " if op.results else ""
            yield f"{indent}{target}{name}({', '.join(map(self.operand, op.args))})"
            for nested in op.blocks:
                yield from self.block("block", nested, indent + "  ")
        yield f"{indent}give {', '.join(map(self.operand, block.results))}"

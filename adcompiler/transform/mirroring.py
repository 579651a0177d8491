"""Keep a *twin* beside each of some variables, through views, branches, loops and calls.

Where a branch gives ``a`` or ``b``, it is made to give ``d_a`` or ``d_b`` too, and a loop carries
the twins of what it carries. In forward mode the twins are all the tangents. In reverse mode they
are only the shadows of storage whose identity is decided at run time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from adcompiler.analysis.activity import Activity
from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Op, Operand, Var
from adcompiler.ir.types import Type
from adcompiler.transform.calculus import derivative_name


def same_view(builder: Builder, op: Op, base: Operand) -> Operand:
    """The view that ``op`` takes, taken of ``base``."""
    if isinstance(op, ops.Index):
        return builder.view(base, op.key)
    if isinstance(op, ops.Transpose):
        return builder.transpose(base, op.axes)
    if isinstance(op, ops.Reshape):
        return builder.reshape(base, op.args[1])
    return builder.broadcast(base, op.args[1]) if isinstance(op, ops.Broadcast) else base


class Mirror(ABC):
    suffix = "_forward"  # It is added to the name of a function that the rewriting changes.

    def __init__(self, aliases: Aliases, activity: Activity) -> None:
        self.aliases, self.activity = aliases, activity
        self.builder = Builder(derivative=True)
        self.twins: dict[Var, list[Operand]] = {}
        # For each function, the types of the twins of each parameter and of each result.
        self._signatures: dict[ops.Define, tuple[list[list[Type]], list[list[Type]]]] = {}

    @abstractmethod
    def twin_types(self, var: Var) -> list[Type]:
        """The types of the values kept beside ``var``; none if it is not mirrored."""

    @abstractmethod
    def twins_of(self, operand: Operand, types: Sequence[Type]) -> list[Operand]:
        """The values beside ``operand``, for a place that holds ``types``."""

    @abstractmethod
    def extend(self, op: Op) -> None:
        """Append ``op``, which has no blocks, with whatever belongs before and after it."""

    def enter(self, variables: Iterable[Var]) -> None:  # noqa: B027
        """Called when variables come into scope."""

    def new_twins(self, var: Var, op: Op | None = None) -> list[Var]:
        twins = [Var(type_, derivative_name(var), op) for type_ in self.twin_types(var)]
        if twins:
            self.twins[var] = list(twins)
        return twins

    def name_twins(self, var: Var, twins: list[Operand]) -> None:
        self.twins[var] = twins
        for twin in twins:
            if isinstance(twin, Var) and twin.name is None:
                twin.name = derivative_name(var)

    def rewrite(self, block: Block) -> None:
        statements, block.ops = block.ops, []
        with self.builder.inside(block):
            self.enter(block.params)
            for op in statements:
                self.builder.origin = op.origin
                if isinstance(op, ops.If):
                    self._branch(op)
                elif isinstance(op, ops.Loop):
                    self._loop(op)
                elif isinstance(op, ops.Define):
                    self._function(op)
                elif isinstance(op, ops.Invoke):
                    self._invoke(op)
                else:
                    self.extend(op)
                self.enter(op.results)

    def _beside(self, values: Sequence[Operand], types: Sequence[list[Type]]) -> list[Operand]:
        pairs = zip(values, types, strict=False)
        return [x for value, wanted in pairs if wanted for x in self.twins_of(value, wanted)]

    def _branch(self, op: ops.If) -> None:
        types = [self.twin_types(result) for result in op.results]
        for block in op.blocks:
            self.rewrite(block)
            with self.builder.inside(block):
                block.results += self._beside(block.results, types)
        op.results += [x for result in op.results for x in self.new_twins(result, op)]
        self.builder.block.ops.append(op)

    def _loop(self, op: ops.Loop) -> None:
        pairs = list(zip(op.carried, op.results, strict=True))
        types = [self.twin_types(param) or self.twin_types(result) for param, result in pairs]
        op.args += self._beside(op.initial, types)
        for (param, result), wanted in zip(pairs, types, strict=True):
            inside = [Var(type_, derivative_name(param)) for type_ in wanted]
            outside = [Var(type_, derivative_name(result), op) for type_ in wanted]
            if wanted:
                self.twins[param], self.twins[result] = list(inside), list(outside)
            op.body.params += inside
            op.results += outside
        self.rewrite(op.body)
        with self.builder.inside(op.body):
            op.body.results += self._beside(op.updated, types)
        self.builder.block.ops.append(op)

    def _function(self, op: ops.Define) -> None:
        body, columns = op.body, zip(*(x.results for x in self.aliases.calls[op]), strict=True)
        outputs = [max(map(self.twin_types, column), key=len) for column in columns]
        self._signatures[op] = list(map(self.twin_types, body.params)), outputs
        body.params += [x for param in body.params for x in self.new_twins(param)]
        self.rewrite(body)
        with self.builder.inside(body):
            body.results += self._beside(body.results, outputs)
        if any(var in self.activity for block in body.all_blocks() for var in block.definitions()):
            op.name += self.suffix
        self.builder.block.ops.append(op)

    def _invoke(self, op: ops.Invoke) -> None:
        inputs, outputs = self._signatures[op.callee]
        op.args += self._beside(op.arguments, inputs)
        for result, wanted in zip(list(op.results), outputs, strict=True):
            # Another call may need a twin that this one does not.
            op.results += self.new_twins(result, op) or [Var(x, None, op) for x in wanted]
        self.builder.block.ops.append(op)

"""Chains of elementwise operations, for a target whose kernels broadcast their own operands.

Such a kernel, like CuPy's ``ElementwiseKernel``, is a formula for one element. It has no guards and
no slower form to fall back on. So a chain holds only what is proved to fit in one loop, and is then
fused as if all its arrays were vectors. A chain grows backwards from its last operation, taking in
each producer that can be delayed until there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from adcompiler.analysis.aliases import Aliases
from adcompiler.analysis.shapes import Shapes
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, clone_op, variables
from adcompiler.ir.types import Array, Scalar, dtype_of
from adcompiler.optimize.fusion import fuse
from adcompiler.optimize.fusion.nodes import AxisLoop
from adcompiler.optimize.fusion.operations import Expander

MAX_LENGTH = 48  # Operations in a chain, which bounds the time to plan and compile one kernel.
MAX_OPERANDS = 20  # A launch takes at most 4 kB of arguments.
_WINDOW = 120  # How far back a member may be. Without a bound, planning is quadratic.


@dataclass
class Chain:
    """``maps`` can all be delayed until ``last``: the last of them, or what consumes its result."""

    maps: list[ops.Map]
    last: Op
    outputs: list[Var]

    @property
    def inputs(self) -> list[Var]:
        return Block(ops=list(self.maps)).free_variables()


class Planner:
    """``is_member`` says which maps have a formula; ``ends`` gives what an operation consumes."""

    def __init__(
        self,
        aliases: Aliases,
        shapes: Shapes,
        is_member: Callable[[Op], bool],
        ends: Callable[[Op], Operand | None],
    ) -> None:
        self.aliases, self.shapes, self.is_member, self.ends = aliases, shapes, is_member, ends

    def chains(self, block: Block) -> Iterator[Chain]:
        """From the end of the block backwards, each as long as it can be."""
        users: dict[Var, list[Op | None]] = defaultdict(list)
        for op in block.ops:
            for var in Block(ops=[op]).uses():
                users[var].append(op)
        for var in variables(block.results):
            users[var].append(None)
        moved: set[Op] = set()
        for place, last in reversed(list(enumerate(block.ops))):
            if last not in moved and (self.is_member(last) or self.ends(last) is not None):
                earlier = [
                    op for op in block.ops[max(place - _WINDOW, 0) : place] if op not in moved
                ]
                if (chain := self._grown(last, earlier, users)).maps:
                    moved.update(chain.maps)
                    yield chain

    def _grown(self, last: Op, earlier: list[Op], users: dict[Var, list[Op | None]]) -> Chain:
        if isinstance(last, ops.Map):
            chain = Chain([last], last, [last.result])
        else:
            chain = Chain([], last, [*variables([self.ends(last) or last.args[0]])])
        crossed: set[Op] = set()
        for op in reversed(earlier):
            if op.blocks or op.has_effect or len(chain.maps) == MAX_LENGTH:
                break
            if not (isinstance(op, ops.Map) and self.is_member(op)):
                crossed.add(op)
                continue
            outside = [x for x in users[op.result] if x is not last and x not in chain.maps]
            fits = crossed.isdisjoint(outside) and self._may_wait(op, crossed, last)
            if fits and self._fits(op, chain, bool(outside)):
                chain.maps.insert(0, op)
                chain.outputs[:0] = [op.result] if outside else []
            else:
                crossed.add(op)
        return chain

    def _fits(self, op: ops.Map, chain: Chain, escapes: bool) -> bool:
        needed = chain.inputs if chain.maps else chain.outputs
        if len(needed) + len(chain.outputs) + len(op.args) > MAX_OPERANDS:
            return False
        if not escapes:
            return op.result in needed and not (
                chain.last.writes and op.result in chain.last.args[:-1]
            )
        # A kernel gives all its results one shape.
        return isinstance(chain.last, ops.Map) and self.shapes.agree(op.result, chain.last.result)

    def _may_wait(self, op: Op, crossed: set[Op], last: Op) -> bool:
        writes = [other for other in crossed if other.writes]
        if op.can_raise and not all(other.derivative for other in writes):
            return False
        targets = variables(other.args[0] for other in (*writes, last) if other.writes)
        arrays = [arg for arg in variables(op.args) if isinstance(arg.type, Array)]
        return all(self.aliases.are_disjoint(x, target) for target in targets for x in arrays)


@dataclass
class Element:
    """What a chain does for one element. ``body`` holds only scalar maps."""

    inputs: list[Var]
    body: list[ops.Map]
    outputs: list[Operand]


def element_of(chain: Chain, is_uniform: Callable[[Var], bool]) -> Element:
    """Fuse the chain. An input that ``is_uniform`` stays the number that it is."""
    vectors: dict[Var, Operand] = {
        var: Var(var.type if is_uniform(var) else Array(dtype_of(var.type), 1, True))
        for var in chain.inputs
    }
    body = Block(list(variables(vectors.values())))
    for op in chain.maps:
        body.ops.append(twin := clone_op(op, vectors))
        twin.result.type = Array(dtype_of(op.result.type), 1, True)
    body.results = [vectors[var] for var in chain.outputs]

    expander = Expander(Function("chain", body))
    views = {var: expander.view_of(var) for var in body.params if isinstance(var.type, Array)}
    shape = next(iter(views.values())).shape
    expander.meanings.update({var: replace(view, shape=shape) for var, view in views.items()})
    fuse(kernel := expander.run())
    (loop,) = (op for op in kernel.body.ops if isinstance(op, AxisLoop))

    inputs = {
        var: var if isinstance(var.type, Scalar) else Var(Scalar(dtype_of(var.type)))
        for var in kernel.body.params
    }
    loads = [op for op in kernel.body.walk() if isinstance(op, ops.Load)]
    loop.body.substitute({op.result: inputs[x] for op in loads for x in variables(op.args[:1])})
    stored = {op.args[0]: op.value for op in loop.body.ops if isinstance(op, ops.Store)}
    maps = [op for op in kernel.body.walk() if isinstance(op, ops.Map)]
    return Element(list(inputs.values()), maps, [stored[x] for x in kernel.body.results])

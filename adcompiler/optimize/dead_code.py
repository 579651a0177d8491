"""Dead code elimination: remove what no result, effect or possible exception depends on.

Liveness spreads backwards from those roots. A write is live if its memory is the caller's, or if
some live variable refers to that memory. Unused results of branches and loops are removed too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable
from itertools import compress

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables


def remove_dead_code(function: Function, aliases: Aliases) -> bool:
    return keep_only(function.body, _Liveness(function, aliases).live)


class _Liveness:
    def __init__(self, function: Function, aliases: Aliases) -> None:
        self.live: set[Op | Var] = set()
        self._needs: dict[Op | Var, list[Op | Var]] = defaultdict(list)
        roots: list[Op | Var] = list(variables(function.body.results))
        for op in function.body.walk():
            self._link(op)
            seen_outside = op.writes and aliases.is_incoming(op.args[0])
            is_shown = isinstance(op, ops.Bind) and op.even_if_unused
            if op.has_effect or op.can_raise or seen_outside or is_shown:
                roots.append(op)

        written: set[Hashable] = set()
        while roots:
            if (item := roots.pop()) in self.live:
                continue
            self.live.add(item)
            roots += self._needs.get(item, ())
            # Whoever holds a reference may read it, so the writes to its memory count.
            if isinstance(item, Var):
                for memory in set(aliases.memory.reachable(item)) - written:
                    written.add(memory)
                    roots += aliases.writes(memory)

    def _need(self, item: Op | Var, operands: Iterable[Operand]) -> None:
        self._needs[item] += variables(operands)

    def _link(self, op: Op) -> None:
        for result in op.results:
            self._needs[result].append(op)
        for block in op.blocks:
            inside: list[Op | Var] = [*block.params, *block.ops]
            for inner in inside:
                self._needs[inner].append(op)
        for source, destination in ops.flows(op):
            self._need(destination, [source])
        if isinstance(op, ops.Loop):
            self._need(op, [*op.bounds, op.proceed])
        else:
            self._need(op, op.args)
            if not isinstance(op, ops.If):
                self._need(op, (x for block in op.blocks for x in block.results))


def keep_only(block: Block, live: Container[Hashable]) -> bool:
    """Drop the operations, results and carried values that are not live. True if any were."""
    before = len(block.ops)
    block.ops = [op for op in block.ops if op in live]
    changed = len(block.ops) < before
    for op in block.ops:
        for nested in op.blocks:
            changed |= keep_only(nested, live)
        if isinstance(op, ops.If):
            kept = [result in live for result in op.results]
            for nested in op.blocks:
                nested.results = list(compress(nested.results, kept))
        elif isinstance(op, ops.Loop):
            kept = [x in live or y in live for x, y in zip(op.carried, op.results, strict=True)]
            op.args = list(compress(op.args, [True] * 3 + kept))
            op.body.params = list(compress(op.body.params, [True, *kept]))
            op.body.results = list(compress(op.body.results, [True, *kept]))
        else:
            continue
        op.results = list(compress(op.results, kept))
        changed |= not all(kept)
    return changed

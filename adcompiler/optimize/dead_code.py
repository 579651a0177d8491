"""Dead code elimination: remove what no result, effect or possible exception depends on.

Liveness spreads backwards from those roots. A write is live if its memory is the caller's, or if
some live variable refers to that memory. Unused results of branches and loops are removed too.

A local function keeps all of its calls or none, since its tapes must stay in step with the calls
that read them. Its unused parameters go, and so do the results that no call uses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable
from itertools import compress

from adcompiler.analysis.aliases import Aliases
from adcompiler.ir import ops
from adcompiler.ir.functions import Calls
from adcompiler.ir.nodes import Block, Function, Op, Operand, Var, variables


def remove_dead_code(function: Function, aliases: Aliases) -> bool:
    if _remove_uncalled(function, aliases.calls):  # The rest needs new aliases.
        return True
    live = _Liveness(function, aliases).live
    return _trim_signatures(aliases.calls, live) | keep_only(function.body, live)


def _remove_uncalled(function: Function, calls: Calls) -> bool:
    """A function's last call may have gone with an arm that never runs. It then cannot raise."""
    uncalled = {op for op in function.body.walk() if isinstance(op, ops.Define) and op not in calls}
    for block in list(function.body.all_blocks()) if uncalled else ():
        block.ops = [op for op in block.ops if op not in uncalled]
    return bool(uncalled)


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
        for callee, sites in aliases.calls.items():
            self._needs[callee] += sites
            for first, *others in zip(*(site.results for site in sites), strict=True):
                self._needs[first] += others
                for other in others:
                    self._needs[other].append(first)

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
        elif isinstance(op, (ops.Define, ops.Invoke)):
            self._need(op, op.args[:1])
        else:
            self._need(op, op.args)
            if not isinstance(op, ops.If):
                self._need(op, (x for block in op.blocks for x in block.results))


def _trim_signatures(calls: Calls, live: Container[Hashable]) -> bool:
    changed = False
    for callee, sites in calls.items():
        body = callee.body
        inputs, outputs = ([x in live for x in row] for row in (body.params, sites[0].results))
        body.params = list(compress(body.params, inputs))
        body.results = list(compress(body.results, outputs))
        for site in sites:
            site.args = list(compress(site.args, [True, *inputs]))
            site.results = list(compress(site.results, outputs))
        changed |= not all(inputs + outputs)
    return changed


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
            keep_carried(op, kept)
            changed |= not all(kept)
            continue
        else:
            continue
        op.results = list(compress(op.results, kept))
        changed |= not all(kept)
    return changed


def keep_carried(loop: ops.Loop, kept: list[bool]) -> None:
    loop.args = list(compress(loop.args, [True] * 3 + kept))
    loop.body.params = list(compress(loop.body.params, [True, *kept]))
    loop.body.results = list(compress(loop.body.results, [True, *kept]))
    loop.results = list(compress(loop.results, kept))

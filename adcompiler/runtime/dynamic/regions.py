"""Regions: calls that are specialized when they are reached, on the values at hand.

Typed code only hands on the objects that it has no type for, and calls no function without a rule.
So every active value that a region computes on is among its numbers, arrays and lists.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from adcompiler.errors import CompileError, UntypableError
from adcompiler.frontend.functions import CodeTable
from adcompiler.ir import types
from adcompiler.runtime.dynamic.ledger import Ledger
from adcompiler.runtime.dynamic.programs import Program
from adcompiler.runtime.dynamic.refusals import located, refuse
from adcompiler.specialize import Specialization, overrides, specialize
from adcompiler_rules.registry import key_of

DECLINED: Any = object()

_MOST_REGIONS = 8  # For one callee and signature.
_MOST_FAILURES = 2  # A first failure may be due to a list that is still empty.
_SHORT_LIST = 16


class Region:
    def __init__(self, specialization: Specialization, target: str) -> None:
        self.specialization = specialization
        self.program = Program(specialization.function, target)
        # The numbers in an exception that typed code raises are not registered.
        raises = any(op.has_effect for op in specialization.function.body.walk())
        self.has_effects = raises or specialization.has_effects or bool(specialization.stores)
        self._has_loop = specialization.has_loop
        places = enumerate(self.program.parameter_types)
        self._lists = {place: type_ for place, type_ in places if isinstance(type_, types.List)}
        leaving = [x for place, x in self._lists.items() if specialization.written[place]]
        leaving += [x for x in self.program.result_types if isinstance(x, types.List)]
        lists_text = any(types.Opaque(str) in rows.columns for rows in leaving)
        self._makes_text = specialization.makes_text or lists_text

    def is_worthwhile(self, leaves: tuple[Any, ...]) -> bool:
        """Passing a whole list for each call that reads one item would be quadratic."""
        return self._has_loop or all(len(leaves[at]) <= _SHORT_LIST for at in self._lists)

    def run(self, ledger: Ledger, leaves: tuple[Any, ...], atomic: bool) -> Any:
        state = ledger.run_state
        try:
            results = ledger.run(self.program, leaves)
        except UntypableError:
            raise
        except CompileError as error:
            refuse(error.cause, error.remedy, error.origin)
        except Exception as error:
            # NumPy reports a floating-point error only after it has stored the result.
            if self.has_effects and (
                not atomic or isinstance(error, (FloatingPointError, Warning))
            ):
                cause = f"a {type(error).__name__} left these writes half done, and was then caught"
                remedy = "compute the new values first, and store them once nothing can raise"
                state.unrecorded = state.unrecorded or located(cause, remedy)
            raise
        state.made_text |= self._makes_text
        return self.specialization.finish(results, leaves)


@dataclass
class _Candidates:
    regions: list[Region] = field(default_factory=list)
    failures: int = 0
    epoch: int = 0

    def find(self, callee: Any, args: Any, kwargs: Any) -> tuple[Region, tuple[Any, ...]] | None:
        for region in self.regions:
            if (leaves := region.specialization.match(callee, args, kwargs)) is not None:
                return region, leaves
        return None

    def add(self, callee: Any, args: Any, kwargs: Any, target: str) -> tuple[Region, Any]:
        region = Region(specialize(callee, args, kwargs), target)
        leaves = region.specialization.match(callee, args, kwargs)
        if leaves is None:
            raise UntypableError("its arguments changed while it was being compiled")
        self.regions = [region, *self.regions[: 4 * _MOST_REGIONS]]
        return region, leaves


_operations: dict[Hashable, _Candidates] = {}
_functions: CodeTable[dict[Hashable, _Candidates]] = CodeTable()


def run_operation(
    ledger: Ledger, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run a library function or an operator as a region, or raise UntypableError."""
    key = key_of(callee), type(callee), *map(_kind, args), *kwargs
    candidates = _operations.get(key) or _operations.setdefault(key, _Candidates())
    found = candidates.find(callee, args, kwargs)
    region, leaves = found or candidates.add(callee, args, kwargs, "numpy")
    return region.run(ledger, leaves, atomic=True)


def try_function(
    ledger: Ledger, callee: Any, code: CodeType, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run the whole of a Python function as a region, or do nothing and give DECLINED."""
    state = ledger.run_state
    if state.shares_instances:  # Typed code would take an instance and its copy for two.
        return DECLINED
    if (table := _functions.get(code)) is None:
        table = _functions[code] = {}
    key = ledger.target, *map(_kind, args), *kwargs, *_captured_kinds(callee)
    candidates = table.get(key) or table.setdefault(key, _Candidates())
    found = candidates.find(callee, args, kwargs)
    try:
        if found is None:
            if candidates.epoch != overrides.epoch[0]:
                candidates.regions, candidates.failures = candidates.regions[:2], 0
                candidates.epoch = overrides.epoch[0]
            if candidates.failures >= _MOST_FAILURES or len(candidates.regions) >= _MOST_REGIONS:
                return DECLINED
            found = candidates.add(callee, args, kwargs, ledger.target)
        region, leaves = found
        if (state.handlers and region.has_effects) or not region.is_worthwhile(leaves):
            return DECLINED
        return region.run(ledger, leaves, atomic=False)
    except UntypableError:
        candidates.failures += 1
        return DECLINED


def regions_of(code: CodeType, target: str) -> list[Region]:
    """The regions compiled so far for a function."""
    found = [region for entry in (_functions.get(code) or {}).values() for region in entry.regions]
    return [region for region in found if region.program.target == target]


def _kind(value: Any) -> object:
    """A cheap part of the type, which narrows the search for a region that fits."""
    kind = type(value)
    if kind is np.ndarray:
        return value.ndim
    if kind is FunctionType:
        return id(value.__code__)
    return tuple(map(type, value[:8])) if kind is tuple else kind


def _captured_kinds(callee: Any) -> Iterator[object]:
    for cell in (callee.__closure__ or ()) if type(callee) is FunctionType else ():
        try:
            yield _kind(cell.cell_contents)
        except ValueError:
            yield None

"""Regions: calls that are specialized when they are reached, on the values at hand.

Typed code only hands on the objects that it has no type for, and calls no function without a rule.
So every active value that a region computes on is among its numbers, arrays and lists.
"""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator
from itertools import compress
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from adcompiler.compiling import cached_property, compiling, logger, with_large_stack
from adcompiler.dynamic.codegen.outlines import private_cells
from adcompiler.dynamic.core import barrier, failures
from adcompiler.dynamic.core.ledger import Ledger
from adcompiler.dynamic.core.programs import Program
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import call_chain, definition_of, located, refuse
from adcompiler.dynamic.escapes import aliases, audience, rounding
from adcompiler.dynamic.escapes.screening import Screen
from adcompiler.dynamic.jit import obstacles, withheld
from adcompiler.dynamic.jit.merits import Merits
from adcompiler.dynamic.jit.placement import Placer
from adcompiler.dynamic.jit.texts import TextMaking
from adcompiler.errors import CompileError, NoRuleError, UntypableError
from adcompiler.frontend.functions import CodeTable
from adcompiler.ir import types
from adcompiler.ir.checkpoints import Mark
from adcompiler.ir.templates import HOLE
from adcompiler.objects.libraries import installed_package, is_library_file
from adcompiler.specialize import Specialization, specialize
from adcompiler.specialize.cache import SpecializationCache
from adcompiler.specialize.core import overrides
from adcompiler.specialize.core.budget import is_oversized
from adcompiler.specialize.core.classes import is_plain_class
from adcompiler.specialize.core.resolution import DECLINED
from adcompiler_rules.arrays import is_device
from adcompiler_rules.hooks import defines

_MOST_REGIONS = 8  # For one callee and signature.
_MOST_NATIVE = 2  # Further ones are minor.
_MOST_FAILURES = 2  # A first failure may be due to a list that is still empty.
_MOST_FUNCTIONS = 1024
_SHORT_LIST = 16
_NUMBERS = frozenset({int, float, complex, np.int64, np.float32, np.float64, np.complex128})
_LIBRARY_FUNCTIONS = np.ufunc, type(np.sum)


class Region:
    def __init__(
        self, specialization: Specialization, target: str, is_minor: bool, defers: bool
    ) -> None:
        """One that ``is_minor`` repays the compile time of kernels only if it has a loop.

        One that ``defers`` stores loses them if it raises. They count as effects even if it always
        does, when the specialization lists none.
        """
        self.specialization, self.target = specialization, target
        stays = target == "numba" and is_minor and not specialization.has_loop
        self.program = Program(specialization.function, "numpy" if stays else target)
        self._uses_device = specialization.placement.uses_device
        self._placer = Placer(self.program, self._uses_device)
        # The numbers in an exception that typed code raises are not registered.
        body = specialization.function.body
        raises = any(op.has_effect and not isinstance(op, Mark) for op in body.walk())
        self.has_effects = (
            raises or defers or specialization.has_effects or bool(specialization.stores)
        )
        # If it raises, it has left no trace, so dynamic code can make the call in its place.
        self.is_repeatable = not (specialization.has_effects or self.program.calls_rules)
        self._screen = Screen(specialization.function)
        self._text = TextMaking(specialization)
        self.maps_numbers = self.program.is_scalar and specialization.layout is HOLE
        self.maps_numbers &= not (self.has_effects or specialization.skips_handlers)
        self.maps_numbers &= not (self._screen.rounds or self.program.calls_rules)

    @cached_property
    def merits(self) -> Merits:
        return Merits(self.specialization.function)

    def _activity(self, ledger: Ledger, leaves: tuple[Any, ...]) -> tuple[bool, ...]:
        at_each_level = (level.activity(self.program, leaves) for level in ledger.outwards())
        return tuple(map(any, zip(*at_each_level, strict=True)))

    def _inspect(self, ledger: Ledger, leaves: tuple[Any, ...], atomic: bool) -> None:
        active = self._activity(ledger, leaves)
        for destination in set(self._screen.loggers.values()):
            audience.note_files(ledger, destination)
        if not atomic:
            self._screen.check(leaves, active, (at for _, at in call_chain()))
        elif self._screen.rounds:
            rounding.refuse_if_lossless(self.specialization.function, leaves, active)

    def run(self, ledger: Ledger, leaves: tuple[Any, ...], atomic: bool) -> Any:
        state = ledger.run_state
        if self.specialization.feedback is not None:
            read = [leaves[place] for place in self.specialization.reads]
            if state.made_text or state.shown_in or reaches_active(ledger, read):
                raise UntypableError("a line that is left as Python might read an active value")
        if self._screen.has_suspects:
            self._inspect(ledger, leaves, atomic)
        if self.has_effects or self.program.calls_rules:
            barrier.before_region(ledger, self.specialization, self.program, leaves)
        makes_text = self._text.is_possible and self._text.is_varied(self._activity(ledger, leaves))
        try:
            if ledger.target == "cupy" or self._uses_device:
                results = withheld.run(ledger, *self._placer.place(ledger, leaves), atomic)
            else:
                results = withheld.run(ledger, self.program, leaves, atomic)
        except UntypableError:
            raise
        except Exception as error:
            if isinstance(error, (ValueError, TypeError)):  # The second is Numba's.
                aliases.require_unprotected(compress(leaves, self.specialization.written))
            may_be_caught = state.handlers and self.has_effects and not atomic
            if self.specialization.gives_up(error) or (may_be_caught and self.is_repeatable):
                unusual = "this call does not take the usual course"
                raise UntypableError(
                    error.cause if isinstance(error, CompileError) else unusual
                ) from None
            if isinstance(error, CompileError):
                refuse(error.cause, error.remedy, error.origin)
            # NumPy reports a floating-point error only after it has stored the result.
            if self.has_effects and (
                not atomic or isinstance(error, (FloatingPointError, Warning))
            ):
                cause = f"a {type(error).__name__} left these writes half done, and was then caught"
                remedy = "compute the new values first, and store them once nothing can raise"
                state.unrecorded = state.unrecorded or located(cause, remedy)
            raise
        state.made_text |= makes_text
        return self.specialization.finish(results, leaves)


class _Candidates(SpecializationCache[Region]):
    failures = 0  # Of attempts at a whole function, since the epoch began.
    epoch = 0
    failed_in: int | None = None  # The derivative in which typing did. The next would do the same.

    @with_large_stack
    def compile(
        self, callee: Any, args: Any, kwargs: Any, target: str, is_minor: bool = False
    ) -> tuple[Region, Any]:
        name = definition_of(callee).function
        with compiling(name), failures.as_untypable():
            if found := self.match(callee, args, kwargs):  # Another thread was first.
                return found
            if self.entries and logger.isEnabledFor(logging.DEBUG):
                miss = self.entries[0].specialization.misses(callee, args, kwargs)
                logger.debug("compiling the region %s again: %s", name, miss.reason)
            private = private_cells(callee)
            # A package has many functions, and a second try at each would slow the first call.
            is_users = type(callee) is FunctionType and not _is_installed(
                definition_of(callee).file
            )
            specialization = specialize(
                callee, args, kwargs, just_in_time=True, private=private, checks_reads=is_users
            )
            is_minor |= len(self.entries) >= _MOST_NATIVE
            region = Region(specialization, target, is_minor, defers=bool(private))
        leaves = region.specialization.match(callee, args, kwargs)
        if leaves is None:
            raise UntypableError("its arguments changed while it was being compiled")
        self.add(region)
        return region, leaves


_operations: dict[Hashable, _Candidates] = {}
_functions: CodeTable[dict[Hashable, _Candidates]] = CodeTable(most=_MOST_FUNCTIONS)


def operation(
    callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Region, tuple[Any, ...]]:
    """The region for a library function or an operator, and its leaves, or UntypableError."""
    key = callee, *map(_kind, args), *kwargs
    try:
        candidates = _operations.get(key) or _operations.setdefault(key, _Candidates())
    except TypeError:  # A ctypes function has a __hash__, which raises.
        raise NoRuleError("it has no rule") from None
    found = candidates.match(callee, args, kwargs)
    return found or _compile_operation(candidates, callee, args, kwargs)


def run_operation(
    ledger: Ledger, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run a library function or an operator as a region, or raise UntypableError."""
    region, leaves = operation(callee, args, kwargs)
    try:
        return region.run(ledger, leaves, atomic=True)
    except Exception as error:
        if fault := failures.fault_in(region.specialization, error, callee, args, kwargs):
            raise UntypableError(fault) from None
        raise


def _compile_operation(
    candidates: _Candidates, callee: Any, args: Any, kwargs: Any
) -> tuple[Region, Any]:
    """A call that has no typed form is followed by other means each time, so this must be quick."""
    fingerprint = _fingerprint((args, tuple(kwargs.values())), 5), overrides.epoch[0]
    if known := candidates.failure(fingerprint):
        raise known
    try:
        return candidates.compile(callee, args, kwargs, "numpy")
    except UntypableError as error:
        candidates.note_failure(fingerprint, error)
        raise


def _fingerprint(value: Any, depth: int) -> Any:
    """All that typing can depend on. Where that is not known, something that equals nothing."""
    kind = type(value)
    if kind is list or kind is tuple:
        parts = (_fingerprint(part, depth - 1) for part in value) if depth else [object()]
        return kind, len(value), tuple(parts) if len(value) <= _SHORT_LIST else frozenset(parts)
    if kind is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous
    if kind is slice:
        return kind, _fingerprint((value.start, value.stop, value.step), depth)
    if kind in _LIBRARY_FUNCTIONS:
        return value
    if value is None or issubclass(kind, (int, np.integer, str, type, np.dtype)):
        return kind, value
    is_read = is_plain_class(kind) and not defines(value, "__array__")
    is_opaque = kind in _NUMBERS or not (callable(value) or is_read or kind is dict)
    return kind if is_opaque and kind is not range and not is_device(value) else object()


def try_function(
    ledger: Ledger,
    callee: Any,
    code: CodeType,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    is_minor: bool = False,
) -> Any:
    """Run the whole of a Python function as a region, or do nothing and give DECLINED."""
    state = ledger.run_state
    if state.shares_instances:  # Typed code would take an instance and its copy for two.
        return DECLINED
    if (table := _functions.get(code)) is None:
        table = _functions[code] = {}
    key = ledger.target, *map(_kind, args), *kwargs, *_captured_kinds(callee)
    candidates = table.get(key) or table.setdefault(key, _Candidates())
    found = candidates.match(callee, args, kwargs)
    try:
        if found is None:
            if candidates.epoch != overrides.epoch[0]:
                candidates.entries, candidates.failures = candidates.entries[:2], 0
                candidates.epoch, candidates.failed_in = overrides.epoch[0], None
            if candidates.failures >= _MOST_FAILURES or len(candidates.entries) >= _MOST_REGIONS:
                return DECLINED
            if candidates.failed_in not in (None, state.serial) or is_oversized(code):
                return DECLINED
            if type(callee) is FunctionType and obstacles.is_blocked(code, callee.__globals__):
                return DECLINED
            found = candidates.compile(callee, args, kwargs, ledger.target, is_minor)
            obstacles.note_success(code)
        region, leaves = found
        may_stop_half_way = state.handlers and region.has_effects and not region.is_repeatable
        if may_stop_half_way or not region.merits.pays(ledger, leaves):
            return DECLINED
        return region.run(ledger, leaves, atomic=False)
    except UntypableError as error:
        if found is None:
            obstacles.note_failure(error)
            candidates.failed_in = state.serial
    except Exception as error:
        if not (found and failures.fault_in(found[0].specialization, error, callee, args, kwargs)):
            raise
    candidates.failures += not (found and found[0].specialization.is_stale)
    return DECLINED


def regions_of(code: CodeType, target: str) -> list[Region]:
    """The regions compiled so far for a function."""
    found = [region for entry in (_functions.get(code) or {}).values() for region in entry.entries]
    return [region for region in found if region.target == target]


def _is_installed(file: str) -> bool:
    return is_library_file(file) or installed_package(file) is not None


def _kind(value: Any) -> object:
    """A cheap part of the type, which narrows the search for a region that fits."""
    kind = type(value)
    if kind is np.ndarray:
        return value.ndim
    if kind in _NUMBERS:
        return kind
    if is_device(value):
        return types.type_of(value)
    if kind is FunctionType:
        return id(value.__code__)
    return tuple(map(type, value[:8])) if kind is tuple else kind


def _captured_kinds(callee: Any) -> Iterator[object]:
    for cell in (callee.__closure__ or ()) if type(callee) is FunctionType else ():
        try:
            yield _kind(cell.cell_contents)
        except ValueError:
            yield None

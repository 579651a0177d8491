"""A result that was kept from earlier has lost its derivative, so a cache hit must be a miss.

An optimizer asks for ``f(x)``, and then for the gradient at the same ``x``. If ``f`` remembers its
last point, it then returns a stored number, which looks like a constant. At any point nearby it
would have computed the result, and that computation is what has the derivative.

So a call that hits a cache is made twice. The first run is the program's own, and gives the value,
the output and the state. At its first hit, the state is noted. The second run starts from that
state, silently, and each test of a key is answered with "not equal". It gives the derivative, and
all that it changes is undone. If its value differs from the first, what was skipped was more than
a cache, and the call is refused.

``frontend/memoization`` says which comparisons test a key.
"""

from __future__ import annotations

import cmath
import copy
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from adcompiler.dynamic.core.ledger import Ledger, current
from adcompiler.dynamic.core.reach import reaches_active
from adcompiler.dynamic.core.refusals import call_chain, definition_of, located
from adcompiler.dynamic.escapes.memos import Memos
from adcompiler.dynamic.rollback.muting import muted
from adcompiler.dynamic.rollback.state import snapshot
from adcompiler.errors import CompileError, Origin, Position, UntypableError
from adcompiler.frontend import memoization
from adcompiler.frontend.memoization import SMALL, Role, Test
from adcompiler.objects import structures
from adcompiler.objects.libraries import is_library_class, is_own_file
from adcompiler_rules.arrays import is_array, on_host

T = TypeVar("T")

EQUALITIES = {operator.eq, np.equal, np.array_equal, np.array_equiv, np.allclose, np.isclose}
EQUALITIES |= {math.isclose, cmath.isclose}
INEQUALITIES = {operator.ne, np.not_equal, np.any, np.ndarray.any}  # The last two, of a difference.
LESS = {operator.lt, operator.le, np.less, np.less_equal}
GREATER = {operator.gt, operator.ge, np.greater, np.greater_equal}

_SIMPLE = {int, bool, str, type(None), type}
_HASH = 2**32  # A larger integer may be a hash.
_ITEMS = 16  # How many of a tuple or list are looked at.
_NOISE = 1e-13  # Near a minimum of zero, rounding is all there is to a value.
_REMEDY = (
    "clear what is kept before taking the derivative, or get the value and the gradient from one "
    "call of adcompiler.value_and_grad"
)


class CacheHits:
    """The hits of one call, whose function and arguments are the ``roots``.

    A hit in an inner derivative is one for the ``outer`` calls too. The inner call is made again
    so that they see the right value, and they are made again for their own derivatives.
    """

    def __init__(self, roots: Sequence[object], outer: CacheHits | None) -> None:
        self._roots, self.outer = roots, outer
        self._before: Any = None
        self._first: Origin | None = None
        self._count = 0
        self._missed: Counter[Position] | None = None  # By test, during the second run.
        self._may_keep: Callable[[], bool] = lambda: True
        self.memos: Memos = Memos() if outer is None else outer.memos

    def will_repeat(self) -> bool:
        """Whether this run has had a hit, so that the derivative will be that of another."""
        is_hit = self._missed is None and self._count > 0
        return is_hit or (self.outer is not None and self.outer.will_repeat())

    def has_missed(self) -> bool:
        """Whether this run has answered a hit as a miss."""
        return bool(self._missed) or (self.outer is not None and self.outer.has_missed())

    def is_to_miss(self, ledger: Ledger, origin: Origin) -> bool:
        """Note a hit, and say whether to answer it as a miss."""
        if self.outer is not None and self.outer.is_to_miss(ledger, origin):
            return True
        if self._missed is None:
            if not self._count:
                self._before, self._first = snapshot(self._roots), origin
            self._count += 1
            return False
        self._may_keep = partial(reaches_active, ledger, self._roots)
        self._missed[origin.position] += 1
        return self._missed[origin.position] <= self._count  # A loop may wait for a hit.

    def settle(
        self, run: Callable[[], tuple[Any, T]], value_of: Callable[[Any], Any]
    ) -> tuple[Any, T]:
        """``run`` makes the call, and gives its result and a derivative."""
        result, derivative = run()
        if not self._count:
            return result, derivative
        numbers, after = _numbers_in(value_of(result)), snapshot([*self._roots, result])
        self._missed = Counter()
        self._count += len(self.memos)  # What the first run has stored may now be hit too.
        self.memos = Memos() if self.outer is None else self.memos
        try:
            self._before.restore()
            with muted():
                repeated, fresh = run()
            if after.advanced_stream() is not None:
                raise self._refusal("it cannot be computed again without repeating an effect")
            if _agree(numbers, _numbers_in(value_of(repeated))):
                return result, fresh
            outcome = "computing it again gives another value"
        except CompileError:
            raise
        except Exception as error:
            outcome = f"computing it again raises {type(error).__name__}"
        finally:
            is_cache = self._may_keep()  # If a miss keeps nothing, the test was for a special case.
            after.restore()
        if is_cache:
            raise self._refusal(outcome)
        return result, derivative

    def _refusal(self, outcome: str) -> CompileError:
        cause = (
            f"a result that was kept from earlier is reused, without its derivative, and {outcome}"
        )
        return CompileError(cause, _REMEDY, self._first)


def _numbers_in(value: Any) -> list[np.ndarray[Any, Any]]:
    floats = [leaf for _, leaf in structures.float_leaves(value)]
    return [np.array(on_host(leaf)) for leaf in ([value] if type(value) is int else floats)]


def _agree(first: list[Any], second: list[Any]) -> bool:
    if [x.shape for x in first] != [x.shape for x in second]:
        return False
    for old, new in zip(first, second, strict=True):
        rounding = np.sqrt(np.finfo(np.result_type(old, 1.0)).eps)
        scale = np.max(np.abs(old), initial=0.0, where=np.isfinite(old))
        if not np.allclose(old, new, 0.0, rounding * scale + _NOISE, equal_nan=True):
            return False
    return True


# Comparisons


def may_hit(left: Any, right: Any) -> bool:
    """A quick test for two numbers that are compared, which nearly all fail."""
    if type(left) is int is type(right):
        return left == right and abs(left) > _HASH
    for number, other in (left, right), (right, left):
        if isinstance(number, (float, complex, np.inexact)):
            if number == other:
                return True
            if abs(complex(number)) <= SMALL and (ledger := current()) and ledger.is_active(number):
                return True
    return False


def compared(function: Any, operands: Sequence[Any], result: Any) -> Any:
    """The result of a comparison, or that of a miss in its place."""
    is_flag = type(result) in (bool, np.bool_) or (is_array(result) and result.dtype == bool)
    is_ordering, when_equal = function in LESS or function in GREATER, function not in INEQUALITIES
    if not is_flag or (not is_ordering and result is (not when_equal)):
        return result
    if (test := _current_test(operands)) is None or is_ordering == (test.distance is None):
        return result
    if test.distance is not None:
        if not _is_close(operands[test.distance]):
            return result
        when_equal = (function in LESS) == (test.distance == 0)
    if not np.any(on_host(result) == when_equal) or not _is_to_miss():
        return result
    return result & False if when_equal else result | True


def is_to_miss(*operands: Any) -> bool:
    """Whether a search or a test of identity, which has succeeded, is to fail."""
    if (ledger := current()) is None or (hits := ledger.run_state.cache_hits) is None:
        return False
    if len(operands) == 1 and hits.memos.note_lookup(ledger, *operands):
        return False  # What it finds has its derivatives.
    return _current_test(operands) is not None and _is_to_miss()


def _is_to_miss() -> bool:
    ledger, origin = current(), located("", "").origin
    if ledger is None or origin is None or (hits := ledger.run_state.cache_hits) is None:
        return False
    return bool(hits.is_to_miss(ledger, origin))


def _is_close(distance: Any) -> bool:
    return bool(np.any(np.abs(on_host(distance)) <= SMALL))


def is_key(ledger: Ledger, value: Any) -> bool:
    """Whether it holds what rounding, hashing or formatting can make of a differentiated number."""
    if isinstance(value, (tuple, list)):
        return any(is_key(ledger, part) for part in value[:_ITEMS])
    if type(value) is int:
        return abs(value) > _HASH
    is_text = type(value) is str and ledger.run_state.made_text
    return is_text or isinstance(value, bytes) or structures.is_float_leaf(value)


def _current_test(operands: Sequence[Any]) -> Test | None:
    """The test that dynamic code is making, if that is of a key, and of a differentiated value."""
    if (ledger := current()) is None:
        return None
    if all(type(x) in _SIMPLE and not is_key(ledger, x) for x in operands):
        return None
    chain = (at for _, at in call_chain() if not is_own_file(at.file))
    # The memo of ``deepcopy`` holds nothing from earlier, and a false hit costs a second run.
    test = memoization.find_test(takewhile(lambda at: at.file != copy.__file__, chain))
    if test is None or test.role is not Role.TESTS_KEY:
        return None
    hits = ledger.run_state.cache_hits
    if hits is not None and len(operands) == 1 and hits.memos.has_equal(*operands):
        return test  # Even a constant key may find what an active one has stored.
    if test.inputs and any(is_key(ledger, x) for x in operands):
        frame = next(frame for frame, at in call_chain() if not is_own_file(at.file))
        operands = [*operands, *(x for name, x in frame.f_locals.items() if name in test.inputs)]
    return test if reaches_active(ledger, operands) else None


# Attributes that are computed on first use


@structures.per_class
def _caches_of(kind: type) -> dict[str, tuple[Any, bool]]:
    """Each such attribute of a class, with its getter and whether None means that it is empty."""
    found = {}
    for base in () if is_library_class(kind) else reversed(kind.__mro__):
        for name, member in vars(base).items():
            getter = member.fget if type(member) is property else member
            if issubclass(type(member), cached_property):
                found[name] = member.func, False
            elif type(getter) is FunctionType and (
                lazy := memoization.lazy_attribute(getter.__code__)
            ):
                found[lazy[0]] = getter, lazy[1]
    return found


def _filled_caches(argument: Any) -> Iterator[tuple[Any, str]]:
    for part in {id(part): part for _, part in structures.walk(argument)}.values():
        if structures.is_record(kind := type(part)) and (caches := _caches_of(kind)):
            stored = structures.attributes(part)
            yield from ((part, x) for x in caches if structures.float_leaves(stored.get(x)))


def require_empty_caches(
    args: tuple[Any, ...], kwargs: dict[str, Any], variables: Iterable[int | str]
) -> None:
    """Typed code would take what a differentiated argument has cached for more variables."""
    varied = [args[place] if isinstance(place, int) else kwargs[place] for place in variables]
    for instance, name in _filled_caches(varied):
        origin = Origin(definition_of(_caches_of(type(instance))[name][0]))
        raise UntypableError(f"{name} was computed before this call, and is computed again", origin)


def empty_caches(ledger: Ledger, argument: Any) -> None:
    """What a differentiated object has cached is no variable of its own, but a hit."""
    if (hits := ledger.run_state.cache_hits) is None:
        return
    for instance, name in [*_filled_caches(argument)]:
        getter, takes_none = _caches_of(type(instance))[name]
        if hits.is_to_miss(ledger, Origin(definition_of(getter))):
            if takes_none:
                structures.set_attribute(instance, name, None)
            else:
                object.__delattr__(instance, name)

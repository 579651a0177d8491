"""What Numba's operators and functions compute, where that is not what Python's do.

Numba chooses a machine operation by the operands' types. ``implementation`` chooses, by the same
types, a Python function with that operation's meaning. For ``a * b`` it gives ``operator.mul``
itself if both are doubles, and ``lambda a, b: wrapped(int(a) * int(b))`` if both are integers.

An integer is signed, and is then Python's, or unsigned, and is then a ``np.uint64``.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adcompiler_rules.primitives import unsupported, unsupported_if
from adcompiler_rules.registry import elementwise, key_of

Function = Callable[..., Any]
_I64, _U64, _F64 = map(np.dtype, (np.int64, np.uint64, np.float64))

_NAMES = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()
_PLAIN = {getattr(operator, f"__i{x}__"): getattr(operator, f"__{x}__") for x in _NAMES}
_PLAIN |= {pow: operator.pow, np.power: operator.pow}
_PROMOTING = {np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.where}
_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_BITWISE = {operator.and_, operator.or_, operator.xor}
_SHIFTS = {operator.lshift, operator.rshift}
_DIVISIONS = {operator.truediv, operator.floordiv, operator.mod}
_GROWING = {operator.add, operator.sub, operator.mul, operator.lshift, operator.pow}
_INTEGER_CLASSES = {np.dtype(code).type for code in np.typecodes["AllInteger"]}
# These raise in Python outside their domain or range, where Numba gives a NaN or an infinity.
_PARTIAL = "sqrt log log2 log10 log1p exp expm1 sinh cosh asin acos acosh atanh".split()
_UFUNCS: dict[Any, Any] = {getattr(math, name): getattr(np, name) for name in _PARTIAL}


class Kind(NamedTuple):
    """What decides an operation on a number or an array."""

    dtype: np.dtype[Any]
    rank: int | None  # None for a number
    is_small: bool = False  # an integer that any dtype holds, and that is taken not to overflow one

    @staticmethod
    def of(value: Any) -> "Kind | None":
        if type(value) is int:
            return Kind(_U64 if value >= 2**63 else _I64, None, 0 <= value < 128)
        if isinstance(value, (bool, float, complex, np.number, np.bool_)):
            return Kind(np.result_type(value), None)
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
        return Kind(value.dtype, value.ndim) if is_array else None

    @property
    def is_integer(self) -> bool:
        return self.rank is None and self.dtype.kind in "biu"


def perform(error_model: str, is_operand: bool, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a library's function as Numba's code would. The compiler does it for the user's too."""
    kinds = [None] if kwargs else [*map(Kind.of, args)]
    return implementation(function, kinds, error_model, is_operand)(*args, **kwargs)


def refuse_definition(function: Function, cause: str, remedy: str) -> None:
    """The compiler reports this at the function's first line."""
    unsupported(cause)


def wrapped(n: Any) -> Any:
    """The 64-bit integer with the same low bits."""
    return n if -(2**63) <= n < 2**63 else (n + 2**63) % 2**64 - 2**63


elementwise(wrapped, None)


def _same(x: Any) -> Any:
    return x


def _signed(n: Any) -> Any:
    return wrapped(int(n))


def _unsigned(n: Any) -> Any:
    return np.uint64(n % 2**64)


def _between(first: Function, second: Function, core: Function, finish: Function) -> Function:
    if first is second is finish is _same:
        return core
    return lambda a, b: finish(core(first(a), second(b)))


def implementation(function: Any, kinds: list[Any], error_model: str, is_operand: bool) -> Any:
    """``is_operand`` tells whether another operation takes the result at once."""
    if None in kinds or key_of(function) not in _DIFFERING:
        return function
    return _implementation(function, tuple(kinds), error_model, is_operand)


@functools.cache
def _implementation(
    function: Any, kinds: tuple[Kind, ...], error_model: str, is_operand: bool
) -> Any:
    are_numbers = all(kind.rank is None for kind in kinds)
    function = _PLAIN.get(function, function) if kinds and kinds[0].rank is None else function
    if function in _OWN:
        return _OWN[function](*kinds)
    if len(kinds) == 1 and are_numbers:
        return _on_number(function, kinds[0])
    if function in _PROMOTING and not are_numbers:
        operands = kinds[function is np.where :]  # The condition plays no part.
        return _promoting(function, operands) if len(operands) == 2 else function
    if len(kinds) != 2:
        return function
    if are_numbers and function in _ON_TWO_NUMBERS:
        return _ON_TWO_NUMBERS[function]
    if function not in _PLAIN.values() and function not in _COMPARISONS:
        return function
    if not are_numbers:
        return _on_arrays(function, *kinds, is_operand)
    if all(kind.is_integer for kind in kinds) and function is not operator.truediv:
        return _on_integers(function, *kinds, error_model)
    return _on_floats(function, *kinds, error_model)


def _real_power(a: Any, b: Any) -> Any:
    return np.float64(a) ** np.float64(b)


# Numba's round scales by a power of ten, as NumPy's does, where Python's is exact.
_ON_TWO_NUMBERS: dict[Any, Function] = {math.pow: _real_power, round: np.round}


def _on_number(function: Any, x: Kind) -> Any:
    if function in _UFUNCS:
        ufunc = _UFUNCS[function]
        return lambda x: ufunc(float(x))
    if not x.is_integer:
        return function
    if function in _INTEGER_CLASSES:
        return _conversion(x, np.dtype(function))
    if x.dtype.kind == "u" and function in (operator.neg, operator.invert):
        return lambda n: _unsigned(function(int(n)))
    if x.dtype.kind == "b" and function is operator.invert:
        return operator.not_
    if function is operator.neg and x.dtype != _I64:
        return lambda n: -int(n)
    return _same if function is int and x.dtype.kind == "u" else function


def _conversion(x: Kind, dtype: np.dtype[Any]) -> Function:
    if x.is_small or np.can_cast(x.dtype, dtype):
        return dtype.type
    return lambda n: np.int64(_signed(n)).astype(dtype)


def _on_integers(function: Any, a: Kind, b: Kind, error_model: str) -> Function:
    if function in _COMPARISONS or (function in _BITWISE and a.dtype.kind == b.dtype.kind == "b"):
        return function  # type: ignore[no-any-return]
    core = _power if function is operator.pow else function
    if function in _DIVISIONS and error_model == "numpy":
        core = lambda a, b: function(a, b) if b else 0  # noqa: E731
    if a.dtype.kind == "u" and (b.dtype.kind == "u" or function in _SHIFTS):
        return _between(int, int, core, _unsigned)
    is_step = function in (operator.add, operator.sub) and (a.is_small or b.is_small)
    may_overflow = function in _GROWING and not is_step
    if a.dtype == b.dtype == _I64 and not (may_overflow or function in _DIVISIONS):
        return core
    first, second = (_signed if x.dtype == _U64 else int for x in (a, b))
    return _between(first, second, core, wrapped if may_overflow else _same)


def _power(base: int, exponent: int) -> Any:
    if exponent >= 0:
        return base ** abs(exponent)
    if base == 0:
        raise ZeroDivisionError("0 cannot be raised to a negative power")
    return base ** (exponent & 1) if abs(base) == 1 else 0


def _on_floats(function: Any, a: Kind, b: Kind, error_model: str) -> Function:
    """No number is weak, as Python's are in NumPy: a single times ``0.1`` is a double."""
    dtype = np.result_type(a.dtype, b.dtype)
    dtype = _F64 if dtype.kind in "biu" else dtype
    if function is operator.pow:  # NumPy's neither raises nor turns complex.
        strong = (a.dtype if a.dtype.kind == "f" and b.is_integer else dtype).type
        return _between(
            strong, _same if b.is_integer or b.dtype == dtype else strong, function, _same
        )
    first, second = (dtype.type if _is_single(x) and x.dtype != dtype else _same for x in (a, b))
    if function in _DIVISIONS and error_model == "numpy":
        first = dtype.type
    elif function in _DIVISIONS:
        function = _raising(function)
    return _between(first, second, function, _same)


def _is_single(x: Kind) -> bool:
    return x.dtype in (np.float32, np.complex64)


def _raising(divide: Function) -> Function:
    def checked(a: Any, b: Any) -> Any:
        if b == 0:
            raise ZeroDivisionError("division by zero")
        return divide(a, b)

    return checked


def _strengthening(x: Kind, other: Kind) -> Any:
    """What keeps a number from taking the narrow dtype of an array, as Python's do in NumPy."""
    is_narrow = _is_single(other) or (other.dtype.kind in "iu" and other.dtype != _I64)
    is_absorbed = x.is_integer and other.dtype.kind in "fc"
    return x.dtype.type if x.rank is None and is_narrow and not is_absorbed else _same


def _on_arrays(function: Any, a: Kind, b: Kind, is_operand: bool) -> Function:
    dtype = np.result_type(a.dtype, b.dtype)
    if is_operand and function in _GROWING and dtype.kind in "biu" and dtype.itemsize < 8:
        function = _never_overflowing(function)
    return _between(_strengthening(a, b), _strengthening(b, a), function, _same)


def _promoting(function: Any, operands: tuple[Kind, ...]) -> Any:
    first, second = _strengthening(*operands), _strengthening(*operands[::-1])
    if function is not np.where or first is second is _same:
        return _between(first, second, function, _same)
    return lambda condition, a, b: np.where(condition, first(a), second(b))


def _never_overflowing(function: Function) -> Function:
    def checked(a: Any, b: Any) -> Any:
        result = function(a, b)
        unsupported_if(
            np.any(result != function(np.asarray(a).astype(np.int64), b)),
            "small integers overflow inside an array expression, where Numba may widen them",
        )
        return result

    return checked


# Where a number changes hands


def stored(value: Any, array: Any) -> Any:
    """What an element of the array is set to, or is updated with."""
    return value


def index(value: Any) -> Any:
    """What an array is indexed with along one axis."""
    return value


def carried(value: Any, earlier: Any) -> Any:
    """The next value of a variable that a loop carries."""
    return value


def argument(value: Any) -> Any:
    """What compiled code gets from Python."""
    return value


def result(value: Any) -> Any:
    """What Python gets from compiled code."""
    if type(value) is tuple:
        return tuple([perform("python", False, result, item) for item in value])
    return value


def _stored(value: Kind, array: Kind) -> Function:
    is_exact = value.is_small or np.can_cast(value.dtype, array.dtype)
    if is_exact or not (value.is_integer and array.dtype.kind in "iu"):
        return stored
    convert = _conversion(value, array.dtype)
    return lambda value, _: convert(value)


def signed_argument(value: Any) -> Any:
    """The same for a function of fixed types, as one that is compiled ahead of time is."""
    return value


def _carried(value: Kind, earlier: Kind) -> Function:
    """Numba keeps a variable as a float if it is both signed and unsigned, or is ever a float."""
    is_float = np.promote_types(value.dtype, earlier.dtype).kind == "f"
    return _exact_as_float if value.is_integer and is_float else carried


def _exact_as_float(value: Any, earlier: Any) -> Any:
    unsupported_if(
        abs(float(value)) > 2.0**53,
        "Numba rounds this integer to a float, since the variable starts with another type",
    )
    return value


def _index(value: Kind) -> Function:
    """To Numba an array of rank 0 is an integer, which gives a view where NumPy's gives a copy."""
    return int if value.rank == 0 and value.dtype.kind in "iu" else index


def _argument(value: Kind) -> Function:
    if value.rank is None and value.dtype == _U64:
        return np.uint64
    return _checked_signed if value == Kind(_I64, None) else argument


def _checked_signed(n: Any) -> Any:
    unsupported_if(n >> 63 > 0, "an argument of a Numba function is unsigned in only some calls")
    return n


def _signed_argument(value: Kind) -> Function:
    return _must_be_signed if value == Kind(_I64, None) else _same


def _must_be_signed(n: Any) -> Any:
    if n >> 63 > 0:
        raise OverflowError("int too big to convert")
    return n


def _result(value: Kind) -> Function:
    if value.rank is not None:
        return _same
    return {"b": bool, "i": int, "u": int, "f": float, "c": complex}[value.dtype.kind]


_OWN: dict[Any, Callable[..., Function]] = {stored: _stored, argument: _argument, result: _result}
_OWN |= {signed_argument: _signed_argument, carried: _carried, index: _index}
_DIFFERING = {*_PLAIN, *_PLAIN.values(), *_COMPARISONS, *_INTEGER_CLASSES, *_UFUNCS, *_OWN}
_DIFFERING |= {*_ON_TWO_NUMBERS, *_PROMOTING, operator.neg, operator.invert, int}

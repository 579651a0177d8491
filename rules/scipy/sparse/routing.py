"""What each function and method of ``scipy.sparse`` does with active values, by its name."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from adcompiler_rules.containers import (
    KEEPERS,
    PASS,
    Arguments,
    CallRule,
    Keeper,
    Keywords,
    Tracker,
)
from adcompiler_rules.containers.storage import as_text
from adcompiler_rules.scipy.sparse import arithmetic, moves, solvers
from adcompiler_rules.scipy.sparse.entries import (
    LISTED,
    REMEDY,
    Entries,
    Incomplete,
    constant_copy,
    dense,
    dropped_from,
    entries_of,
    filled,
    has_added_zeros,
    is_sparse,
)

# These give no float that depends on the entries, and leave the matrix as it is.
HARMLESS = set(
    """shape get_shape ndim dtype format getformat nnz getnnz size blocksize row col issparse
    isspmatrix has_canonical_format has_sorted_indices __len__ __bool__ __repr__ keys values
    items get __contains__""".split()
) | {f"isspmatrix_{layout}" for layout in "csr csc coo dia bsr lil dok".split()}
COUNTS = {"nnz", "getnnz", "size", "__len__"}
# These give none either, but may reorder the entries.
QUESTIONS = "nonzero count_nonzero argmax argmin __lt__ __le__ __gt__ __ge__ __eq__ __ne__"
# These only call other functions of the library.
COMPILED = {"T", "__iter__", "getH", "__setstate__"}


def _computed(rule: Callable[..., Any], is_reflected: bool = False) -> CallRule:
    """Let SciPy make the result from constants, and ``rule`` give it derivatives."""

    def call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = _asked(tracker, function, args, kwargs)
        if result is NotImplemented:
            return result
        return rule(tracker, result, *(args[::-1] if is_reflected else args), **kwargs)

    return call


def _product(rule: Callable[..., Any], is_reflected: bool = False) -> CallRule:
    """The commonest product, with a plain array, is computed only once."""
    general = _computed(rule, is_reflected)

    def call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
        matrix, other = (*args, *kwargs.values())
        is_elementwise = rule is arithmetic.star and isinstance(matrix, sparse.sparray)
        if (
            is_elementwise
            or type(other) is not np.ndarray
            or matrix.ndim != 2
            or other.ndim not in (1, 2)
        ):
            return general(tracker, function, args, kwargs)
        return arithmetic.dense_product(tracker, *(args[::-1] if is_reflected else args))

    return call


def _converted(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The same matrix, or its transpose, in any format."""
    if kwargs.get("out") is not None or any(isinstance(x, np.ndarray) for x in args):
        tracker.refuse("a sparse matrix is converted into out", "assign the result instead")
    matrix, copy = args[0], constant_copy(args[0])
    result = function(copy, *args[1:], **kwargs)
    if result is copy:
        return matrix
    rows, columns, values = entries_of(tracker, matrix)
    if function.__name__ == "transpose" and len(matrix.shape) == 2:
        rows, columns = columns, rows
    return filled(tracker, _sharing(result, copy, matrix), Entries(rows, columns, values))


def _sharing(result: Any, copy: Any, matrix: Any) -> Any:
    """If the result is a view of the copy's data, make it one of the matrix's."""
    if is_sparse(result) and not {result.format, matrix.format} & {*LISTED}:
        if np.may_share_memory(result.data, copy.data) and result.data.shape == matrix.data.shape:
            if np.array_equal(result.data, matrix.data, equal_nan=True):
                result.data = np.asarray(matrix.data)
    return result


def _constructed(tracker: Tracker, kind: Any, args: Arguments, kwargs: Keywords) -> Any:
    source, *rest = args or (kwargs.pop("arg1"),)
    if is_sparse(source):
        result = kind(copy := constant_copy(source), *rest, **kwargs)
        return filled(tracker, _sharing(result, copy, source), entries_of(tracker, source))
    if not isinstance(source, tuple):
        return filled(tracker, kind(source, *rest, **kwargs), entries_of(tracker, source))
    values = dense(tracker, source[0])
    result = kind((values, *source[1:]), *rest, **kwargs)
    if len(source) == 2 and result.format != "dia":
        *leading, columns = map(np.asarray, source[1])
        if result.format == "bsr" or len(leading) > 1:
            tracker.refuse(
                "a sparse array of blocks, or of many axes, is given coordinates", REMEDY
            )
        rows = (leading[0] if leading else np.zeros_like(columns)).astype(np.intp, copy=False)
        return filled(tracker, result, Entries(rows, columns.astype(np.intp, copy=False), values))
    if not tracker.varies(result.data) and result.dtype.kind in "fc":  # It is a copy.
        values = np.atleast_2d(values) if result.format == "dia" else values[: len(result.data)]
        tracker.follow(operator.setitem, result.data, ..., values)
    return result


def _tidied(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> None:
    """A method that changes only how the matrix is stored."""
    moves.change_to(tracker, entries_of(tracker, args[0]), function, args, kwargs)


def _in_place(operation: Any) -> CallRule:
    def call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
        matrix, other = args
        if function(*constant_copy(args)) is NotImplemented:
            return NotImplemented
        result = tracker.follow(operation, matrix, other)
        moves.change_to(tracker, entries_of(tracker, result), function, args, kwargs)
        return matrix

    return call


def _find(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    rows, columns, values = arithmetic.distinct_entries(tracker, *args, *kwargs.values())
    if not values.all():
        tracker.refuse("find leaves out entries that are zero, but have derivatives", REMEDY)
    found = function(*constant_copy(args), **kwargs)
    width = np.shape((*args, *kwargs.values())[0])[-1]
    order = np.searchsorted(Entries(rows, columns, values).keys(width), Entries(*found).keys(width))
    return *found[:2], tracker.follow(operator.getitem, values, order)


def _solver(rule: Callable[..., Any]) -> CallRule:
    return lambda tracker, function, args, kwargs: rule(tracker, *args, **kwargs)


def _asked(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The result for constant copies. If SciPy tidies one in passing, the original follows."""
    copies = constant_copy(args)
    result = function(*copies, **kwargs)
    for matrix, copy in zip(args, copies, strict=True):
        if is_sparse(matrix) and matrix.format in ("csr", "csc", "coo"):
            if not moves.has_same_slots(matrix, copy):
                tracker.follow(matrix.sum_duplicates)
    return result


CALLS: dict[str, CallRule] = {"find": _find, "__str__": as_text}


def _name(names: str, rule: CallRule) -> None:
    CALLS.update(dict.fromkeys(names.split(), rule))


_name(QUESTIONS, _asked)
_name("tocsr tocsc tocoo todia tobsr tolil todok asformat toarray todense", _converted)
_name("transpose copy astype asfptype sorted_indices", _converted)
_name("diags diags_array spdiags hstack vstack bmat block_array block_diag", moves.moved)
_name("tril triu reshape diagonal getrow getcol", moves.moved)
_name("setdiag resize", moves.changed)
_name("sum_duplicates sort_indices eliminate_zeros prune", _tidied)

for _operation in operator.add, operator.sub:
    _rule = partial(arithmetic.combined, _operation)
    CALLS[f"__{_operation.__name__}__"] = _computed(_rule)
    CALLS[f"__r{_operation.__name__}__"] = _computed(_rule, is_reflected=True)
for _operation in operator.add, operator.sub, operator.mul, operator.truediv:
    CALLS[f"__i{_operation.__name__}__"] = _in_place(_operation)
for _key, _multiply in ("mul", arithmetic.star), ("matmul", arithmetic.matrix_product):
    CALLS[f"__{_key}__"], CALLS[f"__r{_key}__"] = _product(_multiply), _product(_multiply, True)

UFUNCS = "sin tan sinh tanh arcsin arctan arcsinh arctanh expm1 log1p sqrt deg2rad rad2deg".split()
_FUNCTIONS = {name: getattr(np, name) for name in (*UFUNCS, "real", "imag", "conj", "conjugate")}
_FUNCTIONS |= {"__abs__": np.absolute, "__neg__": np.negative}
for _key, _function in _FUNCTIONS.items():
    CALLS[_key] = _computed(partial(arithmetic.applied, _function))

CALLS |= {
    "dot": _product(arithmetic.dot),
    "multiply": _computed(partial(arithmetic.scaled, operator.mul)),
    "__truediv__": _computed(partial(arithmetic.scaled, operator.truediv)),
    "maximum": _computed(partial(arithmetic.extreme, np.maximum)),
    "minimum": _computed(partial(arithmetic.extreme, np.minimum)),
    "mean": _computed(partial(arithmetic.total, is_mean=True)),
    "sum": _computed(arithmetic.total),
    "__pow__": _computed(arithmetic.double_star),
}
CALLS |= {x: _computed(getattr(arithmetic, x)) for x in ("power", "trace", "kron", "kronsum")}
CALLS |= {
    name: _solver(getattr(solvers, name))
    for name in ("spsolve", "splu", "factorized", "spsolve_triangular")
}

_INDEXING = {"__getitem__": moves.get_items, "__setitem__": moves.set_items}


def _holdings(value: Any) -> Any:
    """All of a value that can be active, which is quicker to search than a whole matrix."""
    if not is_sparse(value) or value.format in LISTED:
        return value
    return value.data, getattr(value.data, "dropped", None)


def own_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    name, is_class = function.__name__, isinstance(function, type)
    if name in COMPILED or function.__module__.endswith("_sputils"):
        return PASS
    if name in _INDEXING:
        return _INDEXING[name](tracker, function, args, kwargs)
    if name in COUNTS and has_added_zeros(args[0]):
        return function(*constant_copy(args), **kwargs)
    is_question = name in HARMLESS and not (len(args) > 1 and tracker.varies(*args[1:]))
    if is_question or not tracker.varies(*map(_holdings, args[::-1]), *kwargs.values()):
        return function(*args, **kwargs)
    if is_class and issubclass(function, (sparse.sparray, sparse.spmatrix)):
        return _constructed(tracker, function, args, kwargs)
    if name not in CALLS:
        tracker.refuse(f"{name} of a sparse matrix has no derivative rule", REMEDY)
    return CALLS[name](tracker, function, args, kwargs)


def other_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """NumPy applies a ufunc to a sparse matrix by calling one of its methods."""
    if isinstance(function, np.ufunc) and len(args) == 1 and not kwargs:
        for name, known in _FUNCTIONS.items():
            if function is known and hasattr(args[0], name):
                return tracker.follow(getattr(args[0], name))
    return PASS


def data_call(tracker: Tracker, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    values = [
        item for x in (*args, *kwargs.values()) for item in (x if type(x) in (list, tuple) else [x])
    ]
    if any(dropped_from(tracker, value) for value in values):
        cause = "the data of this sparse matrix lacks entries that are zero, but have derivatives"
        tracker.refuse(cause, "use the matrix's operators and methods, or " + REMEDY)
    return PASS


_MODULES = "scipy.sparse._", "scipy.sparse.linalg._dsolve."
KEEPERS.append(Keeper((sparse.sparray, sparse.spmatrix), _MODULES, own_call, other_call))
KEEPERS.append(Keeper((Incomplete,), (), data_call, data_call))

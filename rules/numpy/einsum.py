"""``einsum``, as a chain of products of two operands. Each operand travels with its labels."""

from typing import Any

import numpy as np

from adcompiler_rules.helpers import as_array, as_result, cast
from adcompiler_rules.movers import MAY_VIEW
from adcompiler_rules.numpy.creation import diagonal_transpose
from adcompiler_rules.numpy.extensions import require_casting
from adcompiler_rules.numpy.products import grouped
from adcompiler_rules.polyfills import polyfill
from adcompiler_rules.primitives import writable_diagonal
from adcompiler_rules.registry import composite, linear

# Labels for the axes that an ellipsis stands for, counted from the right.
BROADCAST = "9876543210"
# The labels that integers stand for.
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def spelled_out(term: str, hidden: int) -> str:
    return term.replace("...", BROADCAST[len(BROADCAST) - hidden :])


def only(labels: str, wanted: str) -> str:
    return "".join([label for label in labels if label in wanted])


def without(labels: str, unwanted: str) -> str:
    return "".join([label for label in labels if label not in unwanted])


def terms_of(given: str) -> list[str]:
    first, comma, rest = given.partition(",")
    return [first, *terms_of(rest)] if comma else [first]


def parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand, and those of the result."""
    given, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = terms_of(given)
    letters = without(given, ".,")
    if len(terms) != len(ranks) or not (letters + without(output, ".") + "a").isalpha():
        raise ValueError("the subscripts do not fit the operands")
    hidden = [ranks[k] - len(without(terms[k], ".")) for k in range(len(terms))]
    if not arrow:
        output = "..." + "".join(sorted([label for label in letters if letters.count(label) == 1]))
    terms = [spelled_out(terms[k], hidden[k]) for k in range(len(terms))]
    if [len(term) for term in terms] != ranks or (max(hidden) > 0 and "..." not in output):
        raise ValueError("the subscripts do not fit the dimensions of the operands")
    output = spelled_out(output, max(hidden))
    if any([output.count(label) > 1 or label not in "".join(terms) for label in output]):
        raise ValueError("an output subscript is repeated, or is in no operand")
    return terms, output


def read_diagonal(a: Any, axis1: int, axis2: int) -> Any:
    return np.diagonal(a, 0, axis1, axis2)


def simplified(a: Any, labels: str, needed: str, diagonal: Any = read_diagonal) -> tuple[Any, str]:
    """Take the diagonal of a repeated label, and sum over the labels that nothing else needs."""
    repeated = [label for label in labels if labels.count(label) > 1]
    if repeated:
        i, j = labels.index(repeated[0]), labels.rindex(repeated[0])
        if a.shape[i] != a.shape[j]:
            raise ValueError("the dimensions of a repeated subscript do not match")
        rest = labels[:i] + labels[i + 1 : j] + labels[j + 1 :]
        return simplified(diagonal(a, i, j), rest + repeated[0], needed, diagonal)
    axes = tuple([labels.index(label) for label in without(labels, needed)])
    return cast(np.sum(a, axis=axes), np.result_type(a)) if axes else a, only(labels, needed)


def aligned(a: Any, labels: str, order: str) -> Any:
    """A view with one axis for each label of ``order``, of length 1 where ``a`` has none."""
    if labels == order or not labels:
        return a
    ordered = np.transpose(a, tuple([labels.index(label) for label in only(order, labels)]))
    return ordered[tuple([slice(None) if label in labels else None for label in order])]


def contracted(a: Any, left: str, b: Any, right: str, needed: str) -> tuple[Any, str]:
    rows, columns = without(left, right), without(right, left)
    batch, summed = only(only(left, right), needed), without(left, needed)
    if not (rows and columns and summed):
        order = left + columns if rows or not columns else right
        return simplified(aligned(a, left, order) * aligned(b, right, order), order, needed)
    a, b = aligned(a, left, batch + rows + summed), aligned(b, right, batch + summed + columns)
    i, j, k = len(batch), len(batch + rows), len(batch + summed)
    # A summed axis may have length 1 on one side, which matmul would not stretch.
    inner = tuple([b.shape[i + n] if a.shape[j + n] == 1 else a.shape[j + n] for n in range(k - i)])
    a = np.broadcast_to(a, a.shape[:j] + inner)
    b = np.broadcast_to(b, b.shape[:i] + inner + b.shape[k:])
    stack = [(n,) for n in range(i)]
    product = grouped(a, *stack, range(i, j), range(j, a.ndim)) @ grouped(
        b, *stack, range(i, k), range(k, b.ndim)
    )
    return np.reshape(
        product, product.shape[:i] + a.shape[i:j] + b.shape[k:]
    ), batch + rows + columns


def letters(labels: Any) -> str:
    return "".join(["..." if label is ... else LETTERS[label] for label in labels])


@linear(writable_diagonal, moves=True, may_alias=True, static=("axis1", "axis2"))
def writable_diagonal_transpose(d: Any, a: Any, axis1: int, axis2: int) -> Any:
    return diagonal_transpose(d, a, 0, axis1, axis2)


MAY_VIEW.add(writable_diagonal)


@polyfill(np.einsum)
def einsum_dynamically(*operands: Any, out: Any = None, **options: Any) -> Any:
    """A region would give a copy of a diagonal, through which the program may mean to write."""
    if len(operands) == 2 and isinstance(operands[0], str) and out is None and not options:
        a = np.asarray(operands[1])
        (labels,), output = parse(operands[0], [a.ndim])
        while output and len(set(labels)) == len(output) < len(labels):
            label = next(label for label in labels if labels.count(label) > 1)
            i, j = labels.index(label), labels.rindex(label)
            a = writable_diagonal(a, i, j)
            labels = labels[:i] + labels[i + 1 : j] + labels[j + 1 :] + label
        if len(labels) == len(output) > 0:
            return np.transpose(a, [labels.index(label) for label in output])
    result = einsum(*operands, **options)
    if out is None:
        return result
    np.copyto(out, result)
    return out


@composite(np.einsum)
def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    optimize: Any = False,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
) -> Any:
    """``optimize`` chooses only the order of the products, which here is from the left."""
    if not isinstance(subscripts, str):
        labels = [letters(term) for term in operands[::2]]
        arrays = (subscripts, *operands[1::2])
        subscripts = ",".join(labels)
        if len(operands) % 2 == 0:
            subscripts, arrays = subscripts + "->" + letters(arrays[-1]), arrays[:-1]
        return einsum(subscripts, *arrays, dtype=dtype, order=order, casting=casting)
    if order != "K":
        return einsum(subscripts, *operands, dtype=dtype, casting=casting).copy(order)
    return by_subscripts(subscripts, operands, dtype, casting)


def by_subscripts(subscripts: str, operands: Any, dtype: Any, casting: str) -> Any:
    arrays = [as_array(operand) for operand in operands]
    terms, output = parse(subscripts, [a.ndim for a in arrays])
    dtype = np.result_type(*arrays) if dtype is None else dtype
    for a in arrays:
        require_casting(a, dtype, casting)
    arrays = [cast(a, dtype) for a in arrays]
    is_view = len(terms) == 1 and not without(terms[0], output)
    diagonal = writable_diagonal if is_view else read_diagonal
    a, labels = simplified(arrays[0], terms[0], "".join(terms[1:]) + output, diagonal)
    for k in tuple(range(1, len(terms))):
        later = "".join(terms[k + 1 :]) + output
        b, right = simplified(arrays[k], terms[k], labels + later)
        a, labels = contracted(a, labels, b, right, later)
    return as_result(aligned(a, labels, output))

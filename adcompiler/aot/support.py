"""What the entry points of a compiled module call. Each is copied into the modules that need it.

So each may refer only to ``np``, the standard library and the others.
"""

from typing import Any

import numpy as np

from adcompiler.objects.seeds import require_like

# Arguments


def mismatch(value: Any, name: str, expected: str) -> TypeError:
    found = type(value).__name__
    if type(value) is np.ndarray:
        found = f"an array of {value.dtype} with {value.ndim} axes"
    elif found == "ndarray":
        found = f"an array of {type(value).__module__}'s"
    return TypeError(
        f"{name} must be {expected}, not {found}: compile again with a signature for that"
    )


def is_number(value: Any) -> bool:
    """Not one of a subclass, whose arithmetic may be its own."""
    kind = type(value)
    return kind in (float, int, bool, complex) or (
        isinstance(value, (np.number, np.bool_)) and kind is value.dtype.type
    )


def as_float(value: Any, name: str) -> float:
    if not (is_number(value) and isinstance(value, (float, int, np.integer))):
        raise mismatch(value, name, "a float")
    return float(value)


def as_complex(value: Any, name: str) -> complex:
    if not (is_number(value) and isinstance(value, complex)):
        raise mismatch(value, name, "a complex number")
    return complex(value)


def as_int(value: Any, name: str) -> int:
    if isinstance(value, np.integer) and (value.dtype.kind == "u" or value.itemsize < 4):
        raise mismatch(value, name, "an int, which does not wrap around")
    if not isinstance(value, (int, np.integer)):
        raise mismatch(value, name, "an int")
    return int(value)


def as_bool(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise mismatch(value, name, "a bool")
    return bool(value)


def as_scalar(value: Any, name: str, dtype: str) -> Any:
    if not is_number(value) or np.result_type(value, dtype) != dtype:
        raise mismatch(value, name, f"a {dtype}")
    return np.dtype(dtype).type(value)


def as_array(value: Any, name: str, dtype: str, rank: int, order: Any = "C") -> Any:
    if type(value) is not np.ndarray or value.dtype != dtype or value.ndim != rank:
        raise mismatch(value, name, f"an array of {dtype} with {rank} axes")
    if order == "as is" and not value.flags.c_contiguous:
        raise TypeError(f"{name} is written, and must be contiguous: compile again for this layout")
    return np.asarray(value, order="C") if order == "C" else value


def as_any_rank(value: Any, name: str, dtype: str) -> Any:
    if type(value) is not np.ndarray:
        return as_scalar(value, name, dtype)
    if value.dtype != dtype:
        raise mismatch(value, name, f"a number or an array of {dtype}")
    return value


def as_real(value: Any, name: str, rank: Any = None, written: bool = False) -> Any:
    """A real number or array, in double precision."""
    if type(value) is float and not rank:
        return np.float64(value) if rank is None else value
    is_array = type(value) is np.ndarray
    if not (is_array or is_number(value)) or np.result_type(value).char not in "?bhilqBHILQfd":
        raise mismatch(value, name, "a number or an array of floats")
    if rank not in (None, np.ndim(value)) or (is_array and rank == 0):
        raise mismatch(value, name, f"an array with {rank} axes" if rank else "a number")
    if np.result_type(value).kind in "iu" and np.any(np.abs(np.float64(value)) >= 2.0**53):
        raise not_converted(name, "it holds an integer of more than 53 bits")
    if not is_array:
        return np.float64(value) if rank is None else float(value)
    if written and value.dtype != np.float64:
        raise mismatch(value, name, "an array of float64")
    return np.asarray(value, np.float64)


def as_indices(value: Any, name: str) -> Any:
    if type(value) is np.ndarray and value.dtype.kind in "iu":
        return value
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise mismatch(value, name, "an int or an array of them")
    return np.int64(value)


def as_rows(value: Any, name: str, width: int = 1) -> Any:
    if type(value) is not list:
        raise mismatch(value, name, "a list")
    for row in value if width > 1 else ():
        require_items(row, f"each item of {name}", "tuple", width)
    return value


def unconverted(rows: Any, checked: Any, name: str) -> Any:
    """A list that is written, and so cannot be replaced by its checked copy."""
    for row, twin in zip(rows, checked, strict=True):
        for item, other in zip(row, twin, strict=True) if type(row) is tuple else [(row, twin)]:
            if item is not other:
                raise mismatch(item, f"each item of {name}", f"exactly {type(other).__name__}")
    return rows


def require_items(value: Any, name: str, kind: str, count: int | None = None) -> None:
    if type(value).__name__ != kind or count not in (None, len(value)):
        raise mismatch(value, name, f"a {kind}" if count is None else f"a {kind} of {count} items")


def require_keys(value: Any, name: str, keys: tuple[Any, ...], exactly: bool = False) -> None:
    fits = type(value) is dict and (tuple(value) == keys if exactly else set(keys) <= set(value))
    if not fits:
        raise mismatch(value, name, f"a dict with the keys {list(keys)}" + " in order" * exactly)


def require_class(value: Any, name: str, kind: type, fields: Any = None) -> None:
    if type(value) is not kind:
        raise mismatch(value, name, f"a {kind.__name__}")
    if fields is not None:
        known = {*getattr(value, "__dict__", ()), *fields}
        if odd := sorted(x for x in known if not (x in fields and hasattr(value, x))):
            raise TypeError(f"{name} differs from its signature in the attribute {odd[0]}")


def require_value(value: Any, name: str, expected: Any) -> None:
    if not (value is expected or (type(value) is type(expected) and value == expected)):
        raise TypeError(
            f"{name} must be {expected!r}: compile again with a signature for {value!r}"
        )


def require_as_example(holds: bool, name: str) -> None:
    if not holds:
        raise TypeError(f"{name} is not as the code assumes: compile again with an example like it")


def require_floats(value: Any, name: str) -> None:
    if np.result_type(value).kind not in "fc":
        raise TypeError(f"cannot differentiate with respect to {name}: pass 3.0, not 3")


def not_converted(name: str, reason: str) -> TypeError:
    return TypeError(
        f"{name} would be converted to float64, which could change the result, since {reason}: "
        "convert it yourself if that is what you mean, or compile again with a signature for it"
    )


def require_double(value: Any, name: str) -> None:
    if type(value) is list:
        for item in value:
            require_double(item, name)
    elif (is_number(value) or type(value) is np.ndarray) and np.result_type(value) != np.float64:
        raise not_converted(name, "the code asks for its class or dtype")


def integers_in(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return [found for item in value for found in integers_in(item)]
    is_numpy = isinstance(value, (np.ndarray, np.generic))
    return [value] if isinstance(value, int) or (is_numpy and value.dtype.kind in "biu") else []


def require_convertible(
    given: dict[str, Any], *, numpy_bits: int, python_bits: int, booleans: bool
) -> None:
    """Integers are converted to floats, so raise if their arithmetic could give another result.

    It cannot while they need no more than these bits, or for ``booleans`` if that is true.
    """
    values = []
    for value in given.values():
        if isinstance(value, float) or not (found := integers_in(value)):
            return
        values += found
    size = 2 + sum(float(np.abs(np.asarray(x, np.float64)).sum()) for x in values)
    dtypes = [x.dtype for x in values if not isinstance(x, int)]
    dtype = np.result_type(*dtypes, *(type(x) is bool or 1 for x in values if isinstance(x, int)))
    if dtype.kind == "b":
        fits = booleans and size <= 2.0 ** (numpy_bits if dtypes else python_bits)
    elif not dtypes:
        fits = python_bits == 53 or size <= 2.0**python_bits
    else:
        room = numpy_bits - 22 * (dtype.itemsize == 4)
        fits = dtype.kind == "i" and dtype.itemsize >= 4 and size <= 2.0**room
    if not fits:
        kind = dtype if dtypes else type(values[0]).__name__
        raise not_converted(" and ".join(given), f"the code computes with it as {kind}")


def is_single(number: Any) -> bool:
    """Whether single precision holds it exactly, or else it is out of range."""
    return not abs(number) < 1e38 or float(np.float32(number)) == number


def require_no_tie(value: Any, name: str, number: Any) -> None:
    """NumPy rounds a Python float that it compares with a single."""
    if type(number) is float and getattr(value, "dtype", None) == np.float32:
        if not is_single(number) and np.any(value == number):
            raise not_converted(name, f"it equals {number} only in single precision")


def try_on_numbers(operation: Any, a: Any, b: Any) -> None:
    """Raise where Python would: its numbers neither divide by zero nor give NaN for a power."""
    if not (isinstance(a, np.ndarray) or isinstance(b, np.ndarray)):
        if isinstance(operation(np.asarray(a).item(), np.asarray(b).item()), complex):
            if not (np.iscomplexobj(a) or np.iscomplexobj(b)):
                raise TypeError(f"{a} ** {b} is complex: compile again with a complex signature")


def require_distinct(*objects: Any) -> None:
    if len(set(map(id, objects))) < len(objects):
        raise TypeError("one object is reached twice in the arguments: pass a copy")


def arrays_in(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return [array for item in value for array in arrays_in(item)]
    return [value] if type(value) is np.ndarray else []


def require_apart(written: Any, others: Any) -> None:
    """The code assumes that an array which it writes has no second name."""
    changed = arrays_in(written)
    for place, array in enumerate(changed):
        if any(np.shares_memory(array, x) for x in changed[:place] + arrays_in(others)):
            raise TypeError("an array that is written shares memory with another: pass a copy")


def completed(args: Any, count: int, defaults: tuple[Any, ...] = ()) -> tuple[Any, ...]:
    missing = count - len(args)
    if not 0 <= missing <= len(defaults):
        raise TypeError(f"expected {count} arguments, not {len(args)}")
    return (*args, *defaults[len(defaults) - missing :])


def for_each_of(args: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
    return results[: len(args)]


# Derivatives


def require_scalar(shape: tuple[int, ...]) -> None:
    if shape:
        raise TypeError(f"grad needs a value that is a real scalar, not an array of shape {shape}")


def with_new_containers(value: Any) -> Any:
    if type(value) is dict:
        return {key: with_new_containers(item) for key, item in value.items()}
    return type(value)(map(with_new_containers, value)) if type(value) in (tuple, list) else value


def like(derivative: Any, value: Any) -> Any:
    """A derivative in the class and dtype of its value, or None if that holds no float."""
    if type(value) in (tuple, list) and derivative is not None:
        return type(value)(map(like, derivative, value))
    if derivative is None or np.result_type(value).kind not in "fc":
        return None
    if isinstance(value, np.ndarray):
        return np.asarray(derivative, value.dtype)
    return type(value)(derivative.item() if isinstance(derivative, np.ndarray) else derivative)


def zeros_for(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(zeros_for, value))
    if isinstance(value, (float, complex, np.inexact, np.ndarray)):
        return like(np.zeros(np.shape(value)), value)
    if type(value) is dict:
        return with_keys_of(value, {})
    if value is None or isinstance(value, (int, np.generic, str)):
        return None
    raise mismatch(value, "an entry that is never read", "a number, an array or a container")


def with_keys_of(entries: dict[Any, Any], gradients: dict[Any, Any]) -> dict[Any, Any]:
    return {k: gradients[k] if k in gradients else zeros_for(x) for k, x in entries.items()}


def part_at(tree: Any, name: str, *path: Any) -> Any:
    try:
        for key in path:
            if tree is not None:
                is_item = isinstance(tree, dict) or not isinstance(key, str)
                tree = tree[key] if is_item else getattr(tree, key)
    except (LookupError, AttributeError, TypeError):
        raise TypeError(f"{name} must have the structure of its value") from None
    return tree


def seed(given: Any, name: str, value: Any) -> Any:
    """A tangent or cotangent in new memory, in the dtype of its value. None stands for zero."""
    shape, dtype = np.shape(value), np.result_type(value)
    array = np.zeros(shape, dtype) if given is None else np.asarray(given)
    require_like(array, shape, dtype, name)
    array = np.array(array, dtype, order="C")
    return array if isinstance(value, np.ndarray) else array[()]


def seeds(given: Any, name: str, rows: list[Any], *column: int) -> list[Any]:
    """The seed for one column of each row."""
    paths = [(place, *column) for place in range(len(rows))]
    return [seed(part_at(given, name, *at), name, part_at(rows, name, *at)) for at in paths]


def with_scalar_tangents(value: Any, tangent: Any, *aux: Any) -> tuple[Any, ...]:
    """Code for any rank gives the tangent of a number as an array with no axes."""
    if type(value) in (tuple, list) and tangent is not None:
        tangent = type(value)(x for _, x in map(with_scalar_tangents, value, tangent))
    elif isinstance(value, np.generic) and tangent is not None:
        tangent = tangent[()]
    return value, tangent, *aux


def by_columns(jvp: Any, args: tuple[Any, ...], place: int, **keywords: Any) -> Any:
    """A Jacobian, from a tangent for each element of one argument. Any aux comes after it."""
    point, columns = args[place], []
    if not isinstance(point, (float, np.floating, np.ndarray)):
        raise mismatch(point, f"argument {place}", "a float or an array of floats")
    for index in np.ndindex(np.shape(point)):
        unit = np.zeros(np.shape(point))
        unit[index] = 1.0
        tangents = [unit if k == place else None for k in range(len(args))]
        _, column, *aux = jvp(args, tangents, **keywords)
        columns.append(np.asarray(column))
    matrix = np.stack(columns, axis=-1).reshape(columns[0].shape + np.shape(point))
    return (matrix, *aux) if aux else matrix


def is_discrete(value: Any) -> bool:
    """Whether it is sure to hold no float."""
    if type(value) in (tuple, list, dict):
        return all(map(is_discrete, value.values() if type(value) is dict else value))
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "biuSU"
    return value is None or isinstance(value, (int, str))


def is_absent(tangent: Any) -> bool:
    if type(tangent) in (tuple, list, dict):
        return all(map(is_absent, tangent.values() if type(tangent) is dict else tangent))
    return tangent is None


def checked_tangents(args: Any, tangents: Any, count: int, varied: tuple[int, ...]) -> Any:
    if not (isinstance(args, (tuple, list)) and isinstance(tangents, (tuple, list))):
        raise TypeError("args and tangents must be tuples")
    if len(args) != len(tangents):
        raise TypeError(f"got {len(args)} arguments but {len(tangents)} tangents")
    for place, tangent in enumerate(tangents):
        if not (place in varied or is_absent(tangent) or is_discrete((args[place], tangent))):
            raise TypeError(f"argument {place} is not differentiated, so its tangent must be None")
    return (*tangents, *[None] * (count - len(tangents)))

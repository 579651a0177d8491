"""The arrays of a strict stand-in for CuPy, which runs on NumPy and needs no GPU.

It has only what CuPy has, raises where CuPy is silently undefined, and counts what a GPU would
make costly.
"""

import ctypes
import functools
import operator
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds

counts = Counter()  # of "syncs", "uploads" and "operations"
SCALARS = bool, int, float, complex, np.generic

# The parameters of each method, which have no signature in CuPy.
METHODS = {
    **dict.fromkeys(["sum", "prod", "mean"], "axis dtype out keepdims"),
    **dict.fromkeys(["max", "min", "all", "any", "ptp"], "axis out keepdims"),
    **dict.fromkeys(["argmax", "argmin"], "axis out dtype keepdims"),
    **dict.fromkeys(["var", "std"], "axis dtype out ddof keepdims"),
    **dict.fromkeys(["cumsum", "cumprod"], "axis dtype out"),
    **dict.fromkeys(["copy", "flatten", "ravel"], "order"),
    **dict.fromkeys(["conj", "conjugate", "nonzero"], ""),
    **dict.fromkeys(["sort", "argsort"], "axis kind"),
    **{"astype": "dtype order casting subok copy", "view": "dtype type", "fill": "value"},
    **{"swapaxes": "axis1 axis2", "squeeze": "axis", "take": "indices axis out", "dot": "b out"},
    **{"repeat": "repeats axis", "diagonal": "offset axis1 axis2", "clip": "min max out"},
    **{"round": "decimals out", "trace": "offset axis1 axis2 dtype out"},
    **{"searchsorted": "v side sorter", "compress": "condition axis out"},
    **dict.fromkeys(["partition", "argpartition"], "kth axis"),
    **{"reshape": "* order", "transpose": "*"},
}
OPERATORS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder", "lshift": "left_shift"},
    **{"rshift": "right_shift", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
}
COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
COMPARISONS |= {"eq": "equal", "ne": "not_equal"}
UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}


class UndefinedError(AssertionError):
    """CuPy would give wrong or arbitrary numbers here, and no error."""


class Flags(SimpleNamespace):
    def __getitem__(self, name):
        if name not in ("C_CONTIGUOUS", "F_CONTIGUOUS"):
            raise KeyError(f"{name} is not defined for cupy.ndarray.flags")
        return getattr(self, name.lower())


class Memory:
    __slots__ = ("_holder", "ptr", "size")  # Like CuPy's, it takes no weak reference.
    device_id = 0

    def __init__(self, holder):
        self._holder, self.ptr, self.size = holder, address(holder), holder.nbytes


class UnownedMemory(Memory):
    __slots__ = ()

    def __init__(self, ptr, size, owner, device_id=-1):
        self._holder, self.ptr, self.size = owner, ptr, size


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)


def address(host):
    return host.__array_interface__["data"][0]


class ndarray:  # noqa: N801
    __module__ = "cupy"
    __slots__ = ("__weakref__", "_host", "_memory", "base")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        if memptr is None:
            self._host = np.empty(shape, dtype)
            self._memory, self.base = Memory(self._host), None
        else:  # NumPy checks that the view lies inside the allocation.
            whole = memptr.mem
            buffer = (ctypes.c_char * whole.size).from_address(whole.ptr)
            self._host = np.ndarray(shape, dtype, buffer, memptr.ptr - whole.ptr, strides)
            self._memory, self.base = whole, None

    @property
    def data(self):
        return MemoryPointer(self._memory, address(self._host) - self._memory.ptr)

    @property
    def flags(self):
        names = "c_contiguous", "f_contiguous", "forc", "fnc"
        return Flags(**{name: getattr(self._host.flags, name) for name in names})

    @property
    def imag(self):
        return wrapped(self._host.imag if self.dtype.kind == "c" else 0 * self._host, [self])

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        modules = sys.modules["cupy"], sys.modules["cupyx.scipy.special"]
        found = [getattr(module, ufunc.__name__, None) for module in modules]
        if method != "__call__" or not any(found):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return next(filter(None, found))(*inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        module = sys.modules.get(function.__module__.replace("numpy", "cupy", 1))
        twin = getattr(module, function.__name__, None)
        if twin is None or not all(kind is ndarray for kind in types):
            return NotImplemented
        return twin(*args, **kwargs)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[place] for place in range(len(self)))

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __getitem__(self, key):
        items, is_advanced = _key(key)
        if not is_advanced:
            has_ellipsis = any(item is ... for item in items)
            return wrapped(self._host[items if has_ellipsis else (*items, ...)], [self])
        counts["operations"] += 1
        return fresh(_advanced(operator.getitem, self._host, items))

    def __setitem__(self, key, value):
        items, is_advanced = _key(key)
        counts["operations"] += 1
        if is_advanced:
            return _scatter(self, items, value)
        if not (isinstance(value, (ndarray, *SCALARS)) or np.ndim(value) == 0):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        target = self[key]
        require_apart(target, value)
        with np.errstate(all="ignore"):
            target._host[...] = host(value)


def host(value):
    """The NumPy arrays behind a value, with no count. Only the double itself may look."""
    if isinstance(value, (list, tuple)):
        return type(value)(map(host, value)) if type(value) in (list, tuple) else value
    return value._host if isinstance(value, ndarray) else value


def devices_in(value):
    if isinstance(value, (list, tuple)):
        return [array for item in value for array in devices_in(item)]
    return [value] if isinstance(value, ndarray) else []


def fresh(result):
    """A result in new memory. CuPy's are in C order, whatever their operands'."""
    return wrapped(np.array(result, order="C"), [])


def wrapped(result, sources):
    """NumPy's result as CuPy's, which is a view if it lies in the memory of a source."""
    if isinstance(result, (list, tuple)):
        parts = [wrapped(part, sources) for part in result]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    if not isinstance(result, (np.ndarray, np.generic)):
        return result
    if result.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {result.dtype}")
    array, result = object.__new__(ndarray), np.asarray(result)
    for source in sources:
        if result is source._host:
            return source
        memory = source._memory
        if result.base is not None and memory.ptr <= address(result) < memory.ptr + memory.size:
            array._host, array._memory = result, memory
            array.base = source if source.base is None else source.base
            return array
    array._host = result if result.base is None else result.copy("K")
    array._memory, array.base = Memory(array._host), None
    return array


def require_operands(values):
    for value in values:
        if not isinstance(value, (ndarray, *SCALARS)):
            raise TypeError(f"Unsupported type {type(value)}")


def require_apart(target, value):
    if isinstance(value, ndarray) and target.size and value.size:
        first, second = target._host, value._host
        is_same = (byte_bounds(first), first.strides) == (byte_bounds(second), second.strides)
        if not (is_same and first.shape == second.shape) and np.shares_memory(first, second):
            raise UndefinedError("a store overlaps the array that it reads")


def _key(key):
    items, is_advanced = [], False
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, slice):
            bounds = item.start, item.stop, item.step
            item = slice(*(int(x) if isinstance(x, ndarray) else x for x in bounds))
        elif isinstance(item, (ndarray, np.ndarray, list, tuple)):
            counts["uploads"] += not isinstance(item, ndarray)
            item, is_advanced = np.asarray(host(item)), True
            item = item if item.size or item.dtype != float else item.astype(int)
            counts["syncs"] += item.dtype == bool
        items.append(item)
    return tuple(items), is_advanced


def _advanced(function, array, items, *rest):
    try:
        return function(array, items, *rest)
    except IndexError as error:
        if "out of bounds" in str(error):
            raise UndefinedError(f"an index array would wrap around: {error}") from None
        raise


def scattered(array, key, value):
    """The key and the values of a scatter, as NumPy's."""
    counts["uploads"] += not isinstance(value, ndarray)
    for source in (value, *(key if isinstance(key, tuple) else (key,))):
        if isinstance(source, ndarray) and np.shares_memory(array._host, source._host):
            raise UndefinedError("a scatter overlaps the array that it reads")
    return np.asarray(host(value)).astype(array.dtype)


def _scatter(array, items, value):
    values = scattered(array, (), value)
    shape = _advanced(operator.getitem, array._host, items).shape
    values = np.broadcast_to(values, shape)
    array._host[items] = values
    if not np.array_equal(array._host[items], values, equal_nan=values.dtype.kind in "fc"):
        raise UndefinedError("a store repeats an index with different values")


def scatter_with(ufunc, array, key, value):
    counts["operations"] += 1
    _advanced(ufunc.at, array._host, _key(key)[0], scattered(array, key, value))


def _define(name, function):
    """CuPy's methods are written in C, and a cache of no size is the nearest that Python has."""
    function.__name__, function.__qualname__, function.__module__ = name, f"ndarray.{name}", "cupy"
    setattr(ndarray, name, functools.lru_cache(maxsize=0)(function))


def _ufunc(name):
    return getattr(sys.modules["cupy"], name)


def _operator(name, arrange):
    def method(self, other):
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        if not isinstance(other, (ndarray, np.ndarray, list, tuple, *SCALARS)):
            return NotImplemented
        return _ufunc(name)(*arrange(self, other))

    return method


def _method(name, parameters):
    def method(self, *args, **kwargs):
        too_many = len(args) > len(parameters) and "*" not in parameters
        if too_many or not kwargs.keys() <= set(parameters):
            raise TypeError(f"{name}() takes only {parameters}")
        if any(isinstance(x, np.ndarray) for x in args) and name not in ("take", "transpose"):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        if name in ("cumsum", "cumprod", "argsort", "take", "nonzero", "compress"):
            head, rest = (args[:1], args[1:]) if name == "compress" else ((), args)
            return _ufunc(name)(*head, self, *rest, **kwargs)
        if name == "dot" and not isinstance(args[0], ndarray):
            raise TypeError("Argument 'b' has incorrect type")
        options = {key: host(value) for key, value in kwargs.items()}
        with np.errstate(all="ignore"):
            result = getattr(self._host, name)(*host(args), **options)
        result = wrapped(result, [self, *devices_in(list(kwargs.values()))])
        counts["operations"] += (
            not isinstance(result, ndarray) or result._memory is not self._memory
        )
        return result

    return method


def _download(convert):
    def method(self, *args):
        counts["syncs"] += 1
        return convert(self._host.copy(), *args)

    return method


for _name, _function in OPERATORS.items():
    _define(f"__{_name}__", _operator(_function, lambda a, b: (a, b)))
    _define(f"__r{_name}__", _operator(_function, lambda a, b: (b, a)))
    _define(f"__i{_name}__", _operator(_function, lambda a, b: (a, b, a)))
for _name, _function in (COMPARISONS | {"matmul": "matmul", "divmod": "divmod"}).items():
    _define(f"__{_name}__", _operator(_function, lambda a, b: (a, b)))
_define("__rmatmul__", _operator("matmul", lambda a, b: (b, a)))
for _name, _function in UNARY.items():
    _define(f"__{_name}__", lambda self, name=_function: _ufunc(name)(self))
for _name, _parameters in METHODS.items():
    _define(_name, _method(_name, _parameters.split()))
for _convert in bool, int, float, complex, repr, str, format:
    _define(f"__{_convert.__name__}__", _download(_convert))
for _name in "item", "tolist", "tobytes":
    _define(_name, _download(getattr(np.ndarray, _name)))
_define("get", _download(lambda array: array))
for _name in "__len__ __iter__ __getitem__ __setitem__ __copy__ __deepcopy__".split():
    _define(_name, vars(ndarray)[_name])
for _name in "shape ndim size dtype strides itemsize nbytes".split():
    setattr(ndarray, _name, property(operator.attrgetter(f"_host.{_name}")))
ndarray.shape = ndarray.shape.setter(lambda a, shape: setattr(a._host, "shape", shape))
for _name in "T", "mT", "real":
    setattr(ndarray, _name, property(lambda a, name=_name: wrapped(getattr(a._host, name), [a])))

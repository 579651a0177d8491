"""The modules of the stand-in for CuPy, built from the compiler's list of what CuPy has."""

import contextlib
import importlib
import inspect
import sys
from types import ModuleType, SimpleNamespace

import double_arrays as arrays
import double_kernels
import double_sparse
import numpy as np
from double_arrays import SCALARS, counts, devices_in, fresh, host, ndarray, wrapped

from adcompiler_rules.cupy.api import PARAMETERS, SHARED, host_path

# Of the ufuncs, only these have loops for complex numbers.
COMPLEX = {
    "cupy": """
    abs absolute acos acosh add arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh
    atan atan2 atanh conj conjugate copysign cos cosh divide equal exp exp2 expm1 float_power
    fmax fmin greater greater_equal hypot i0 isfinite isinf isnan less less_equal log log10
    log1p log2 maximum minimum multiply negative nextafter not_equal positive pow power
    reciprocal rint sign sin sinc sinh sqrt square subtract tan tanh true_divide
    """.split(),
    "cupyx.scipy.special": """
    digamma expm1 exprel gamma log1p loggamma psi rgamma shichi sici sinc xlog1py xlogy
    """.split(),
}
UPLOADING = {"array", "asarray", "asanyarray"}
# They take no array, or take Python's numbers as well. All others need a device array first.
MAKERS = set(
    """arange bartlett blackman can_cast dft diag_indices empty eye fftfreq full get_window hadamard
    hamming hanning helmert hilbert identity indices kaiser linspace logspace next_fast_len ones
    rfftfreq savgol_coeffs tri tril_indices triu_indices zeros einsum correlation_lags
    butter cheby1 cheby2 ellip firwin""".split()
)
DESCRIBING = {"shape", "ndim", "size", "isscalar", "iscomplexobj", "isrealobj", "result_type"}
DESCRIBING |= {"common_type"}
TOLERANT = {"real", "imag", "isclose", "allclose", "atleast_1d", "atleast_2d", "ix_"}
SECOND_ARRAYS = {"b", "v", "xp", "fp", "weights", "in2"}
SYNCING = set(
    """argwhere bincount compress extract flatnonzero histogram intersect1d lu_factor lu_solve
    nanmax nanmin nonzero setdiff1d setxor1d shares_memory trim_zeros union1d unique unique_all
    unique_counts unique_inverse unique_values""".split()
)
settings = SimpleNamespace(linalg="ignore")


class ufunc:  # noqa: N801
    __module__ = "cupy"

    def __init__(self, name, function, takes_complex):
        self.__name__, self._function, self._takes_complex = name, function, takes_complex
        self.nin = getattr(function, "nin", None)

    def __call__(self, *args, out=None, dtype=None, casting=None):
        if self.nin is not None and len(args) > self.nin:
            *args, out = args
        arrays.require_operands([*args, *[out] * (out is not None)])
        if not self._takes_complex and any(np.iscomplexobj(host(x)) for x in args):
            raise TypeError(f"Wrong type of arguments for cupy_{self.__name__}")
        counts["operations"] += 1
        options = {"out": host(out), "dtype": dtype, "casting": casting}
        with np.errstate(all="ignore"):
            result = self._function(
                *host(args), **{k: x for k, x in options.items() if x is not None}
            )
        if out is not None:
            return out
        return tuple(map(fresh, result)) if isinstance(result, tuple) else fresh(result)

    def _only(self, *names):
        if self.__name__ not in names:
            raise NotImplementedError(f"this method of cupy_{self.__name__} is not supported yet")

    def at(self, a, indices, b=None):
        self._only("add", "subtract", "maximum", "minimum")
        kinds = "iu" if self.__name__ == "subtract" else "iuf"
        if a.dtype.kind not in kinds or (a.itemsize < 4 and a.dtype.kind != "f"):
            raise TypeError(f"cupy.{self.__name__}.at does not support {a.dtype}")
        arrays.scatter_with(self._function, a, indices, b)

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        self._only("add", "multiply")
        return (array.sum if self.__name__ == "add" else array.prod)(axis, dtype, out, keepdims)

    def accumulate(self, array, axis=0, dtype=None, out=None):
        self._only("add", "multiply")
        return (array.cumsum if self.__name__ == "add" else array.cumprod)(axis, dtype, out)

    def outer(self, a, b):
        return self(a.reshape(a.shape + (1,) * b.ndim), b)


def _holds_host_array(value):
    if isinstance(value, (list, tuple)):
        return any(map(_holds_host_array, value))
    return isinstance(value, np.ndarray)


def _check(name, given):
    """``given`` has the arguments by CuPy's names."""
    first = next(iter(given.values()), None)
    if name in DESCRIBING:
        return
    if name in UPLOADING:
        parts = first if isinstance(first, (list, tuple)) else ()
        if devices_in(parts) and not all(map(devices_in, parts)):
            raise TypeError("Implicit conversion to a NumPy array is not allowed.")
        counts["uploads"] += not devices_in(first)
        return
    if _holds_host_array([x for key, x in given.items() if key != "indices"]):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    needed = [x for key, x in given.items() if key in SECOND_ARRAYS and x is not None]
    for value in [first, *needed] if name not in MAKERS | TOLERANT else ():
        parts = value if isinstance(value, (list, tuple)) else [value]
        if not all(map(devices_in, parts)):
            raise TypeError(f"{name} needs a cupy.ndarray, not {type(value)}")
    if name in MAKERS and name != "einsum":
        counts["syncs"] += len(devices_in([x for k, x in given.items() if k != "fill_value"]))
    counts["syncs"] += name in SYNCING or (name == "average" and given.get("weights") is not None)
    if name == "solve" and given["b"].ndim > 1 and given["a"].shape[:-1] != given["b"].shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    if name == "lexsort" and not isinstance(first, ndarray):
        raise AttributeError("'tuple' object has no attribute 'ndim'")
    if name == "copyto":
        arrays.require_apart(given["dst"], given["src"])


def _failing_quietly(function):
    def call(a, *rest, **kwargs):
        try:
            return function(a, *rest, **kwargs)
        except np.linalg.LinAlgError:
            if settings.linalg == "raise" or a.ndim < 2 or a.shape[-1] != a.shape[-2]:
                counts["syncs"] += 1
                raise
        if a.ndim > 2 and not rest:
            return np.stack([call(matrix, **kwargs) for matrix in a])
        regular = function(
            np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape), *rest, **kwargs
        )
        nans = [x * np.nan for x in (regular if isinstance(regular, tuple) else [regular])]
        return tuple(nans) if isinstance(regular, tuple) else nans[0]

    return call


def signature_of(parameters):
    kind, found = inspect.Parameter.POSITIONAL_OR_KEYWORD, []
    for name in parameters:
        if name.startswith("**"):
            found.append(inspect.Parameter(name[2:], inspect.Parameter.VAR_KEYWORD))
        elif name.startswith("*"):
            found += (
                [inspect.Parameter(name[1:], inspect.Parameter.VAR_POSITIONAL)] if name[1:] else []
            )
            kind = inspect.Parameter.KEYWORD_ONLY
        else:
            found.append(inspect.Parameter(name, kind, default=None))
    return inspect.Signature(found)


def _function(path, parameters, function):
    module, _, name = path.rpartition(".")
    signature, collects = (
        signature_of(parameters),
        any(x[0] == "*" and x != "*" for x in parameters),
    )
    try:
        theirs = list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        theirs = []
    compute = _failing_quietly(function) if "linalg" in module else function

    def call(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        _check(name, given)
        sources = devices_in([*args, *kwargs.values()])
        options = {key: host(value) for key, value in kwargs.items()}
        positional = list(host(args))
        for place, key in enumerate(given if theirs and not collects else ()):
            if place < len(args) and key in theirs and theirs.index(key) != place:
                options |= dict(zip(list(given)[place:], positional[place:], strict=False))
                del positional[place:]
                break
            if key in options and key not in theirs:
                options[theirs[parameters.index(key)]] = options.pop(key)
        if "check_finite" in theirs:
            options["check_finite"] = False
        if name in ("sort", "argsort"):
            options["kind"] = "stable"
        with np.errstate(all="ignore"):
            result = compute(*positional, **options)
        if name in DESCRIBING or name in ("may_share_memory", "shares_memory", "can_cast"):
            return result
        return _finished(name, result, sources, given)

    call.__name__, call.__qualname__, call.__module__ = name, name, module
    call.__signature__ = signature
    return call


def _finished(name, result, sources, given):
    if name in ("cumsum", "cumprod") and given.get("axis") is not None:
        # CuPy scans along the last axis of a copy, and moves that axis back.
        axis = given["axis"]
        lines = fresh(np.moveaxis(result, axis, -1))
        result, sources = np.moveaxis(lines._host, -1, axis), [lines]
        counts["operations"] += 1
    if name.startswith("empty") and result.dtype.kind in "fc":
        result[...] = np.nan
    if name in UPLOADING and not sources:
        result = result.copy("K")
    result = wrapped(np.asarray(result) if isinstance(result, SCALARS) else result, sources)
    views = [x for x in devices_in(result) if any(x._memory is y._memory for y in sources)]
    counts["operations"] += not views
    return result


class broadcast:  # noqa: N801
    """Unlike NumPy's, it is no iterator."""

    __module__ = "cupy"

    def __init__(self, *arrays):
        self.shape = np.broadcast_shapes(*(x.shape for x in arrays))


@contextlib.contextmanager
def errstate(*, linalg=None):
    before, settings.linalg = settings.linalg, linalg or settings.linalg
    try:
        yield
    finally:
        settings.linalg = before


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def get_array_module(*args):
    return sys.modules["cupy"] if devices_in(args) else np


def scipy_array_module(*args):
    return importlib.import_module("cupyx.scipy" if devices_in(args) else "scipy")


def byte_bounds(a):
    return np.lib.array_utils.byte_bounds(a._host)


def scatter_add(a, slices, value):
    sys.modules["cupy"].add.at(a, slices, value)


class CUDARuntimeError(RuntimeError):
    pass


def _build():
    modules = {}

    def module(name):
        if name not in modules:
            modules[name] = ModuleType(name)
            modules[name].__path__ = []
            # The compiler tells a library from the user's code by where it is installed.
            modules[name].__file__ = f"/site-packages/{name.replace('.', '/')}/__init__.py"
            if parent := name.rpartition(".")[0]:
                setattr(module(parent), name.rpartition(".")[2], modules[name])
        return modules[name]

    made = {}
    for path, parameters in PARAMETERS.items():
        home, _, name = path.rpartition(".")
        function = getattr(importlib.import_module(host_path(home)), name, None)
        if function is not None and parameters is None:
            takes_complex = name in COMPLEX[home]
            own = made.setdefault(
                (home, function), ufunc(function.__name__, function, takes_complex)
            )
            setattr(module(home), name, own)
        elif function is not None:
            setattr(module(home), name, _function(path, parameters, function))
    extras = {
        "cupy": [ndarray, ufunc, broadcast, asnumpy, get_array_module, byte_bounds],
        "cupy.cuda": [arrays.UnownedMemory, arrays.MemoryPointer],
        "cupy.cuda.runtime": [CUDARuntimeError],
        "cupy.linalg": [np.linalg.LinAlgError],
        "cupyx": [errstate, scatter_add],
        "cupyx.scipy.sparse": double_sparse.CLASSES,
    }
    extras["cupy"] += [double_kernels.ElementwiseKernel, double_kernels.ReductionKernel]
    for name, members in extras.items():
        vars(module(name)).update({member.__name__: member for member in members})
    vars(module("cupy")).update({name: getattr(np, name) for name in SHARED})
    module("cupy.cuda.runtime").deviceSynchronize = lambda: None
    module("cupy").is_available = lambda: True
    module("cupy.cuda.runtime").getDeviceCount = lambda: 1
    module("cupyx.scipy").get_array_module = scipy_array_module
    for function in asnumpy, get_array_module, scipy_array_module, byte_bounds, scatter_add:
        function.__module__ = "cupy"
    return modules


MODULES = _build()


@contextlib.contextmanager
def installed():
    """Within the block, ``import cupy`` gives the stand-in."""
    before = {name: sys.modules.get(name) for name in MODULES}
    sys.modules.update(MODULES)
    try:
        yield MODULES["cupy"]
    finally:
        for name, module in before.items():
            del sys.modules[name]
            if module is not None:
                sys.modules[name] = module

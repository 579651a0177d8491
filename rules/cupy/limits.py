"""Calls that fit the signature of one of CuPy's functions, but that it rejects or takes otherwise.

Each test takes the arguments by the names that NumPy or SciPy gives them, and says what CuPy does
wrong, if anything. In typed code an array is only a sample of its dtype and rank, and a number
that is not constant is ``...``. Such a call runs its polyfill, or is refused.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Limit = Callable[..., Any]


def _filter(b: Any = None, a: Any = None, zi: Any = None, **_: Any) -> Any:
    if zi is not None:
        return "keeps its state in another form than SciPy's"
    return not all(_is_float_vector(x) for x in (b, a)) and "takes only vectors of floats"


def _is_float_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fc"


def _convolution(in1: Any, method: Any = "auto", **_: Any) -> Any:
    return method == "auto" and np.ndim(in1) > 1 and "chooses a method only for vectors"


def _cosine_or_sine(type: Any = 2, **_: Any) -> Any:
    return type not in (2, 3) and "has only the types 2 and 3"


def _partition(kth: Any, **_: Any) -> Any:
    return isinstance(kth, np.ndarray) and "takes no array of ranks"


def _covariance(fweights: Any = None, aweights: Any = None, **_: Any) -> Any:
    is_weighted = fweights is not None or aweights is not None
    return is_weighted and "leaves the weights out of the mean"


def _histogram(a: Any, bins: Any = 10, **_: Any) -> Any:
    if isinstance(bins, str):
        return "has no rules for choosing bins"
    return np.iscomplexobj(a) and "takes no complex samples"


def _only(name: str, default: Any) -> Limit:
    return lambda **given: given.get(name, default) != default and f"takes only {name}={default!r}"


LIMITS: dict[str, Limit] = {
    "cupy.argpartition": _partition,
    "cupy.cov": _covariance,
    "cupy.partition": _partition,
    "cupy.roots": lambda **_: "takes only polynomials whose companion matrix is Hermitian",
    "cupy.histogram": _histogram,
    "cupy.lexsort": lambda keys, **_: getattr(keys, "ndim", 0) > 2 and "sorts only vectors",
    "cupy.trim_zeros": lambda filt, **_: np.ndim(filt) > 1 and "trims only vectors",
    "cupyx.scipy.linalg.expm": lambda A: np.ndim(A) > 2 and "takes no stack of matrices",
    "cupyx.scipy.special.zeta": lambda q=None, **_: q is None and "needs a second argument",
    "cupyx.scipy.special.sph_harm_y": _only("diff_n", 0),
    "cupyx.scipy.special.spherical_yn": _only("derivative", False),
    "cupyx.scipy.signal.upfirdn": _only("mode", "constant"),
    "cupyx.scipy.signal.lfilter": _filter,
    "cupyx.scipy.signal.sosfilt": lambda zi=None, **_: zi is not None and _filter(zi=zi),
    **{
        f"cupy.{x}": lambda **_: "rounds its step to single precision"
        for x in ("bartlett", "blackman", "hamming", "hanning", "kaiser")
    },
    **{f"cupyx.scipy.signal.{x}": _convolution for x in ("convolve", "correlate")},
    **{
        f"cupyx.scipy.fft.{x}{many}": _cosine_or_sine
        for x in ("dct", "dst", "idct", "idst")
        for many in ("", "n")
    },
}

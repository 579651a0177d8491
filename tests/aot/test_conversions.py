"""With no signature, a call gives the plain call's value for flags and integers, or a TypeError."""

import functools
import math
from types import ModuleType

import numpy as np
import pytest

from adcompiler import aot
from adcompiler.api.operators import FIRST, make_request

X = np.array([0.3, 0.9, 1.4])
MASK, OTHER = X > 0, X > 1
BYTES, COUNTS = np.uint8([1, 2, 200]), np.array([3, 0, 7])
NANOSECONDS = 1_700_000_000_000_000_000 + np.array([0, 10, 30, 100])


@functools.cache
def compiled(function, signature=None):
    signature = signature and aot.Signature.parse(signature, {})
    request = make_request(FIRST, None, False, False)
    output = aot.compile_module([aot.Subject("f", function, request, signature=signature)], "tests")
    assert output.needs == {}
    exec(output.source, vars(module := ModuleType("compiled")))
    return module.f_value_and_grad


def added(x, a, b):
    return np.sum(x * (a + b))


def multiplied(x, a, b):
    return np.sum(x * (a * b))


def misfit(x, image):
    return np.sum((x - (image - 5)) ** 2)


def scaled(x, image):
    return np.sum(x * (image / 255) * (image > 1) + np.mean(image) + x * image)


def cast_first(x, image):
    return np.sum(x * (image.astype(float) - 5) + (np.asarray(image, dtype=np.float64) - 9))


def intervals(x, times):
    return np.sum(x * np.diff(times))


def entropy(x, y):
    return np.sum(y * np.log(x) + (1 - y) * x + (2 * y - 1))


def root(x, a):
    return np.sum(x * np.sqrt(a))


def overlap(x, a, b):
    return np.sum(x) * (a @ b)


def truncated(x, counts):
    out = np.zeros_like(counts)
    out[0] = 1.5
    return np.sum(x * out)


def by_dtype(x, counts):
    out = np.zeros(3, counts.dtype)
    out[0] = 1.5
    return np.sum(x * out)


def filled(x, n):
    out = np.full(3, n)
    out[0] = 1.5
    return np.sum(x * out)


def filled_alike(x, a):
    return np.sum(x * np.full_like(a, 0.5))


def chosen(x, a):
    return np.sum(x * np.where(a > 1, a, -1))


def stacked(x, a, b):
    return np.sum(x * (np.stack([a, b])[0] - np.roll(b, 1)))


def stepped(x, start, rate):
    path = np.empty(3)
    path[0] = start
    for k in range(2):
        path[k + 1] = path[k] * rate + 0.5
    return np.sum(x * path)


def by_class(x, n):
    return np.sum(x) * math.sin(n) * (2.0 if isinstance(n, int) else 1.0)


def generator(x, seed):
    for _ in range(5):
        seed = (1103515245 * seed + 12345) % 2**31
    return np.sum(x) * seed


def powers(x, k):
    return np.sum(x) * 2**k * (k * k)


def accumulated(x, counts):
    total = 0
    for count in counts:
        total = total + count
    return np.sum(x * total)


def through_a_list(x, a):
    items = []
    for k in range(len(a)):
        items.append(a[k])
    return np.sum(x * (items[0] - items[-1]))


def threshold(x, a):
    return np.sum(x * (a > 0.1))


def ratio(x, a, b):
    return np.sum(x * ((a + 1) / b) + a**0.5)


def call_id(value):
    return getattr(value, "__name__", None)


@pytest.mark.parametrize(
    "function, args",
    [
        (added, (COUNTS, 2)),
        (added, (MASK, COUNTS)),
        (added, (BYTES, 0.5)),
        (added, (COUNTS.astype(np.int32), X.astype(np.float32))),
        (multiplied, (MASK, OTHER)),
        (misfit, (COUNTS,)),
        (scaled, (BYTES,)),
        (scaled, (MASK,)),
        (cast_first, (BYTES,)),
        (intervals, (np.arange(4) ** 2,)),
        (entropy, (OTHER,)),
        (entropy, (np.int32([0, 1, 1]),)),
        (root, (COUNTS,)),
        (truncated, (X,)),
        (by_class, (2.0,)),
        (stepped, (1, 2)),
        (chosen, (COUNTS,)),
        (powers, (70,)),
        (accumulated, (COUNTS,)),
        (threshold, (np.float32([0.05, 0.2, 0.3]),)),
        (ratio, (4, 3)),
    ],
    ids=call_id,
)
def test_a_conversion_that_changes_nothing(function, args):
    assert compiled(function)(X, *args)[0] == pytest.approx(function(X, *args), rel=1e-6)


@pytest.mark.parametrize(
    "function, args",
    [
        (added, (MASK, OTHER)),
        (added, (BYTES, 100)),
        (added, (np.int8(100), np.int8(100))),
        (added, (np.float16(6e4), np.float16(6e4))),
        (added, (X.view(np.matrix), 1.0)),
        (added, (np.ma.masked_less(X, 0.5), 1.0)),
        (added, ([1.0], [2.0])),
        (added, (1j, 1.0)),
        (multiplied, (np.int64(2**40), 2**40)),
        (multiplied, (np.int32([70_000]), np.int32([70_000]))),
        (misfit, (BYTES,)),
        (intervals, (NANOSECONDS,)),
        (intervals, (np.array([True, False, False, True]),)),
        (root, (BYTES,)),
        (overlap, (MASK, MASK)),
        (truncated, (COUNTS,)),
        (by_dtype, (COUNTS,)),
        (by_class, (2,)),
        (filled, (2,)),
        (filled_alike, (COUNTS,)),
        (chosen, (BYTES,)),
        (stacked, (BYTES, BYTES)),
        (generator, (1,)),
        (powers, (np.int64(70),)),
        (accumulated, (np.uint8([200, 200]),)),
        (through_a_list, (BYTES,)),
        (threshold, (np.float32([0.1, 0.2, 0.3]),)),
        (ratio, (-8.0, 1.0)),
    ],
    ids=call_id,
)
def test_a_conversion_that_could_change_the_value(function, args):
    with pytest.raises(TypeError, match="compile again with"):
        compiled(function)(X, *args)


def test_python_numbers_do_not_divide_by_zero_and_arrays_do():
    for zero in 0, 0.0:
        with pytest.raises(ZeroDivisionError):
            compiled(ratio)(X, 1.0, zero)
    with pytest.warns(RuntimeWarning):
        assert compiled(ratio)(X, 1.0, np.zeros(3))[0] == math.inf


def inverted(x, flag):
    return x * ~flag


@pytest.mark.parametrize(
    "function, signature, args",
    [
        (added, "f(f64[:], float, float)", (X, np.uint8(200), np.uint8(200))),
        (added, "f(f64[:], int, int)", (X, np.uint8(200), 100)),
        (intervals, "f(f64[:], list[float])", (X, NANOSECONDS.tolist())),
        (inverted, "f(float, bool)", (1.0, np.True_)),
    ],
    ids=call_id,
)
def test_a_signature_converts_no_more_freely(function, signature, args):
    with pytest.raises(TypeError, match="compile again with"):
        compiled(function, signature)(*args)

"""What the generic test asks of an example, through the public API.

Set ADCOMPILER_TEST_TARGET=numba to check native code, which takes many times as long.
"""

import importlib.util
import itertools
import os

import numpy as np
import pytest
from rule_examples import is_float, leaves

import adcompiler as ad
from adcompiler.ir.templates import fill
from adcompiler.ir.types import Array, type_of
from adcompiler.specialize.specialization import specialize

TARGET = os.environ.get("ADCOMPILER_TEST_TARGET", "numpy")
STEP = 1e-5
SERIALS = itertools.count()

MODULE = """
def f({names}):
    return {example}

def loss(variables, constants):
    ({names},) = ({arguments},)
    results, total = f({names}), 0.0
    for result in results if isinstance(results, (tuple, list)) else (results,):
        total = total + np.sum(np.sin(1.0 + np.real(result * 1.0)))
    return total
"""


def load(example, folder, **namespace):
    """The example as the functions ``f`` and ``loss`` of a module in ``folder``."""
    file = folder / f"example_{next(SERIALS)}.py"
    names, arguments = ", ".join(example.names), "*variables, *constants"
    file.write_text(MODULE.format(names=names, example=example, arguments=arguments))
    spec = importlib.util.spec_from_file_location("example", file)
    module = importlib.util.module_from_spec(spec)
    vars(module).update(example.namespace | namespace)
    spec.loader.exec_module(module)
    return module


# Values and their arithmetic


def like(result, parts):
    """``parts`` in the structure of ``result``."""
    if not isinstance(result, tuple | list):
        return parts[0]
    return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)


def random_like(values, seed):
    rng = np.random.default_rng(seed)

    def direction(x):
        v = rng.uniform(-1, 1, np.shape(x))
        v = v + 1j * rng.uniform(-1, 1, np.shape(x)) if np.iscomplexobj(x) else v
        return np.asarray(v, x.dtype) if isinstance(x, np.ndarray) else type(x)(v)

    return tuple(direction(x) if is_float(x) else None for x in values)


def pairing(first, second):
    pairs = zip(first, second, strict=True)
    return sum(np.vdot(a, b).real for a, b in pairs if a is not None and b is not None)


def widened(x):
    if not is_float(x) or np.finfo(np.result_type(x)).bits >= 64:
        return x
    return x.astype(np.promote_types(x.dtype, float))


def differences(f, args, tangents, step=STEP):
    """The slope of each float result by central differences of fourth order, in 64 bits."""

    def at(h):
        pairs = zip(args, tangents, strict=True)
        return leaves(f(*[x if v is None else widened(x) + h * widened(v) for x, v in pairs]))

    return [
        (8 * (b - c) - (a - d)) / (12 * step) if is_float(a) else None
        for a, b, c, d in zip(at(2 * step), at(step), at(-step), at(-2 * step), strict=True)
    ]


def assert_close(got, expected, tolerance):
    assert np.shape(got) == np.shape(expected)
    scale = 1 + np.max(np.abs(expected * 1.0), initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def assert_alike(got, model):
    assert isinstance(got, np.ndarray) == isinstance(model, np.ndarray)
    assert (np.result_type(got), np.shape(got)) == (np.result_type(model), np.shape(model))


def viewed(result, args):
    return [isinstance(x, np.ndarray) and np.shares_memory(result, x) for x in args]


# The checks


def check_type(f, args):
    """Also shows that the example has a typed form, and does not take the dynamic route."""
    typed = specialize(f, args, {})
    predicted = leaves(fill(typed.layout, typed.function.body.results))
    for operand, real in zip(predicted, leaves(f(*args)), strict=True):
        claimed = operand.type if hasattr(operand, "type") else type_of(operand)
        actual = type_of(real)
        if isinstance(actual, Array):
            assert (claimed.dtype, claimed.rank) == (actual.dtype, actual.rank)
            assert actual.contiguous or not claimed.contiguous
        else:
            assert not isinstance(claimed, Array) and claimed.dtype == actual.dtype


def compiled_value(f, args, target=TARGET):
    return ad.jvp(lambda s: (f(*args), s), (1.0,), (1.0,), target=target)[0][0]


def check_first_order(f, args, tolerance, step=STEP, target=TARGET):
    plain = f(*args)
    tangents, cotangents = random_like(args, seed=1), random_like(leaves(plain), seed=2)
    if any(map(is_float, args)):
        value, slopes = ad.jvp(f, args, tangents, target=target)
        same_value, pullback = ad.vjp(f, *args, target=target)
        gradients = pullback(like(plain, cotangents))
    else:
        value = same_value = compiled_value(f, args, target)
    for result in value, same_value:
        assert type(result) is type(plain) or not isinstance(plain, tuple | list)
        for got, expected in zip(leaves(result), leaves(plain), strict=True):
            assert_alike(got, expected)
            assert_close(got, expected, tolerance**2)
    for got, expected in zip(leaves(value), leaves(plain), strict=True):
        assert viewed(got, args) == viewed(expected, args)
    if not any(map(is_float, args)):
        return
    expected = differences(f, args, tangents, step)
    for slope, difference, result in zip(leaves(slopes), expected, leaves(plain), strict=True):
        if difference is not None:
            assert_alike(slope, result)
            assert_close(slope, difference, tolerance)
    for gradient, arg in zip(gradients, args, strict=True):
        if is_float(arg):
            assert_alike(gradient, arg)
    reverse = pairing(gradients, tangents)
    assert_close(reverse, pairing(cotangents, expected), 10 * tolerance)
    assert_close(reverse, pairing(cotangents, leaves(slopes)), 100 * tolerance**2)


def check_second_order(loss, args, target=TARGET):
    variables = tuple(x for x in args if is_float(x))
    constants = tuple(x for x in args if not is_float(x))
    gradient, tangents = ad.grad(loss, target=target), random_like(variables, seed=3)
    _, curvatures = ad.jvp(gradient, (variables, constants), (tangents, None), target=target)
    expected = differences(lambda *moved: gradient(moved, constants), variables, tangents)
    for curvature, difference in zip(curvatures, expected, strict=True):
        assert_close(curvature, difference, 1e-6)


def differentiated_value(f, args, target=TARGET):
    """The value, from a reverse pass whose gradients must look like their arguments."""
    value, pullback = ad.vjp(f, *args, target=target)
    gradients = pullback(like(value, random_like(leaves(value), seed=2)))
    for gradient, arg in zip(gradients, args, strict=True):
        if is_float(arg):
            assert_alike(gradient, arg)
    return value


def check_value_or_error(f, args, compiled):
    try:
        plain = f(*args)
    except Exception as error:
        with pytest.raises(type(error)):
            compiled(f, args)
        return
    for got, expected in zip(leaves(compiled(f, args)), leaves(plain), strict=True):
        assert_alike(got, expected)
        np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-9)


def strided_single(x):
    """In 32 bits, and for an array with gaps between its elements."""
    if isinstance(x, np.ndarray):
        return np.repeat(x.astype(np.float32), 2, axis=-1)[..., ::2]
    return np.float32(x)


def made_complex(x):
    return x + 0.3j * np.cos(7 * x) if isinstance(x, np.ndarray) else complex(x, 0.3 * x)


def applies(f, args):
    try:
        f(*args)
    except (TypeError, ValueError, np.exceptions.ComplexWarning, np.linalg.LinAlgError):
        return False
    return True


def as_integers(x):
    return np.rint(4 * x).astype(int) if isinstance(x, np.ndarray) else round(4 * x)


def emptied(x):
    return x[(slice(0),) * x.ndim].copy() if isinstance(x, np.ndarray) else x

"""The one test of every rule, through the public API, on the examples of ``rule_examples``.

Set ADCOMPILER_TEST_TARGET=numba to run it on native code, which takes many times as long.
"""

import ast
import bisect
import builtins
import cmath
import contextlib
import importlib.util
import itertools
import math
import operator
import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from rule_examples import INPUTS, NARROWING, ODD_WHEN_EMPTY, REAL_ONLY, WRITTEN
from scipy import linalg, special

import adcompiler as ad
from adcompiler.ir.templates import fill
from adcompiler.ir.types import Array, type_of
from adcompiler.specialize.specialization import specialize
from adcompiler_rules.kinds import Composite, Elementwise
from adcompiler_rules.primitives import matmul_left, matmul_right, matmul_times, select, times
from adcompiler_rules.registry import key_of, registered

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")

TARGET = os.environ.get("ADCOMPILER_TEST_TARGET", "numpy")
STEP = 1e-5
LIBRARIES = dict(np=np, math=math, cmath=cmath, special=special, operator=operator)
NAMESPACE = LIBRARIES | dict(bisect=bisect, linalg=linalg, sliding_window_view=sliding_window_view)
NAMESPACE |= dict(times=times, select=select, matmul_times=matmul_times)
NAMESPACE |= dict(matmul_left=matmul_left, matmul_right=matmul_right)
RULES = registered()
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

# Which examples there are, and which rules they reach


def functions_named(example):
    for node in ast.walk(ast.parse(example)):
        if isinstance(node, ast.Attribute | ast.Name):
            try:
                yield key_of(eval(ast.unparse(node), dict(NAMESPACE)))
            except NameError:  # It involves an input, so an attribute is an array's.
                yield getattr(np.ndarray, getattr(node, "attr", ""), None)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            yield np.matmul


def names_a_composite(example):
    return any(isinstance(RULES.get(function), Composite) for function in functions_named(example))


def default_example(function, rule):
    """A call of an elementwise function, or of a ufunc's ``outer``, on the usual inputs."""
    if isinstance(function, tuple) and function[1] == "outer":
        takes_floats = any(types.startswith("d") for types in function[0].types)
        is_ldexp = function[0] is np.ldexp
        arguments = "v, i" if is_ldexp else "z, y" if takes_floats else "i, n"
        return f"np.{function[0].__name__}.outer({arguments})"
    if not isinstance(function, np.ufunc) and not isinstance(rule, Elementwise):
        return None
    for prefix, library in [*LIBRARIES.items(), ("", builtins)]:
        for name, member in vars(library).items():
            if member is function:
                arity = function.nin if isinstance(function, np.ufunc) else len(rule.partials)
                inputs = "xyz" if isinstance(function, np.ufunc) else "str"
                return f"{prefix}.{name}({', '.join(inputs[:arity])})".lstrip(".")
    return None


NAMED = {function for example in WRITTEN + NARROWING for function in functions_named(example)}
DEFAULTS = {f: default_example(f, rule) for f, rule in RULES.items() if f not in NAMED}
EXAMPLES = WRITTEN + [example for example in DEFAULTS.values() if example]


def test_every_rule_has_an_example():
    assert [function for function, example in DEFAULTS.items() if example is None] == []


# Values and their arithmetic


def is_float(x):
    return np.result_type(x).kind in "fc"


def leaves(result):
    return list(result) if isinstance(result, tuple | list) else [result]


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


def compiled_value(f, args):
    return ad.jvp(lambda s: (f(*args), s), (1.0,), (1.0,), target=TARGET)[0][0]


def check_first_order(f, args, tolerance, step=STEP):
    plain = f(*args)
    tangents, cotangents = random_like(args, seed=1), random_like(leaves(plain), seed=2)
    if any(map(is_float, args)):
        value, slopes = ad.jvp(f, args, tangents, target=TARGET)
        same_value, pullback = ad.vjp(f, *args, target=TARGET)
        gradients = pullback(like(plain, cotangents))
    else:
        value = same_value = compiled_value(f, args)
    for result in value, same_value:
        assert type(result) is type(plain) or not isinstance(plain, tuple | list)
        for got, expected in zip(leaves(result), leaves(plain), strict=True):
            assert_alike(got, expected)
            assert_close(got, expected, tolerance**2)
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


def check_second_order(loss, args):
    variables = tuple(x for x in args if is_float(x))
    constants = tuple(x for x in args if not is_float(x))
    gradient, tangents = ad.grad(loss, target=TARGET), random_like(variables, seed=3)
    _, curvatures = ad.jvp(gradient, (variables, constants), (tangents, None), target=TARGET)
    expected = differences(lambda *moved: gradient(moved, constants), variables, tangents)
    for curvature, difference in zip(curvatures, expected, strict=True):
        assert_close(curvature, difference, 1e-6)


def strided_single(x):
    """In 32 bits, and for an array with gaps between its elements."""
    if isinstance(x, np.ndarray):
        return np.repeat(x.astype(np.float32), 2, axis=-1)[..., ::2]
    return np.float32(x)


def made_complex(x):
    return x + 0.3j * np.cos(7 * x) if isinstance(x, np.ndarray) else complex(x, 0.3 * x)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


def inputs_of(example):
    """The names of the inputs that it uses, those that hold floats first."""
    used = {node.id for node in ast.walk(ast.parse(example)) if isinstance(node, ast.Name)}
    return sorted(used & INPUTS.keys(), key=lambda name: (not is_float(INPUTS[name]), name))


def load(example, folder):
    """The example as a function in a file, and its arguments."""
    names = inputs_of(example)
    file = folder / f"example_{next(SERIALS)}.py"
    text = MODULE.format(
        names=", ".join(names), example=example, arguments="*variables, *constants"
    )
    file.write_text(text)
    spec = importlib.util.spec_from_file_location("example", file)
    module = importlib.util.module_from_spec(spec)
    vars(module).update(NAMESPACE)
    spec.loader.exec_module(module)
    return module, tuple(INPUTS[name] for name in names)


def maps_floats_to_floats(example):
    takes_floats = any(is_float(INPUTS[name]) for name in inputs_of(example))
    return takes_floats and any(map(is_float, leaves(eval(example, NAMESPACE | INPUTS))))


def applies(f, args):
    try:
        f(*args)
    except (TypeError, ValueError, np.exceptions.ComplexWarning, np.linalg.LinAlgError):
        return False
    return True


@pytest.mark.parametrize("example", EXAMPLES)
def test_rule(example, folder):
    module, args = load(example, folder)
    check_type(module.f, args)
    check_first_order(module.f, args, tolerance=1e-6)
    if maps_floats_to_floats(example):
        check_second_order(module.loss, args)


@pytest.mark.slow
@pytest.mark.parametrize("example", [x for x in EXAMPLES if maps_floats_to_floats(x)])
def test_rule_in_single_precision_and_on_complex_numbers(example, folder):
    module, args = load(example, folder)
    for convert, tolerance in (strided_single, 2e-3), (made_complex, 1e-6):
        others = tuple(convert(x) if is_float(x) else x for x in args)
        if not applies(module.f, others):
            continue
        if convert is made_complex and REAL_ONLY.search(example):
            with contextlib.suppress(ad.CompileError):
                check_first_order(module.f, others, tolerance)
        else:
            check_type(module.f, others)
            check_first_order(module.f, others, tolerance)


def as_integers(x):
    return np.rint(4 * x).astype(int) if isinstance(x, np.ndarray) else round(4 * x)


def emptied(x):
    return x[(slice(0),) * x.ndim].copy() if isinstance(x, np.ndarray) else x


COMPOSITES = [example for example in WRITTEN if names_a_composite(example)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("example", "convert"),
    [(example, as_integers) for example in COMPOSITES]
    + [(example, emptied) for example in COMPOSITES if not ODD_WHEN_EMPTY.search(example)],
)
def test_composite_matches_its_function_on_constants(example, convert, folder):
    """A composite replaces the call even where nothing is differentiated."""
    module, args = load(example, folder)
    args = tuple(convert(x) if is_float(x) else x for x in args)
    try:
        plain = module.f(*args)
    except Exception as error:
        with pytest.raises(type(error)):
            compiled_value(module.f, args)
        return
    for got, expected in zip(leaves(compiled_value(module.f, args)), leaves(plain), strict=True):
        assert_alike(got, expected)
        np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("example", NARROWING)
def test_narrowing_cast(example, folder):
    module, args = load(example, folder)
    check_first_order(module.f, args, tolerance=1e-2, step=0.5)

"""With no signature, each parameter is a number or an array of any rank."""

import inspect
import itertools
import math
from types import ModuleType

import numpy as np
import pytest
from comparing import assert_agrees

import adcompiler as ad
from adcompiler import aot
from adcompiler.api.operators import FIRST, make_request
from adcompiler_rules.kinds import Elementwise
from adcompiler_rules.registry import registered

SHAPES = [(), (3,), (1,), (3, 3), (3, 1), (2, 3, 3)]
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def formula(x, y):
    return np.sin(x) * y + x**2 / (1.0 + np.exp(-y))


@program
def kinks(x, y):
    return np.sum(
        np.maximum(x, y) + np.where(x > 1.0, x * y, 0.0) + abs(x - y) + np.clip(y, 0.7, 1.2)
    )


@program
def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@program
def relax(k, u, steps):
    for _ in range(steps):
        curvature = u[2:] - 2.0 * u[1:-1] + u[:-2]
        u[1:-1] += k * curvature
    return np.sum(u * u)


@program
def logistic(w, x):
    z = x @ w
    return np.sum(np.logaddexp(0.0, z) - 0.5 * z)


@program
def products(a, b):
    return np.sum(np.tanh(a.T @ b)) + np.sum(np.outer(a, b))


@program
def reductions(x):
    spread = np.std(x * np.arange(1, 4)) + np.linalg.norm(x) + np.prod(x)
    return np.mean(x) * np.max(x) - np.min(x) + spread + np.cumsum(x)[-1] / np.size(x)


@program
def along_axes(x):
    shifted = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.sum(np.sum(shifted, axis=-1) ** 2) + np.sum(np.mean(x, axis=0) ** 3)


@program
def elements(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i] ** 2 * x[0]
    return total


@program
def rows(x, y):
    total = 0
    for row in x:
        if np.sum(row) > 1.0:
            total += np.sin(row) * y
    return np.sum(total)


@program
def recurrence(x, k):
    out = np.zeros_like(x)
    out[0] = x[0]
    for i in range(1, x.shape[0]):
        out[i] = out[i - 1] * k + x[i]
        out[0] += out[i] * out[0]
        out[i] *= out[0]
    return out


@program
def two_names(x, y):
    z = x * 2.0
    old = z
    z += y
    z *= z
    return np.sum(old * z)


@program
def updates_its_argument(x, y):
    x *= y
    x += 1.0
    return np.sum(x * x)


@program
def lagging(x, steps):
    current = previous = x * 1.0
    for _ in range(steps):
        product = current * previous
        previous = current
        current += np.sin(product)
    return np.sum(current * previous)


@program
def starts_as_a_vector(x, steps):
    h = np.zeros(3)
    for _ in range(steps):
        h = np.tanh(h + x)
    return h


@program
def allocates(x):
    out = np.ones(x.shape)
    out[..., 0] = 2.0 * x[..., -1]
    copied = np.array(x)
    copied[:1] *= out[:1]
    return np.sum(out * copied) + np.sum(np.diff(x) ** 2) + np.sum(x[x > 1.0])


@program
def assembles(x):
    return np.array([x[0] * x[-1], np.sin(x[0])]), x[:, None].reshape(-1)


@program
def rearranges(x):
    out = np.concatenate([np.roll(x, 1), x * x])
    out[np.array([0, 0])] = x[-1] ** 3
    return np.stack([out, np.sin(out)])


@program
def reads_at(x, index):
    return np.sum(x[index] * x[index - 1])


def compiled(function):
    subject = aot.Subject(function.__name__, function, make_request(FIRST, None, False, False))
    output = aot.compile_module([subject], "tests")
    assert output.needs == {}
    module = ModuleType("compiled")
    exec(output.source, vars(module))
    return module


def calls(function):
    """Every combination of shapes with which the plain function runs."""
    rng = np.random.default_rng(1)
    others = {"steps": [0, 3], "index": [0, np.array([0, 0, 2])]}
    choices = [
        others.get(name) or [rng.uniform(0.5, 1.5, shape) if shape else 0.8 for shape in SHAPES]
        for name in inspect.signature(function).parameters
    ]
    for args in itertools.product(*choices):
        try:
            function(*(x.copy() if np.ndim(x) else x for x in args))
        except (TypeError, ValueError, IndexError, AttributeError):
            continue
        yield args


@pytest.mark.parametrize("is_thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_every_rank_agrees_with_the_operators(function, is_thorough):
    module, examples = compiled(function), list(calls(function))
    assert len(examples) >= 3
    for args in examples if is_thorough else (examples[0], examples[-2]):
        assert_agrees(module, function, args)


def test_what_must_be_a_number_is_found():
    def damped(x, rate, n, flag):
        while x > 1.0:
            x /= 2.0
        return math.exp(-rate * x) * np.sum(np.ones(n)) * (x if flag else max(x, rate))

    module = compiled(damped)
    for flag in True, False:
        assert_agrees(module, damped, (5.0, 0.3, 4, flag))
    for wrong in (np.ones(2), 0.3, 4, True), (5.0, 0.3, 4.5, True):
        with pytest.raises(TypeError, match="must be"):
            module.damped_grad(*wrong)


def test_a_use_can_settle_a_rank():
    def weighted(x, grid):
        height, width = grid.shape
        return math.log(x[0]) * np.trace(grid) / (height * width)

    assert_agrees(compiled(weighted), weighted, (np.array([2.0, 3.0]), np.eye(2, 3)))


def test_gradients_have_the_class_and_dtype_of_their_arguments():
    module = compiled(kinks)
    assert type(module.kinks_grad(0.5, 2)) is float
    assert module.kinks_grad(np.ones(2, np.float32), np.arange(2)).dtype == np.float32
    assert module.kinks_vjp(0.5, 2)[1](1.0)[1] is None
    for wrong in (1, 2.0), (np.arange(2), 2.0), ([1.0], 2.0), (1j, 2.0):
        with pytest.raises(TypeError):
            module.kinks_grad(*wrong)


def test_the_tangent_of_a_number_is_a_number():
    assert isinstance(compiled(elements).elements_jvp((np.ones(2),), (np.ones(2),))[1], float)


def test_a_derivative_inside_the_function():
    def inner(x, w):
        return np.sum(np.sin(x * w)) + np.sum(np.tanh(w @ x))

    def outer(x, w):
        return np.sum(ad.grad(inner)(x, w) ** 2)

    module = compiled(outer)
    for w in np.array([0.2, 0.4]), np.array([[0.2, 0.4], [0.1, -0.3], [0.5, 0.6]]):
        assert_agrees(module, outer, (np.array([0.3, 0.7]), w))


def test_a_second_derivative_of_a_formula():
    def slope(x, y):
        return ad.grad(formula)(x, y)

    assert_agrees(compiled(slope), slope, (0.3, 0.7))


def test_a_ufunc_has_a_source():
    exec(ad.grad(np.sin).source(), namespace := {})
    assert namespace["sin_grad"](0.0) == 1.0


def test_a_gradient_needs_a_scalar_value():
    with pytest.raises(TypeError, match="real scalar"):
        compiled(formula).formula_grad(np.ones(2), 1.0)


def test_a_written_array_is_never_converted():
    with pytest.raises(TypeError, match="float64"):
        compiled(relax).relax_grad(0.1, np.ones(4, np.float32), 2)


def swaps(x):
    x[0], x[1] = x[1], x[0]
    return np.sum(x * x[0])


def keeps_an_element(x):
    first = x[0]
    x[0] = 0.0
    return np.sum(first * x)


@pytest.mark.parametrize(
    "function",
    [
        swaps,
        keeps_an_element,
        lambda x: np.sum(x) * x.ndim,
        lambda x: np.linalg.det(x),
        lambda x: x * 2.0 if isinstance(x, float) else x,
        lambda params: params["w"] * 2.0,
        lambda box: box.width * 2.0,
    ],
)
def test_a_meaning_that_depends_on_the_rank_asks_for_a_signature(function):
    with pytest.raises(ad.CompileError, match=r"(?s)test_any_rank\.py:\d+.*--signature"):
        ad.source(function)


@pytest.mark.slow
def test_every_elementwise_function_of_numpy_agrees():
    ufuncs = [
        function
        for function, rule in registered().items()
        if isinstance(rule, Elementwise)
        and getattr(np, getattr(function, "__name__", ""), 0) is function
        and isinstance(function, np.ufunc)
        and "d" * function.nin + "->d" in function.types
    ]
    assert len(ufuncs) > 40
    for ufunc in ufuncs:
        function = (lambda f: lambda x, y: f(x, y) if f.nin == 2 else f(x * y))(ufunc)
        namespace = {}
        exec(ad.source(function), namespace)
        for args in (0.3, 0.6), (np.full((2, 1), 0.3), np.array([0.6, 0.7])):
            with np.errstate(invalid="ignore"):
                value, pullback = ad.vjp(function, *args)
                found = namespace["lambda__vjp"](*args)[1](value)
            for one, other in zip(found, pullback(value), strict=True):
                np.testing.assert_allclose(one, other, err_msg=ufunc.__name__)

"""What users do with CuPy arrays: ways to write a function, rules, markers, tools and mistakes."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
from moving import assert_same, is_device, to_device
from scipy import special

import adcompiler as ad
from adcompiler.specialize.core.resolution import DECLINED

X = np.array([0.3, -1.2, 0.8, 0.5])
TABLE = np.array([1.0, 2.0, 3.0, 4.0])


def dynamic(f):
    """The same function, behind a generator that has no typed form."""

    def once(*args):
        while True:
            yield f(*args)

    def wrapper(*args):
        return next(once(*args))

    return wrapper


def model(xp, sp, x):
    padded = xp.zeros(len(x) + 1)
    padded[1:] = xp.tanh(x) * xp.arange(len(x))
    return xp.sum(sp.erf(padded) ** 2) + xp.linalg.norm(xp.fft.rfft(x)) + padded.max()


def written_for(library):
    import cupy
    import cupyx.scipy.special

    return {
        "numpy": lambda x: model(np, special, x),
        "cupy": lambda x: model(cupy, cupyx.scipy.special, x),
        "get_array_module": lambda x: model(
            cupy.get_array_module(x), cupyx.scipy.get_array_module(x).special, x
        ),
        "__array_namespace__": lambda x: model(x.__array_namespace__(), special, x),
    }[library]


LIBRARIES = ["numpy", "cupy", "get_array_module", "__array_namespace__"]


@pytest.fixture(params=["typed", "dynamic"])
def route(request, monkeypatch):
    """Gives ``value_and_grad``, which on the dynamic route runs one operation at a time."""
    if request.param == "typed":
        return ad.value_and_grad
    from adcompiler.dynamic.jit import regions

    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
    return lambda *args, **options: ad.value_and_grad(*args, **options).call_dynamically


@pytest.mark.parametrize("library", LIBRARIES)
def test_ways_to_name_the_library(cp, route, library):
    value, gradient = route(written_for(library))(cp.asarray(X))
    assert is_device(value)
    assert_same((value, gradient), ad.value_and_grad(written_for("numpy"))(X))


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_way_is_typed_and_transfers_nothing(cp, recording, library):
    derivative, x = ad.grad(written_for(library)), cp.asarray(X)
    assert derivative.explain(x).dynamic == []
    with recording() as events:
        derivative(x)
    assert events.waits == events.uploads == 0


def test_generic_code_stays_on_the_host_with_numpy_arrays(cp, route):
    def f(x):
        scale = 2.0 if isinstance(x, cp.ndarray) else 1.0
        return scale * cp.get_array_module(x).sum(x * x)

    assert type(route(f)(X)[1]) is np.ndarray
    np.testing.assert_allclose(route(f)(X)[1], 2 * X)
    np.testing.assert_allclose(route(f)(cp.asarray(X))[1].get(), 4 * X)


def test_one_derivative_serves_both_places(cp):
    gradient = ad.grad(lambda rows: sum(np.sum(row * row) for row in rows))
    for _ in range(2):
        assert type(gradient([X, X])[0]) is np.ndarray
        assert is_device(gradient([cp.asarray(X), cp.asarray(X)])[0])


@dataclass
class Layer:
    weights: object
    gain: float
    name: str = "layer"


def test_gradients_have_the_structure_dtype_and_place_of_their_arguments(cp, route):
    def f(layer, offset, bias):
        return np.sum(np.sin(layer.weights * layer.gain + offset) * bias)

    def arguments():
        return Layer(X.astype(np.float32), 1.5), np.float64(0.25), np.array(2.0)

    _, (layer, offset, bias) = found = route(f, argnums=(0, 1, 2))(*to_device(arguments()))
    assert_same(found, ad.value_and_grad(f, argnums=(0, 1, 2))(*arguments()), 1e-6)
    assert (type(layer.gain), type(offset), type(bias)) == (float, np.float64, cp.ndarray)


def test_a_float_argument_with_data_on_the_device(cp, route):
    data = cp.asarray(X)
    value, slope = route(lambda s: (s * data * np.ones(4)).sum() * s)(2.0)
    assert type(slope) is float and slope == pytest.approx(4 * X.sum())


def test_a_host_constant_is_uploaded_once_however_often_it_is_read(cp, recording, route):
    def f(x):
        for _ in range(5):
            x = np.sin(x * TABLE)
        return x.sum()

    derivative, x = route(f), cp.asarray(X)
    with recording() as events:
        found = derivative(x)
    assert (events.uploads, events.waits) == (1, 0)
    assert_same(found, ad.value_and_grad(f)(X))


def test_a_host_table_is_read_at_indices_on_the_device(cp, route):
    def f(x):
        return np.sum(TABLE[np.argsort(x)] * x)

    assert_same(route(f)(cp.asarray(X)), ad.value_and_grad(f)(X))


def test_a_host_constant_that_changes_during_the_call(cp):
    def f(x, table):
        total = np.sum(x * table)
        table[0] += 1.0
        return total * np.sum(x * table)

    table = TABLE.copy()
    assert_same(ad.value_and_grad(f)(cp.asarray(X), table), ad.value_and_grad(f)(X, TABLE.copy()))
    assert table[0] == 2.0


def test_views_made_by_strides_keep_their_derivative(cp, route):
    def f(x):
        windows = np.lib.stride_tricks.sliding_window_view(x * x, 2)
        return np.sum(windows[::-1] * windows) + np.sum(np.broadcast_to(x, (3, 4)) ** 3)

    assert_same(route(f)(cp.asarray(X)), ad.value_and_grad(f)(X))


def test_nested_derivatives(cp, route):
    def f(x):
        return np.sum(ad.grad(dynamic(lambda y: np.sum(np.sin(y) * y[0]) ** 2))(x) ** 2)

    assert_same(route(f)(cp.asarray(X)), ad.value_and_grad(f)(X))


# Rules and markers


@pytest.mark.parametrize("kind", ["vjp", "jvp"])
def test_a_rule_for_a_kernel_of_the_users(cp, route, kind):
    kernel = cp.ElementwiseKernel("float64 x", "float64 y", "y = x * x * x;", "cube")

    def cube(x, scale):
        return scale * kernel(x).sum()

    with pytest.raises(ad.CompileError, match="vjp_rule"):
        route(cube)(cp.asarray(X), 2.0)
    if kind == "vjp":
        ad.vjp_rule(cube)(lambda x, s: (cube(x, s), lambda d: (3 * d * s * x * x, d * cube(x, 1))))
    else:
        ad.jvp_rule(cube)(
            lambda x, s: (cube(x, s), lambda dx, ds: (3 * s * x * x * dx + ds * x**3).sum())
        )

    def f(x, s):
        return np.sin(cube(2 * x, s)) * x[0]

    def plain(x, s):
        return np.sin(s * np.sum((2 * x) ** 3)) * x[0]

    for _ in range(2):  # The second call knows the type of the result.
        assert_same(route(f, (0, 1))(cp.asarray(X), 0.1), ad.value_and_grad(plain, (0, 1))(X, 0.1))
        tangents = (TABLE, 0.5)
        found = ad.jvp(f, (cp.asarray(X), 0.1), to_device(tangents))
        assert_same(found, ad.jvp(plain, (X, 0.1), tangents))


@ad.non_differentiable
def spread(x):
    return x.max() - x.min(), x * 2


def squares(x):
    return np.sum(x * x) * x


def marked(x):
    width, doubled = spread(x)
    with ad.ignore():
        mean, shifted = x.mean(), x + 1
    kept = ad.stop_gradient({"x": x, "first": x[0]})
    forward = ad.forward_mode(squares)(x)
    return np.sum(x * (doubled + shifted + kept["x"] + forward)) * width * mean * kept["first"]


def test_markers(cp, route):
    for _ in range(2):
        assert_same(route(marked)(cp.asarray(X)), ad.value_and_grad(marked)(X))


def test_a_write_behind_stop_gradient_is_not_lost(cp):
    def f(x):
        y = x * 2
        ad.stop_gradient(y)[0] = 1.0
        return y.sum()

    with pytest.raises((ValueError, ad.CompileError)):
        ad.value_and_grad(f).call_dynamically(cp.asarray(X))


def test_a_rule_that_writes_its_argument_is_refused(cp):
    def doubled(x):
        x *= 2
        return x.sum()

    ad.vjp_rule(doubled)(lambda x: (doubled(x), lambda d: (2 * d + 0 * x,)))
    with pytest.raises(ad.CompileError, match="writes"):
        ad.grad(lambda x: doubled(x * 1.0))(cp.asarray(X))


# Tools


def test_check_grads_and_flatten(cp):
    ad.check_grads(lambda x, s: np.sin(x * s) * x[0], (cp.asarray(X), 0.5))
    vector, unflatten = ad.flatten({"x": cp.asarray(X), "gain": 2.0})
    gradient = ad.grad(lambda v: np.sum(unflatten(v)["x"]) * unflatten(v)["gain"])(vector)
    assert_same(gradient, np.array([2.0, 2.0, 2.0, 2.0, X.sum()]))


@pytest.mark.parametrize("wrap", [lambda f: f, dynamic])
def test_debug_nans_names_the_line(cp, wrap):
    def f(x):
        return np.sum(np.sqrt(x * x - x[0] * x[0] + 0.0 * x) * 2.0)

    x = cp.asarray(np.abs(X))
    with ad.debug_nans():
        assert_same(
            ad.grad(wrap(lambda x: squares(x).sum()))(x),
            ad.grad(lambda x: squares(x).sum())(np.abs(X)),
        )
        with pytest.raises(FloatingPointError, match="np.sqrt"):
            ad.grad(wrap(f))(x)
        with pytest.raises(FloatingPointError, match="np.sqrt"):
            ad.jvp(wrap(f), (x,), (x * x,))


MODEL = """
import numpy as np
from scipy import special

def loss(w, x, scale):
    z = np.tanh(x @ w) * scale
    return np.sum(np.logaddexp(0.0, z) - special.expit(z) ** 2) + np.sum(w[1:] ** 2)
"""


@pytest.mark.parametrize("signature", [[], ["--signature", "loss(f64[:], f64[:, :], float)"]])
def test_a_compiled_module(cp, tmp_path, monkeypatch, signature):
    pytest.importorskip("rich")
    from adcompiler.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "device_model.py").write_text(MODEL)
    assert main(["compile", "device_model.py", "-o", "out.py", "--target", "cupy", *signature]) == 0
    text, compiled = (tmp_path / "out.py").read_text(), {}
    assert "import adcompiler" not in text and "ReductionKernel" in text
    exec(text, compiled)
    f, args = sys.modules.pop("device_model").loss, (X, np.outer(TABLE[:3], X), 0.5)
    assert_same(compiled["loss_value_and_grad"](*to_device(args)), ad.value_and_grad(f)(*args))
    assert_same(compiled["loss_vjp"](*to_device(args))[1](2.0), ad.vjp(f, *args)[1](2.0))
    assert_same(compiled["loss_jvp"](to_device(args), to_device(args)), ad.jvp(f, args, args))
    with pytest.raises(TypeError, match="numpy"):
        compiled["loss_grad"](*args)


# Mistakes


@pytest.mark.parametrize("lacking", [special.dawsn, lambda x: special.jv(1, x)])
def test_a_function_that_cupy_lacks_is_named(cp, route, lacking):
    with pytest.raises(ad.CompileError, match=r"(?s)test_device_interface\.py:\d+.*CuPy has no"):
        route(lambda x: lacking(x).sum())(cp.asarray(X))


def test_it_is_no_error_on_a_path_not_taken_or_on_numbers(cp):
    def f(x, n):
        return special.dawsn(x).sum() if n > 2 else x.sum() * special.dawsn(0.5 * n)

    assert_same(ad.grad(f)(cp.asarray(X), 1), ad.grad(f)(X, 1))
    with pytest.raises(ad.CompileError, match="CuPy has no scipy.special.dawsn"):
        ad.grad(f)(cp.asarray(X), 3)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: lambda x, n: f(x, n) + len({n, 2})])
def test_explain_lists_each_function_that_cupy_lacks(cp, wrap):
    def f(x, n):
        y = special.dawsn(x)
        y = y * special.dawsn(0.5 * n) + special.ellipe(x)
        if n > 2:
            y = special.jv(1, y)
        return y.sum()

    reports = [
        ad.grad(wrap(f)).explain(cp.asarray(X), 1),
        ad.grad(wrap(f), target="cupy").explain(X, 1),
    ]
    for report in reports:
        assert [(x.line - f.__code__.co_firstlineno, x.reason) for x in report.refused] == [
            (1, "CuPy has no scipy.special.dawsn"),
            (4, "CuPy has no scipy.special.jv"),
        ]
    assert ad.grad(wrap(f)).explain(X, 1).refused == []


def test_a_wrong_call_keeps_its_own_error(cp, route):
    for f in lambda x: x.sum(axis=3), lambda x: np.max(x, axis=3):
        with pytest.raises(np.exceptions.AxisError):
            route(f)(cp.asarray(X))


def test_a_matrix_is_not_taken_for_an_array(cp):
    with pytest.raises(ad.CompileError, match="CuPy has no numpy.matrix"):
        ad.grad(lambda a: np.sum(np.matrix(a) * np.matrix(a)))(cp.eye(2))


def test_host_and_device_variables_cannot_mix(cp, route):
    with pytest.raises(TypeError, match="mix host and device"):
        route(lambda a, b: np.sum(a * b), (0, 1))(X, cp.asarray(X))
    with pytest.raises(TypeError, match="mix host and device"):
        route(lambda rows: np.sum(rows[0] * rows[1]))([X, cp.asarray(X)])


def test_nothing_is_copied_to_the_host_silently(cp):
    def stores(x, out):
        out[:] = x * x
        return out.sum()

    with pytest.raises(ad.CompileError, match="stored in a NumPy array"):
        ad.grad(stores)(cp.asarray(X), np.zeros(4))
    with pytest.raises(ad.CompileError, match="cannot leave the device"):
        ad.grad(lambda x: cp.asnumpy(x * x).sum())(cp.asarray(X))
    with pytest.raises(TypeError, match="writes to the NumPy array out"):
        ad.grad(stores, target="cupy")(X, np.zeros(4))


def test_the_numba_target_refuses_an_array_on_the_device(cp):
    pytest.importorskip("numba")
    with pytest.raises(TypeError, match="numba"):
        ad.grad(np.sum, target="numba")(cp.asarray(X))


def test_a_number_can_be_brought_to_the_host(cp):
    def f(x, log):
        log[0] = float(x.sum())
        return (x * x).sum().get() * log[0]

    log = np.zeros(1)
    assert_same(ad.grad(f)(cp.asarray(X), log), 2 * X * X.sum() + X @ X)
    assert log[0] == pytest.approx(X.sum())


def test_without_a_driver_the_error_says_so(cp, monkeypatch):
    def fail():
        raise cp.cuda.runtime.CUDARuntimeError(35)

    monkeypatch.setattr(cp.cuda.runtime, "getDeviceCount", fail)
    for f in lambda x: np.cos(x), dynamic(np.cos):
        with pytest.raises(RuntimeError, match="driver"):
            ad.grad(f, target="cupy")(1.0)


def test_without_cupy_source_is_printed_and_a_call_says_what_to_install(tmp_path):
    program = MODEL + textwrap.dedent("""
        import sys
        sys.modules["cupy"] = None
        import adcompiler as ad
        derivative, args = ad.grad(loss, target="cupy"), (np.ones(2), np.ones((3, 2)), 0.5)
        print(derivative.source(*args))
        derivative(*args)
    """)
    (tmp_path / "program.py").write_text(program)
    result = subprocess.run(
        [sys.executable, tmp_path / "program.py"], capture_output=True, text=True
    )
    assert "import cupy as cp" in result.stdout and "cp.ElementwiseKernel" in result.stdout
    assert "ImportError: target='cupy' needs CuPy" in result.stderr

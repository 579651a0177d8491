"""``jacobian``, ``hessian`` and ``hvp``."""

from dataclasses import dataclass

import numpy as np
import pytest
from differences import slopes
from matrix_programs import PROGRAMS, X, dynamically, scalar_loop, stencil
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import adcompiler as ad
from adcompiler.matrices import directions


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("f", PROGRAMS)
def test_against_differences(f, mode):
    jacobian = ad.jacobian(f, mode=mode)
    assert_allclose(jacobian(X), slopes(f, X), atol=1e-7)
    assert ("many directions" in jacobian.source(X)) == (mode == "forward")


@pytest.mark.slow
@pytest.mark.parametrize("f", PROGRAMS)
@pytest.mark.exhaustive
def test_on_the_ledger_and_in_native_code(f):
    assert_allclose(ad.jacobian(dynamically(f))(X), slopes(f, X), atol=1e-7)
    assert_allclose(ad.jacobian(f, target="numba")(X), slopes(f, X), atol=1e-7)


@pytest.mark.parametrize("f", PROGRAMS)
def test_hessians(f):
    def loss(x):
        return np.sum(np.abs(np.asarray(f(x)) + 3) ** 2)

    expected = slopes(ad.grad(loss), X)
    assert_allclose(ad.hessian(loss)(X), expected, atol=1e-5)
    assert "many directions" in ad.hessian(loss).source(X)


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_rosenbrock_as_scipy_has_it(target):
    v = np.cos(X)
    assert_allclose(ad.grad(optimize.rosen, target=target)(X), optimize.rosen_der(X))
    assert_allclose(ad.hessian(optimize.rosen, target=target)(X), optimize.rosen_hess(X))
    assert_allclose(ad.hvp(optimize.rosen, target=target)(X, v), optimize.rosen_hess_prod(X, v))


@pytest.mark.parametrize("route", [lambda f: f, dynamically], ids=["typed", "dynamic"])
@pytest.mark.parametrize("options", [{"mode": "forward"}, {"mode": "reverse"}, {"sparse": True}])
def test_effects_happen_once(route, options, capsys):
    rng, twin, calls = np.random.default_rng(0), np.random.default_rng(0), np.zeros(1)

    def noisy(x):
        print("once")
        calls[0] += 1
        return np.outer(rng.random(5), x**2).ravel()

    found = ad.jacobian(route(noisy), **options)(X)
    expected = np.kron(twin.random((5, 1)), np.diag(2 * X))
    assert_allclose(found.toarray() if "sparse" in options else found, expected)
    assert (capsys.readouterr().out, calls[0], rng.random()) == ("once\n", 1, twin.random())


@dataclass
class Layer:
    weights: np.ndarray
    bias: float
    name: str = "first"


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_structures_and_per_sample_gradients(mode):
    def losses(layer, data, scales):
        return (data @ layer.weights + layer.bias) ** 2 * scales[0], len(data)

    layer, data = Layer(X[:2].astype("f"), 0.5), X.reshape(3, 2)
    jacobian = ad.jacobian(losses, argnames=("scales", "layer"), mode=mode, has_aux=True)
    (d_scales, d_layer), count = jacobian(layer, data, scales=[2.0, 7.0])
    residual = data @ layer.weights + 0.5
    assert (type(d_layer), d_layer.name, count) == (Layer, None, 3)
    assert_allclose(d_layer.weights, 4 * residual[:, None] * data, rtol=1e-6)
    assert_allclose(d_layer.bias, 4 * residual)
    assert_allclose(d_scales, [residual**2, np.zeros(3)])


def test_a_structured_value_holds_the_blocks():
    hessian = ad.hessian(lambda p: p["a"] ** 2 * np.sum(p["b"] ** 3))({"a": 2.0, "b": X})
    assert_allclose(hessian["a"]["a"], 2 * np.sum(X**3))
    assert_allclose(hessian["a"]["b"], 12 * X**2)
    assert_allclose(hessian["b"]["a"], 12 * X**2)
    assert_allclose(hessian["b"]["b"], np.diag(24 * X))
    (_, xy), (yx, _) = ad.hessian(lambda x, y: x * x * y, argnums=(0, 1))(3.0, 5.0)
    assert xy == yx == 6.0


def test_through_a_custom_rule():
    def cube(x):
        return x**3

    ad.vjp_rule(cube)(lambda x: (cube(x), lambda d: (7 * d,)))
    assert_allclose(ad.jacobian(lambda s: cube(s * X))(2.0), 7 * X)


def test_dtypes():
    assert ad.jacobian(stencil)(X.astype("f")).dtype == np.float32
    z = X[:2] + 1j * X[2:4]
    assert_allclose(ad.jacobian(lambda z: np.abs(z) ** 2)(z), np.diag(2 * z))
    with pytest.raises(TypeError, match="two Jacobians"):
        ad.jacobian(np.exp)(z)
    assert ad.jacobian(np.sin)(np.zeros(0)).shape == (0, 0)


def test_directions_in_several_batches(monkeypatch):
    monkeypatch.setattr(directions, "_ELEMENTS_IN_A_PASS", 1)
    x = np.cos(np.arange(21.0))
    assert_allclose(ad.jacobian(stencil)(x), slopes(stencil, x), atol=1e-7)
    assert_allclose(ad.jacobian(lambda x: x[:2] * x.sum())(x)[0, 1:], x[0])


@pytest.mark.parametrize("route", [lambda f: f, dynamically], ids=["typed", "dynamic"])
def test_inside_other_derivatives(route):
    def newton_step(x):
        step = np.linalg.solve(ad.jacobian(stencil)(x) + 3 * np.eye(len(x)), stencil(x))
        curvature = ad.hessian(lambda y: np.sum(np.sin(y * x[0])))(x)
        return step @ curvature @ ad.hvp(lambda y, k: k * np.sum(y**4))(x, step, x[1])

    gradient = ad.grad(route(newton_step))
    assert_allclose(gradient(X), slopes(newton_step, X), rtol=1e-6)
    assert (gradient.explain(X).dynamic == []) == (route is not dynamically)
    second = ad.jacobian(ad.jacobian(route(scalar_loop)))(X)
    assert_allclose(second, slopes(ad.jacobian(scalar_loop), X), atol=1e-7)


def test_the_forms_that_scipy_takes():
    t = np.linspace(0, 2, 9)

    def model(t, height, rate):
        return height * np.exp(-rate * t)

    def residuals(p, y):
        return model(t, *p) - y

    def cost(p, y):
        return np.sum(residuals(p, y) ** 2)

    y, start = model(t, 2.0, 0.7), [1.0, 1.0]
    columns = ad.jacobian(lambda t, p: model(t, *p), argnums=1)
    fits = [
        optimize.least_squares(residuals, start, ad.jacobian(residuals), args=(y,)).x,
        optimize.root(residuals, start, (y,), "lm", ad.jacobian(residuals)).x,
        optimize.minimize(cost, start, (y,), "trust-exact", ad.grad(cost), ad.hessian(cost)).x,
        optimize.minimize(cost, start, (y,), "trust-constr", ad.grad(cost), hessp=ad.hvp(cost)).x,
        optimize.curve_fit(model, t, y, start, jac=lambda t, *p: columns(t, np.array(p)))[0],
    ]
    assert_allclose(fits, [[2.0, 0.7]] * 5, rtol=1e-4)

    def rates(t, y):
        return [y[1], -y[0]]

    for sparse in False, True:
        jacobian = ad.jacobian(rates, argnums=1, sparse=sparse)
        solution = integrate.solve_ivp(rates, (0, 1), [0.0, 1.0], "Radau", jac=jacobian, rtol=1e-8)
        assert solution.y[0, -1] == pytest.approx(np.sin(1), rel=1e-5)


@pytest.mark.parametrize(
    "take",
    [
        ad.jacobian,
        lambda f: ad.jacobian(f, mode="reverse"),
        lambda f: ad.hessian(lambda x: f(x).sum()),
    ],
)
def test_a_matrix_that_cannot_fit_is_refused(take):
    with pytest.raises(ad.CompileError, match="sparse=True"):
        take(np.sin)(np.ones(10**6))


def test_bad_arguments():
    with pytest.raises(ValueError, match="mode"):
        ad.jacobian(np.sin, mode="sideways")
    with pytest.raises(TypeError, match="float"):
        ad.jacobian(np.sin)(np.arange(3))
    with pytest.raises(TypeError, match="real scalar"):
        ad.hessian(np.sin)(X)
    with pytest.raises(TypeError, match="returns numbers"):
        ad.jacobian(lambda x: None)(X)


def test_a_repeated_call_gives_new_memory_and_sees_what_changed():
    settings = {"gain": 2.0}

    def f(x):
        return x if settings["gain"] == 1 else settings["gain"] * x

    jacobian, x = ad.jacobian(f), np.ones((2, 2))
    for gain in 2.0, 3.0, 1.0, 1.0, 1.0:
        settings["gain"] = gain
        found = jacobian(x)
        assert_allclose(found, gain * np.eye(4).reshape(2, 2, 2, 2))
        found[...] = 7.0
    assert jacobian(np.ones(3, np.float32)).dtype == np.float32
    assert_allclose(ad.grad(lambda y: np.sum(jacobian(y) * y))(x), np.ones((2, 2)))


def steep(x):
    return np.sum(np.where(x > 0, np.sqrt(x) ** 3, x**2))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_in_a_product_too_zero_wins_over_a_slope_that_is_not_finite():
    x, v = np.array([4.0, -1.0]), np.array([1.0, 3.0])
    assert "times(" not in ad.hvp(steep).source(x, v)
    assert_allclose(ad.hvp(steep)(x, v), [0.375, 6.0])
    assert_allclose(v, [1.0, 3.0])


def test_a_product_that_has_effects_runs_once():
    def f(x, calls):
        calls[0] += 1
        return steep(x)

    calls, v = np.zeros(1), np.array([1.0, 3.0])
    with np.errstate(invalid="ignore"):
        assert_allclose(ad.hvp(f)(np.array([4.0, -1.0]), v, calls), [0.375, 6.0])
    assert calls[0] == 1


def test_a_tangent_is_not_handed_back():
    v = np.ones(2)
    assert not np.shares_memory(ad.jvp(lambda x: x, (X[:2],), (v,))[1], v)
    assert not np.shares_memory(ad.hvp(lambda x: 0.5 * x @ x)(X[:2], v), v)


def test_a_matrix_inside_a_derivative_is_not_taken_in_a_million_directions():
    x = np.ones(10**6)
    assert_allclose(ad.grad(lambda x: ad.jacobian(lambda y: y @ y)(x)[0])(x)[:2], [2.0, 0.0])
    with pytest.raises(ad.CompileError, match="sparse=True"):
        ad.grad(lambda x: np.trace(ad.jacobian(np.sin)(x)))(x)


def test_a_second_derivative_says_that_a_solver_failed():
    def f(a):
        return optimize.fsolve(lambda x: x * x + a, 1.0, full_output=True)[0] ** 2

    with pytest.raises(ad.CompileError, match="did not converge"):
        ad.hvp(lambda a: f(a)[0])(np.ones(1), np.ones(1))
    with pytest.raises(ad.CompileError, match="did not converge"):
        ad.jacobian(f, sparse=True)(np.ones(1))


def test_the_hessian_of_a_bound_method_in_its_receiver():
    @dataclass
    class Spring:
        k: float

        def energy(self, x):
            return self.k**3 * x

    assert ad.hessian(Spring(2.0).energy, argnames="self")(1.0).k.k == pytest.approx(12.0)


def test_the_source_of_a_dynamic_hessian_is_that_of_the_function():
    def cubes(x):
        try:
            return np.sum(x**3)
        finally:
            id(None)  # This has no typed form.

    assert "def cubes_dynamic(x):" in ad.hessian(cubes).source(X)

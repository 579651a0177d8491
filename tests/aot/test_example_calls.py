"""Types from an example call, the choice of exports, and suggested signatures."""

import re
import shlex

import numpy as np
import pytest
from comparing import assert_agrees, assert_same

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8])

MODEL = """
    import dataclasses

    @dataclasses.dataclass
    class Net:
        layers: tuple
        act: object = np.tanh

        def loss(self, x, axis=0, *, mode="sum"):
            for w, b in self.layers:
                x = self.act(w @ x + b)
            return np.sum(x**2, axis=axis) if mode == "sum" else np.max(x)

    def make(count=2):
        print("making")
        return Net(tuple((np.eye(3) + k, 0.1 * k) for k in range(count)))

    def guarded(x, table):
        try:
            return np.sum(x**3) * table["gain"] / table["count"]
        except ZeroDivisionError:
            return 0.0

    def fills(x, out):
        out[:] = x * x
        x[0] = 5.0
        return np.sum(out * x)

    def residuals(x, t, *, gain=2.0):
        return gain * np.exp(x[0] * t) + x[1] * x[2] * t

    def energy(x, k=2.0):
        return np.sum(np.sin(k * x) * x[0])

    def dynamic(x, k=2.0):
        try:
            return energy(x, k)
        finally:
            id(None)  # This has no typed form.
"""


def test_an_example_types_what_no_signature_can(project):
    options = "--function", "Net.loss", "--example", "make().loss(np.ones(3))"
    compiled, model = project.compile(MODEL, *options)
    assert "adcompiler" not in project.result.err and "making" not in project.result.out
    net = model.make()
    assert_same(compiled.Net_loss_grad(net, X), ad.grad(model.Net.loss)(net, X))
    assert_same(compiled.Net_loss_vjp(net, X)[1](1.0)[1], ad.grad(net.loss)(X))
    unlike = [
        lambda: compiled.Net_loss_grad(model.make(3), X),
        lambda: compiled.Net_loss_grad(model.Net(net.layers, np.sin), X),
        lambda: compiled.Net_loss_grad(net, X, -1),
        lambda: compiled.Net_loss_grad(net, X, mode="max"),
        lambda: compiled.Net_loss_grad(net, np.eye(3)),
        lambda: compiled.Net_loss_grad(None, X),
    ]
    for call in unlike:
        with pytest.raises(TypeError, match="compile again"):
            call()


def test_code_for_the_usual_path_raises_on_another(project):
    example = "guarded(np.ones(2), dict(gain=2.0, count=%d))"
    compiled, model = project.compile(MODEL, "--function", "guarded", "--example", example % 4)
    assert "go as the example does" in project.result.err and "imports" not in project.result.err
    assert_agrees(compiled, model.guarded, (X, {"gain": 3.0, "count": 2}))
    with pytest.raises(ArithmeticError), np.errstate(all="raise"):
        compiled.guarded_grad(X, {"gain": 3.0, "count": 0})


def test_an_example_that_writes_its_arguments(project):
    options = "--function", "fills", "--example", "fills(np.ones(3), np.empty(3))"
    compiled, model = project.compile(MODEL, *options)
    assert_agrees(compiled, model.fills, (X, np.zeros(3)))
    with pytest.raises(TypeError, match="contiguous"):
        compiled.fills_grad(X.copy(), np.zeros(6)[::2])
    assert project.run("compile", "model.py", "-o", "out.py", "--check", *options).status == 0


@pytest.mark.parametrize(
    "example, message",
    [
        ("energy(np.ones(0))", r"raised IndexError at .*model.py:\d+"),
        ("energy(missing)", "raised NameError"),
        ("energy(make(None))", r"raised TypeError at .*model.py:\d+"),
        ("energy(np.ones(2), 1, 2)", "raised TypeError"),
        ("fills(np.ones(2), np.ones(2))", "calls another function"),
        ("energy(np.ones(2)) + 1", "write a call"),
        ("energy(", "write a call"),
    ],
)
def test_a_bad_example_leaves_the_output_as_it_was(project, example, message):
    project.write(MODEL)
    before = project.write("", "out.py").read_bytes()
    commands = (
        ["compile", "model.py", "-o", "out.py", "--function", "energy"],
        ["show", "model.py:energy"],
        ["explain", "model.py:energy"],
    )
    for command in commands:
        result = project.run(*command, "--example", example)
        assert result.status == 2 and re.search(message, result.err) and not result.out
        assert result.err.count("error:") == 1
    assert (project.folder / "out.py").read_bytes() == before


@pytest.mark.parametrize(
    "name, options",
    [
        ("energy", []),
        ("energy", ["--signature", "energy(f64[:])"]),
        ("energy", ["--example", "energy(np.ones(2))"]),
        ("dynamic", []),
    ],
)
def test_second_derivatives(project, name, options):
    emit = "--emit", "hvp,grad,hessian", "--function", name
    compiled, model = project.compile(MODEL, *emit, *options)
    assert ("adcompiler" in project.result.err) == (name == "dynamic")
    assert compiled.__all__ == [f"{name}_grad", f"{name}_hessian", f"{name}_hvp"]
    grad, hessian, hvp = (getattr(compiled, x) for x in compiled.__all__)
    expected = ad.hessian(model.energy)(X, 3.0)
    assert_same((hessian(X, 3.0), hvp(X, X, 3.0)), (expected, expected @ X))
    assert_same(grad(X), ad.grad(model.energy)(X))


@pytest.mark.parametrize(
    "options", [[], ["--signature", "residuals(f64[:], f64[:])", "--argnums", "0,1"]]
)
def test_a_jacobian(project, options):
    compiled, model = project.compile(
        MODEL, "--emit", "jacobian", "--function", "residuals", *options
    )
    expected = ad.jacobian(model.residuals, (0, 1) if options else 0)(X, X[:2], gain=3.0)
    assert_same(compiled.residuals_jacobian(X, X[:2], gain=3.0), expected)


@pytest.mark.parametrize(
    "emit, message", [("grad,hesian", "'hesian' is not one of"), ("hessian", "real scalar")]
)
def test_an_export_that_there_is_not(project, emit, message):
    project.write(MODEL)
    options = "--function", "residuals", "--signature", "residuals(f64[:], f64[:])"
    result = project.run("compile", "model.py", "-o", "out.py", "--emit", emit, *options)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    "name, expected",
    [
        ("solved", "solved(f64[:, :], f64[:], int)"),
        ("Spring.energy", "Spring.energy(f64[:], Soil)"),
        ("keyed", "keyed(dict[str, f64[:]], f64[:])"),
    ],
)
def test_a_suggested_signature_works(project, name, expected):
    text = """
        import dataclasses
        @dataclasses.dataclass
        class Soil:
            k: float
        @dataclasses.dataclass
        class Spring:
            rest: float
            def energy(self, x, soil: Soil):
                return soil.k * self.rest * np.sum(x) * x.ndim
        def solved(a, b, n, kind="plain"):
            for _ in range(n):
                b = np.linalg.solve(a, b)
            return np.sum(b)
        def keyed(params, x):
            return np.sum(params["w"] * x)
    """
    project.write(text)
    error = project.run("show", f"model.py:{name}").err
    assert f"--signature {shlex.quote(expected)}" in error
    assert project.run("show", f"model.py:{name}", "--signature", expected).status == 0

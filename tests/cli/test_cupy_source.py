"""CuPy source is printed with no CuPy. Here it is read, and run with NumPy in CuPy's place."""

import ast
import sys

import numpy as np
import pytest
from comparing import assert_agrees, assert_same
from scipy import special

import adcompiler as ad

X = np.array([0.3, -1.2, 0.8, 0.5])


def stencil(x, index):
    u, total = x.copy(), 0.0
    u[1:] = u[:-1]
    for i in range(len(u)):
        first = u[0]
        u[0] = u[i] * 2.0
        total += first * u[i]
    return total + np.sum(np.array([x[0], 1.0])) - np.sum(np.tanh(x[index])) + np.max(x) * (x @ x)


@pytest.mark.parametrize("mode", ["grad", "vjp", "jvp"])
def test_the_source_avoids_what_cupy_does_otherwise(mode):
    source = ad.source(stencil, X, np.array([0, 0, 2]), mode=mode, target="cupy")
    code = ast.unparse(ast.parse(source))
    assert "import cupy as cp" in code and "np." not in code and "cupy" not in sys.modules
    assert "u[1:] = u[:-1].copy()" in code and "first = u[0].copy()" in code
    assert not any(word in code for word in ("total +=", "errstate", "subtract.at", "cp.ndarray("))


def test_the_source_computes_the_gradient(monkeypatch):
    args, namespace = (X, np.array([0, 0, 2])), {}
    source = ad.grad(stencil, target="cupy").source(*args)
    monkeypatch.setitem(sys.modules, "cupy", np)
    exec(source, namespace)
    assert_same(namespace["stencil_grad"](*args), ad.grad(stencil)(*args))


def test_a_module_with_no_signature(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", np)
    text = "def f(w, x): return np.sum(np.logaddexp(0.0, x @ w)) + np.sum(w[1:] ** 2)"
    compiled, model = project.compile(text, "--target", "cupy")
    assert "import numpy" not in (project.folder / "out.py").read_text()
    assert_agrees(compiled, model.f, (X, np.ones((2, 4))))


def test_special_functions_come_from_cupyx():
    source = ad.source(lambda x: special.erf(x), X, target="cupy")
    assert (
        "import cupyx.scipy.special" in source
        and "= cupyx.scipy.special.erf(x)" in source.replace("return", "=")
    )


@pytest.mark.parametrize("function", [lambda x: special.dawsn(x), lambda x: np.unwrap(x)])
def test_what_has_no_form_there_is_refused(function):
    with pytest.raises(ad.CompileError, match=r"test_cupy_source\.py:\d+.*CuPy"):
        ad.source(function, X, target="cupy")


def test_calling_is_an_error():
    def dynamic(x):
        try:
            return x
        finally:
            pass

    for f in np.sin, dynamic:
        for call in (
            lambda f: ad.grad(f, target="cupy")(1.0),
            lambda f: ad.vjp(f, 1.0, target="cupy"),
            lambda f: ad.jvp(f, (1.0,), (1.0,), target="cupy"),
        ):
            with pytest.raises(ad.CompileError, match="cannot be called"):
                call(f)

"""A function with no rule is refused by name, with a rule that works once it is filled in."""

import ctypes.util
import importlib.util
import io
import pickle
import re
import sys
import types

import numpy as np
import pytest
from ledger_checks import untyped
from scipy import ndimage, special

import adcompiler as ad
from adcompiler.specialize.core import overrides
from adcompiler_rules.skeleton import public_name, skeleton


@pytest.fixture
def paste(tmp_path, monkeypatch):
    """Fill in the skeleton of a refusal and import it. The rule lasts for one test."""
    monkeypatch.setattr(overrides, "_by_identity", {})

    def run(error, **cotangents):
        text = re.search(r"\n\n(import adcompiler.*return out, pullback)\n\n", str(error), re.S)[1]
        text = re.sub(r"d_(\w+) = \.\.\.", lambda m: f"d_{m[1]} = {cotangents.get(m[1])}", text)
        (tmp_path / "pasted.py").write_text(text)
        spec = importlib.util.spec_from_file_location("pasted", tmp_path / "pasted.py")
        spec.loader.exec_module(importlib.util.module_from_spec(spec))

    yield run
    overrides.revision[0] += 1


@pytest.mark.parametrize("route", [abs, untyped])
def test_the_skeleton_for_a_ufunc_works(paste, route):
    def f(x):
        return special.it2struve0(2 * route(x))

    with pytest.raises(ad.CompileError, match="scipy.special.it2struve0 has no") as caught:
        ad.grad(f)(0.4)
    paste(caught.value, x="-d_out * scipy.special.struve(0, x) / x")
    assert ad.grad(f)(0.4) == pytest.approx(-special.struve(0, 0.8) / 0.4)


def test_the_skeleton_is_for_the_library_function_that_was_called(paste, monkeypatch):
    monkeypatch.setattr(ndimage.fourier_gaussian, "__dict__", dict(vars(ndimage.fourier_gaussian)))

    def f(b):
        return ndimage.fourier_gaussian(b, 0.0) @ b

    b = np.array([1.0, 3.0, 4.0])  # A filter of no width leaves it as it is.
    with pytest.raises(
        ad.CompileError, match=r"vjp_rule\(scipy\.ndimage\.fourier_gaussian"
    ) as caught:
        ad.grad(f)(b)
    paste(caught.value, input="d_out")
    np.testing.assert_allclose(ad.grad(f)(b), 2 * b)


@pytest.mark.parametrize("name", ["libm.sinh", "alias"])
def test_the_skeleton_for_a_c_function_names_the_global_that_holds_it(paste, monkeypatch, name):
    libm, bindings = ctypes.CDLL(ctypes.util.find_library("m")), types.ModuleType("bindings")
    sinh = libm.sinh
    sinh.argtypes, sinh.restype = [ctypes.c_double], ctypes.c_double
    vars(bindings).update({"alias": sinh} if name == "alias" else {"libm": libm})
    monkeypatch.setitem(sys.modules, "bindings", bindings)

    derivative = ad.grad(lambda x: sinh(2 * x))
    cause = derivative.explain(0.4).refused[0].reason
    assert cause.startswith(f"bindings.{name} ")
    with pytest.raises(ad.CompileError, match=re.escape(cause)) as caught:
        derivative(0.4)
    paste(caught.value, arg0="d_out * (1 + out**2) ** 0.5")
    assert derivative(0.4) == pytest.approx(2 * np.cosh(0.8))


@pytest.mark.parametrize(
    ("use", "reason"),
    [(lambda x: x.byteswap(), "bits of floats"), (lambda x: np.save(io.BytesIO(), x), "to a file")],
)
def test_a_function_that_is_known_to_be_unsupported_says_why(use, reason):
    with pytest.raises(ad.CompileError, match=f"no built-in rule, since .*{reason}"):
        ad.grad(lambda x: (use(x), x[0])[1])(np.ones(2))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (np.linalg.eig, "numpy.linalg.eig"),
        (np.linalg.eig.__wrapped__, "numpy.linalg.eig"),
        (np.fmax.accumulate, "numpy.fmax.accumulate"),
        (np.ndarray.tobytes, "numpy.ndarray.tobytes"),
        (special.roots_jacobi, "scipy.special.roots_jacobi"),
        (special.struve, "scipy.special.struve"),
    ],
)
def test_public_names(function, name):
    assert ".".join(public_name(function)) == name


def test_keywords_keep_their_names():
    assert "def eigh_vjp(a, *, UPLO):" in skeleton(np.linalg.eigh, 1, ["UPLO"])


def test_no_rule_is_offered_for_a_function_that_gives_bytes():
    with pytest.raises(ad.CompileError, match="copy.deepcopy") as caught:
        ad.grad(lambda x: pickle.loads(pickle.dumps(x))[0])(np.ones(2))
    assert "vjp_rule" not in str(caught.value)


def test_a_refusal_inside_a_compiled_class_does_not_quote_pybind11():
    program = pytest.importorskip("scipy.optimize._highspy._core")._Highs()
    with pytest.raises(ad.CompileError, match="changeColCost") as caught:
        ad.grad(lambda c: program.changeColCost(0, c) and c)(1.0)
    assert "pybind11" not in caught.value.cause

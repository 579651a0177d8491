"""The generic rule test, on the device, for each example whose functions CuPy has.

Any other example must be right too, or else be refused with the name of what CuPy lacks. A sample
of them runs by default, and the rest are marked slow.
"""

import re
from pathlib import Path
from types import SimpleNamespace

import emulator
import numpy as np
import pytest
import rule_checks
from moving import ON_GPU, is_device, to_device, to_host
from rule_examples import EXAMPLES

import adcompiler as ad
from adcompiler.objects.copying import map_data
from adcompiler.targets.device.library import is_array_function, name_of
from adcompiler_rules.cupy.api import BUILT_ON_HOST
from adcompiler_rules.cupy.twins import device_path

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")


def listed(name):
    """The patterns in a file of lines ``PATTERN  # reason``."""
    lines = (Path(__file__).parent / name).read_text().splitlines()
    return re.compile("|".join(x.split("  #")[0] for x in lines if x[:1] != "#") or "(?!)")


REFUSED, EXCLUDED = listed("refused_examples.txt"), listed("excluded_examples.txt")
WAITING, UNEMULATED = listed("waiting_examples.txt"), listed("unemulated_examples.txt")


def is_in_cupy(function):
    if isinstance(function, tuple):  # A method of a ufunc.
        ufunc, method = function
        return is_in_cupy(ufunc) and (method == "outer" or ufunc in (np.add, np.multiply))
    is_method = getattr(function, "__objclass__", None) is np.ndarray
    if is_method or not callable(function) or name_of(function).startswith(BUILT_ON_HOST):
        return True
    if isinstance(function, type):
        return not function.__module__.startswith(("numpy.", "scipy", "pandas"))
    return device_path(function) is not None or not is_array_function(function)


def is_eligible(example):
    return all(map(is_in_cupy, example.functions)) and not REFUSED.search(example.text)


def is_of_arrays(example):
    """Numbers alone stay on the host."""
    return any(type(x) is np.ndarray for x in example.args)


class OnDevice:
    """adcompiler's operators, for NumPy's values. ``waits`` counts the waits of derivative code."""

    def __init__(self):
        self.waits = 0

    @staticmethod
    def down(tree):
        return map_data(
            to_host(tree), lambda x: x[()] if type(x) is np.ndarray and not x.ndim else x
        )

    def jvp(self, f, args, tangents, target):
        f = getattr(f, "compiled", f)
        return self.down(ad.jvp(f, *to_device((list(args), list(tangents))), target="cupy"))

    def vjp(self, f, *args, target):
        f = getattr(f, "compiled", f)
        value, pullback = ad.vjp(f, *to_device(args), target="cupy")

        def on_host(cotangent):
            cotangent = to_device(cotangent)
            with emulator.recording() as events:
                gradients = pullback(cotangent)
            floats = sum(isinstance(x, (float, complex, np.inexact)) for x in gradients)
            self.waits += max(events.waits - floats, 0)
            for gradient, arg in zip(gradients, args, strict=True):
                assert gradient is None or is_device(gradient) == isinstance(arg, np.ndarray)
            return self.down(gradients)

        return self.down(value), on_host


def check(example, operators, folder):
    f = rule_checks.load(example, folder).f
    if re.search(r"\beig|svd|qr|partition", example.text):
        # Signs and orders are the library's choice, so the differences are taken on the device too.
        compiled = f

        def oracle(*args):
            return operators.jvp(
                lambda s, *x: (compiled(*x), s), (1.0, *args), (1.0,) + (None,) * len(args), None
            )[0][0]

        oracle.compiled, f = compiled, oracle
    is_rough = "narrowing" in example.exceptions
    rule_checks.check_first_order(f, example.args, *((1e-2, 0.5) if is_rough else (1e-6,)))


@pytest.fixture
def operators(cp, monkeypatch):
    """Turns the generic checks to the device. The oracle stays on the host."""
    on_device = OnDevice()
    patched = SimpleNamespace(
        jvp=on_device.jvp, vjp=on_device.vjp, grad=lambda f, target: ad.grad(f)
    )
    monkeypatch.setattr(rule_checks, "ad", patched)
    alike = rule_checks.assert_alike
    # CuPy cannot tell a number from an array of rank 0.
    monkeypatch.setattr(rule_checks, "assert_alike", lambda *x: alike(*map(np.asarray, x)))
    monkeypatch.setattr(rule_checks, "viewed", lambda *_: None)  # A download is never a view.
    return on_device


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("device_examples")


ALL = [x for x in EXAMPLES if is_of_arrays(x) and not EXCLUDED.search(x.text)]
ALL = [x for x in ALL if ON_GPU or not UNEMULATED.search(x.text)]
ELIGIBLE = [x for x in ALL if is_eligible(x)]


def each(examples, quick_every):
    params = [
        pytest.param(x, marks=[pytest.mark.slow] * (k % quick_every > 0), id=f"{x.file}:{x}")
        for k, x in enumerate(examples)
    ]
    return pytest.mark.parametrize("example", params)


@each(ELIGIBLE, quick_every=4)
def test_rule_on_the_device(example, operators, folder):
    check(example, operators, folder)
    assert operators.waits == 0 or WAITING.search(example.text)


@each([x for x in ALL if not is_eligible(x)], quick_every=60)
def test_other_rule_is_right_or_names_what_cupy_lacks(example, operators, folder):
    try:
        check(example, operators, folder)
    except ad.CompileError as refusal:
        assert re.search(r"CuPy|device", str(refusal))

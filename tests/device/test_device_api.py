"""The compiler's list of what CuPy has is true, and the manual's examples run."""

import importlib
import inspect
import os
import runpy
import subprocess
import sys
from pathlib import Path

import emulator
import numpy as np
import pytest
from moving import ON_GPU

from adcompiler_rules.cupy import api, limits, twins
from adcompiler_rules.registry import lookup

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
for_the_pinned_release = pytest.mark.skipif(ON_GPU, reason="another release may differ")
# The list holds only what 14.2 has too.
NEWER = set("agm dawsn erfi ndtri_exp owens_t tensordot voigt_profile wofz".split())


def parameters_of(function):
    """As the list writes them."""
    found, is_starred = [], False
    for x in inspect.signature(function).parameters.values():
        stars = {x.VAR_POSITIONAL: "*", x.VAR_KEYWORD: "**"}.get(x.kind, "")
        found += ["*"] * (x.kind is x.KEYWORD_ONLY and not is_starred) + [stars + x.name]
        is_starred = is_starred or x.kind >= x.VAR_POSITIONAL
    return found


@for_the_pinned_release
def test_each_listed_function_takes_the_listed_parameters(cp):
    """A later release may add some, after those that are passed by position."""

    def is_true(path, listed):
        if listed is None:
            return isinstance(twins.imported(path), cp.ufunc)
        try:
            real = parameters_of(twins.imported(path))
        except ValueError:  # It is compiled, and has no signature.
            return True
        leading = listed[: listed.index("*")] if "*" in listed else listed
        return set(listed) <= set(real) and list(leading) == real[: len(leading)]

    assert [path for path, listed in api.PARAMETERS.items() if not is_true(path, listed)] == []


@for_the_pinned_release
@pytest.mark.parametrize("module", ["cupy", "cupy.linalg", "cupy.fft", "cupyx.scipy.special"])
def test_the_list_leaves_out_nothing_that_has_a_rule(cp, module):
    host = importlib.import_module(api.host_path(module))
    own = vars(importlib.import_module(module))
    shared = [x for x in own if callable(own[x]) and getattr(host, x, own[x]) is not own[x]]
    ruled = [x for x in shared if lookup(getattr(host, x)) and not isinstance(own[x], type)]
    assert {x for x in ruled if f"{module}.{x}" not in api.PARAMETERS} <= NEWER


def test_each_limit_is_of_a_listed_function():
    assert limits.LIMITS.keys() <= api.PARAMETERS.keys()


def test_shared_names_are_numpys_own(cp):
    assert all(getattr(cp, name) is getattr(np, name) for name in api.SHARED)


@pytest.mark.skipif(ON_GPU, reason="there is a driver")
def test_the_error_without_a_driver(cp):
    program = "import adcompiler, numpy; adcompiler.grad(numpy.sin, target='cupy')(1.0)"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run(
        [sys.executable, "-c", program], env=hidden, capture_output=True, text=True
    )
    assert "RuntimeError: target='cupy' needs an NVIDIA GPU and its CUDA driver" in run.stderr


def test_the_page_of_the_manual(cp):
    assert runpy.run_path(ROOT / "tests" / "doc_pages.py")["run"](ROOT / "docs/reference/gpu.md")


@pytest.mark.slow
def test_the_example_of_a_network(cp, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["neural_network.py", "--cupy"])
    runpy.run_path(ROOT / "examples" / "neural_network.py", run_name="__main__")
    assert "On cupy" in capsys.readouterr().out


@pytest.mark.skipif(ON_GPU, reason="it is about the emulator")
def test_the_emulator_shows_what_cuda_leaves_undefined(cp):
    x, twice = cp.arange(4.0), cp.ElementwiseKernel("T a", "T b", "b = 2 * a", "twice")
    x[cp.zeros(2, int)] = cp.asarray([5.0, 6.0])
    assert float(x[0]) == 5.0
    twice(x[::2], x[1::2])
    twice(x, x)
    assert emulator.hazards == []
    twice(x[:-1], x[1:])
    x[1:] = x[:-1]
    assert len(emulator.hazards) == 2
    emulator.hazards.clear()

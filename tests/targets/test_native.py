"""Compiled kernels keep Python's and NumPy's behaviour."""

import math
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import adcompiler as ad

numba = pytest.importorskip("numba")
routines = pytest.importorskip("adcompiler.targets.native.routines")
pytestmark = pytest.mark.filterwarnings("error")


def stepping(x, scale, power, k):
    total = 0.0
    for i in range(len(x)):
        x[i] += 1.0
        total += math.log(x[i]) + x[k] / (1 / scale)
        total += 3**power % 7 * x[i]
    return total


STEPPING = ad.value_and_grad(stepping, target="numba")


@pytest.mark.parametrize(
    ("args", "kind"),
    [
        (([1.0, -3.0, 1.0], 1.0, 2, 0), ValueError),
        (([1.0, 2.0, 1.0], 0.0, 2, 0), ZeroDivisionError),
        (([1.0, 2.0, 1.0], 1.0, 2, 3), IndexError),
        (([1.0, 2.0, 1.0], 1.0, 2, -4), IndexError),
    ],
)
def test_an_error_is_that_of_the_plain_call(args, kind):
    seen = []
    for function in stepping, STEPPING:
        x = np.array(args[0])
        with pytest.raises(kind) as caught:
            function(x, *args[1:])
        line = traceback.extract_tb(caught.value.__traceback__)[-1].line
        seen.append((str(caught.value), line, x.tolist()))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(("power", "k"), [(2, -1), (39, 0), (40, 1), (100, 1)])
def test_negative_indices_and_large_integers(power, k):
    found = STEPPING(np.arange(1.0, 4.0), 2.0, power, k)
    expected = ad.value_and_grad(stepping)(np.arange(1.0, 4.0), 2.0, power, k)
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected))


def test_a_read_only_argument_cannot_be_written():
    x = np.ones(3)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        STEPPING(x, 1.0, 2, 0)


def mixing(a, b):
    return np.sum(np.tanh(a * 0.5 + b) * np.exp(-a) / 3 + np.log(a * a) * (b > 0.3))


def test_single_precision_stays_single_in_any_layout(launches):
    a = np.linspace(0.1, 2.0, 24, dtype=np.float32).reshape(4, 6)
    b = np.broadcast_to(np.linspace(0.0, 1.0, 4, dtype=np.float32), (3, 4))
    value, gradient = ad.value_and_grad(mixing, target="numba")(a.T[::-2], b)
    assert type(value) is np.float32
    expected = ad.grad(mixing)(a.T[::-2], b)
    np.testing.assert_allclose(gradient, expected, rtol=1e-5, strict=True)
    assert launches == [True]


def test_errstate_and_mismatched_shapes_raise():
    gradient = ad.grad(mixing, target="numba")
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        gradient(np.zeros(3), np.ones(3))
    with pytest.raises(ValueError, match="could not be broadcast"):
        gradient(np.ones(3), np.ones(4))


def decay(level, rate):
    total = 0.0
    while (level := level * rate) > 0.5:
        total += level * level
    return total * level


def test_a_while_loop_that_assigns_on_its_way_out(launches):
    found = ad.jvp(decay, (3.0, 0.7), (1.0, 1.0), target="numba")
    assert found == pytest.approx(ad.jvp(decay, (3.0, 0.7), (1.0, 1.0)))
    assert launches == [True]


def recurrent(w, steps):
    state = w
    for _ in range(steps):
        state = np.tanh(state @ w.T)
    return np.sum(state)


def test_memory_is_reused_safely_across_sizes_threads_and_pullbacks(launches):
    cases = [(np.cos(np.arange(n * n)).reshape(n, n), k) for n, k in [(2, 3), (20, 400), (3, 0)]]
    gradient = ad.grad(recurrent, target="numba")
    with ThreadPoolExecutor(2) as pool:
        gradients = list(pool.map(lambda args: gradient(*args), cases * 2))
    pullbacks = [ad.vjp(recurrent, *args, target="numba")[1] for args in cases * 2]
    for args, found, pullback in zip(cases * 2, gradients, pullbacks, strict=True):
        expected = ad.grad(recurrent)(*args)
        np.testing.assert_allclose(found, expected, atol=1e-9)
        np.testing.assert_allclose(pullback(1.0)[0], expected, atol=1e-9)
    assert launches == [True] * 18


def test_the_source_runs_without_the_compiler(tmp_path):
    w = np.full((2, 2), 0.4)
    source = ad.grad(recurrent, target="numba").source(w, 2)
    check = "print(recurrent_grad(np.full((2, 2), 0.4), 2)[0, 0], 'adcompiler' in sys.modules)"
    (tmp_path / "generated.py").write_text(f"{source}\nimport sys\n{check}\n")
    command, environment = [sys.executable, "generated.py"], {"NUMBA_DISABLE_JIT": "1"}
    slope, imported = subprocess.check_output(command, cwd=tmp_path, env=environment).split()
    assert float(slope) == pytest.approx(ad.grad(recurrent)(w, 2)[0, 0])
    assert imported == b"False"


@pytest.mark.parametrize(
    ("routine", "reference", "ulps"),
    [(routines.exp, np.exp, 2), (routines.log, np.log, 2), (routines.tanh, np.tanh, 4)],
)
def test_vectorised_functions_are_accurate_everywhere(routine, reference, ulps):
    rng = np.random.default_rng(0)
    edges = [0.0, 1.0, 5e-324, 2.3e-308, 709.7, 709.8, 745.1, 746.0, 1.7e308, np.inf, np.nan]
    x = np.hstack([edges, 10 ** rng.uniform(-320, 308, 10**5), rng.uniform(0, 2, 10**5)])
    x = np.hstack([x, rng.uniform(0, 750, 10**5)]) * np.array([[1.0], [-1.0]])
    found = numba.vectorize(lambda value: routine(value))
    with np.errstate(all="ignore"):
        found, expected = found(x), reference(x)
    finite = np.isfinite(expected)
    np.testing.assert_equal(found[~finite], expected[~finite])
    np.testing.assert_array_max_ulp(found[finite], expected[finite], ulps)

"""Compiled kernels keep Python's and NumPy's behaviour."""

import math
import re
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import adcompiler as ad

numba = pytest.importorskip("numba")
elementary = pytest.importorskip("adcompiler.targets.native.elementary")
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
    ("name", "ulps"),
    {"exp": 2, "log": 2, "log1p": 3, "sin": 3, "cos": 3, "expm1": 4, "tanh": 4}.items(),
)
def test_vectorised_functions_are_accurate_everywhere(name, ulps):
    check_accuracy(getattr(elementary, name), getattr(np, name), ulps)


def test_the_error_functions_are_accurate_everywhere():
    check_accuracy(elementary.erf, np.vectorize(math.erf), 4)

    def exactly_squared(x):
        """As in SciPy, the rounding of x ** 2 costs erfc digits in its tail. This has none."""
        return np.float64(np.float32(x))

    rounded = numba.njit(exactly_squared)
    erfc = numba.njit(lambda x: elementary.erfc(rounded(x)))
    check_accuracy(erfc, np.vectorize(lambda x: math.erfc(exactly_squared(x))), 8)


def check_accuracy(routine, reference, ulps):
    rng = np.random.default_rng(0)
    edges = [0.0, 1.0, 5e-324, 2.3e-308, 709.7, 709.8, 745.1, 746.0, 1.7e308, np.inf, np.nan]
    x = np.hstack([edges, 10 ** rng.uniform(-320, 308, 10**5), rng.uniform(0, 2, 10**5)])
    right_angles = np.pi / 2 * rng.integers(1, 10 ** rng.integers(1, 9, 10**4))
    x = np.hstack([x, rng.uniform(0, 750, 10**5), right_angles])
    if reference in (np.sin, np.cos):
        x = x[~(x > elementary.LARGEST_ANGLE)]
    x = x * np.array([[1.0], [-1.0]])
    found = numba.vectorize(lambda value: routine(value))
    with np.errstate(all="ignore"):
        found, expected = found(x), reference(x)
    finite = np.isfinite(expected)
    np.testing.assert_equal(found[~finite], expected[~finite])
    np.testing.assert_array_max_ulp(found[finite], expected[finite], ulps)
    np.testing.assert_equal(np.signbit(found[finite]), np.signbit(expected[finite]))


def waves(x):
    return np.sum(np.sin(x) * np.cos(2 * x) + np.exp(np.arctan(x)))


def test_an_angle_too_large_for_a_kernel_goes_to_numpy(launches):
    x = np.linspace(0.0, 9.0, 50)
    for x[7] in 1e8, -1e9, 1e300:
        found = ad.value_and_grad(waves, target="numba")(x)
        np.testing.assert_allclose(np.hstack(found), np.hstack(ad.value_and_grad(waves)(x)), 1e-12)
    assert launches == [True, False, False]


def powers(x):
    return np.stack([x**0.5, x**1.5, x**-0.5, x**-2.5, x**7.5, x**-3, x**1.25])


def test_powers_by_square_roots_keep_the_edges_of_pow(launches):
    x = np.array([0.0, -0.0, 1e-30, 0.3, 1.0, 7.0, -2.0, 1e30, np.inf, np.nan])
    with np.errstate(all="ignore"):
        found, _ = ad.jvp(powers, (x,), (np.ones(10),), target="numba")
        np.testing.assert_allclose(found, powers(x), 1e-15)
    assert launches == [True]


def chained(a, b, steps):
    total = 0.0
    for _ in range(steps):
        a = np.sin(a)
        total += np.sum((a[0] @ b[0].T) ** 2) + np.sum((a @ b.transpose(0, 2, 1)) ** 2)
    return total


@pytest.mark.slow
def test_products_of_every_size_around_a_tile(launches):
    rng, native = np.random.default_rng(0), ad.grad(chained, (0, 1), target="numba")
    sizes = [(m, n, k) for m in (2, 4, 5, 9) for n in (3, 4, 7, 12, 13, 27) for k in (2, 6, 13)]
    for m, n, k in *sizes, (70, 65, 66):
        a, b = rng.standard_normal((3, m, k)), rng.standard_normal((3, n, k))
        for found, expected in zip(native(a, b, 2), ad.grad(chained, (0, 1))(a, b, 2), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    assert launches and all(launches)


def recording(x, history):
    for i in range(len(history)):
        for _ in range(200):
            x = math.cos(x)
        history[i] = x
    return x


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="it needs native code")
def test_another_thread_runs_while_a_kernel_does(launches):
    """If the kernel held the GIL, Python could see its array only untouched or full."""

    def run(history):  # Reverse mode would also stop halfway, to enlarge its tape.
        ad.jvp(recording, (0.5, history), (1.0, None), target="numba")

    run(np.zeros(2))
    seen_half_full, attempts = False, 0
    while not seen_half_full and attempts < 200:  # A busy machine may give this thread no turn.
        attempts += 1
        history = np.zeros(5000)
        worker = threading.Thread(target=run, args=(history,))
        worker.start()
        while worker.is_alive():
            seen_half_full |= bool(history[0] != 0.0 and history[-1] == 0.0)
    assert seen_half_full and launches == [True] * (1 + attempts)


def test_a_gradient_without_a_kernel_is_that_of_the_numpy_target():
    def f(x):
        return np.sqrt(x[0] * x[1])

    on_numpy, on_numba = (ad.grad(f, target=x).source(np.ones(4)) for x in ("numpy", "numba"))
    assert on_numba == on_numpy


def memory_flags(address):
    inside = False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        first, *rest = line.split()
        if not first.endswith(":"):
            start, stop = (int(bound, 16) for bound in first.split("-"))
            inside = start <= address < stop
        elif inside and first == "VmFlags:":
            return rest
    return []


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="Linux only")
def test_a_large_result_asks_for_huge_pages(launches):
    def valley(x):
        return np.sum((x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)

    x = np.linspace(0.0, 1.0, 2**22 + 1)
    found = ad.grad(valley, target="numba")(x)
    assert launches == [True] and "hg" in memory_flags(found[2**21 :].ctypes.data)
    np.testing.assert_allclose(found, ad.grad(valley)(x), atol=1e-12)


def test_a_fault_in_building_a_kernel_costs_only_speed(monkeypatch):
    monkeypatch.setattr("adcompiler.targets.native.regions.lower", lambda *_: [][0])
    w = np.full((2, 2), 0.4)
    with pytest.warns(UserWarning, match="failed to build a kernel.*IndexError"):
        found = ad.grad(lambda w: recurrent(w, 3), target="numba")(w)
    np.testing.assert_allclose(found, ad.grad(recurrent)(w, 3))


def replaced_in_a_loop(u, k, n):
    for _ in range(n):
        u = np.sin(k * u) + u.mean()
    return np.sum(u * u)


def chosen_by_a_branch(u, k, n):
    v = u[::-1] if n > 2 else u * k
    for _ in range(n):
        k = k * v[0] + np.sin(v).sum()
    return k


def replaced_by_a_broadcast(u, k, n):
    v = np.sin(u)
    for _ in range(n):
        k = np.sin(k * v).mean()
        v = np.broadcast_to(np.cos(k * u[:1]), u.shape)
    return k


@pytest.mark.parametrize("f", [replaced_in_a_loop, chosen_by_a_branch, replaced_by_a_broadcast])
def test_a_variable_may_hold_read_only_and_new_arrays(f, launches):
    u = np.linspace(0.5, 1.0, 5)
    u.flags.writeable = False
    point, direction = (u, 0.3, 4), (u, 1.0, None)
    found = ad.jvp(f, point, direction, target="numba")
    assert found == pytest.approx(ad.jvp(f, point, direction))
    assert launches == [True]


def scaled_again(a, b):
    for _ in range(20):
        a = np.sin(a) * b
    return np.sum(a)


def test_an_oversized_kernel_for_stretched_axes_is_left_out(monkeypatch, launches):
    a, b = np.linspace(0.1, 2.0, 6).reshape(2, 3), np.full((2, 1), 0.7)
    assert "_stretching" in ad.grad(scaled_again, target="numba").source(a, b)
    monkeypatch.setattr("adcompiler.targets.native.regions.is_too_long", lambda *_: True)
    gradient = ad.grad(lambda a, b: scaled_again(a, b), target="numba")
    assert "_stretching" not in gradient.source(a, b)
    np.testing.assert_allclose(gradient(a, b), ad.grad(scaled_again)(a, b))
    assert launches == [False]


def test_unused_results_of_unlike_types_do_not_share_a_name(interpreted):
    def f(a):
        for _ in range(3):
            sign_free = np.linalg.slogdet(a)[1]
            a = a + np.linalg.eigh(a)[1] ** 2 * sign_free
        return a.sum()

    kernels = ad.grad(f, target="numba").source(np.eye(3)).partition("@native")[2]
    assert "slogdet" in kernels
    assert not re.search(r"^ +\(?(\w+, )*_(, \w+)*\)? = ", kernels, re.MULTILINE)

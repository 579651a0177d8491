"""Where CuPy behaves otherwise than NumPy, the derivative still gives NumPy's answers.

Each program runs typed, and again on the dynamic route.
"""

import math

import numpy as np
import pytest
from moving import assert_same, to_device
from scipy import linalg, special

import adcompiler as ad
from adcompiler.specialize.core.resolution import DECLINED

REPEATED = np.array([2, 0, 2, 2, 1])


def inputs():
    return np.array([0.3, -1.2, 0.8, 0.5, 1.7])


def score(a):
    return np.sum(np.sin(np.ravel(a)) * np.arange(1, a.size + 1))


def saves_an_element(x):
    a = x * x
    first = a[0]
    a[0], a[1] = a[1], a[0]
    for value in a[:2]:
        a[:2] = 3.0 * value
        first = first * value
    return first + score(a)


def aliases_a_sum(x):
    total = x.sum()
    before = total
    total += x[1]
    return total * before


def shifts_in_place(x):
    a = np.exp(x)
    a[1:] = a[:-1]
    a[1:] += a[:-1]
    a[:-1] = 2.0 * a[1:] * a[:-1]
    np.copyto(a[:-2], a[2:])
    a[REPEATED[1:3]] = a[1:3]
    return score(a)


def masks_a_ufunc(x):
    out = np.ones(5)
    np.log(x, out=out, where=x > 0)
    return score(out) + np.sum(x, where=x < 1, initial=2.0)


def uses_keywords_that_cupy_lacks(x):
    a = np.clip(x, min=0.0, max=1.0) + np.take(x, REPEATED + 4, mode="wrap")
    return score(np.sort(np.reshape(a, shape=(5, 1)), axis=0, stable=True)) + np.var(
        x, correction=1
    )


def scatters_complex_numbers(x):
    z, counts = np.zeros(3, complex), np.zeros(3, np.int8)
    np.add.at(z, REPEATED, x * (1 + 2j))
    np.add.at(counts, REPEATED, 1)
    w = np.zeros(3)
    np.subtract.at(w, REPEATED, x * x)
    np.subtract.at(w, REPEATED, REPEATED.astype(np.uint8))
    return score(np.abs(z[REPEATED]) * counts[REPEATED]) + score(w)


def takes_a_running_maximum(x):
    return score(np.maximum.accumulate(x)) + np.minimum.reduce(x)


def stores_through_repeated_indices(x):
    a = np.zeros((3, 2))
    a[REPEATED, 1] = x * x
    a[REPEATED[:2]] = x[3:]
    return score(a)


def selects_by_masks(x):
    a = x * 2.0
    a[x < 0] = x[0]
    a[x > 0.6] *= x[x > 0.6]
    return score(a) + np.sum(a[x > 0.4] ** 2)


def steers_by_device_integers(x):
    k = np.argmax(x * x)
    total = x[k] * [1.0, 2.0, 3.0, 4.0, 5.0][k]
    for j in range(k):
        total += x[j] * np.sum(x[j:k])
    return total + score(np.zeros(k) + np.outer(x, x)[k, :k])


def mixes_host_values_in(x):
    a = x + [1.0, 2.0, 3.0, 4.0, 5.0] + REPEATED
    a[:2] = np.array([x[4], 2.0])
    return score(a) + np.sum(2.0) * np.transpose(x[0]) + np.sum(np.broadcast_to(1.5, 3) * x[:3])


def multiplies_matrices_in_place(x):
    m = np.outer(x, x)
    alias = m
    m @= np.diag(x)
    return score(alias)


def writes_through_a_reshaped_scan(x):
    sums = np.cumsum(np.outer(x, x[:3]), axis=0)
    sums.reshape(-1)[4] = x[0] ** 3
    return score(sums)


def computes_in_single_precision(x):
    z = x.astype(np.complex64) * (1 + 0.5j)
    return np.sum(np.real(2.0 * z * z - z / 3) * 0.1 + x.astype(np.float32) ** 2)


def has_zero_times_infinity(x):
    a = np.array([0.0, 1.0, 1.0, 1.0, 1.0]) * x * x
    roots = np.where(a > 0, np.sqrt(a), 0.0)
    logs = np.log(np.outer(a, a)) @ np.abs(x)
    return np.sum(roots) + np.sum(np.where(np.isfinite(logs), logs, 0.0))


def branches_on_numbers(x):
    total = 0.0
    for value in x:
        total += math.sin(value) if value > 0.4 else max(value, total) * min(value, 0.1)
    return total


def calls_scipy(x):
    factor = np.tril(np.outer(x, x)) + 3.0 * np.eye(5)
    return special.logsumexp(linalg.solve_triangular(factor, special.erf(x), lower=True))


def takes_singular_determinants(x):
    rank_two = np.array([x[:3], x[2:], 2.0 * x[:3]])
    large = np.diag(np.concatenate([x, x * [1, 1, 0, 1, 1]]))
    return np.linalg.det(rank_two) + np.linalg.det(np.outer(x, x)) + np.linalg.det(large)


def multiplies_through_zeros(x):
    rows = np.array([[1, 0, 1, 0, 1], [1, 1e-200, 1e100, 0, 1], [0, 1, 1, 1, 1], [1, 1, 1, 1, 0]])
    a = rows + (x - ad.stop_gradient(x))
    return score(np.cumprod(a * 1.5, axis=1) * 1e-3) + np.sum(np.prod(a, axis=0))


PROGRAMS = [
    f
    for f in list(globals().values())
    if getattr(f, "__module__", None) == __name__ and f not in (inputs, score)
]
each_program = pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def tolerance(f):
    return 1e-5 if f is computes_in_single_precision else 1e-9


@each_program
def test_typed(cp, f):
    derivative = ad.value_and_grad(f)
    assert_same(derivative(to_device(inputs())), derivative(inputs()), tolerance(f))


@pytest.mark.slow
@pytest.mark.parametrize("f", PROGRAMS[::3], ids=lambda f: f.__name__)
def test_forward_and_second_derivatives(cp, f):
    x, v = inputs(), np.cos(inputs())
    for g in (f, ad.grad(f))[: 1 if f is takes_singular_determinants else 2]:
        expected = ad.jvp(g, (x,), (v,))
        assert_same(ad.jvp(g, to_device((x,)), to_device((v,))), expected, tolerance(f))


@pytest.mark.slow
@each_program
def test_one_operation_at_a_time(cp, monkeypatch, f):
    from adcompiler.dynamic.jit import regions

    expected = ad.value_and_grad(f)(inputs())
    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
    found = ad.value_and_grad(f).call_dynamically(to_device(inputs()))
    assert_same(found, expected, tolerance(f))


@pytest.mark.slow
@each_program
def test_the_reverse_sweep_neither_waits_nor_uploads(recording, f):
    value, pullback = ad.vjp(f, to_device(inputs()))
    with recording() as events:
        pullback(1.0)
    assert (events.waits, events.uploads) == (f is takes_singular_determinants, 0)


def test_a_branch_waits_once_as_in_the_plain_call(recording):
    x = to_device(inputs())
    with recording() as plain:
        branches_on_numbers(x)
    with recording() as derivative:
        ad.grad(branches_on_numbers)(x)
    assert 0 < derivative.waits <= plain.waits


def test_the_reverse_sweep_remembers_a_negated_test(recording):
    def f(x):
        for _ in range(3):
            if not x.sum() > 2:
                x = x * x + 1
        return x.sum()

    value, pullback = ad.vjp(f, to_device(inputs()))
    with recording() as events:
        gradient = pullback(1.0)
    assert events.waits == 0
    assert_same(gradient, ad.vjp(f, inputs())[1](1.0))


def test_a_failed_factorization_gives_nans_unless_cupy_is_told_to_raise(cp):
    import cupyx

    gradient = ad.grad(lambda m: np.sum(np.linalg.cholesky(m)))
    matrix = cp.asarray(np.array([[1.0, 2.0], [2.0, 1.0]]))
    assert gradient(matrix).shape == (2, 2)
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        gradient(matrix)


def test_a_host_index_out_of_range_raises(cp):
    with pytest.raises(IndexError):
        ad.grad(lambda x, k: x[k])(to_device(inputs()), 5)
    with pytest.raises(IndexError):
        ad.grad(lambda x: x[x[:4] > 0].sum())(to_device(inputs()))


@pytest.mark.parametrize("scan", [np.cumsum, np.cumprod])
@pytest.mark.parametrize("axis", [1, *(pytest.param(x, marks=pytest.mark.slow) for x in (0, None))])
def test_scans_take_few_launches_at_any_size(recording, scan, axis):
    def operations(size):
        x = np.random.default_rng(0).uniform(0.999, 1.001, (size, size))
        x[size // 2, size // 3] = 0.0
        (on_device,), weights = to_device((x,)), np.cos(scan(x, axis))
        value, pullback = ad.vjp(lambda x: scan(x, axis), on_device)
        cotangent = to_device(weights)
        with recording() as events:
            gradient = pullback(cotangent)
        if axis == 1:
            assert_same(gradient, ad.vjp(lambda x: scan(x, axis), x)[1](weights))
        assert events.waits == events.uploads == 0
        return events.launches

    assert operations(1024) - 12 <= operations(4) < 20  # CuPy scans a long line in more passes.


@pytest.mark.parametrize("shape", [(70001,), (3, 40000), (30001, 3), (300, 300)])
def test_long_reductions_run_in_stages(cp, shape):
    def f(b, x):
        y = np.sin(x * b)
        return np.sum(y * x) + np.max(np.cos(x) * 2) + np.sum(np.sum(x * x * b, axis=0) ** 2)

    args = np.linspace(0.5, 1.0, shape[-1]), np.random.default_rng(0).standard_normal(shape)
    assert_same(ad.value_and_grad(f)(*to_device(args)), ad.value_and_grad(f)(*args))


def test_the_maximum_of_nothing_raises(cp):
    with pytest.raises(ValueError, match="zero-size"):
        ad.grad(lambda x: np.max(np.sin(x) * 2))(cp.zeros(0))

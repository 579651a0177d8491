"""Typed code that covers only the usual run of a call, and gives the others to the ledger."""

import warnings

import numpy as np
import pytest
from typed_checks import V, X, check_typed, slope_of

import adcompiler as ad


def sum_of_arrays(x, count=4):
    total = 0
    for k in range(count):
        total += np.sin(k * x)
    return np.sum(total * total) + x[0]


def folded_sum_of_arrays(x):
    return np.sum(sum(np.sin(k * x) for k in range(len(x))) ** 2)


def none_until_the_first_step(x):
    last, step = None, 0
    while step < len(x):
        last = x if last is None else np.sin(last) + x
        step += 1
    return last @ last


def jittered(x, shift=1.0):
    matrix = np.outer(x, x) + shift * np.eye(len(x))
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        factor = np.linalg.cholesky(matrix + 3 * np.eye(len(x)))
    else:
        factor = 2 * factor
    return np.sum(factor)


class Scaled:
    def __init__(self):
        self.scale = 1.0

    def __enter__(self):
        self.scale = 2.0
        return self

    def __exit__(self, kind, *_):
        self.scale = 3.0
        return kind is IndexError


def managed(x, place=0):
    y = x[1]
    with Scaled() as state:
        y = state.scale * x[place] ** 2
    return y * state.scale


def quiet(x):
    with np.errstate(invalid="ignore"):
        logs = np.log(x)
    return np.sum(np.where(x > 0, logs, x**2))


class RangeError(ValueError):
    def __init__(self, value):
        super().__init__(f"{value:.1f} is too large")
        self.value = value


def validated(x, limit=9.0):
    for value in x:
        if value > limit:
            raise RangeError(value) from None
    return x @ x**2


def least_above(x, floor=0.0):
    best = None
    for value in x:
        if value > floor and (best is None or value < best):
            best = value
    return best * best


def test_a_branch_that_raises_need_not_be_typed():
    with pytest.raises(RangeError, match="1.1 is too large") as caught:
        ad.grad(validated)(X, 1.0)
    assert caught.value.value == 1.1


def test_a_none_that_is_used_raises_as_in_python():
    with pytest.raises(TypeError, match="NoneType"):
        ad.grad(least_above)(X, 9.0)


@pytest.mark.parametrize(
    "f",
    [
        validated,
        least_above,
        sum_of_arrays,
        folded_sum_of_arrays,
        none_until_the_first_step,
        jittered,
        managed,
        quiet,
    ],
)
def test_the_usual_run_is_typed(f):
    check_typed(f)


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("f", "usual", "unusual"), [(sum_of_arrays, 4, 0), (jittered, 1.0, -1.0), (managed, 0, 9)]
)
def test_an_unusual_run_is_right(f, usual, unusual, target):
    derivative = ad.value_and_grad(f, target=target)
    for option in usual, unusual, usual:
        slope = slope_of(lambda x, option=option: f(x, option))
        value, gradient = derivative(X, option)
        assert (value, gradient @ V) == pytest.approx((f(X, option), slope))
    slope = slope_of(lambda x: f(x, unusual))
    assert ad.jvp(f, (X, unusual), (V, None))[1] == pytest.approx(slope)
    assert ad.vjp(f, X, unusual, argnums=0)[1](1.0)[0] @ V == pytest.approx(slope)


@pytest.mark.parametrize(("f", "unusual"), [(sum_of_arrays, 0), (jittered, -1.0)])
def test_effects_before_a_surprise_happen_once(f, unusual, capsys):
    def with_effects(x, counter, rng):
        print("once")
        counter[0] += rng.random()
        return f(x, unusual)

    counter = np.zeros(1)
    ad.grad(with_effects)(X, counter, np.random.default_rng(0))
    assert capsys.readouterr().out == "once\n"
    assert counter[0] == np.random.default_rng(0).random()


def test_an_exception_that_no_handler_takes_is_the_users():
    def f(x):
        try:
            return x[len(x)]
        except KeyError:
            return 0.0

    with pytest.raises(IndexError) as caught:
        ad.grad(f)(X)
    assert caught.value.__context__ is None


def test_errstate_holds_inside_its_block_only():
    def f(x, place):
        with np.errstate(invalid="ignore"):
            y = np.nansum(np.log(x)) * x[place]
        return y

    before = np.geterr()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ad.grad(f)(X, 0)
    with pytest.raises(IndexError):
        ad.grad(f)(X, 9)
    assert np.geterr() == before
    with pytest.warns(RuntimeWarning):
        ad.grad(lambda x: f(x, 0) + np.nansum(np.sqrt(x)))(X)


def test_a_fractional_power_of_a_negative_float():
    derivative = ad.grad(lambda a: abs(a**1.5))
    assert [derivative(4.0), derivative(-4.0)] == pytest.approx([3.0, -3.0])
    assert ad.grad(lambda a: abs((a - 5) ** 1.5))(1.0) == pytest.approx(-3.0)
    with pytest.raises(ad.CompileError, match="complex"):
        ad.grad(lambda a: print() or abs((a - 5) ** 1.5))(1.0)


@pytest.mark.slow
def test_errstate_in_a_loop_beside_native_code():
    def f(x):
        total = 0.0
        for k in range(len(x)):
            with np.errstate(invalid="ignore"):
                total += np.sum(np.where(x > 0, np.log(x), x**2)) * x[k]
        return total

    assert ad.grad(f, target="numba")(X) @ V == pytest.approx(slope_of(f))


def test_a_starred_array_of_the_wrong_length_raises_as_in_a_plain_call():
    def f(x):
        return (lambda a, b: a * b)(*x[x > 0])

    derivative = ad.grad(f)
    assert derivative(np.array([2.0, -1.0, 3.0])).tolist() == [3, 0, 2]
    with pytest.raises(TypeError, match="takes 2 positional arguments but 3"):
        derivative(np.array([2.0, 1.0, 3.0]))


@pytest.mark.parametrize(("corner", "kind"), [(2.0, "f"), (-2.0, "c")])
def test_eigenvalues_keep_their_dtype_where_that_can_be_seen(corner, kind):
    def f(x):
        values = np.linalg.eigvals(np.array([[x, corner], [1.0, 0.0]]))
        return np.sum(values.real), values

    gradient, values = ad.grad(f, has_aux=True)(0.5)
    assert gradient == pytest.approx(1) and values.dtype.kind == kind

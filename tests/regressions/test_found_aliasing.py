import numpy as np
import pytest
from checking import check_function
from differences import slope_along
from routes import ROUTES, TARGETS, taking
from vocabulary import damp, score

import adcompiler as ad


def test_ravel_copies_a_strided_vector_that_reshape_would_view():
    def f(x, n):
        x[::-1].ravel()[0] = 0.5
        counts = np.arange(4.0)
        for _ in range(n):
            counts[::2].ravel()[1] += 1.0
            counts[1:].ravel()[0] += 1.0
        return score(x * counts)

    check_function(f)


def test_a_region_whose_arguments_overlap_has_shadows_that_overlap():
    def f(x):
        try:
            raise ValueError  # The rest is a region of the ledger.
        except ValueError:
            pass
        damp(x, x)
        return score(x)

    check_function(f)


def test_a_pullback_clears_the_shadow_of_a_constant_argument_that_it_wrote():
    def f(x, buffer, n):
        buffer *= np.cos(x)
        return x[1], buffer if n else x

    check_function(f, reverse="vjp")


def test_a_reverse_sweep_that_holds_one_list_under_two_names_is_differentiated():
    def f(s, n):
        items = [0.5, 0.25]
        for _ in range(n + 2):
            items = items[-2:]
            items.append(0.3)
        if len(items) > 2:
            for _ in range(n + 1):
                items.append(s * s)
        else:
            items = items[-2:]
        return s * items[-1]

    check_function(f, order=2, routes=("two regions",))


def test_a_copy_of_a_tape_shares_the_lists_in_it():
    def f(s, n):
        items = [0.5, s]
        if s > -10.0:
            for _ in range(n):
                items = items[-2:]
                items.append(s * items[0])
        return items[-1] * s

    check_function(f, order=2, routes=("two regions",))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("own", [np.asarray, np.copy])
def test_a_vector_is_stored_at_another_stride_as_numpy_stores_it(route, own):
    """Without a copy, NumPy's store may repeat an element in each of these."""

    def f(x, own):
        a, m = np.tile(x, 2) * np.arange(8), np.outer(x, x + 1)
        a[::2] = own(a[:4])
        m.reshape(-1)[5::5] = own(m[2, :-1])
        m[1] = own(m[:, 2])
        m[:, 2][...] = own(m[1])
        return score(a[4:] * a[:4]) + score(m @ x)

    x, v = np.array([0.7, -0.4, 0.3, 1.1]), np.array([0.3, 1.0, -0.5, 0.8])
    slope = slope_along(lambda x: f(x, own), x, v)
    with taking(route):
        value, gradient = ad.value_and_grad(f, target=TARGETS[route])(x, own)
        pair = ad.jvp(f, (x, own), (v, None), target=TARGETS[route])
    assert [value, gradient @ v, *pair] == pytest.approx([f(x, own), slope] * 2)


def test_a_store_between_like_strides_takes_no_copy():
    def f(m):
        m[:, 0] = m[:, -2]
        m[0, 1:] = m[1][:-1]
        return np.sum(m)

    assert "copy" not in ad.source(f, np.ones((4, 4)), mode="jvp").replace("d_m.copy()", "")

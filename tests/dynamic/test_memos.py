"""Dicts that memoize on differentiated numbers."""

import collections
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import adcompiler as ad

P = np.array([0.7, 1.3])


def model(p):
    return p[0] ** 2 * np.sin(p[1])


SLOPE = np.array([2 * P[0] * np.sin(P[1]), P[0] ** 2 * np.cos(P[1])])


def by_membership(table, key_of, p):
    key = key_of(p)
    if key not in table:
        table[key] = model(p)
    return table[key]


def by_new_keys(table, key_of, p):
    if key_of(p) not in table:
        table[key_of(p)] = model(p)
    return table[key_of(p)]


def by_get(table, key_of, p):
    key = key_of(p)
    found = table.get(key)
    if found is None:
        found = table[key] = model(p)
    return found


def by_exception(table, key_of, p):
    key = key_of(p)
    try:
        return table[key]
    except KeyError:
        table[key] = model(p)
        return table[key]


def by_recent_use(table, key_of, p):
    key = key_of(p)
    if key in table:
        table.move_to_end(key)
    else:
        table[key] = model(p)
        if len(table) > 2:
            table.popitem(last=False)
    return table[key]


@pytest.mark.parametrize("key_of", [tuple, lambda p: ("model", p.tobytes())])
@pytest.mark.parametrize("memo", [by_membership, by_new_keys, by_get, by_exception, by_recent_use])
def test_equal_points_keep_their_own_derivatives(memo, key_of):
    def f(p, q):
        values = [memo(table, key_of, x) for x in (p, P, q, p)]
        return values[0] + 10 * values[1] + 100 * values[2] + values[3]

    table = collections.OrderedDict()
    for _ in "cold", "warm":
        value, (d_p, d_q) = ad.value_and_grad(f, (0, 1))(P, P)
        assert value == pytest.approx(112 * model(P))
        assert_allclose([d_p, d_q], [2 * SLOPE, 100 * SLOPE])
        assert [*pickle.loads(pickle.dumps(table))] == [key_of(P)]


def test_a_second_derivative_through_a_warm_table():
    table = {}
    by_membership(table, tuple, P)
    assert_allclose(ad.hessian(lambda p: by_membership(table, tuple, p))(P), ad.hessian(model)(P))


def test_a_recursion_that_hits_its_own_keys_runs_once():
    def series(n, x, table, calls):
        if (n, x) not in table:
            calls.append(n)
            terms = [series(k, x, table, calls) for k in (n - 1, n - 2)] if n > 1 else [x]
            table[n, x] = sum(terms)
        return table[n, x]

    calls = []
    assert ad.grad(series, 1)(30, 0.5, {}, calls) == 1346269
    assert len(calls) == 31


def overwritten(p, q):
    table = {}
    table[p[0]] = p[1]
    table[q[0]] = q[1]
    return sum(table.values())


def fetched_by_a_constant(p, q):
    table = {}
    table[p[0]] = p[1]
    return table.get(0.7, q[1])


def fetched_by_another(p, q):
    table = {}
    by_membership(table, tuple, p)
    if tuple(q) not in table:
        table[tuple(q)] = model(q)
    return table[tuple(p)]


def counted(p, q):
    table = collections.defaultdict(int)
    for x in p[0], q[0]:
        table[x] = table[x] + 1
    return sum(x * n for x, n in table.items())


def skipped_in_a_loop(p, q):
    table = {}
    for x in p, q:
        if tuple(x) not in table:
            table[tuple(x)] = model(x)
        else:
            return table[tuple(x)]


def caught_in_a_loop(p, q):
    table = {}
    for x in p, q:
        try:
            return table[tuple(x)]
        except KeyError:
            table[tuple(x)] = model(x)


@pytest.mark.parametrize(
    "f",
    [
        overwritten,
        fetched_by_a_constant,
        fetched_by_another,
        counted,
        skipped_in_a_loop,
        caught_in_a_loop,
    ],
)
def test_any_other_meeting_of_equal_keys_is_refused(f):
    with pytest.raises(ad.CompileError, match=r"test_memos.py:\d+: .* meets an equal key"):
        ad.grad(f, (0, 1))(P, P)

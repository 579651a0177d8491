"""Generators and iterators, which read and run later than they are made."""

# ruff: noqa: B007

import collections
import collections.abc
import contextlib
import itertools
import math

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def generator_throw_and_return(x):
    def inner():
        try:
            got = yield x[0]
        except ValueError as error:
            got = yield error.args[0] * x[1]
        return got * x[2]

    def outer():
        result = yield from inner()
        yield result * result

    g = outer()
    return next(g) + g.throw(ValueError(x[3])) + g.send(x[4])


def case_generator_throw_and_return():
    return dict(f=generator_throw_and_return, args=(vector(),))


class Averager(collections.abc.Generator):
    def __init__(self, v):
        self.v = v

    def send(self, value):
        self.v = self.v * (1.5 if value is None else value)
        return self.v

    def throw(self, *error):
        raise StopIteration


def yield_from_generator_object(x):
    def outer():
        yield from Averager(x[0])

    g = outer()
    return next(g) + g.send(x[1])


def case_yield_from_generator_object():
    return dict(f=yield_from_generator_object, args=(vector(),))


def generator_closed_by_dropping(x):
    a = x.copy()

    def g():
        try:
            yield a[0]
        finally:
            a[:] = a * a

    for first in g():
        break
    return score(a) * first


def case_generator_closed_by_dropping():
    return dict(f=generator_closed_by_dropping, args=(vector(),))


def generator_resumed_after_break(x):
    it = (v * v for v in x)
    for a in it:
        if a > 1:
            break
    return a * sum(it)


def case_generator_resumed_after_break():
    return dict(f=generator_resumed_after_break, args=(vector(),))


def generator_tail_runs_or_not(x):
    log = [1.0]

    def g():
        for v in x[:3]:
            yield v
            log[0] *= v
        log[0] += x[4]

    a = sum(u * w for u, w in zip(g(), x[:3]))
    b = sum(u * w for w, u in zip(x[:3], g()))
    c, d, e = g()
    f = next(g())
    return a * b * log[0] + c * d * e + f + sum(itertools.islice(g(), 3)) * log[0]


def case_generator_tail_runs_or_not():
    return dict(f=generator_tail_runs_or_not, args=(vector(),))


def reversed_list_then_append(x):
    values = [x[0], x[1]]
    backwards = reversed(values)
    values.append(x[2])
    return sum(k * v * v for k, v in enumerate(backwards, 1))


def case_reversed_list_then_append():
    return dict(f=reversed_list_then_append, args=(vector(),))


def list_grows_while_iterated(x):
    values = [x[0], x[3]]
    for v in values:
        if v > 0.3:
            values.append(v * 0.5)
    return sum(v * v for v in values)


def case_list_grows_while_iterated():
    return dict(f=list_grows_while_iterated, args=(vector(),))


def zip_consumes_one_more(x):
    it = iter(x)
    pairs = list(zip(it, range(2)))
    return pairs[1][0] * next(it)


def case_zip_consumes_one_more():
    return dict(f=zip_consumes_one_more, args=(vector(),))


def map_over_array_written_later(x):
    a = x.copy()
    it = map(lambda v: v * v, a)
    a *= x
    e = enumerate(a)
    a[0] = x[3]
    return sum(it) + sum(k * v + v for k, v in e)


def case_map_over_array_written_later():
    return dict(f=map_over_array_written_later, args=(vector(),))


def yielded_buffer_is_reused(x):
    def states():
        a = np.ones(2)
        for v in x:
            a *= v
            yield a

    return (
        score(np.array(list(states())))
        + score(sum(states()))
        + score(np.stack([s.copy() for s in states()]))
    )


def case_yielded_buffer_is_reused():
    return dict(f=yielded_buffer_is_reused, args=(vector(),))


def chain_in_comprehension_iterable(x):
    return sum(v * v for v in [u for u in x if 0 < abs(u) < 1.5])


def case_chain_in_comprehension_iterable():
    return dict(f=chain_in_comprehension_iterable, args=(vector(),))


def update_key_changed_by_call(x):
    a, k = x.copy(), 0

    def advance():
        nonlocal k
        k += 1
        return x[3]

    with contextlib.nullcontext():
        a[k] *= advance()
    return score(a)


def case_update_key_changed_by_call():
    return dict(f=update_key_changed_by_call, args=(vector(),))


def stream():
    k = 1.0
    while True:
        k *= 1.5
        yield k


def case_constant_generator_argument():
    return dict(f=lambda x, g: next(g) * x * x + next(g) * x, args=(0.7, stream()))


def logical_values(x):
    e, z = [], x[0] * 0
    a = (e or None or z or x[1]) and (x[2] and x[3] * x[4])
    b = [
        v or 1.0
        for v in [
            u and u * u
            for u in (x[0], 0.0, x[1])
            if (u > 0 or u < -1) and 0 <= abs(u) <= max(u, 0) + 2
        ]
    ]
    c = sum(w for w in (e or [x[0] or 2.0, (z and 3.0) or x[2]]))
    return a * math.prod(b) + c + (x[0] > 0 and x[1]) * (not z and x[3])


def case_logical_values():
    return dict(f=logical_values, args=(vector(),))

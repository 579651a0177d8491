"""Exceptions, context managers and patterns, which decide the path."""

# ruff: noqa: B012

import collections
import contextlib
import math
import warnings

import numpy as np


def vector():
    return np.array([0.7, -1.3, 0.4, 1.9, -0.6])


def score(a):
    """Nonlinear, and different for every position."""
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))


def except_star(x):
    total = x[0]
    try:
        raise ExceptionGroup("both", [ValueError(x[1] * x[2]), KeyError(x[3])])
    except* ValueError as group:
        total = total * group.exceptions[0].args[0]
    except* KeyError as group:
        total = total + group.exceptions[0].args[0] ** 2
    return total


def case_except_star():
    return dict(f=except_star, args=(vector(),))


def exception_group_split(x):
    group = ExceptionGroup("both", [ValueError(x[1] * x[2]), KeyError(x[3])])
    values, rest = group.split(ValueError)
    return (
        values.exceptions[0].args[0]
        * rest.subgroup(lambda e: isinstance(e, KeyError) and e.args[0] > 0).exceptions[0].args[0]
    )


def case_exception_group_split():
    return dict(f=exception_group_split, args=(vector(),))


class Costly(Exception):
    level = 0.0

    def __init__(self):
        self.penalty = Costly.level * 2.0


def raising_a_class_runs_its_init(x):
    Costly.level = x[0]
    try:
        raise Costly
    except Costly as error:
        return error.penalty * x[1]


def case_raising_a_class_runs_its_init():
    return dict(f=raising_a_class_runs_its_init, args=(vector(),))


def finally_overrides(x):
    def f():
        total = 0.0
        for v in x:
            try:
                if v < 0:
                    continue
                total += 1.0 / float(v - x[2])
            except ZeroDivisionError:
                total *= v
            else:
                total += v
            finally:
                total = np.sin(total) + v
        try:
            return total
        finally:
            return total * total

    return f()


def case_finally_overrides():
    return dict(f=finally_overrides, args=(vector(),))


def recorded_warning(x):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        warnings.warn(f"at {x[0]}", stacklevel=1)
        y = np.sqrt(x)
    return len(seen) * y[0] + (seen[0].filename == __file__) * x[1]


def case_recorded_warning():
    return dict(f=recorded_warning, args=(vector(),))


def try_unused_shape_error(x):
    try:
        x + x[:2]
        return x[2]
    except ValueError:
        return x[1] ** 2


def case_try_unused_shape_error():
    return dict(f=try_unused_shape_error, args=(vector(),))


def retry_random(x, rng):
    noise = rng.normal()
    try:
        return math.log(x) * noise
    except ValueError:
        return x * x * noise * rng.normal()


def case_try_after_a_draw():
    return dict(f=retry_random, args=(-0.7, np.random.default_rng(1)))


class Quiet:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, tb):
        self.failed = kind is not None
        return True


def manager_swallows(x):
    y = x[0]
    with Quiet() as q:
        y = y * x[1]
        y = math.log(y)
    return y * (2 if q.failed else 3)


def case_manager_swallows():
    return dict(f=manager_swallows, args=(vector(),))


class Scale:
    def __init__(self, box, k):
        self.box, self.k = box, k

    def __enter__(self):
        self.box[0] *= self.k

    def __exit__(self, *e):
        self.box[0] += self.k


def manager_exit_on_jumps(x):
    box = [1.0]

    def f():
        for v in x:
            with Scale(box, v):
                if v < 0:
                    continue
                if v > 1:
                    break
        with Scale(box, x[0]):
            return box[0]

    return f() * box[0]


def case_manager_exit_on_jumps():
    return dict(f=manager_exit_on_jumps, args=(vector(),))


def exception_unwinds_half_done_helper(x):
    a = x.copy()

    def work(a):
        for k in range(9):
            a[k] = a[k] * a[k - 1]

    with contextlib.suppress(IndexError):
        work(a)
    return score(a)


def case_exception_unwinds_half_done_helper():
    return dict(f=exception_unwinds_half_done_helper, args=(vector(),))


def exception_from_hot_loop(x):
    total = 0.0
    try:
        for k in range(200):
            total = total * 0.99 + math.sqrt(100 - k * x[0])
    except ValueError:
        pass
    return total * k


def case_exception_from_hot_loop():
    return dict(f=exception_from_hot_loop, args=(vector(),))


def type_error_caught(x):
    total = x[0]
    for bad in (
        lambda: x[0] + "a",
        lambda: math.sin(x),
        lambda: len(x[0]),
        lambda: x[0.5],
        lambda: [1][x[0]],
        lambda: float(x),
        lambda: range(x[0]),
        lambda: x[0](),
        lambda: iter(x[0]),
        lambda: sum(x[0]),
        lambda: x + None,
        lambda: max(x[0]),
        lambda: x.nothing,
        lambda: np.sin(x, x, x),
        lambda: math.sqrt(float(x[0]) * 1j),
        lambda: x[0] @ x[1],
        lambda: x.sum(axis=3),
        lambda: np.concatenate([x[0], x[1]]),
        lambda: float(x[0]) << 1,
        lambda: hash(x),
        lambda: {x: 1},
        lambda: np.stack([x, x[1:]]),
        lambda: np.linalg.solve(x, x),
    ):
        try:
            bad()
        except (TypeError, IndexError, AttributeError, ValueError, np.linalg.LinAlgError) as e:
            total = np.sin(total) + len(type(e).__name__) * x[1]
    return total


def case_type_error_caught():
    return dict(f=type_error_caught, args=(vector(),))


def failed_match_binds_nothing(x):
    a = x[0]
    match (x[1], 2):
        case (a, 3):
            pass
    return a * a


def case_failed_match_binds_nothing():
    return dict(f=failed_match_binds_nothing, args=(vector(),))


def match_guard_failure_keeps_binding(x):
    a = x[0]
    match (x[1], 2):
        case (a, 2) if a > 0:
            pass
    return a * a


def case_match_guard_failure_keeps_binding():
    return dict(f=match_guard_failure_keeps_binding, args=(vector(),))


def match_numbers(x):
    total = 0.0
    for item in (
        x[0],
        [x[1], x[2], x[3]],
        {"k": x[4]},
        x,
        complex(x[0], x[1]),
        collections.deque(x[:2]),
    ):
        match item:
            case np.ndarray(shape=(n,)):
                total += n * item[0] ** 2
            case complex(real=a, imag=b):
                total += a * b
            case float() as v if v > 0:
                total += v * v
            case [first, *rest]:
                total *= first * rest[-1]
            case {"k": v}:
                total += v**3
    return total


def case_match_numbers():
    return dict(f=match_numbers, args=(vector(),))

"""Loops over a vector ``x`` and the rows of a matrix ``a``, which has as many."""

import math

import numpy as np
from scipy import special

import adcompiler as ad

PICKS = np.arange(200) * 7 % 5


def scalars(x, a):
    total = 0
    for i, v in enumerate(x):
        total += math.exp(-v * v) * (i + 1) / (2.0 + math.cos(a[i, 0])) - max(v, 0.1) ** 2
    return total


def neighbours(x, a):
    total = 0.0
    for i in range(1, len(x) - 1):
        total -= (x[i + 1] - 2 * x[i] + x[i - 1]) ** 2 * a[i - 1, i % 3]
    for i in range(len(x)):
        total += x[i - 1] * x[i] * x[(3 * i) % len(x)]
    for i in range(len(x) - 1, 0, -1):
        total += x[i] * a[i - 1, 1]
    for i in range(1, 3 * len(x) // 4 + 10, 1):
        total += x[i // 2] * i**2
    return total


def branches(x, a):
    total, count = 0.0, 0
    for i in range(len(x)):
        if x[i] < -1.0:
            continue
        if x[i] > 0 and a[i, 0] < 1:
            total += math.log(x[i]) * np.sum(a[i] ** 2)
            count += 1
        elif x[i] < 0:
            total += math.sqrt(-x[i]) if a[i, 1] > 0 else 0
        if x[i] > 100:
            raise ValueError(f"{x[i]} is too large")
    return total / count


def products(x, a):
    total, square = 0.0, a[:3] + 3 * np.eye(3)
    for i in range(len(x)):
        row, own = a[i], np.outer(a[i], a[i]) + np.eye(3)
        total += np.sum((row @ square) * (square @ row)) + row @ own @ a[0] + a[1] @ (own @ row)
        total += np.sum(a[:2] @ own @ square) + np.linalg.solve(square, row)[1] * x[i]
        total += np.linalg.solve(own, a[2])[0] + np.log(np.linalg.det(own))
    return total


def columns(x, a):
    total, wide = 0.0, a.T * x
    for k in range(wide.shape[1]):
        total += np.sum(x * (wide[:, k] @ wide) ** 2)
    return total


def shapes(x, a):
    total = np.zeros(2)
    for i in range(len(x)):
        both = np.concatenate([a[i], a[0]]).reshape(2, -1)
        pair = np.array([[x[i], 1.0], [a[i, 2], x[0]]])
        total = total + pair.T @ np.cumsum(both, 1).max(axis=1) + special.logsumexp(a[i])
        total = (
            total - np.linalg.norm(np.cross(a[i], a[PICKS[i]] + 1)) * np.stack([x[:2], a[i, 1:]])[1]
        )
    return total @ total


def gathers(x, a):
    total, cube = 0.0, a[:, :, None] * x[:5]
    for i in range(len(x)):
        k, two = PICKS[i], np.array([PICKS[i], 0])
        total += np.sum(cube[k, :, two] * a[:2]) + np.sum(cube[:3, i % 3, two] * a[:3, :2])
        total += a[i][k % 3] + np.sum(cube[i][:, two] * a[:3, 1:]) + np.sum(cube[i][[0, 2], 1:])
    return total


def stores(x, a):
    out, bins, rows = np.zeros(len(x)), np.zeros(5), np.zeros((3, len(x)))
    for i in range(len(x)):
        out[i] = x[i] ** 2
        if x[i] > 0:
            out[i] *= a[i, 0]
            bins[PICKS[i]] += x[i]
        bins[1:4] -= a[i] * x[i]
        rows[:, i] = np.sin(a[i])
    for i in range(len(x)):
        rows[1:, PICKS[i]] += a[i, :2] * out[i]
    return out @ x + bins @ bins + np.sum(rows.T * a)


def scratch(x, a):
    total = 0.0
    for i in range(len(x)):
        work, copy = np.ones(3), a[0].copy()
        work[PICKS[i] % 3] = x[i]
        tail = work[1:]
        for k in range(2):
            tail *= 1.0 + 0.1 * a[i, k]
            copy[k] += work[k + 1]
        total += work @ copy
    return total


def scratch_in_a_branch(x, a):
    total = 0.0
    for i in range(len(x)):
        work = a[i] * x[i]
        if x[i] > 0:
            work[0] = 2 * work[1]
            if x[i] > 1:
                work[1:] *= x[i]
        total += work @ work
    return total


def paths(x, a):
    total = 0.0
    for row in a:
        price = 1.0
        for z in row:
            price *= np.exp(x[0] * z)
        total += max(price - 1.0, 0.0)
    return total


def pairs(x, a):
    total = 0.0
    for i in range(2 * len(x)):
        for j in range(i):
            total += 1.0 / (1.0 + (x[i // 2] - x[j // 2]) ** 2)
    return total


def comprehensions(x, a):
    numbers = [math.sin(v) * x[0] for v in x]
    rows = np.array([a[i] * numbers[i] for i in range(len(numbers))])
    return np.sum(rows**2) + sum(v * v for v in numbers) + numbers[-1]


def singles(x, a):
    total, narrow = 0.0, a.astype(np.float32)
    for i in range(len(x)):
        total += float(narrow[i, 0] * float(x[i]) * i) + (x[i] > 0) + int(3 * x[i]) * x[i]
    return total


def inner_gradients(x, a):
    def step(w, row):
        state = 0.5
        for k in range(3):
            state = math.tanh(state * w[k] + row[k])
        return state if state > 0 else state * state

    return np.sum(ad.vmap(ad.grad(step), (None, 0))(x[:3], a) ** 2)


def branching_gradients(x, a):
    def hinge(w, row):
        margin = w @ row
        return math.sin(1 - margin) ** 2 + w[0] * row[1] if margin < 0.2 else 0.1 * w[1] ** 3

    return np.sum(ad.vmap(ad.grad(hinge), (None, 0))(x[:3], a) ** 2)


def windows(x, a):
    total, p, flat = 0.0, a.shape[1], a.ravel()
    for t in range(p, len(x)):
        total += (x[t] - x[t - p : t] @ a[0]) ** 2 + np.sum(a[t - 2 : t, 1:] ** 3)
    for k in range(len(x) - 1):
        total += np.mean(flat[k * p : (k + 1) * p]) ** 2
    return total


def listed_data(x, a, data=[(0.1 * k, k % 3) for k in range(50)]):  # noqa: B006, B008
    total = 0.0
    for t, k in data:
        total += math.log1p((x[k] * math.exp(-x[3] * t) - 1.0) ** 2)
    return total


def _soft(v):
    return math.tanh(v)


ad.vjp_rule(_soft)(lambda v: (_soft(v), lambda d: (d * v,)))


def library_calls(x, a):
    total, knots = 0.0, np.linspace(-4.0, 4.0, 5)
    for i in range(len(x)):
        own = np.outer(a[i], a[0]) + x[i]
        total += np.interp(x[i], knots, x[:5]) * a[i, np.argmin(a[i])] + np.trace(own @ own)
        if x[i] > 0:
            total += math.lgamma(x[i] + i) * math.erf(a[i, 1]) + _soft(x[i] * a[i, 2])
    return total


def held_constant(x, a):
    return sum(x[i] * ad.stop_gradient(x[i] * a[i, 0]) for i in range(len(x)))


INDEPENDENT = [scalars, neighbours, branches, products, columns, shapes, gathers, stores, scratch]
INDEPENDENT += [paths, pairs, comprehensions, singles, windows, listed_data, library_calls]
INDEPENDENT += [scratch_in_a_branch, held_constant, inner_gradients, branching_gradients]


def recurrence(x, a):
    total = 0.0
    for v in x:
        total += math.sin(total + v)
    return total


def reset(x, a):
    total = 0.0
    for v in x:
        total = v if v > 1 else total + v
    return total


def alternating(x, a):
    total = 0.0
    for v in x:
        total = v - total
    return total


def crossed(x, a):
    first, second = 0.0, 1.0
    for v in x:
        first, second = second + v, first + v * v
    return first


def reads_an_inner_total(x, a):
    total, other = 0.0, 0.0
    for row in a:
        for v in row:
            total += v
        other += total * x[0]
    return other


def doubles(x, a):
    total = 0.0
    for v in x:
        more = total + v
        total = 0.0 + more + total
    return total


def sweep(x, a):
    out = 1.0 * x
    for i in range(1, len(x)):
        out[i] += 0.5 * out[i - 1]
    return out @ x


def sweep_through_a_view(x, a):
    out = 1.0 * x
    later = out[1:]
    for i in range(len(x) - 1):
        later[i] = 0.5 * out[i]
    return out @ x


def last_store_wins(x, a):
    out = np.zeros(5)
    for i in range(len(x)):
        out[PICKS[i]] = x[i]
        out[PICKS[i + 1]] = a[i, 0]
    return out @ out


def keeps_the_last(x, a):
    for v in x:
        last = v * v
    return last


def stops(x, a):
    total = 0.0
    for v in x:
        if v > 1:
            break
        total += v
    return total


def draws(x, a):
    rng, total = np.random.default_rng(0), 0.0
    for v in x:
        total += v * rng.normal()
    return total


def growing_windows(x, a):
    total = 0.0
    for i in range(1, len(x)):
        total += np.mean(x[i // 2 : i]) ** 2
    return total


def filters(x, a):
    kept = [v for v in x if v > 0]
    return kept[0] * kept[-1] * len(kept)


def two_names_in_a_branch(x, a):
    total = 0.0
    for i in range(len(x)):
        work = a[i] * x[i]
        tail = work[1:]
        if x[i] > 0:
            tail[0] = 2.0
            total += work[1] * x[i]
    return total


def list_in_a_branch(x, a):
    total = 0.0
    for row in a:
        kept = []
        for v in row:
            if v > 0:
                kept.append(v * x[0])
        total += len(kept) * x[1] + sum(kept)
    return total


NOT_VECTORIZED = [recurrence, reset, alternating, crossed, reads_an_inner_total, doubles, sweep]
NOT_VECTORIZED += [sweep_through_a_view, last_store_wins, keeps_the_last, stops, draws]
NOT_VECTORIZED += [growing_windows, filters, two_names_in_a_branch, list_in_a_branch]

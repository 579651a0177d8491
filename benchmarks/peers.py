"""The same programs, rewritten the way each peer needs them: no writes, and scans for loops.

``ns`` carries the peer's array module ``xp``, its ``scan`` and a few functions that ``xp`` lacks.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np


def logistic(ns, w, x, y):
    z = x @ w
    return ns.xp.sum(ns.xp.logaddexp(ns.xp.zeros_like(z), z) - y * z) + 0.5 * (w @ w)


def rosenbrock(ns, x):
    return ns.xp.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def mlp(ns, layers, x, labels):
    for w, b in layers[:-1]:
        x = ns.xp.tanh(x @ w + b)
    w, b = layers[-1]
    logits = x @ w + b
    return ns.xp.mean(ns.logsumexp(logits, 1) - logits[ns.xp.arange(len(x)), labels])


def mixture(ns, params, x):
    xp, (alpha, mu, q, lower) = ns.xp, params
    centred = x[None, :, :] - mu[:, None, :]
    scaled = centred * xp.exp(q)[:, None, :] + centred @ xp.swapaxes(xp.tril(lower, -1), 1, 2)
    inner = (alpha + xp.sum(q, 1))[:, None] - 0.5 * xp.sum(scaled**2, 2)
    return xp.sum(ns.logsumexp(inner, 0)) - len(x) * ns.logsumexp(alpha, 0)


def gaussian_process(ns, theta, distances, y):
    xp = ns.xp
    kernel = xp.exp(theta[0] - 0.5 * distances * xp.exp(-2.0 * theta[1]))
    factor = xp.linalg.cholesky(kernel + xp.exp(theta[2]) * xp.eye(len(y)))
    return 0.5 * xp.sum(ns.solve_lower(factor, y[:, None]) ** 2) + xp.sum(xp.log(xp.diag(factor)))


def volume_render(ns, table, knots, depths, target):
    xp = ns.xp
    k = xp.searchsorted(knots, depths) - 1
    t = (depths - knots[k]) / (knots[k + 1] - knots[k])
    opacity = (1.0 - t) * table[k] + t * table[k + 1]
    weights = opacity * xp.cumprod(1.0 - opacity, 1)
    return xp.mean((xp.cumsum(weights * depths, 1) - target) ** 2)


def lstm(ns, params, sequence):
    xp, (w, b) = ns.xp, params
    n = len(b) // 4

    def step(state, item):
        (h, c), (x, following) = state, item
        gates = xp.concatenate([x, h]) @ w + b
        s = 1.0 / (1.0 + xp.exp(-gates[: 3 * n]))
        c = s[:n] * c + s[n : 2 * n] * xp.tanh(gates[3 * n :])
        h = s[2 * n :] * xp.tanh(c)
        return (h, c), xp.sum((h - following) ** 2)

    return xp.sum(ns.scan(step, (xp.zeros(n), xp.zeros(n)), (sequence[:-1], sequence[1:]))[1])


def kalman(ns, params, observations):
    xp, (a, h, q, r) = ns.xp, params

    def step(state, item):
        mean, cov = a @ state[0], a @ state[1] @ a.T + xp.diag(q)
        s = h @ cov @ h.T + xp.diag(r)
        inverse, residual = xp.linalg.inv(s), item[0] - h @ mean
        gain = cov @ h.T @ inverse
        nll = 0.5 * (residual @ inverse @ residual + xp.log(xp.linalg.det(s)))
        return (mean + gain @ residual, cov - gain @ h @ cov), nll

    return xp.sum(ns.scan(step, (xp.zeros(len(a)), xp.eye(len(a))), (observations,))[1])


def wave(ns, speed, start, steps):
    def step(state, _):
        previous, u = state
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        following = ns.pad(2.0 * u[1:-1, 1:-1] - previous[1:-1, 1:-1] + speed * laplacian)
        return (u, following), ns.xp.sum(following[1] ** 2)

    return ns.xp.sum(ns.scan(step, (start, start), (ns.xp.arange(steps),))[1])


def runge_kutta(ns, p, y, observed, dt):
    def rates(y):
        infected = p[0] * y[0] * y[2]
        return ns.xp.stack(
            [-infected, infected - p[1] * y[1], p[1] * y[1] - p[2] * y[2], p[2] * y[2]]
        )

    def step(y, item):
        k1 = rates(y)
        k2 = rates(y + 0.5 * dt * k1)
        k3 = rates(y + 0.5 * dt * k2)
        y = y + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + rates(y + dt * k3))
        return y, (y[2] - item[0]) ** 2

    return ns.xp.sum(ns.scan(step, y, (observed,))[1])


def garch(ns, p, returns):
    xp = ns.xp
    shocks = p[0] + (p[1] + p[3] * (returns < 0.0)) * returns**2
    decay = p[2]
    variance = ns.scan(lambda v, item: (item[0] + decay * v, v), xp.ones(()), (shocks,))[1]
    return 0.5 * xp.sum(xp.log(variance) + returns**2 / variance)


def gauss_seidel(ns, source, sweeps):
    xp, n = ns.xp, len(source) - 2
    zero = xp.zeros(1)

    def cell(left, item):
        value = 0.25 * (left + item[0])
        return value, value

    def row(above, item):
        old, below, f = item
        known = above + below + xp.concatenate([old[1:], zero]) + f
        new = ns.scan(cell, zero[0], (known,))[1]
        return new, new

    def sweep(u, _):
        below = xp.concatenate([u[1:], xp.zeros((1, n))])
        return ns.scan(row, xp.zeros(n), (u, below, source[1:-1, 1:-1]))[1], zero[0]

    return xp.sum(ns.scan(sweep, xp.zeros((n, n)), (xp.arange(sweeps),))[0] ** 2)


def lennard_jones(ns, x, cutoff):
    xp = ns.xp
    r2 = sum((x[:, None, k] - x[None, :, k]) ** 2 for k in range(3)) + 1e3 * xp.eye(len(x))
    inverse6 = 1.0 / (r2 * r2 * r2)
    return 2.0 * xp.sum((inverse6 * inverse6 - inverse6) * (r2 < cutoff**2))


def soft_alignment(ns, a, b):
    """By anti-diagonals, which turns the inner loop into array operations."""
    xp, n, m = ns.xp, len(a), len(b)
    i, j = np.arange(n)[None, :], np.arange(n + m - 1)[:, None] - np.arange(n)[None, :]
    costs = (a[i] - b[np.clip(j, 0, m - 1)]) ** 2 + xp.asarray(1e4 * ((j < 0) | (j >= m)))
    far = xp.ones(n + 1) * 1e4

    def diagonal(state, item):
        before, last = state
        new = item[0] - ns.logsumexp(-xp.stack([last[:-1], last[1:], before[:-1]]), 0)
        return (last, xp.concatenate([far[:1], new])), new[-1]

    return ns.scan(diagonal, (xp.concatenate([xp.zeros(1), far[1:]]), far), (costs,))[1][-1]


def tree_map(f, x):
    return type(x)(tree_map(f, item) for item in x) if isinstance(x, (list, tuple)) else f(x)


def flatten(x):
    return [leaf for item in x for leaf in flatten(item)] if isinstance(x, (list, tuple)) else [x]


def eager_scan(xp):
    def scan(step, state, items):
        outputs = []
        for item in zip(*items, strict=False):
            state, output = step(state, item)
            outputs.append(output)
        # In chunks, because autograd's stack costs the square of its number of operands.
        chunks = [xp.stack(outputs[i : i + 64]) for i in range(0, len(outputs), 64)]
        return state, xp.concatenate(chunks)

    return scan


def with_jax(program, args):
    import jax
    import jax.numpy as jnp
    import jax.scipy.linalg
    import jax.scipy.signal

    jax.config.update("jax_enable_x64", True)
    ns = SimpleNamespace(
        xp=jnp,
        scan=jax.lax.scan,
        logsumexp=jax.nn.logsumexp,
        solve_lower=lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True),
        pad=lambda u: jnp.pad(u, 1),
        convolve_same=lambda a, b: jax.scipy.signal.convolve2d(a, b, mode="same"),
        segment_sum=jax.ops.segment_sum,
    )
    static = [i for i, arg in enumerate(args) if isinstance(arg, (int, float))]
    args = [arg if i in static else tree_map(jnp.asarray, arg) for i, arg in enumerate(args)]
    compiled = jax.jit(jax.value_and_grad(lambda *a: program(ns, *a)), static_argnums=static)
    return lambda: jax.block_until_ready(compiled(*args))


def with_torch(program, args, compiled=False):
    import torch

    torch.set_default_dtype(torch.float64)
    ns = SimpleNamespace(
        xp=torch,
        scan=eager_scan(torch),
        logsumexp=torch.logsumexp,
        solve_lower=lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
        pad=lambda u: torch.nn.functional.pad(u, (1, 1, 1, 1)),
        convolve_same=lambda a, b: torch.conv2d(a[None], b.flip(0, 1)[None, None], padding="same")[
            0
        ],
        segment_sum=lambda values, places, n: torch.zeros(n).index_add(0, places, values),
    )
    args = tree_map(lambda x: torch.from_numpy(x) if isinstance(x, np.ndarray) else x, args)
    wanted = [leaf.requires_grad_() for leaf in flatten(args[0])]

    run = partial(program, ns)
    run = torch.compile(run) if compiled else run

    def call():
        value = run(*args)
        return value.detach(), torch.autograd.grad(value, wanted)

    return call


def with_autograd(program, args):
    import autograd
    import autograd.numpy as anp
    import autograd.scipy.linalg
    import autograd.scipy.signal
    import autograd.scipy.special

    ns = SimpleNamespace(
        xp=anp,
        scan=eager_scan(anp),
        logsumexp=lambda x, axis: autograd.scipy.special.logsumexp(x, axis=axis),
        solve_lower=lambda a, b: autograd.scipy.linalg.solve_triangular(a, b, lower=True),
        pad=lambda u: anp.pad(u, 1, "constant"),
        convolve_same=lambda a, b: autograd.scipy.signal.convolve(
            anp.pad(a, len(b) // 2, "constant"), b, mode="valid"
        ),
        segment_sum=lambda values, places, n: np.bincount(places, values, n),
    )
    derivative = autograd.value_and_grad(lambda *a: program(ns, *a))
    return lambda: derivative(*args)


SYSTEMS = {"autograd": with_autograd, "torch": with_torch, "jax": with_jax}
SYSTEMS["inductor"] = partial(with_torch, compiled=True)

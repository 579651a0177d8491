"""The benchmark programs, in the plain NumPy that their users would write.

Each is differentiated with respect to its first argument. ``inputs`` returns fresh arguments.
"""

import math

import numpy as np
from scipy import linalg, special

# Whole-array programs


def logistic(w, x, y):
    z = x @ w
    return np.sum(np.logaddexp(0.0, z) - y * z) + 0.5 * np.dot(w, w)


def rosenbrock(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def mlp(layers, x, labels):
    for w, b in layers[:-1]:
        x = np.tanh(x @ w + b)
    w, b = layers[-1]
    logits = x @ w + b
    return np.mean(special.logsumexp(logits, axis=1) - logits[np.arange(len(x)), labels])


def mixture(params, x):
    alpha, mu, q, lower = params
    centred = x[None, :, :] - mu[:, None, :]
    scaled = centred * np.exp(q)[:, None, :] + centred @ np.tril(lower, -1).transpose(0, 2, 1)
    inner = (alpha + q.sum(axis=1))[:, None] - 0.5 * np.sum(scaled**2, axis=2)
    return np.sum(special.logsumexp(inner, axis=0)) - len(x) * special.logsumexp(alpha)


def gaussian_process(theta, distances, y):
    kernel = np.exp(theta[0] - 0.5 * distances * np.exp(-2.0 * theta[1]))
    factor = np.linalg.cholesky(kernel + np.exp(theta[2]) * np.eye(len(y)))
    z = linalg.solve_triangular(factor, y, lower=True)
    return 0.5 * np.dot(z, z) + np.sum(np.log(np.diag(factor)))


def volume_render(table, knots, depths, target):
    k = np.searchsorted(knots, depths) - 1
    t = (depths - knots[k]) / (knots[k + 1] - knots[k])
    opacity = (1.0 - t) * table[k] + t * table[k + 1]
    weights = opacity * np.cumprod(1.0 - opacity, axis=1)
    return np.mean((np.cumsum(weights * depths, axis=1) - target) ** 2)


# Array operations inside loops


def lstm(params, sequence):
    w, b = params
    n = len(b) // 4
    h, c, loss = np.zeros(n), np.zeros(n), 0.0
    for t in range(len(sequence) - 1):
        gates = np.concatenate([sequence[t], h]) @ w + b
        s = 1.0 / (1.0 + np.exp(-gates[: 3 * n]))
        c = s[:n] * c + s[n : 2 * n] * np.tanh(gates[3 * n :])
        h = s[2 * n :] * np.tanh(c)
        loss += np.sum((h - sequence[t + 1]) ** 2)
    return loss


def kalman(params, observations):
    a, h, q, r = params
    mean, cov, nll = np.zeros(len(a)), np.eye(len(a)), 0.0
    for y in observations:
        mean, cov = a @ mean, a @ cov @ a.T + np.diag(q)
        s = h @ cov @ h.T + np.diag(r)
        inverse, residual = np.linalg.inv(s), y - h @ mean
        gain = cov @ h.T @ inverse
        mean, cov = mean + gain @ residual, cov - gain @ h @ cov
        nll += 0.5 * (residual @ inverse @ residual + np.log(np.linalg.det(s)))
    return nll


def wave(speed, start, steps):
    previous, current, following = start.copy(), start.copy(), np.zeros_like(start)
    misfit = 0.0
    for _ in range(steps):
        u = current
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        following[1:-1, 1:-1] = 2.0 * u[1:-1, 1:-1] - previous[1:-1, 1:-1] + speed * laplacian
        misfit += np.sum(following[1] ** 2)
        previous, current, following = current, following, previous
    return misfit


def epidemic_rates(y, p):
    infected = p[0] * y[0] * y[2]
    return np.array([-infected, infected - p[1] * y[1], p[1] * y[1] - p[2] * y[2], p[2] * y[2]])


def runge_kutta(p, y, observed, dt):
    loss = 0.0
    for value in observed:
        k1 = epidemic_rates(y, p)
        k2 = epidemic_rates(y + 0.5 * dt * k1, p)
        k3 = epidemic_rates(y + 0.5 * dt * k2, p)
        k4 = epidemic_rates(y + dt * k3, p)
        y = y + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)
        loss += (y[2] - value) ** 2
    return loss


# Scalar loops


def garch(p, returns):
    variance, nll = 1.0, 0.0
    for r in returns:
        nll += 0.5 * (math.log(variance) + r * r / variance)
        slope = p[1] + p[3] if r < 0.0 else p[1]
        variance = p[0] + slope * r * r + p[2] * variance
    return nll


def gauss_seidel(source, sweeps):
    n = len(source)
    u = np.zeros((n, n))
    for _ in range(sweeps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                u[i, j] = 0.25 * (
                    u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j]
                )
    return np.sum(u * u)


def lennard_jones(x, cutoff):
    energy = 0.0
    for i in range(len(x)):
        for j in range(i):
            r2 = 0.0
            for axis in range(3):
                r2 += (x[i, axis] - x[j, axis]) ** 2
            if r2 < cutoff**2:
                inverse6 = 1.0 / r2**3
                energy += 4.0 * (inverse6 * inverse6 - inverse6)
    return energy


def soft_alignment(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), 1e4)
    cost[0, 0] = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            up, left, corner = cost[i, j + 1], cost[i + 1, j], cost[i, j]
            low = min(up, left, corner)
            soft = math.exp(low - up) + math.exp(low - left) + math.exp(low - corner)
            cost[i + 1, j + 1] = (a[i] - b[j]) ** 2 + low - math.log(soft)
    return cost[-1, -1]


GROUPS = {
    "array": [logistic, rosenbrock, mlp, mixture, gaussian_process, volume_render],
    "stepping": [lstm, kalman, wave, runge_kutta],
    "scalar": [garch, gauss_seidel, lennard_jones, soft_alignment],
}


def inputs(name, scale=1):
    """``scale`` multiplies the number of operations."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape)

    match name:
        case "logistic":
            return (
                normal(10),
                normal(200 * scale, 10),
                rng.integers(0, 2, 200 * scale).astype(float),
            )
        case "rosenbrock":
            return (normal(1_000_000 * scale),)
        case "mlp":
            layers = [
                (normal(m, n) / m**0.5, normal(n)) for m, n in [(784, 256), (256, 256), (256, 10)]
            ]
            return layers, normal(256 * scale, 784), rng.integers(0, 10, 256 * scale)
        case "mixture":
            params = normal(25), normal(25, 10), normal(25, 10) / 4, normal(25, 10, 10) / 4
            return params, normal(1000 * scale, 10)
        case "gaussian_process":
            points = normal(round(400 * scale ** (1 / 3)), 3)
            return (
                np.array([0.1, 0.2, -2.0]),
                np.sum((points[:, None] - points) ** 2, axis=2),
                normal(len(points)),
            )
        case "volume_render":
            depths = np.sort(rng.uniform(0.01, 0.99, (2048 * scale, 64)))
            table, knots = rng.uniform(0.0, 0.1, 128), np.linspace(0.0, 1.0, 128)
            return table, knots, depths, normal(len(depths), 1)
        case "lstm":
            return (normal(64, 128) / 8, normal(128)), normal(200 * scale, 32)
        case "kalman":
            return (
                0.8 * np.eye(4) + normal(4, 4) / 20,
                normal(2, 4),
                np.ones(4),
                np.ones(2),
            ), normal(500 * scale, 2)
        case "wave":
            return rng.uniform(0.1, 0.3, (190, 190)), np.pad(normal(190, 190), 1), 200 * scale
        case "runge_kutta":
            return (
                np.array([0.9, 0.3, 0.1]),
                np.array([0.99, 0.0, 0.01, 0.0]),
                rng.uniform(0, 0.3, 1000 * scale),
                0.05,
            )
        case "garch":
            return np.array([0.1, 0.05, 0.8, 0.1]), normal(20_000 * scale)
        case "gauss_seidel":
            return normal(64, 64), 10 * scale
        case "lennard_jones":
            lattice = np.indices((round(7 * scale**0.5), 7, 7)).reshape(3, -1).T.copy()
            return 1.1 * lattice + normal(*lattice.shape) / 20, 2.5
        case "soft_alignment":
            return normal(150 * scale), normal(150)
    raise KeyError(name)

"""Six more programs, from other fields than those of workloads.py and not tuned for the compiler.

Each is differentiated with respect to its first argument. ``inputs`` returns fresh arguments.
"""

import numpy as np
from scipy import signal, special


def metapopulation(log_beta, mobility, population, seeds, cases):
    """Poisson misfit of daily cases in towns that commuters link, with a contact rate for each."""
    beta = np.exp(log_beta)
    incubation, recovery = 1 / 3.0, 1 / 5.0
    susceptible, exposed, infectious = population - seeds, np.zeros_like(seeds), seeds.copy()
    present = mobility.T @ population
    onsets = np.zeros(cases.shape)
    for day in range(len(cases)):
        prevalence = mobility.T @ infectious / present
        force = mobility @ (beta * prevalence)
        infections = susceptible * (1 - np.exp(-force))
        onsets[day] = incubation * exposed
        susceptible -= infections
        exposed += infections - onsets[day]
        infectious += onsets[day] - recovery * infectious
    expected = 0.3 * onsets + 0.1
    return np.sum(expected - cases * np.log(expected))


def asian_option(params, shocks, strike, maturity):
    """Monte Carlo price of a call on the average, in Heston's model. The gradient is its Greeks."""
    spot, rate, v0, kappa, theta, xi, rho = params
    steps, _, paths = shocks.shape
    dt = maturity / steps
    prices = np.empty((steps + 1, paths))
    prices[0] = spot
    variance = np.full(paths, v0)
    for t in range(steps):
        z1 = shocks[t, 0]
        z2 = rho * z1 + np.sqrt(1 - rho**2) * shocks[t, 1]
        v = np.maximum(variance, 1e-8)
        prices[t + 1] = prices[t] * np.exp((rate - 0.5 * v) * dt + np.sqrt(v * dt) * z1)
        variance = variance + kappa * (theta - v) * dt + xi * np.sqrt(v * dt) * z2
    payoff = np.maximum(prices[1:].mean(axis=0) - strike, 0.0)
    return np.exp(-rate * maturity) * payoff.mean()


def hidden_markov(logits, sequence):
    """Negative log likelihood of a protein sequence, by the scaled forward algorithm."""
    start, transition, emission = (special.softmax(x, axis=-1) for x in logits)
    alpha = start * emission[:, sequence[0]]
    log_likelihood = np.log(alpha.sum())
    alpha /= alpha.sum()
    for symbol in sequence[1:]:
        alpha = (alpha @ transition) * emission[:, symbol]
        scale = alpha.sum()
        alpha /= scale
        log_likelihood += np.log(scale)
    return -log_likelihood


def deblur(image, psf, observed, weight):
    """Least squares against a blurred picture, with a penalty on the total variation."""
    residual = signal.convolve2d(image, psf, mode="same") - observed
    dx = np.diff(image, axis=1)[:-1, :]
    dy = np.diff(image, axis=0)[:, :-1]
    variation = np.sum(np.sqrt(dx**2 + dy**2 + 1e-4))
    return 0.5 * np.sum(residual**2) + weight * variation


def elastic_sheet(displacement, nodes, triangles, mu, lam):
    """Potential energy of a neo-Hookean sheet of linear finite elements under its own weight."""
    rest = nodes[triangles]
    moved = (nodes + displacement)[triangles]
    rest_edges = np.stack([rest[:, 1] - rest[:, 0], rest[:, 2] - rest[:, 0]], axis=-1)
    edges = np.stack([moved[:, 1] - moved[:, 0], moved[:, 2] - moved[:, 0]], axis=-1)
    area = 0.5 * np.abs(np.linalg.det(rest_edges))
    deformation = edges @ np.linalg.inv(rest_edges)
    log_j = np.log(np.linalg.det(deformation))
    stretch = np.einsum("eij,eij->e", deformation, deformation)
    density = 0.5 * mu * (stretch - 2) - mu * log_j + 0.5 * lam * log_j**2
    mass = np.zeros(len(nodes))
    np.add.at(mass, triangles, area[:, None] / 3)
    return np.sum(area * density) + 9.81 * np.dot(mass, displacement[:, 1])


def burgers(start, target, viscosity, dt, steps):
    """Misfit of a pseudo-spectral solution of Burgers' equation, by Heun's method."""
    n = len(start)
    k = np.fft.rfftfreq(n, 1 / n)
    decay = np.exp(-viscosity * k**2 * dt)
    dealias = k < n / 3

    def advection(spectrum):
        u = np.fft.irfft(spectrum, n)
        return -0.5j * k * dealias * np.fft.rfft(u**2)

    spectrum = np.fft.rfft(start)
    for _ in range(steps):
        slope = advection(spectrum)
        guess = decay * (spectrum + dt * slope)
        spectrum = decay * (spectrum + 0.5 * dt * slope) + 0.5 * dt * advection(guess)
    return np.sum((np.fft.irfft(spectrum, n) - target) ** 2)


GROUPS = {"fields": [metapopulation, asian_option, hidden_markov, deblur, elastic_sheet, burgers]}


def triangulated_grid(rows, columns):
    nodes = np.indices((rows + 1, columns + 1)).reshape(2, -1).T / 100.0
    corner = (np.arange(rows)[:, None] * (columns + 1) + np.arange(columns)).reshape(-1, 1)
    lower, upper = [0, columns + 1, 1], [1, columns + 1, columns + 2]
    return nodes.copy(), np.concatenate([corner + lower, corner + upper])


def inputs(name, scale=1):
    """``scale`` multiplies the number of operations."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape)

    match name:
        case "metapopulation":
            mobility = 0.9 * np.eye(60) + 0.1 * rng.dirichlet(np.ones(60), 60)
            population, seeds = rng.uniform(1e4, 2e5, 60), rng.uniform(0.0, 5.0, 60)
            cases = rng.poisson(20.0, (365 * scale, 60)).astype(float)
            return np.log(0.3) + normal(60) / 10, mobility, population, seeds, cases
        case "asian_option":
            params = np.array([100.0, 0.03, 0.04, 2.0, 0.05, 0.15, -0.7])
            return params, normal(64, 2, 5000 * scale), 100.0, 1.0
        case "hidden_markov":
            return (normal(16), normal(16, 16), normal(16, 20)), rng.integers(0, 20, 3000 * scale)
        case "deblur":
            bell = np.exp(-0.5 * (np.arange(-3, 4) / 1.5) ** 2)
            psf = np.outer(bell, bell) / bell.sum() ** 2
            image, observed = rng.uniform(0.0, 1.0, (2, 256 * scale, 256))
            return image.copy(), psf, observed.copy(), 0.05
        case "elastic_sheet":
            nodes, triangles = triangulated_grid(100 * scale, 100)
            return normal(*nodes.shape) / 2000, nodes, triangles, 80.0, 120.0
        case "burgers":
            x = np.linspace(0.0, 2 * np.pi, 512, endpoint=False)
            return np.sin(x) + normal(512) / 100, np.sin(x - 0.3), 0.02, 0.002, 200 * scale
    raise KeyError(name)

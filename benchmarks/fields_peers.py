"""The programs of fields.py, rewritten for the peers in the manner of peers.py."""

import numpy as np


def metapopulation(ns, log_beta, mobility, population, seeds, cases):
    xp = ns.xp
    beta, incubation, recovery = xp.exp(log_beta), 1 / 3.0, 1 / 5.0
    present = mobility.T @ population

    def day(state, _):
        susceptible, exposed, infectious = state
        force = mobility @ (beta * (infectious @ mobility) / present)
        infections, onsets = susceptible * (1 - xp.exp(-force)), incubation * exposed
        infectious = infectious + onsets - recovery * infectious
        return (susceptible - infections, exposed + infections - onsets, infectious), onsets

    start = population - seeds, xp.zeros_like(seeds), seeds
    expected = 0.3 * ns.scan(day, start, (xp.arange(len(cases)),))[1] + 0.1
    return xp.sum(expected - cases * xp.log(expected))


def asian_option(ns, params, shocks, strike, maturity):
    xp, (spot, rate, v0, kappa, theta, xi, rho) = ns.xp, params
    steps, _, paths = shocks.shape
    dt, rest = maturity / steps, xp.sqrt(1 - rho**2)

    def step(state, item):
        (price, variance, total), (z1, independent) = state, item[0]
        v = xp.maximum(variance, xp.full((), 1e-8))
        spread = xp.sqrt(v * dt)
        price = price * xp.exp((rate - 0.5 * v) * dt + spread * z1)
        z2 = rho * z1 + rest * independent
        variance = variance + kappa * (theta - v) * dt + xi * spread * z2
        return (price, variance, total + price), xp.zeros(())

    start = spot * xp.ones(paths), v0 * xp.ones(paths), xp.zeros(paths)
    average = ns.scan(step, start, (shocks,))[0][2] / steps
    return xp.exp(-rate * maturity) * xp.mean(xp.maximum(average - strike, xp.zeros(())))


def hidden_markov(ns, logits, sequence):
    xp = ns.xp
    start, transition, emission = (xp.exp(x - ns.logsumexp(x, -1)[..., None]) for x in logits)

    def step(prior, item):
        alpha = prior * item[0]
        scale = xp.sum(alpha)
        return (alpha / scale) @ transition, scale

    return -xp.sum(xp.log(ns.scan(step, start, (emission.T[sequence],))[1]))


def deblur(ns, image, psf, observed, weight):
    xp = ns.xp
    residual = ns.convolve_same(image, psf) - observed
    dx, dy = image[:-1, 1:] - image[:-1, :-1], image[1:, :-1] - image[:-1, :-1]
    return 0.5 * xp.sum(residual**2) + weight * xp.sum(xp.sqrt(dx**2 + dy**2 + 1e-4))


def elastic_sheet(ns, displacement, nodes, triangles, mu, lam):
    xp = ns.xp

    def edges(points):
        corners = points[triangles]
        return xp.stack([corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]], -1)

    rest_edges = edges(nodes)
    area = 0.5 * xp.abs(xp.linalg.det(rest_edges))
    deformation = edges(nodes + displacement) @ xp.linalg.inv(rest_edges)
    log_j = xp.log(xp.linalg.det(deformation))
    stretch = xp.sum(deformation**2, (1, 2))
    density = 0.5 * mu * (stretch - 2) - mu * log_j + 0.5 * lam * log_j**2
    shares = xp.stack([area / 3] * 3, 1)
    mass = ns.segment_sum(shares.ravel(), triangles.ravel(), len(nodes))
    return xp.sum(area * density) + 9.81 * (mass @ displacement[:, 1])


def burgers(ns, start, target, viscosity, dt, steps):
    xp, n = ns.xp, len(start)
    k = np.fft.rfftfreq(n, 1 / n)
    decay = xp.asarray(np.exp(-viscosity * k**2 * dt))
    derivative = xp.asarray(-0.5j * k * (k < n / 3))

    def advection(spectrum):
        return derivative * xp.fft.rfft(xp.fft.irfft(spectrum, n) ** 2)

    def step(spectrum, _):
        slope = advection(spectrum)
        guess = decay * (spectrum + dt * slope)
        return decay * (spectrum + 0.5 * dt * slope) + 0.5 * dt * advection(guess), xp.zeros(())

    spectrum = ns.scan(step, xp.fft.rfft(start), (xp.arange(steps),))[0]
    return xp.sum((xp.fft.irfft(spectrum, n) - target) ** 2)

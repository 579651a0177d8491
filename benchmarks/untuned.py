"""Programs that no pass of the compiler was made for, with ports to JAX: ``bench.py untuned``.

Once the compiler is tuned on one of them, it belongs in harder.py, and a new one takes its place.
"""

import math

import numpy as np


def survival(beta, covariates, events):
    """Cox's partial likelihood, for patients sorted by falling time."""
    risk = covariates @ beta
    at_risk = np.cumsum(np.exp(risk))
    return -np.sum(risk[events] - np.log(at_risk[events]))


def survival_peer(ns, beta, covariates, events):
    xp, risk = ns.xp, covariates @ beta
    return -xp.sum(xp.where(events, risk - xp.log(xp.cumsum(xp.exp(risk))), 0.0))


def ratings(params, players, won):
    """The Bradley-Terry model of chess games, with an advantage for White."""
    skill, advantage = params
    loss = 0.0
    for game in range(len(won)):
        margin = skill[players[game, 0]] - skill[players[game, 1]] + advantage[0]
        chance = 1.0 / (1.0 + math.exp(-margin))
        loss -= won[game] * math.log(chance) + (1.0 - won[game]) * math.log(1.0 - chance)
    return loss


def ratings_peer(ns, params, players, won):
    xp, (skill, advantage) = ns.xp, params
    chance = 1.0 / (1.0 + xp.exp(skill[players[:, 1]] - skill[players[:, 0]] - advantage[0]))
    return -xp.sum(won * xp.log(chance) + (1.0 - won) * xp.log(1.0 - chance))


def transport(cost, supply, demand):
    """Sinkhorn's iteration for the cost of optimal transport."""
    kernel, v = np.exp(-cost / 0.1), np.ones(len(demand))
    for _ in range(30):
        u = supply / (kernel @ v)
        v = demand / (u @ kernel)
    return np.sum(u[:, None] * kernel * v * cost)


def transport_peer(ns, cost, supply, demand):
    xp = ns.xp
    kernel = xp.exp(-cost / 0.1)

    def step(state, _):
        u = supply / (kernel @ state[1])
        return (u, demand / (u @ kernel)), None

    u, v = ns.scan(step, (xp.ones(len(supply)), xp.ones(len(demand))), (xp.arange(30),))[0]
    return xp.sum(u[:, None] * kernel * v * cost)


def cloth(nodes, edges, rest):
    """The energy of a net of springs under gravity."""
    lengths = np.linalg.norm(nodes[edges[:, 0]] - nodes[edges[:, 1]], axis=1)
    return 50.0 * np.sum((lengths - rest) ** 2) + 9.81 * np.sum(nodes[:, 2])


def cloth_peer(ns, nodes, edges, rest):
    xp = ns.xp
    lengths = xp.linalg.norm(nodes[edges[:, 0]] - nodes[edges[:, 1]], axis=1)
    return 50.0 * xp.sum((lengths - rest) ** 2) + 9.81 * xp.sum(nodes[:, 2])


def traffic(density, seen):
    """Cars on a ring road, by the scheme of Lax and Friedrichs."""
    misfit = 0.0
    for row in seen:
        flow = density * (1.0 - density)
        mean = 0.5 * (np.roll(density, 1) + np.roll(density, -1))
        density = mean - 0.2 * (np.roll(flow, -1) - np.roll(flow, 1))
        misfit += np.sum((density[::50] - row) ** 2)
    return misfit


def traffic_peer(ns, density, seen):
    xp = ns.xp

    def step(density, item):
        flow = density * (1.0 - density)
        mean = 0.5 * (xp.roll(density, 1) + xp.roll(density, -1))
        density = mean - 0.2 * (xp.roll(flow, -1) - xp.roll(flow, 1))
        return density, xp.sum((density[::50] - item[0]) ** 2)

    return xp.sum(ns.scan(step, density, (seen,))[1])


def spectrum(peaks, energies, counts):
    """A fit of pseudo-Voigt lines to an X-ray spectrum."""
    model = np.full(len(energies), 0.1)
    for height, centre, width, share in peaks:
        z = ((energies - centre) / width) ** 2
        model += height * (share / (1.0 + z) + (1.0 - share) * np.exp(-0.5 * z))
    return np.sum(model - counts * np.log(model))


def spectrum_peer(ns, peaks, energies, counts):
    xp, (height, centre, width, share) = ns.xp, peaks.T[:, :, None]
    z = ((energies - centre) / width) ** 2
    model = 0.1 + xp.sum(height * (share / (1.0 + z) + (1.0 - share) * xp.exp(-0.5 * z)), axis=0)
    return xp.sum(model - counts * xp.log(model))


def arm(angles, links, goals):
    """The tip of a robot's arm along a path, as a chain of rotations about z and y in turn."""
    miss = 0.0
    for pose, goal in zip(angles, goals, strict=True):
        frame, tip = np.eye(3), np.zeros(3)
        for joint in range(len(links)):
            c, s = np.cos(pose[joint]), np.sin(pose[joint])
            frame = frame @ np.array([[c, 0.0, s], [s, 0.0, -c], [0.0, 1.0, 0.0]])
            tip = tip + frame @ links[joint]
        miss += np.sum((tip - goal) ** 2)
    return miss


def arm_peer(ns, angles, links, goals):
    xp = ns.xp
    x, y, z = (xp.broadcast_to(axis, goals.shape) for axis in xp.eye(3))
    tip = xp.zeros(goals.shape)
    for joint, link in enumerate(links):
        c, s = xp.cos(angles[:, joint, None]), xp.sin(angles[:, joint, None])
        x, y, z = c * x + s * y, z, s * x - c * y
        tip = tip + link[0] * x + link[1] * y + link[2] * z
    return xp.sum((tip - goals) ** 2)


def attention(params, tokens):
    """One head of causal self-attention."""
    query, key, value = (tokens @ weights for weights in params)
    scores = query @ key.T / math.sqrt(query.shape[1])
    weights = np.tril(np.exp(scores - scores.max(axis=1, keepdims=True)))
    return np.mean((weights / weights.sum(axis=1, keepdims=True) @ value) ** 2)


def attention_peer(ns, params, tokens):
    xp = ns.xp
    query, key, value = (tokens @ weights for weights in params)
    scores = query @ key.T / math.sqrt(query.shape[1])
    weights = xp.tril(xp.exp(scores - scores.max(axis=1, keepdims=True)))
    return xp.mean((weights / weights.sum(axis=1, keepdims=True) @ value) ** 2)


GROUPS = {"untuned": [survival, ratings, transport, cloth, traffic, spectrum, arm, attention]}


def inputs(name):
    rng = np.random.default_rng(0)
    uniform, random, normal = rng.uniform, rng.random, rng.standard_normal
    match name:
        case "survival":
            return 0.1 * normal(12), normal((50000, 12)), random(50000) < 0.6
        case "ratings":
            players = rng.integers(0, 500, (40000, 2))
            return (normal(500), np.array([0.1])), players, np.round(random(40000))
        case "transport":
            return random((300, 300)), np.full(300, 1 / 300), np.full(300, 1 / 300)
        case "cloth":
            edges = (rng.integers(0, 10000, (40000, 1)) + [0, 101]) % 10000
            return random((10000, 3)), edges, random(40000)
        case "traffic":
            return uniform(0.2, 0.8, 2000), random((300, 40))
        case "spectrum":
            peaks = uniform([1, 0, 0.1, 0.2], [5, 10, 0.4, 0.8], (25, 4))
            return peaks, np.linspace(0, 10, 8000), 10 * random(8000)
        case "arm":
            return normal((1000, 7)), random((7, 3)), normal((1000, 3))
        case "attention":
            return [0.1 * normal((64, 32)) for _ in range(3)], normal((512, 64))
    raise KeyError(name)

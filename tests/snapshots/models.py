import math

import numpy as np


def relax(k, u, steps):
    for _ in range(steps):
        curvature = u[2:] - 2.0 * u[1:-1] + u[:-2]
        u[1:-1] += k * curvature
    return np.sum(u * u)


def decay(k, x, steps):
    energy = 0.0
    for _ in range(steps):
        x = x - k * np.sin(x)
        energy += np.sum(x * x)
    return energy


def first_passage(drift, noise, barrier):
    level = 0.0
    for shock in noise:
        level += drift * math.exp(-level) + shock
        if level > barrier:
            break
    return level

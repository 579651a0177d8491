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


def drive(state, speed, steer, dt, wheelbase=2.7):
    x, y, theta = state
    turn = speed * math.tan(steer) / wheelbase
    return np.array(
        [x + dt * speed * np.cos(theta), y + dt * speed * np.sin(theta), theta + dt * turn]
    )


def parking_cost(controls, start, goal, dt):
    state, effort = start, 0.0
    for speed, steer in controls:
        state = drive(state, speed, steer, dt)
        effort += dt * (speed**2 + 4.0 * steer**2)
    miss = state - goal
    return miss @ miss + 0.01 * effort


def factorization_loss(users, items, who, what, stars, ridge):
    predicted = np.sum(users[who] * items[what], axis=1)
    error = predicted - stars
    huber = np.where(np.abs(error) < 1.0, 0.5 * error**2, np.abs(error) - 0.5)
    penalty = np.sum(users**2) + np.sum(items**2)
    return huber.mean() + ridge * penalty


def forecast_error(smoothing, sales, period):
    alpha, beta, gamma = smoothing
    level = sales[:period].mean()
    trend = 0.0
    season = sales[:period] - level
    total = 0.0
    for t in range(period, len(sales)):
        k = t % period
        error = sales[t] - (level + trend + season[k])
        level += trend + alpha * error
        trend += alpha * beta * error
        season[k] += gamma * error
        total += error * error
    return math.sqrt(total / (len(sales) - period))

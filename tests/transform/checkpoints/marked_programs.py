"""Simulations as people write them. Each is built with the markers or with stand-ins for them."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

import adcompiler as ad

PROGRAMS = {}


def same(x):
    return x


def marked(name):
    return PROGRAMS[name](ad.checkpointed, ad.checkpoint)


def unmarked(name):
    return PROGRAMS[name](same, same)


def arguments(steps=11, size=6):
    """Every program takes a rate, a state that it may write, and a number of steps."""
    return 0.3, np.linspace(0.2, 1.1, size), steps


def program(build):
    PROGRAMS[build.__name__] = build
    return build


@program
def rebinds(loop, call):
    def f(k, u, n):
        for _ in loop(range(n)):
            u = u + 0.1 * np.sin(k * u)
        return np.sum(u * u)

    return f


@program
def writes_in_place(loop, call):
    def f(k, u, n):
        for _ in loop(range(n)):
            u[1:-1] = u[1:-1] + k * np.tanh(u[2:] - 2.0 * u[1:-1] + u[:-2])
        return np.sum(u * u)

    return f


@program
def swaps_buffers(loop, call):
    def f(k, u, n):
        old, new, loss = u.copy(), np.zeros_like(u), 0.0
        for _ in loop(range(n)):
            new[1:-1] = 2 * u[1:-1] - old[1:-1] + k * np.sin(u[2:] - 2 * u[1:-1] + u[:-2])
            old, u, new = u, new, old
            loss += u[2] ** 2
        return loss + np.sum(old * u)

    return f


@program
def allocates_each_step(loop, call):
    def f(k, u, n):
        before = u
        for _ in loop(range(n)):
            new = u + k * np.cos(before) * 0.1
            new[0] = 0.0
            before, u = u, new
        u[1] *= u[2]
        return np.sum(u * before)

    return f


@program
def scalars(loop, call):
    def f(k, u, n):
        x, v = u[0], 0.0
        for t in loop(range(3 * n, 0, -3)):
            v -= 0.1 * k * math.sin(x) / t
            x += v if t % 2 else v * v
        return x * v

    return f


@program
def element_by_element(loop, call):
    def f(k, u, n):
        for _ in loop(range(2, n)):
            for i in range(1, len(u) - 1):
                u[i] += k * math.sin(u[i - 1] * u[i + 1] - u[i])
        return u @ u

    return f


@program
def records_a_trace(loop, call):
    def f(k, u, n):
        trace, energy, unused = np.zeros((n, 2)), np.zeros(n), np.zeros(n)
        for t in loop(range(n)):
            u += 0.1 * np.sin(k * u)
            trace[t] = u[1:3] * u[0]
            energy[t] += u @ u
            unused[t] = u[0]
        return np.sum(trace**2) + np.sum(np.sqrt(energy))

    return f


@program
def appends(loop, call):
    def f(k, u, n):
        probes, frames, times = [k], [], []
        for t in loop(range(n)):
            u = u + 0.1 * np.sin(k * u)
            probes.append(u[0] * u[1])
            times.append(0.5 * t)
            if t % 500 == 0 or t == n - 1:
                frames.append(u)
        total = 0.0
        for frame in frames:
            total += np.sum(frame * u)
        return total + sum(p * p for p in probes) + len(times)

    return f


@program
def breaks(loop, call):
    def f(k, u, n):
        for t in loop(range(2 * n)):
            u *= 1 + 0.01 * np.cos(k * u)
            if t % 3 == 0:
                continue
            if t >= n - 1:
                break
            u[0] += 0.01 * u[1] ** 2
        else:
            return -1.0
        return np.sum(u**2) * t

    return f


@program
def returns_early(loop, call):
    def f(k, u, n):
        for t in loop(range(n)):
            u = np.sin(u) + k
            if u[0] > 1.2 and t > n - 4:
                return np.sum(u * u)
        return u[0]

    return f


class Rod:
    def __init__(self, k, u):
        self.k, self.u, self.v, self.time, self.count = k, u, np.zeros_like(u), 0.0, 0

    def step(self):
        self.v = self.v - 0.1 * self.k * np.sin(self.u + self.time)
        self.u[:] += 0.1 * self.v
        self.time += 0.1
        self.count += 1


@program
def keeps_an_object(loop, call):
    def f(k, u, n):
        rod = Rod(k, u)
        for _ in loop(range(n)):
            rod.step()
        call(rod.step)()
        return np.sum(rod.u * rod.v) / rod.count

    return f


@program
def decorates_a_method(loop, call):
    class Marked(Rod):
        @call
        def advance(self, steps, *, gain=1.0):
            for _ in range(steps):
                self.step()
            return gain * np.sum(self.u**2)

    def f(k, u, n):
        rod = Marked(k, u)
        return rod.advance(n // 2) * rod.advance(steps=n - n // 2, gain=k)

    return f


@program
def closure_in_a_loop(loop, call):
    def f(k, u, n):
        total = 0.0

        @call
        def step(u, t):
            nonlocal total
            hidden = np.tanh(k * u + t / n)
            total += hidden @ u
            return u + 0.1 * np.sin(hidden), hidden[1:]

        for t in range(n):
            u, tail = step(u, t)
            total += tail[0] * u[0]
        return total

    return f


@program
def nests(loop, call):
    @call
    def force(k, u):
        return np.sin(k * u) * np.cos(u)

    def f(k, u, n):
        for _ in loop(range(3)):
            for _ in loop(range(n)):
                u += 0.05 * force(k, u)
            u = u / (1 + call(np.tanh)(u))
        return np.sum(u)

    return f


@program
def returns_its_arguments(loop, call):
    @call
    def choose(a, b, k):
        a *= np.cos(k * b)
        fresh = np.exp(a)
        return (a if a[0] > 0.1 else fresh), fresh[::2], fresh, b[1:]

    def f(k, u, n):
        b = u * k
        for _ in range(2):
            first, part, whole, tail = choose(u, b, k)
            first[1] *= part[1]
            part[0] = whole[1] * tail[0]
            tail[1] *= u[1]
            u += whole * first * 0.1
        return np.sum(u * b)

    return f


@program
def has_views_of_its_state(loop, call):
    def f(k, u, n):
        inner, left, right = u[1:-1], u[:-2], u[2:]
        for _ in loop(range(n)):
            inner += k * np.sin(left - 2 * inner + right)
        return np.sum(u * u)

    return f


@program
def reshapes(loop, call):
    def f(k, u, n):
        weights = (np.ones((2, len(u) // 2)) * k).T.copy().T.copy()
        for _ in loop(range(n)):
            u = np.sin(u * weights.reshape(-1)) + u[::-1]
        return np.sum(u) + np.sum(weights.T**2)

    return f


@program
def layers_in_a_list(loop, call):
    def f(k, u, n):
        weights, states = [], []
        for j in range(n // 4 + 1):
            weights.append((k * (u + j), np.ones(len(u))))
            states.append(u * 0.1)
        for _ in loop(range(n)):
            for j in range(len(states)):
                w, mask = weights[j]
                states[j] = np.tanh(w * states[j] + u) * mask
                states[j][0] *= k
        return np.sum(states[-1] * states[0])

    return f


@program
def delays(loop, call):
    def f(k, u, n):
        past = deque([u[0], u[1], u[2]], maxlen=3)
        stack = [k]
        for t in loop(range(n)):
            u = u + 0.1 * np.sin(k * past[0] * u)
            past.append(u[3])
            if t % 3 == 2:
                u = u * np.cos(0.1 * stack.pop())
            else:
                stack.append(u[0])
        return np.sum(u) * stack[-1]

    return f


@program
def returns_a_list(loop, call):
    @call
    def run(k, u, n):
        states = []
        for _ in range(n + 1):
            u = np.sin(k + u)
            states.append(u)
        return states

    def f(k, u, n):
        states = run(k, u, n)
        states[0] = states[0] * states[-1]
        return np.sum(states[0] * states[-1])

    return f


@program
def reads_a_series_back(loop, call):
    def f(k, u, n):
        level = np.ones(n + 1)
        for t in loop(range(n)):
            u = u + 0.1 * np.sin(k * u * level[t])
            level[t + 1] = np.mean(u)
        return np.sum(level)

    return f


@program
def keeps_every_state(loop, call):
    def f(k, u, n):
        states = np.zeros((n + 1, len(u)))
        states[0] = u
        for t in loop(range(n)):
            states[t + 1] = states[t] + 0.1 * np.sin(k * states[t])
        return np.sum(states[-1] ** 2)

    return f


@program
def reads_data_that_changes_later(loop, call):
    def f(k, u, n):
        forcing, total = np.linspace(0.0, 1.0, n), 0.0
        for _ in range(2):
            for t, push in enumerate(loop(forcing)):
                u = u + 0.1 * np.sin(k * u * push)
                total += u[t % 2]
            forcing *= k
        return total

    return f


@dataclass
class Scale:
    gain: float

    def __call__(self, u):
        return np.sin(self.gain * u)


@program
def unlike_layers(loop, call):
    def f(k, u, n):
        first = u
        for layer in loop((np.tanh, Scale(k), np.exp, call(Scale(2.0)), lambda x: x * k * first)):
            u = layer(u)
        return np.sum(u)

    return f


@program
def over_a_generator(loop, call):
    def f(k, u, n):
        for time in loop(0.1 * t for t in range(n)):
            u = u + 0.1 * np.sin(k * u + time)
        for t, weight in zip(reversed(loop(range(n))), u, strict=False):
            k = math.sin(k + weight * t)
        return np.sum(u) * k

    return f


@program
def starts_from_an_integer(loop, call):
    def f(k, u, n):
        total = 0
        for _ in loop(range(n)):
            u = np.sin(u + k)
            total = total + u * u
        return np.sum(total)

    return f


@program
def prepares_a_buffer(loop, call):
    def f(k, u, n):
        buffer, shift = call(lambda: (np.ones(len(u)), np.sin(k)))()
        buffer *= u + shift
        return buffer @ buffer

    return f


GAIN = 0.5


def squash(u):
    return np.tanh(GAIN * u)


@ad.vjp_rule(squash)
def _(u):
    value = squash(u)
    return value, lambda d: (d * GAIN * (1 - value**2),)


@program
def has_a_custom_rule(loop, call):
    def f(k, u, n):
        for _ in loop(range(n)):
            u = u + 0.1 * squash(k * u)
        return np.sum(u * u)

    return f


@program
def checks_and_seeds(loop, call):
    def f(k, u, n):
        for t in loop(range(n)):
            noise = np.random.default_rng(t).normal(size=len(u))
            with np.errstate(divide="ignore"):
                u = np.sin(u + k * noise) + np.exp(-1.0 / (u * 0.0 + t))
            if u[0] > 5.0:
                raise ValueError(f"unstable at step {t}")
        return np.sum(u)

    return f

"""What a custom rule or a marker costs inside a hot scalar loop.

Each row gives the microseconds per iteration of value and gradient, with the loop compiled whole
and with the same loop left to dynamic code.
"""

import math
import timeit
from unittest import mock

import adcompiler as ad
from adcompiler.dynamic.jit import regions

STEPS = 5000


def unmarked(x):
    return math.sin(x)


def ruled(x):
    return math.sin(x)


@ad.vjp_rule(ruled)
def _(x):
    return ruled(x), lambda d: (d * math.cos(x),)


@ad.non_differentiable
def constant(x):
    return math.sin(x)


def stopped(x):
    return math.sin(ad.stop_gradient(x))


def ignored(x):
    with ad.ignore():
        y = math.sin(x)
    return y


def oscillator(stiffness, force):
    position, speed, energy = 1.0, 0.0, 0.0
    for _ in range(STEPS):
        speed -= 0.01 * (stiffness * force(position) + 0.1 * speed)
        position += 0.01 * speed
        energy += speed * speed + stiffness * position * position
    return energy


def microseconds(function, *args):
    for _ in range(2):  # The first call may be needed to learn a result's type.
        function(*args)
    return min(timeit.repeat(lambda: function(*args), number=1, repeat=5)) * 1e6 / STEPS


def main():
    print(f"{'us a step':12}{'plain':>8}{'compiled':>10}{'dynamic':>14}")
    derivative = ad.value_and_grad(oscillator)
    for force in unmarked, ruled, constant, stopped, ignored:
        plain, compiled = (microseconds(f, 2.0, force) for f in (oscillator, derivative))
        with mock.patch.object(regions, "try_function", lambda *_: regions.DECLINED):
            slow = microseconds(derivative.call_dynamically, 2.0, force)
        print(f"{force.__name__:12}{plain:8.2f}{compiled:10.2f}{slow:14.2f}")


if __name__ == "__main__":
    main()

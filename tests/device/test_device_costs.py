"""What a derivative asks of the device, counted exactly."""

import bench_gpu
import emulator
import numpy as np
import pytest
import workloads
from moving import to_device
from test_device_workloads import inputs

import adcompiler as ad


def events_of(f, *args):
    """Those of a second call, with the kernels skipped."""
    with emulator.skipping_kernels():
        f(*args)
        with emulator.recording() as events:
            f(*args)
    return events


def pairs(x):
    return np.exp(-((x[:, None] - x) ** 2))


@pytest.mark.parametrize(
    ("total", "shape"),
    [
        (lambda x: np.sum(pairs(x)), (30_000,)),
        (lambda x: np.max(pairs(x)), (30_000,)),
        (lambda x: np.sum(np.broadcast_to(x, (30_000, 30_000))), (30_000,)),
        (lambda x: np.sum(np.sin(x[::2])), (10,) * 7),
    ],
)
def test_a_long_reduction_fills_the_device(cp, recording, total, shape):
    derivative = ad.value_and_grad(lambda scale, x: scale * total(x))
    assert max(x.blocks for x in events_of(derivative, cp.empty(()), cp.empty(shape))) >= 132


def test_the_slope_of_a_regular_determinant_needs_no_svd(cp, recording):
    with recording() as events:
        gradient = ad.grad(lambda a: np.linalg.det(a))(cp.eye(50))
    assert "gesvd" not in {x.name for x in events} and events.waits == 1
    np.testing.assert_allclose(gradient.get(), np.eye(50))


@pytest.mark.parametrize("width", [(), (3,)])
def test_a_store_of_ten_numbers_costs_ten_numbers(cp, recording, width):
    def scatter(x, k, steps):
        y = np.zeros((10**7, *width))
        for j in range(steps):
            y[k] = x * j
        return np.sum(y[:100] ** 2)

    def large(steps):
        events = events_of(ad.grad(scatter), cp.empty((10, *width)), cp.arange(10), steps)
        return sum(x.blocks > 1000 for x in events)

    assert large(6) == large(2)


# The launches of the plain call and of value and gradient. For a loop, those of one step.
LAUNCHES = {
    **{"logistic": (9, 9), "rosenbrock": (9, 8), "mlp": (26, 50), "mixture": (39, 34)},
    **{"gaussian_process": (24, 48), "volume_render": (28, 36)},
    **{"lstm": (18, 15), "kalman": (52, 79), "wave": (14, 8), "runge_kutta": (68, 25)},
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_the_launches_of_a_workload(cp, recording, name):
    f = getattr(workloads, name)

    def launches(g):
        if f in workloads.GROUPS["stepping"]:
            more, fewer = (events_of(g, *to_device(inputs(f, n))).launches for n in (4, 3))
            return more - fewer
        args = to_device(workloads.inputs(name))
        if name not in ("mlp", "mixture"):
            return events_of(g, *args).launches
        with recording() as events:  # What CuPy's logsumexp launches depends on the data.
            g(*args)
        return events.launches

    plain, own = launches(bench_gpu.plain_program(name)), launches(ad.value_and_grad(f))
    assert (plain, own) == LAUNCHES[name]
    assert own <= plain * (1 if name in ("wave", "lstm", "runge_kutta") else 2)

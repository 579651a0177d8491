"""The markers bound the memory of reverse mode."""

import tracemalloc

import numpy as np
import pytest
from marked_programs import arguments, marked, unmarked
from test_checkpoint_derivatives import dynamically

import adcompiler as ad

SIZE = 2000
STATE = 8 * SIZE  # bytes
MORE_LOOPS = ["rebinds", "allocates_each_step", "breaks", "keeps_an_object", "has_a_custom_rule"]
MORE_LOOPS += ["has_views_of_its_state", "reads_a_series_back"]


def states_kept(run, steps):
    """The peak memory of a warm call, counted in states."""
    run(*arguments(4, SIZE))
    args = arguments(steps, SIZE)
    tracemalloc.start()
    try:
        run(*args)
        return tracemalloc.get_traced_memory()[1] / STATE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name",
    [
        *("swaps_buffers", "records_a_trace", "appends"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_LOOPS),
    ],
)
def test_a_loop_keeps_a_few_states_for_each_square_root_of_its_steps(name):
    assert states_kept(ad.grad(unmarked(name), (0, 1)), 400) > 400
    assert states_kept(ad.grad(marked(name), (0, 1)), 400) < 8 * 20


@pytest.mark.parametrize(
    "run",
    [
        lambda f: ad.grad(dynamically(f), (0, 1)),
        lambda f: lambda *args: ad.vjp(f, *args)[1](1.0),
        lambda f: lambda k, u, n: ad.hvp(f)(k, 1.0, u, n),
    ],
    ids=["dynamic", "vjp", "hvp"],
)
def test_every_use_of_reverse_mode_saves_memory(run):
    stored, recomputed = (states_kept(run(build("rebinds")), 400) for build in (unmarked, marked))
    assert recomputed < stored / 5


def test_a_loop_in_a_dynamic_function_is_recomputed_once_its_types_have_settled():
    def f(k, u, n):
        try:
            total = 0
        finally:
            id(None)  # This has no typed form.
        for _ in ad.checkpointed(range(n)):
            u = np.sin(k + u)
            total = total + u * u
        return np.sum(total)

    assert ad.grad(f).explain(*arguments()).dynamic
    assert states_kept(ad.grad(f), 400) < 8 * 20


def test_a_large_trace_is_not_copied():
    def f(k, u, n):
        frames = np.zeros((n // 4, len(u)))
        for t in ad.checkpointed(range(n)):
            u += 0.1 * np.sin(k * u)
            frames[t // 4] = u
        return np.sum(frames[-1] * frames[0])

    # The trace and its cotangent take 100 states each.
    assert states_kept(ad.grad(f), 400) < 200 + 8 * 20


def test_a_checkpointed_call_keeps_only_its_arguments():
    @ad.checkpoint
    def stage(k, u, n):
        for _ in range(n):
            u = np.sin(k + u)
        return u

    def in_a_loop(k, u, n):
        for _ in range(10):
            u = stage(k, u, n)
        return np.sum(u)

    def in_a_row(k, u, n):
        return np.sum(stage(k, stage(k, stage(k, stage(k, u, n), n), n), n))

    assert states_kept(ad.grad(in_a_loop), 50) < 50 + 10 + 15
    assert states_kept(ad.grad(in_a_row), 50) < 50 + 4 + 25


def test_a_pullback_holds_none_of_the_intermediate_results():
    @ad.checkpoint
    def block(u):
        return np.sin(np.exp(np.cos(np.tanh(np.sin(np.exp(u))))))

    u = arguments(size=SIZE)[1]
    ad.vjp(block, u)
    tracemalloc.start()
    try:
        value, pullback = ad.vjp(block, u)
        assert tracemalloc.get_traced_memory()[0] < 2.5 * STATE
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(pullback(u)[0], ad.jvp(block, (u,), (u,))[1])
    assert np.array_equal(value, block(u))

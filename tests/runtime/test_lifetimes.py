"""Dropping a pullback frees what it saved, with the cycle collector off."""

import contextlib
import gc
import tracemalloc
import weakref
from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad

SIZE = 50_000


@pytest.fixture(autouse=True)
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@dataclass
class Model:
    u: np.ndarray

    def looped(self, k):
        u = self.u
        for _ in range(8):
            u = np.sin(u) * k
        return np.sum(u)

    def dynamic(self, k):
        try:
            scaled = {"u": np.exp(self.u * k)}
            scaled["u"][1:] *= scaled["u"][:-1]
            queue = deque()
            for value in map(float, self.u[:2]):
                queue.append(value)
            return sum(queue) + Model(scaled["u"]).looped(k)
        finally:
            id(None)  # This has no typed form.

    def ruled(self, k):
        return np.sum(np.cos(softened(self.u * k)))


def softened(u):
    return np.tanh(u)


@ad.vjp_rule(softened)
def softened_vjp(u):
    id(None)  # So the rule is called as it stands, and its pullback is an object to free.
    out = np.tanh(u)
    return out, lambda d: (d * (1.0 - out * out),)


@contextlib.contextmanager
def tracing_arrays():
    """Gives a function that tells how many bytes of arrays made since are alive."""
    arrays = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
    tracemalloc.start()
    try:
        yield lambda: sum(x.size for x in tracemalloc.take_snapshot().filter_traces(arrays).traces)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize("method", [Model.looped, Model.dynamic, Model.ruled])
def test_saved_arrays_go_with_the_pullback(method, target):
    pytest.importorskip(target)
    model = Model(np.linspace(0.0, 1.0, SIZE))
    for _ in range(3):  # Compile, and let native code size the workspace that it keeps.
        ad.vjp(method, model, 0.5, target=target)[1](1.0)
    with tracing_arrays() as alive:
        pullback = ad.vjp(method, model, 0.5, target=target)[1]
        pullback(1.0)
        assert alive() >= model.u.nbytes
        del pullback
        assert alive() < model.u.nbytes / 10


@pytest.mark.parametrize("debugging", [contextlib.nullcontext, ad.debug_nans])
@pytest.mark.parametrize("method", [Model.looped, Model.dynamic, Model.ruled])
def test_even_the_call_that_compiles_keeps_no_argument(method, debugging):
    class Fresh(Model):
        """A class that no compiled code has seen."""

    model = Fresh(np.linspace(0.0, 1.0, 5))
    references = weakref.ref(model), weakref.ref(model.u)
    with debugging():
        pullback = ad.vjp(method, model, 0.5)[1]
        gradient = weakref.ref(pullback(1.0)[0].u)
    del model, pullback
    assert [reference() for reference in (*references, gradient)] == [None] * 3

"""Derivatives go to other processes, and into files, as the recipe that made them."""

import copy
import inspect
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import portable_models as models
import pytest

import adcompiler as ad
from adcompiler.api import pickling

X, V = np.array([1.0, 2.0]), np.array([1.0, -1.0])
SLOPE, CURVATURE = 3 * X**2, np.diag(6 * X)
STORED = Path(__file__).parent / "fixtures" / "format_1.pickle"

# Each makes a derivative, and gives its arguments and result.
KINDS = {
    "grad": lambda: (ad.grad(models.cubes), (X,), SLOPE),
    "by name": lambda: (ad.grad(models.cubes, argnames=("scale",)), (X,), (9.0,)),
    "with aux": lambda: (
        ad.value_and_grad(models.with_aux, has_aux=True),
        (X, 1.0),
        ((9.0, 2), SLOPE),
    ),
    "jacobian": lambda: (ad.jacobian(np.square, mode="reverse"), (X,), np.diag(2 * X)),
    "hessian": lambda: (ad.hessian(models.cubes), (X,), CURVATURE),
    "hvp": lambda: (ad.hvp(models.cubes), (X, V), CURVATURE @ V),
    "nested": lambda: (ad.jacobian(ad.grad(models.cubes)), (X,), CURVATURE),
    "decorated": lambda: (models.decorated, (X,), SLOPE),
    "decorated twice": lambda: (models.twice_decorated, (X,), CURVATURE),
    "decorated primal": lambda: (ad.hessian(models.decorated.primal), (X,), CURVATURE),
    "of a method": lambda: (ad.grad(models.Model(2.0).loss), (X,), 2 * SLOPE),
    "decorated method": lambda: (models.Model(2.0).decorated, (X,), 2 * SLOPE),
    "unbound method": lambda: (models.Model.decorated, (models.Model(2.0), X), 2 * SLOPE),
    "method of another name": lambda: (models.Model(2.0).gradient, (X,), 2 * SLOPE),
    "forward mode": lambda: (ad.jacobian(models.forwards), (X,), np.diag(SLOPE)),
    "rules and markers": lambda: (ad.grad(models.marked), (X,), (1 + SLOPE) / 5**0.5),
}


def assert_close(found, expected):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(found, expected, strict=True)


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_is_the_same_cold_or_warm(kind, pickler):
    derivative, args, expected = KINDS[kind]()
    cold = pickler.dumps(derivative)
    assert_close(derivative(*args), expected)
    assert pickler.dumps(derivative) == cold
    assert_close(pickle.loads(cold)(*args), expected)


def test_the_stored_pickle_still_loads():
    stored = pickle.loads(STORED.read_bytes())
    assert stored.keys() == KINDS.keys()
    for kind, derivative in stored.items():
        _, args, expected = KINDS[kind]()
        assert_close(derivative(*args), expected)


def test_a_later_format_is_named(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
        data = pickle.dumps(ad.grad(models.cubes))
    with pytest.raises(pickle.UnpicklingError, match="format 2.*upgrade"):
        pickle.loads(data)


@pytest.mark.parametrize("operator", [ad.grad, ad.value_and_grad, ad.jacobian, ad.hessian, ad.hvp])
def test_name_docstring_and_signature_are_kept(operator):
    made = operator(models.cubes)
    for derivative in made, pickle.loads(pickle.dumps(made)), copy.copy(made):
        assert (derivative.__name__, derivative.__doc__) == ("cubes", "The sum of the cubes.")
        parameters = ["x", "v", "rest"] if operator is ad.hvp else ["x", "scale"]
        assert list(inspect.signature(derivative).parameters) == parameters
        assert derivative.primal is models.cubes


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_derivative_kept_on_its_own_object_follows_the_copy(duplicate):
    model = models.Model(2.0)
    model.slope = ad.grad(model.loss)
    twin = duplicate(model)
    twin.scale = 5.0
    assert_close((twin.slope(X), model.slope(X)), (5 * SLOPE, 2 * SLOPE))


SENDER = """
    import dataclasses, math, pathlib
    import cloudpickle, numpy as np
    import adcompiler as ad
    import portable_models as models

    PASSWORD = "swordfish"
    SCALE = 2.0

    def clipped(x):
        return np.clip(x, 0.0, 1.5)

    @ad.vjp_rule(clipped)
    def clipped_vjp(x):
        return clipped(x), lambda d: (7 * d,)

    ad.non_differentiable(models.unmarked)
    ad.jvp_rule(math.erf)(lambda x: (math.erf(x), lambda d: 11 * d))

    @dataclasses.dataclass
    class Spring:
        k: float = 1.0

        def energy(self, x):
            return self.k * SCALE * np.sum(x * x)

        @ad.grad(argnums=1)
        def force(self, x):
            return -Spring().energy(x)

    class OnlyAnArgument:
        def energy(self, x):
            return np.sum(x**3)

    @ad.grad
    def ruled(x):
        return np.sum(clipped(x)) + models.unmarked(x) + math.erf(x[0])

    @ad.jacobian
    @ad.grad
    def twice(x):
        return x[0] ** 3

    def dynamic(x):
        try:
            return Spring().energy(x)
        finally:
            id(None)  # This has no typed form.

    def scaled(x):
        return SCALE * np.sum(x)

    x = np.array([1.0, 2.0])
    calls = [
        (twice, (x[:1],)),
        (ruled, (x,)),
        (Spring.force, (Spring(), x)),
        (ad.grad(dynamic), (x,)),
        (ad.hvp(lambda x: Spring().energy(x)), (x, x)),
        (ad.grad(lambda x, body: body.energy(x)), (x, OnlyAnArgument())),
    ]
    tasks = [cloudpickle.dumps(call) for call in calls]
    for SCALE in 3.0, 4.0, 5.0:
        tasks.append(cloudpickle.dumps((ad.grad(scaled), (x,))))
    pathlib.Path("tasks").write_bytes(cloudpickle.dumps(tasks))
    pathlib.Path(__file__).unlink()
"""

RECEIVER = """
import pathlib, pickle
compiled = []
for task in pickle.loads(pathlib.Path("tasks").read_bytes()):
    derivative, args = pickle.loads(task)
    print(derivative(*args).tolist())
    compiled.append(getattr(derivative, "_last", None))
assert compiled[-1] is compiled[-2] is compiled[-3] is not None, "each copy was compiled"
"""


def test_a_script_goes_to_a_process_that_has_no_source_for_it(python, tmp_path):
    python(script=SENDER)
    assert b"swordfish" not in (tmp_path / "tasks").read_bytes()
    expected = [[[6]], [18, 7], [-4, -8], [4, 8], [4, 8], [3, 12], [3, 3], [4, 4], [5, 5]]
    assert [eval(line) for line in python("-c", RECEIVER).splitlines()] == expected


POOL = """
    import numpy as np
    import adcompiler as ad

    @ad.grad
    def loss(x):
        return np.sum(x**3)

    if __name__ == "__main__":
        shards = [np.full(2, k) for k in (1.0, 2.0, 3.0)]
        loss(shards[0])
        {}
        print("total", sum(found).tolist())
"""
POOLS = {
    "spawn": "from multiprocessing import get_context; "
    "found = get_context('spawn').Pool(1).map(loss, shards)",
    "joblib": "import joblib as j; found = j.Parallel(2)(map(j.delayed(loss), shards))",
    "dask": "from distributed import Client; "
    "client = Client(n_workers=1, host='127.0.0.1', dashboard_address=None); "
    "found = client.gather(client.map(loss, shards)); client.close()",
}


@pytest.mark.slow
@pytest.mark.parametrize("pool", POOLS)
def test_pools_of_processes(python, pool):
    assert "total [42.0, 42.0]" in python(script=POOL.format(POOLS[pool]))

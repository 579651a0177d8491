"""Compare a compiled module with the operators."""

import copy

import numpy as np

import adcompiler as ad
from adcompiler.objects.structures import children, map_floats


def assert_same(found, expected, tolerance=1e-9):
    if isinstance(expected, (float, complex, np.number, np.ndarray)):
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * 1e-3)
    elif parts := children(expected):
        assert type(found) is type(expected) and list(children(found)) == list(parts)
        for one, other in zip(children(found).values(), parts.values(), strict=True):
            assert_same(one, other, tolerance)
    else:
        assert found == expected


def random_like(tree):
    rng = np.random.default_rng(0)
    return map_floats(tree, lambda _, x: (x * 0 + rng.normal(size=np.shape(x)))[()])


def assert_agrees(compiled, function, args, name=None):
    """All four exports, and what each leaves in the arguments."""
    name = name or function.__name__

    def both(suffix, operator, *more, spread=True):
        mine, theirs = copy.deepcopy(args), copy.deepcopy(args)
        export = getattr(compiled, f"{name}_{suffix}")
        results = (export(*mine) if spread else export(mine, *more)), operator(theirs)
        assert_same(mine, theirs)
        return results

    (value, pullback), (expected, reference) = both("vjp", lambda x: ad.vjp(function, *x))
    assert_same(value, expected)
    for _ in range(2):
        assert_same(pullback(random_like(expected)), reference(random_like(expected)))
    tangents = random_like(tuple(args))
    assert_same(*both("jvp", lambda x: ad.jvp(function, x, tangents), tangents, spread=False))
    if isinstance(expected, float):
        assert_same(*both("grad", lambda x: ad.grad(function)(*x)))
        assert_same(*both("value_and_grad", lambda x: ad.value_and_grad(function)(*x)))

"""Compare the derivatives of a function of arrays and floats with plain calls of it."""

import numpy as np
from differences import slope_at_zero

import adcompiler as ad


def difference(f, args, direction, step):
    def at(h):
        return f(*[x + h * v for x, v in zip(args, direction, strict=True)])

    return slope_at_zero(at, step, order=4)


def check(f, *args, order=1, step=1e-4):
    """The value, the gradient, and with ``order=2`` forward mode and a second derivative too."""
    rng = np.random.default_rng(0)
    direction = tuple(rng.uniform(0.5, 1.5, np.shape(x) or None) for x in args)
    gradient_of = ad.value_and_grad(f, tuple(range(len(args))))

    def slope(*args):
        return sum(np.sum(d * v) for d, v in zip(gradient_of(*args)[1], direction, strict=True))

    np.testing.assert_allclose(gradient_of(*args)[0], f(*args), rtol=1e-10, atol=1e-12)
    expected = difference(f, args, direction, step)
    assert np.isfinite(expected)
    np.testing.assert_allclose(slope(*args), expected, rtol=1e-6, atol=1e-8)
    if order > 1:
        np.testing.assert_allclose(ad.jvp(f, args, direction)[1], expected, rtol=1e-6, atol=1e-8)
        curvature = ad.jvp(slope, args, direction)[1]
        expected = difference(slope, args, direction, step)
        np.testing.assert_allclose(curvature, expected, rtol=1e-5, atol=1e-7)


def weighted(values):
    """A scalar that depends on every element, each in its own way."""
    values = np.ravel(np.asarray(values))
    return np.sum(np.sin(0.3 * np.real(values) + np.imag(values) + np.arange(len(values))))


def is_typed(f, *args):
    return "ledger." not in ad.grad(f).source(*args)


def split(text):
    return [part.strip() for part in text.replace("\n", ";").split(";") if part.strip()]


def compiled(source, names, folder):
    """The function f of this source, which is given a file so that it can be found again."""
    (file := folder / "expression.py").write_text(source)
    namespace = names | {"weighted": weighted}
    exec(compile(source, str(file), "exec"), namespace)
    return namespace["f"]

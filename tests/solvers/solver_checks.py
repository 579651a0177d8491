"""Compare the derivatives of a function of one vector with those of a reference."""

import inspect

import numpy as np
import pytest
from differences import slope_along, slopes
from numpy.testing import assert_allclose

import adcompiler as ad

P = np.array([0.7, 1.3, 0.4])
V = np.array([0.3, -0.8, 0.5])


def close(found, expected, tolerance):
    assert np.abs(expected).max() > 0
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def check_first(f, exact=None, tolerance=1e-6, p=P, target="numpy"):
    """``exact`` is a closed form. Without one, ``f`` is differenced, so it must solve tightly."""
    expected = slopes(exact or f, p, 1e-3, order=4)
    value, gradient = ad.value_and_grad(f, target=target)(p)
    assert value == pytest.approx(f(p), rel=1e-12)
    close(gradient, expected, tolerance)
    value, tangent = ad.jvp(f, (p,), (V,), target=target)
    assert value == pytest.approx(f(p), rel=1e-12)
    assert abs(tangent - expected @ V) <= 2 * tolerance * np.abs(expected).max()


def check_second(f, exact=None, tolerance=1e-5, p=P):
    """In all four mixes of the modes."""
    expected = slope_along(ad.grad(exact or f), p, V, 1e-3, order=4)

    def slope(p):
        return ad.jvp(f, (p,), (V,))[1]

    close(ad.jvp(ad.grad(f), (p,), (V,))[1], expected, tolerance)
    close(ad.grad(lambda p: ad.grad(f)(p) @ V)(p), expected, tolerance)
    close(ad.grad(slope)(p), expected, tolerance)
    assert (
        abs(ad.jvp(slope, (p,), (V,))[1] - expected @ V) <= 2 * tolerance * np.abs(expected).max()
    )


def check_refused(f, words, p=P):
    """In both modes, at the line that is marked."""
    lines, first = inspect.getsourcelines(f)
    line = first + next(k for k, text in enumerate(lines) if "# refused" in text)
    for derivative in ad.grad(f), lambda p: ad.jvp(f, (p,), (V,)):
        with pytest.raises(ad.CompileError, match=words) as caught:
            derivative(p)
        assert f"{inspect.getsourcefile(f)}:{line}" in str(caught.value)


class Programs(list):
    """A decorator that gathers test cases. Only the ``quick`` ones are in every run."""

    def __call__(self, exact=None, tolerance=1e-6, quick=False, p=P):
        def add(f):
            self.append((f, exact, tolerance, p, quick))
            return f

        return add

    def cases(self, only=None):
        """Those that ``only`` names, or all."""
        cases = [
            pytest.param(*case, id=case[0].__name__, marks=() if quick else pytest.mark.slow)
            for *case, quick in self
            if only is None or case[0].__name__ in only.split()
        ]
        assert only is None or len(cases) == len(only.split())
        return pytest.mark.parametrize(("f", "exact", "tolerance", "p"), cases)

"""What installed packages do that a user's own code seldom does."""

import numpy as np
import pytest
from ledger_checks import X, check, gradient, untyped

import adcompiler as ad
from adcompiler.dynamic.core import reach
from adcompiler.dynamic.jit import regions
from adcompiler.specialize.core.resolution import DECLINED

GENERATED = '''
    import math

    def blend(a, b, *rest, scale=1.0, **options):
        return scale * a * math.sin(b) + sum(rest) + options.get("offset", 0.0)

    slope = eval("lambda y, x, /: -x / y**2 + math.exp([x, y][0]) * (-2.0) ** 2")
    branching = eval("lambda x: x if x > 0 else -x")
    exec("""
    def forward(a, b=0.5, *rest, scale=2.0, **options):
        b = blend(a, b, scale=scale)
        return blend(a, b, *rest, scale=scale, offset=a, **options)
    """)
'''


def test_generated_functions_are_read_back(install):
    package = install(GENERATED)
    check(
        lambda x: (
            package.forward(x[0], x[1], x[2], x[3]) * package.slope(x[4], package.forward(x[1]))
        )
    )


def test_one_that_branches_is_refused(install):
    package = install(GENERATED)
    with pytest.raises(ad.CompileError, match="<lambda> has no source code"):
        gradient(lambda x: package.branching(x[0]), X)


def test_the_globals_of_a_package_are_not_searched_for_an_argument(install):
    package = install("TABLE = [[0.5]]\ndef scaled(x): return TABLE[0][0] * x")
    scaled = package.scaled
    assert any(x is package.TABLE for x in reach.within_program(scaled, []))
    assert not any(x is package.TABLE for x in reach.within_program(lambda x: scaled(x), []))


def test_a_call_with_no_typed_form_is_not_specialized_again(monkeypatch):
    def f(x):
        return sum(np.array(untyped([[x[k]], np.ones(1, object)]), float).sum() for k in range(5))

    gradient(f, X)
    monkeypatch.setattr(regions, "try_function", lambda *_: DECLINED)
    gradient(f, X)
    monkeypatch.setattr(regions, "specialize", None)
    np.testing.assert_array_equal(gradient(f, X), np.ones(5))

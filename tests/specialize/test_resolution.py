"""The order in which a call resolves depends on the table alone."""

import itertools
import math

import pytest

from adcompiler.specialize.core.resolution import ANY, Chain, Step
from adcompiler_rules.polyfills import Use, polyfill, polyfill_of


def check(): ...
def mover(): ...
def solver(): ...


def test_handlers_run_in_the_order_of_steps_however_they_register():
    claims = (Step.CHECK, len, check), (Step.MOVER, len, mover), (Step.SOLVER, ANY, solver)
    for order in itertools.permutations(claims):
        chain = Chain()
        for claim in order:
            chain.add(*claim)
        assert chain.by_function == {len: (check, mover, solver)}
        assert chain.for_any == (solver,)


def test_two_handlers_for_one_function_in_one_step_are_an_error():
    chain = Chain()
    chain.add(Step.MOVER, len, mover)
    chain.add(Step.MOVER, len, mover)  # As when an interrupted import is tried again.
    with pytest.raises(ValueError, match="MOVER"):
        chain.add(Step.MOVER, len, check)
    assert chain.by_function[len] == (mover,)


def test_two_polyfills_for_one_use_are_an_error():
    first = polyfill_of(math.prod, Use.TYPED)
    with pytest.raises(ValueError, match="prod"):
        polyfill(math.prod, use=Use.TYPED)(mover)
    assert polyfill_of(math.prod, Use.FALLBACK, Use.TYPED) is first

"""Checkpointed code on the device."""

import pytest
from marked_programs import arguments, marked, unmarked
from moving import assert_same, to_device

import adcompiler as ad


@pytest.mark.parametrize(
    "name", ["swaps_buffers", "records_a_trace", "appends", "has_views_of_its_state"]
)
def test_the_gradient_is_that_of_the_unmarked_program(cp, name):
    k, u, n = arguments()
    found = ad.value_and_grad(marked(name), (0, 1))(k, to_device(u), n)
    assert_same(found, ad.value_and_grad(unmarked(name), (0, 1))(k, u, n))

"""Finding a written array's second name takes time in proportion to the number of arrays."""

import numpy as np
import pytest

from adcompiler.runtime import overlap


@pytest.mark.parametrize("count", [4, 40])
def test_only_a_written_array_must_be_apart(count):
    memory = np.zeros((count, 3))
    rows = [(row, k == 2) for k, row in enumerate(memory)]
    is_shared = overlap.is_written_under_two_names
    assert not is_shared([*rows, (memory[:2], False), (memory[3:], False), (memory[2, :0], True)])
    for second_name in (memory, False), (memory[2, ::-2], False), (memory[0, 2:], True):
        assert is_shared([*rows, second_name]) and is_shared([second_name, *rows[::-1]])


def test_many_rows_are_not_compared_in_pairs(monkeypatch):
    monkeypatch.setattr(overlap, "may_overlap", lambda *_: pytest.fail("it compares a pair"))
    assert not overlap.is_written_under_two_names([(row, True) for row in np.zeros((3000, 3))])

"""What ``launch`` keeps from one call of a kernel to the next."""

import threading

import numpy as np
import pytest

from adcompiler.targets.native import launching


@pytest.fixture(autouse=True)
def empty_workspace(monkeypatch):
    monkeypatch.setattr(launching, "workspace", threading.local())


def test_a_shared_tape_starts_with_the_room_that_the_last_call_needed():
    starts = []

    def count_to(n, used, numbers, _):
        starts.append(n)
        used[0] += n
        if used[0] > len(numbers):
            return None
        numbers[used[0] - n : used[0]] = np.arange(n)
        return ()

    for n in 5, 6, 100:
        tape = launching.Tape((float,), [-1.0])
        assert launching.launch(count_to, (n,), tapes=(tape,)) == ()
        assert tape.rows() == [-1.0, *range(n)]
    assert starts == [5, 5, 6, 100, 100]


def test_a_kernel_gets_its_own_tape_again():
    tapes = []

    def fill(n, used, _, tape):
        used[1] = n
        if n > len(tape):
            return None
        tape[:n] = 1.0
        tapes.append(tape)
        return tape[:n].sum()

    sizes = [10, 20, 2**18]
    assert [launching.launch(fill, (n,), buffers=2) for n in sizes] == sizes
    assert tapes[0] is tapes[1] is not tapes[2]

"""The work of a derivative grows no faster than that of the call. Python's calls are counted."""

import dataclasses
import sys

import pytest
from ledger_checks import gradient

import adcompiler as ad


@dataclasses.dataclass
class Row:
    size: float
    name: str = "row"


def size_of(rows, k):
    return rows[k].size


looked_up = ad.non_differentiable(lambda rows, k, x: rows[k].size if x > 0 else 0.0)


def of_every_row(rows):
    return sum(size_of(rows, k) ** 2 for k in range(len(rows)))


def with_a_marked_function(x, rows):
    return sum(x * looked_up(rows, k, x) for k in range(len(rows)))


def calls_made_by(function, *args):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(None))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize(
    "differentiate",
    [
        lambda rows: gradient(of_every_row, rows),
        lambda rows: gradient(with_a_marked_function, 1.5, rows),
        lambda rows: ad.grad(with_a_marked_function)(1.5, rows),
    ],
)
def test_a_table_of_objects(differentiate):
    short, long = ([Row(float(k)) for k in range(length)] for length in (100, 400))
    for _ in range(3):
        differentiate(short)
    differentiate(long)
    assert calls_made_by(differentiate, long) < 5 * calls_made_by(differentiate, short)

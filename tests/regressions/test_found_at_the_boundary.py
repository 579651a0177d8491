import pytest
from checking import check_function

import adcompiler as ad


def test_a_sum_of_nothing_takes_a_float_cotangent():
    def f(x, n):
        return sum([x[j] * x[0] for j in range(n)]), x

    check_function(f, reverse="vjp")


def test_a_zero_in_a_list_of_floats_keeps_its_place_in_the_cotangent():
    def running_totals(s, n):
        totals = [0]
        for _ in range(n):
            totals.append(totals[-1] + s * s)
        return totals

    _, pullback = ad.vjp(running_totals, 3.0, 2)
    assert pullback([1.0, 10.0, 100.0])[0] == pytest.approx(10 * 6.0 + 100 * 12.0)

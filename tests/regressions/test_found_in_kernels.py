import math

import numpy as np
from checking import check_function
from vocabulary import SINGLES, score


def test_an_uncompiled_kernel_gives_up_where_python_raises_before_the_guard():
    def f(s, x, n):
        for i in range(2):
            x[i] = math.sin(x[i] + float(s) / (n - 1))
        return x[0] * x[1]

    assert check_function(f)["raising"] == 1


def test_a_kernel_fills_an_array_of_small_integers():
    def f(x, n):
        small, total = np.zeros(4, np.int8), 0.0
        for i in range(n):
            total += x[i] * x[small[i]]
        return total

    assert check_function(f)["native", "kernels"]


def repeated(w, n):
    for _ in range(n):
        w = np.sin(w)
    return w


def test_an_array_keeps_the_layout_that_decides_whether_reshape_copies():
    def f(x, m, n):
        w = repeated(m.T, n)
        w.T.reshape(-1)[1] = 0.5
        return score(w @ x)

    check_function(f)


def test_a_call_in_a_loop_gives_several_views():
    def f(x, n):
        table = np.zeros((4, 4))
        for i in range(n):
            places = np.array([i % 3, 3])
            table[np.ix_(places, places)] += x[i] * x[0]
        return score(table @ x)

    check_function(f)


def test_a_view_of_a_constant_list_indexes_a_store():
    def f(x, n):
        table = np.zeros((3, 3))
        for i in range(n):
            table[np.ix_([0, 2], [1, 2])] += x[i] * x[0]
            table[np.diagonal([[1, 0], [0, 2]])] *= x[1]
        return np.sum(table * table)

    assert check_function(f)["native", "kernels"]


def test_each_line_of_an_open_mesh_is_a_view_of_its_own_argument():
    def f(x, n):
        rows, columns, table, total = np.arange(2), np.arange(2), np.outer(x, x), 0.0
        for i in range(n):
            mesh = np.ix_(rows, columns)
            columns[0] = i % 3
            total += np.sum(table[mesh])
        return total

    assert check_function(f)["native", "kernels"]


def test_a_contiguous_array_stays_so_when_a_branch_joins_it_with_a_view():
    def f(s, x, n):
        z = np.sin(x + s)
        x.reshape(2, 2).T[0] += 0.7
        z = x if n == 2 else z[::-1]
        for _ in range(n):
            x.reshape(2, 2).ravel()[n] = s * z[0]
        return score(x) + score(z)

    assert check_function(f, jit=True, routes=["native"])["native", "kernels"]


def test_factors_are_not_gathered_in_single_precision():
    def f(x, n):
        x += (x * (0.1 if 0 < 1 <= n else SINGLES[n])) * (0.1 if 2 % 2 == 0 else SINGLES[2])
        return score(x)

    assert check_function(f, routes=["native"])["native", "kernels"]


def test_a_sum_of_negated_terms_keeps_its_sign():
    def f(s, x, n):
        x = x - s
        x += x
        return math.sin(s + score(x))

    assert check_function(f)["raising"] == 0

import numpy as np
from checking import check_function
from vocabulary import damp, score


def test_ravel_copies_a_strided_vector_that_reshape_would_view():
    def f(x, n):
        x[::-1].ravel()[0] = 0.5
        counts = np.arange(4.0)
        for _ in range(n):
            counts[::2].ravel()[1] += 1.0
            counts[1:].ravel()[0] += 1.0
        return score(x * counts)

    check_function(f)


def test_a_region_whose_arguments_overlap_has_shadows_that_overlap():
    def f(x):
        try:
            raise ValueError  # The rest is a region of the ledger.
        except ValueError:
            pass
        damp(x, x)
        return score(x)

    check_function(f)


def test_a_pullback_clears_the_shadow_of_a_constant_argument_that_it_wrote():
    def f(x, buffer, n):
        buffer *= np.cos(x)
        return x[1], buffer if n else x

    check_function(f, reverse="vjp")


def test_a_reverse_sweep_that_holds_one_list_under_two_names_is_differentiated():
    def f(s, n):
        items = [0.5, 0.25]
        for _ in range(n + 2):
            items = items[-2:]
            items.append(0.3)
        if len(items) > 2:
            for _ in range(n + 1):
                items.append(s * s)
        else:
            items = items[-2:]
        return s * items[-1]

    check_function(f, order=2, routes=("two regions",))


def test_a_copy_of_a_tape_shares_the_lists_in_it():
    def f(s, n):
        items = [0.5, s]
        if s > -10.0:
            for _ in range(n):
                items = items[-2:]
                items.append(s * items[0])
        return items[-1] * s

    check_function(f, order=2, routes=("two regions",))

"""Each way to raise from inside a kernel, after it has written to its arguments."""

import pytest
from checking import check
from strategies import IMPORTS, Program

# ``gap`` reaches 0 in a different iteration for each of n = 3, 2 and 1, and then n = 0 must work.
LOOP = """\
def f(s, x, n):
    total, counts, small, items = 0.0, np.zeros(4, int), np.zeros(4, np.int8), [s]
    for i in range(4):
        x[i] += s * x[i - 1]
        gap = 4 - i - n
        last = int(gap == 0)
        {}
        total += x[i] * x[0]
    return total + sum(items) + counts[0] + small[0]
"""

# With the JIT off Python itself raises for these, so only compiled kernels show a missing guard.
ARITHMETIC = """\
total += s / gap
total += s % gap * 0
1.0 / gap
counts[0] = 7 // gap
counts[0] = 7 % gap
total += 3.5 // gap
total += float(gap) ** -1.5
total += gap**-1
total += 0 * (2.0 + s) ** (1.0 + 1e6 * last) + 0 * 2.0 ** (2000.0 * last)
counts[0] = 1 << (gap - 1)
counts[0] = ORDER[0] ** (gap - 1)
counts[0] = 2 ** (70 * last)
counts[0] = math.inf if last else 1.0
counts[0] = math.nan if last else 1.0
total += int(math.nan if last else 1.0)
total += round(math.inf if last else 1.0)
total += math.floor(math.inf if last else 1.0)
total += math.exp(s + 1000 * last)
total += math.cosh(s + 1000 * last)
total += math.log(gap)
total += math.log1p(gap - 1)
total += math.sqrt(gap - 0.5)
math.sqrt(gap - 0.5)
total += math.acos(0.5 * s + 2 * last)
total += math.atanh(float(last))
total += math.sin(math.inf if last else s)
total += math.pow(gap, -1)
total += math.gamma(gap)
total += math.fmod(3.5, gap)
total += abs((s + 1j) / gap)
total += abs(complex(gap, 0.0) ** -2)
"""

ARRAYS_AND_STATEMENTS = """\
total += x[4 * last]
total += x[-1 - 4 * last]
x[4 * last]
x[4 * last] = s
total += x[ORDER + last].sum()
x[ORDER + last] = s
np.add.at(x, ORDER + last, s)
x[MASK[last:]] = s
total += x[::gap].sum()
total += x[:gap].max()
total += (x[:2] + x[: 2 + last]).sum()
x[:2] = WEIGHTS[: 2 + last]
x[:1] += WEIGHTS[: 1 + last]
x[:2] += np.ones((1 + last, 2))[0] @ np.eye(2 + last)
total += x[last:] @ x
total += x[last:].reshape(2, 2)[1, 0]
total += np.concatenate([x[None], x[None, last:]])[1, 0]
total += np.zeros(gap - 1).sum()
total += np.linalg.solve(gap * np.eye(4), x)[0]
total += np.linalg.inv(gap * np.eye(2))[0, 0]
total += np.linalg.cholesky(gap * np.eye(2))[0, 0]
a, b = x[: 2 + last]
for j in range(0, 2, gap): total += s
total += items[last]
items[last] = s * s
items.append(s); [items.pop() for _ in range(1 + 2 * last)]
assert gap, "none left"
if last: raise ShortfallError(f"{i} steps were too many")
"""

PARTLY_DYNAMIC = """\
if last: np.broadcast_to(x, (2, 4))[0, 0] = s
if last: np.diagonal(x.reshape(2, 2))[0] = s
if last: counts += x
small[0] = 300 * last
if x[: 1 + last] > -9.0: total += s
if last: raise KeyError(i) from None
"""


def cases(text, jit=False):
    """Every sixth is quick."""
    return [
        pytest.param(line, jit, marks=[pytest.mark.slow] if jit or k % 6 else [])
        for k, line in enumerate(text.splitlines())
    ]


def checked(statement, **options):
    return check(Program(IMPORTS + LOOP.format(statement)), routes=("native",), **options)


@pytest.mark.parametrize(
    ("statement", "jit"), cases(ARITHMETIC + ARRAYS_AND_STATEMENTS) + cases(ARITHMETIC, jit=True)
)
def test_an_exception_in_a_kernel_is_that_of_a_plain_call(statement, jit):
    seen = checked(statement, jit=jit, native=["forward"] if jit else ["forward", "reverse"])
    assert seen["raising"] == 3 and seen["native", "kernels"]


@pytest.mark.parametrize("statement", PARTLY_DYNAMIC.splitlines())
def test_so_is_one_that_keeps_the_loop_in_python(statement):
    assert checked(statement)["raising"] == 3

"""Operations that kernels have forms of their own for, each in a loop, held to the full check."""

import textwrap

import pytest
from checking import check
from oracle import Point, loaded
from strategies import IMPORTS, Program

import adcompiler as ad

LOOP = """\
import cmath

def f(s, x, n, m):
    c, z, w = 0.5, np.exp(1j * x) * s, m + 0.5j * m.T
    stack = m.reshape(4, 2, 2) * s
    for i in range(n):
{}
    return abs(c + 2j) + score(z.real - 2 * z.imag) + np.sum(w * m).imag + np.sum(stack * stack){}
"""

BODIES = {
    "ring": "c = 0.5 * c * z[i] - complex(x[i], s) + 1; z = -z * c + z**2 - np.square(z) * 0.5j",
    "division": "c = (c + 1j) / (z[i] + 3); z = z / (2j + x) + 1 / (z + 3) + np.reciprocal(z + 3)",
    "parts": "c = c.conjugate() + z[i].imag; z = np.conj(z) * z.real + np.abs(z) + np.angle(z)",
    "analytic": "z = np.log(np.sqrt(z + 3)) + np.tanh(0.3 * z) * np.sin(0.2 * z) + (z + 3) ** -s",
    "cmath": "c = cmath.exp(0.3j * c * s) + cmath.log(c + 9) * cmath.cosh(0.1 * z[i]) * 0.1",
    "python numbers": "c = complex(s, i) ** 3 / complex(9.0, x[i]) + complex(c, 0.5j * s) * 0.5",
    "stores": "z[i] *= z[i - 1]; z[ORDER] = z * 0.5 + z.imag; z[1:] += x[:3]; z[0] = s",
    "reductions": "c = np.prod(z) + z.sum(); z = np.cumsum(z) / 4 + np.where(c != 0, z, s)",
    "products": "w = 0.2 * w @ w.conj().T; z = 0.3 * (w @ z + z @ m); c = np.vdot(z, w[0])",
    "assembly": "z = np.array([c, s, z[0], 1j]) * np.roll(z, 1); z += np.diagonal(np.tril(w))",
    "stacked products": "stack = np.sin(stack @ stack.transpose(0, 2, 1) + m[:2, :2] @ stack)",
    "broadcast stacks": "stack = np.sin((stack[:, None] @ stack).sum(axis=0) @ m[2:, 1:3])",
    "complex stacks": "w = 0.3 * (w.reshape(4, 2, 2) @ (stack + 1j)).reshape(4, 4)",
    "large stacks": "big = np.ones((2, 9, 1)) * np.arange(9) * x[i]; c = (big @ big).mean() / 99",
}
QUICK = "division", "stacked products"
COMPILED = "division", "analytic", "complex stacks"


@pytest.mark.parametrize(
    ("name", "jit"),
    [pytest.param(x, False, marks=() if x in QUICK else pytest.mark.slow) for x in BODIES]
    + [pytest.param(x, True, marks=pytest.mark.slow) for x in COMPILED],
)
def test_the_loop_is_native_and_right(name, jit):
    reverse = "vjp" if list(BODIES).index(name) % 2 else "grad"
    body = textwrap.indent(BODIES[name].replace("; ", "\n"), " " * 8)
    program = Program(IMPORTS + LOOP.format(body, ", x" * (reverse == "vjp")), reverse)
    modes = ["reverse"] if jit else ["forward", "reverse"]
    assert check(program, routes=("native",), jit=jit, native=modes)["native", "kernels"]
    with loaded(program) as f:
        derivative = ad.grad(f, (0, 1, 3), has_aux=reverse == "vjp", target="numba")
        report = derivative.explain(*Point(f, 0, False, 2).args())
    assert not report.dynamic and not report.interpreted, report

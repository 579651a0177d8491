"""Random programs that slice, broadcast, reduce and overwrite arrays, inside loops and branches."""

import linecache
import random

import numpy as np

# Expressions and places by shape. Every one holds for vectors of 6 and matrices of 6 by 6.
_PLACES = {
    "s": ["u[2]", "v[-1]", "A[1, 4]", "B[-2, 0]", "u[t]", "v[t - 1]", "A[t, 5 - t]"],
    "4": ["u[1:-1]", "u[2:]", "v[:-2]", "u[4:0:-1]", "A[2, 1:5]", "B[2:, t]", "v[t : t + 4]"],
    "6": ["u[:]", "v[:]", "u[::-1]", "A[t]", "B[:, 2]", "A.T[1]", "v[k]", "A[k, 1]", "B[k, k]"],
    "44": ["A[1:-1, 1:-1]", "A[2:, 1:-1]", "A[1:-1, :-2]", "B[:-2, 2:]", "B.T[2:, :4]"],
    "66": ["A[:]", "B[:, :]", "A.T[:]", "B[::-1]", "A[:, ::-1]", "A[k]", "B[:, k]"],
}
_FORMS = {
    "s": ["np.sum({4})", "np.mean({66})", "{6} @ {6}", "np.max({44})", "{6}[1]", "s"],
    "4": ["np.sum({44}, axis=0)", "np.cumsum({4})", "{6}[1:5]", "{44} @ {4}", "{4} * {s}"],
    "6": [
        *("np.mean({66}, axis=1)", "{6} @ {66}", "np.min({66}, axis=0)", "{6}[k]", "{s} - {6}"),
        *("np.concatenate([{4}, np.array([{s}, {s}])])", "np.diag({66})", "u", "v"),
    ],
    "44": ["{4}[:, None] * {4}", "{44}.T", "{66}[1:-1, 2:]", "{44} + {4}", "{44} * c[1:5]"],
    "66": [
        *("np.outer({6}, {6})", "np.cumsum({66}, axis=0)", "{66} @ {66}", "np.tril({66})"),
        *("({66} + 1.0).reshape(4, 9).reshape(6, 6)", "np.max({66}, axis=1, keepdims=True) - {66}"),
    ],
}
_ELEMENTWISE = ["{x} + {x}", "{x} * {x}", "np.tanh({x})", "np.where({x} > 0.1, {x}, 0.5)", "-{x}"]
_REBINDINGS = ["u, v = v, u", "A, B = B, A", "u = np.sin({6})", "B = np.sin({66})", "s = s + {s}"]
_REBINDINGS += ["v = u", "v = A[3]", "np.add.at(u, k, {6})"]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def filled(self, form, depth, shape=None):
        first, *pieces = form.split("{")
        for piece in pieces:
            wanted, rest = piece.split("}")
            first += self.expression(shape if wanted == "x" else wanted, depth) + rest
        return first

    def expression(self, shape, depth):
        if depth == 0 or self.random.random() < 0.25:
            return self.random.choice(_PLACES[shape])
        form = self.random.choice(self.random.choice([_FORMS[shape], _ELEMENTWISE]))
        return f"({self.filled(form, depth - 1, shape)})"

    def statements(self, count, depth):
        for _ in range(count):
            kind, shape = self.random.random(), self.random.choice(list(_PLACES))
            if kind < 0.3 and depth:
                test = self.filled("if {s} > 0.2:", 1)
                yield self.random.choice(["for t in range(3):", "for t in range(n, 0, -1):", test])
                yield from (f"    {line}" for line in self.statements(3, depth - 1))
            elif kind < 0.5:
                yield self.filled(self.random.choice(_REBINDINGS), 2)
            else:
                place, sign = self.random.choice(_PLACES[shape]), self.random.choice(["", "+", "*"])
                value = self.expression(shape, 2)
                yield f"{place} {sign}= {self.random.choice([value, f'np.sin({value})'])}"


def random_program(seed):
    """The function, and a maker of fresh arguments for it."""
    body = ["s, t = 0.0, 1", *_Writer(seed).statements(5, 2)]
    body.append("return s + np.sum(np.sin(u) * v) + np.sum(np.cos(A) * B)")
    lines = ["def program(u, v, A, B, c, k, n):\n", *(f"    {line}\n" for line in body)]
    filename, namespace = f"<random program {seed}>", {"np": np, "__name__": __name__}
    linecache.cache[filename] = (0, None, lines, filename)
    exec(compile("".join(lines), filename, "exec"), namespace)

    def arguments():
        rng = np.random.default_rng(seed)
        floats = [rng.uniform(-0.6, 0.6, shape) for shape in (6, 6, (6, 6), (6, 6), (6, 1))]
        return *floats, rng.integers(-6, 6, 6), 2

    return namespace["program"], arguments

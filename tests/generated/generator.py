"""Random programs that mix control flow, views, stores, lists, objects and helper calls.

Every vector has length 4 and every matrix is 4 by 4, so any operation fits any variable. Values are
kept bounded, and no branch depends on a float closely enough to upset finite differences.
"""

import random

PRELUDE = """\
import math
from dataclasses import dataclass

import numpy as np

WEIGHTS = np.array([0.3, -0.7, 1.1, 0.5])


@dataclass
class Box:
    size: float
    data: np.ndarray

    def grow(self, by):
        self.size = math.sin(self.size + by)
        self.data *= np.cos(by)
        return self.size


def damp(target, source):
    target *= 0.5
    target += np.sin(source)
    return target[0]


def pick(first, second, flag):
    if flag:
        return first
    return second


def first_past(values, start):
    total = 0.0
    for k in range(4):
        total += values[k]
        if k >= start:
            return np.sin(total)
    return total


def score(a):
    return np.sum(np.sin(a) * np.arange(1.0, a.size + 1).reshape(a.shape))

"""

SCALARS, VECTORS, MATRICES = ["s", "t", "r"], ["x", "y", "z"], ["m", "w"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []

    def choose(self, *templates):
        """Expand one template. ``{s}`` is a scalar expression, ``{S}`` a scalar variable, etc."""
        return self.random.choice(templates).format_map(self)

    def __getitem__(self, kind):
        names = {"S": SCALARS, "V": VECTORS, "M": MATRICES}
        if kind in names:
            return self.random.choice(names[kind])
        self.depth += 1
        try:
            return {
                "s": self.scalar,
                "v": self.vector,
                "m": self.matrix,
                "i": self.index,
                "c": self.condition,
                "p": self.place,
            }[kind]()
        finally:
            self.depth -= 1

    depth = 0

    def is_leaf(self):
        return self.random.random() < 0.3 * self.depth

    def index(self):
        return self.random.choice(["0", "1", "2", "3", "-1", "n", *self.counters * 3])

    def condition(self):
        return self.choose(
            "{i} > 1", "{i} % 2 == 0", "{i} == {i}", "n > 0 and {i} < 2", "{S} > 0.123"
        )

    def scalar(self):
        if self.is_leaf():
            return self.choose(
                "{S}", "{S}", "{V}[{i}]", "{M}[{i}, {i}]", "0.7", "box.size", "items[-1]"
            )
        return self.choose(
            *("({s} + {s})", "({s} - {s})", "np.tanh({s} * {s})", "math.sin({s})", "(-{s})"),
            *(
                "({s} / (2.0 + {S} ** 2))",
                "np.sin(np.sum({v}))",
                "np.sin({v} @ {v})",
                "{M}[{i}][{i}]",
            ),
            *("({s} if {c} else {s})", "first_past({v}, {i})", "np.mean({m})", "items[0]"),
            *("damp({p}, {v})", "box.grow({s})", "np.sin(sum(e * {S} for e in {V}))"),
        )

    def place(self):
        """A vector that is, or is a view of, one that has a name."""
        return self.choose(
            *("{V}", "{V}", "{V}[::-1]", "{M}[{i}]", "{M}[:, {i}]", "{M}.T[{i}]", "box.data"),
            *("pick({V}, {V}, {c})", "rows[-1]", "rows[0]"),
        )

    def vector(self):
        if self.is_leaf():
            return self.choose("{V}", "{V}", "{p}", "(WEIGHTS * 1.0)")
        return self.choose(
            *("({v} + {v})", "({v} - {s})", "np.tanh({v} * {v})", "np.sin({s} * {v})", "(-{v})"),
            *("np.sin({m} @ {v})", "{v}.copy()", "np.sum({m}, axis=0) / 4", "np.cumsum({v}) / 4"),
            *(
                "{V}[[0, 2, 2, 1]]",
                "np.array([{s}, {s}, 1.0, {S}])",
                "np.zeros(4)",
                "({v} + {V}[:1])",
            ),
            *("np.where(WEIGHTS > 0, {v}, {s})", "np.concatenate([{V}[2:], {V}[:2]])", "({v} * 1)"),
        ).join("()")

    def matrix(self):
        if self.is_leaf():
            return self.choose("{M}", "{M}", "{M}.T", "{M}[::-1]")
        return self.choose(
            *(
                "np.sin({m} + {v})",
                "np.tanh({m} @ {m})",
                "np.sin({v}[:, None] * {v})",
                "{m}.copy()",
            ),
            *("({m} * 0.5)", "np.stack([{v}, {V}, {V}, {v}])"),
        )

    def simple(self):
        return self.choose(
            *(
                "{S} = {s}",
                "{S} = {s}",
                "{S} += {s}",
                "{V} = {v}",
                "{V} = {v}",
                "{V} = {p}",
                "{M} = {m}",
            ),
            *(
                "{p}[{i}] = {s}",
                "{p}[{i}] += {s}",
                "{p}[{i}] *= np.cos({s})",
                "{V} += {v}",
                "{V} -= {s}",
            ),
            *("{V} *= np.cos({v})", "{p}[1:] = {p}[:-1]", "{p}[:2] += {p}[1:3]", "{M}[{i}] = {v}"),
            *("{M}[:, {i}] -= {v}", "{p}[[1, 3, 1]] = {v}[:3]", "np.add.at({p}, [0, 0, 2], {s})"),
            *(
                "x, y = y, x",
                "x, y, z = y, z, x",
                "s, t = t, {s}",
                "items.append({s})",
                "items[0] = {s}",
            ),
            *(
                "rows.append({v})",
                "rows[0] = {v}",
                "box.size = {s}",
                "box.data = {v}",
                "{p}[:] = {s}",
            ),
            *("np.sin({v}, out={p})", "{p}[WEIGHTS > 0.4] = {s}", "total += score({v})"),
            "{S} = items.pop() if len(items) > 2 else {s}",
            "{M}.reshape(-1)[{i}] = {s}",
        )

    def block(self, size, nesting, in_loop):
        lines = []
        for _ in range(size):
            kind = self.random.random() if nesting < 3 else 1
            if kind < 0.12:
                lines += [self.choose("if {c}:"), *self.nested(nesting, in_loop)]
                if self.random.random() < 0.5:
                    lines += ["else:", *self.nested(nesting, in_loop)]
            elif kind < 0.26:
                lines += self.loop(nesting)
            elif kind < 0.32:
                jumps = ["break", "continue"] * 2 * in_loop + ["return total + {s}"]
                lines += [self.choose("if {c}:"), "    " + self.choose(*jumps)]
            else:
                lines.append(self.simple())
        return lines

    def nested(self, nesting, in_loop):
        return ["    " + x for x in self.block(self.random.randint(1, 3), nesting + 1, in_loop)]

    def loop(self, nesting):
        k = f"k{nesting}"
        header = self.choose(
            *(
                f"for {k} in range(3):",
                f"for {k} in range(n):",
                f"for {k} in range(3, {{i}} % 4, -1):",
            ),
            *(f"for {k}, {{S}} in enumerate({{V}}):", f"for {k}, {{V}} in enumerate({{M}}):"),
            f"{k} = -1\nwhile {k} < n:\n    {k} += 1",
        )
        self.counters.append(k)
        lines = [*header.split("\n"), *self.nested(nesting, True)]
        self.counters.pop()
        return lines + (["else:", "    " + self.simple()] if self.random.random() < 0.15 else [])

    def program(self):
        body = [
            "t, r, total = 0.4, s * s, 0.0",
            self.choose("y, z = np.cos(x), np.ones(4)", "y, z = x * s, x.copy()"),
            self.choose("w = m * s", "w = np.ones((4, 4))", "w = m.copy()"),
            "box, items, rows = Box(s, x + 1.0), [s, x[0]], [x * x]",
            *self.block(self.random.randint(2, 7), 0, False),
            self.choose(
                "return total + s * t + r + score(x) * score(y) + score(z) + score(m) + score(w)",
                "return total + score({v}) + {s} + score(box.data) + score(rows[-1]) + items[-1]",
                "return total + score({v}) * {s} + score({m})",
            ),
        ]
        return PRELUDE + "\ndef f(s, x, m, n):\n" + "".join(f"    {line}\n" for line in body)


def program(seed):
    return Generator(seed).program()

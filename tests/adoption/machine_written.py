"""Programs of any size, as a code generator writes them. Each is a function of four numbers."""

import linecache
import random

import numpy as np

X = np.array([0.3, 0.5, 0.7, 0.9])


def statements(n):
    draw = random.Random(0)
    yield "t0, t1 = x[0], x[1]"
    for i in range(2, n):
        a, b = f"t{i - 1}", f"t{draw.randrange(i)}"
        forms = f"np.sin({a}) * {b}", f"0.5 * ({a} + {b})", f"np.tanh({a} - {b}) + x[{i % 4}]"
        yield f"t{i} = {draw.choice(forms)}"
    yield f"return t{n - 1} + t0"


def terms(n):
    yield f"return np.sin({' + '.join(f'x[{i % 4}] / {i + 1}' for i in range(n))})"


def terms_in_a_generator(n):
    yield f"return sum({' - '.join(['v'] * n)} for v in x)"


def early_returns(n):
    for i in range(n):
        yield from (f"if x[0] > {n - i}:", f"    return x[1] * {i}")
    yield "return x[0] * x[1]"


def elifs(n):
    for i in range(n):
        yield from (f"{'elif' if i else 'if'} x[0] > {n - i}:", f"    s = x[1] * {i}")
    yield from ("else:", "    s = x[0] * x[1]", "return s")


def conditionals(n):
    yield f"return {''.join(f'x[1] if x[0] > {n - i} else ' for i in range(n))}x[0] * x[1]"


def brackets(n):
    yield f"return {'(1.0 + x[0] * ' * n}x[1]{')' * n}"


def nested_loops(n):
    yield "s = 0"
    yield from (f"{'    ' * i}for i{i} in range(len(x) // 4):" for i in range(n))
    yield from (f"{'    ' * n}s += x[0] * x[1]", "return s")


def doubling_calls(n):
    """Inlining it whole takes 2 ** n steps, though a call takes n."""
    yield "g0 = lambda a: a * a"
    yield from (f"g{i + 1} = lambda a: g{i}(a) if a > 0 else g{i}(-a)" for i in range(n))
    yield f"return g{n}(x[0])"


def untypable(lines):
    yield "try:"
    yield from (f"    {line}" for line in lines)
    yield from ("finally:", "    id(None)")


def function_of(lines):
    text = "\n    ".join(["def generated(x):", *lines]) + "\n"
    name, namespace = f"<machine-written {hash(text)}>", {"np": np}
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), namespace)
    return namespace["generated"]

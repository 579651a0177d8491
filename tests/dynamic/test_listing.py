"""``source`` for dynamic code shows all that has run, and only that."""

import ast
import math
import queue

import numpy as np

import adcompiler as ad


def smooth(v):
    total = 0.0
    for i in range(len(v)):
        total += np.tanh(v[i]) * v[i - 1]
    return total


def fetch(mailbox, v):
    mailbox.put(np.exp(v))
    return math.atan(smooth(mailbox.get()))


def energy(x, mailbox):
    return fetch(mailbox, x) * x[0]


def stranger(x, mailbox):
    mailbox.put(np.arcsinh(x))
    return np.sum(mailbox.get())


def test_every_function_and_region_that_was_reached_is_shown():
    args, gradient = (np.linspace(0.0, 1.0, 40), queue.SimpleQueue()), ad.grad(energy)
    assert "def fetch_dynamic" not in gradient.source(*args)
    gradient(*args), ad.grad(stranger)(*args)
    source = gradient.source(*args)
    defined = {x.name for x in ast.walk(ast.parse(source)) if isinstance(x, ast.FunctionDef)}
    assert {"energy_dynamic", "fetch_dynamic"} <= defined and "arcsinh" not in source
    assert all(
        any(x.startswith(name) and "backward" in x for x in defined) for name in ("smooth", "exp")
    )
    assert source.count("def times(") <= 1
    assert "atan" in source.partition("return fetch_dynamic")[2]

    header, first = ast.get_docstring(ast.parse(source)), fetch.__code__.co_firstlineno
    assert f"test_listing.py:{first}-{first + 2}  fetch" in header and "smooth" not in header
    assert f"Typing stopped at test_listing.py:{first + 1}: " in header

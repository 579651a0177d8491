"""Check one generated program. Run this file to check many:

python checking.py FIRST LAST [numpy | numba | ledger]
"""

import importlib.util
import sys
import tempfile
import traceback
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from generator import program

import adcompiler as ad
from adcompiler.errors import UntypableError
from adcompiler.runtime import dispatch
from adcompiler.runtime.dynamic import regions


def load(seed, folder):
    path = Path(folder) / f"generated_{seed}.py"
    path.write_text(program(seed))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f


def draw(seed):
    rng = np.random.default_rng(seed)
    return float(rng.uniform(-1, 1)), rng.uniform(-1, 1, 4), rng.uniform(-1, 1, (4, 4))


def dot(first, second):
    return sum(np.sum(a * b) for a, b in zip(first, second, strict=True))


def check(f, seed, target="numpy", second_order=True):
    n, along = seed % 4, draw(seed + 1)

    def point(step=0.0):
        return (*(x + step * v for x, v in zip(draw(seed), along, strict=True)), n)

    def assert_slope(got, function):
        slopes = [(function(*point(h)) - function(*point(-h))) / (2 * h) for h in (1e-5, 1e-7)]
        doubt = 10 * abs(slopes[0] - slopes[1])
        np.testing.assert_allclose(got, slopes[1], rtol=1e-5, atol=1e-6 + doubt)

    def assert_like_plain_call(value, args):
        np.testing.assert_allclose(value, f(*(left := point())), rtol=1e-8, atol=1e-10)
        for got, want in zip(args, left, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-10)

    gradient = ad.value_and_grad(f, (0, 1, 2), target=target)
    value, gradients = gradient(*(args := point()))
    assert_like_plain_call(value, args)
    assert_slope(slope := dot(gradients, along), f)

    value, tangent = ad.jvp(f, args := point(), (*along, None), target=target)
    assert_like_plain_call(value, args)
    np.testing.assert_allclose(tangent, slope, rtol=1e-7, atol=1e-9)

    value, pullback = ad.vjp(f, *(args := point()), target=target)
    assert_like_plain_call(value, args)
    args[1][:], args[2][:] = 7.0, -3.0
    for scale in 1.0, 2.0:
        np.testing.assert_allclose(dot(pullback(scale)[:3], along), scale * slope, 1e-7, 1e-9)

    if second_order:
        first = ad.grad(f, (0, 1, 2), target=target)

        def projected(s, x, m, n):
            d_s, d_x, d_m = first(s, x, m, n)
            return d_s + d_x @ np.arange(4.0) + np.sum(d_m * d_m)

        _, tangent = ad.jvp(projected, point(), (*along, None), target=target)
        assert_slope(tangent, projected)
        again = ad.grad(projected, (0, 1, 2), target=target)(*point())
        np.testing.assert_allclose(dot(again, along), tangent, rtol=1e-6, atol=1e-8)


@contextmanager
def ledger_alone():
    """Hold every call to the dynamic route, one operation at a time."""
    with (
        mock.patch.object(dispatch, "find", lambda *_: UntypableError("it is held back")),
        mock.patch.object(regions, "try_function", lambda *_: regions.DECLINED),
    ):
        yield


def main(first, last, route="numpy"):
    failures, target = 0, "numpy" if route == "ledger" else route
    held = ledger_alone() if route == "ledger" else nullcontext()
    with tempfile.TemporaryDirectory() as folder, held:
        for seed in range(int(first), int(last)):
            try:
                check(load(seed, folder), seed, target)
            except Exception:
                failures += 1
                print(f"seed {seed}: {traceback.format_exc(-3)[:1500]}", flush=True)
    print(f"{int(last) - int(first) - failures} passed, {failures} failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Time Jacobians, Hessians and their products, each as a ratio to another call in the same run.

python benchmarks/matrices.py [products] [sparse] [dense] [--target numpy|numba]
"""

import argparse
import importlib.util
import statistics
import time

import numpy as np
import workloads

import adcompiler as ad

TARGETS = "numpy", "numba"


def seconds(function, *args):
    function(*args)
    times, deadline = [], time.perf_counter() + 0.5
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def bratu_line(u):
    residual = -2.0 * u + 1e-3 * np.exp(u)
    residual[1:] += u[:-1]
    residual[:-1] += u[1:]
    return residual


def bratu_plane(u):
    inside = u[1:-1, 1:-1]
    neighbours = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    return neighbours - 4.0 * inside + 1e-3 * np.exp(inside)


def dense_problems(xp):
    """Programs that NumPy and JAX can both run, with an operator and arguments for each."""
    rng = np.random.default_rng(0)

    def peaks(p, t):
        heights, centres, widths = p.reshape(3, -1, 1)
        return xp.sum(heights * xp.exp(-(((t - centres) / widths) ** 2)), axis=0)

    def layer(x, w):
        return xp.tanh(w @ xp.sin(x))

    def logistic(w, x, y):
        z = x @ w
        return xp.sum(xp.logaddexp(0.0, z) - y * z)

    def valley(x):
        return xp.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)

    return [
        ("jacobian", peaks, (rng.uniform(0.5, 1.5, 12), np.linspace(0, 2, 5000))),
        ("jacobian", layer, (rng.normal(size=200), rng.normal(size=(200, 200)) / 14)),
        ("hessian", logistic, (rng.normal(size=40), rng.normal(size=(2000, 40)), rng.random(2000))),
        ("hessian", valley, (rng.normal(size=500),)),
    ]


def time_products(target):
    print("hvp over grad")
    for name in "logistic", "rosenbrock", "volume_render", "runge_kutta", "garch", "wave":
        f, (x, *rest) = getattr(workloads, name), workloads.inputs(name)
        product = seconds(ad.hvp(f, target=target), x, np.cos(x), *rest)
        print(f"  {name:16}{product / seconds(ad.grad(f, target=target), x, *rest):8.2f}")


def time_sparse(target):
    print("sparse Jacobian of a million unknowns, in plain calls")
    for f, shape in (bratu_line, 10**6), (bratu_plane, (1000, 1000)):
        u = np.random.default_rng(0).random(shape)
        cost = seconds(ad.jacobian(f, sparse=True, target=target), u) / seconds(f, u)
        print(f"  {f.__name__:16}{cost:8.2f}")


def time_dense(target):
    if importlib.util.find_spec("jax") is None:
        print("dense matrices are not timed: JAX is not installed")
        return
    import jax

    jax.config.update("jax_enable_x64", True)
    print("dense matrix, time over that of jax.jit")
    theirs = {"jacobian": jax.jacfwd, "hessian": jax.hessian}
    for (kind, f, args), (_, port, _) in zip(*map(dense_problems, (np, jax.numpy)), strict=True):
        ours, peer = getattr(ad, kind)(f, target=target), jax.jit(theirs[kind](port))
        np.testing.assert_allclose(ours(*args), peer(*args), rtol=1e-8, atol=1e-9)
        on_device = list(map(jax.device_put, args))
        limit = seconds(lambda *x, peer=peer: peer(*x).block_until_ready(), *on_device)
        print(f"  {f.__name__:16}{seconds(ours, *args) / limit:8.2f}  {kind}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    measures = {"products": time_products, "sparse": time_sparse, "dense": time_dense}
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(measures)} (default: all)")
    parser.add_argument("--target", choices=TARGETS, help="default: both")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(measures):
        parser.error(f"there is no part called {unknown.pop()}")
    for target in [options.target] if options.target else TARGETS:
        print(f"target {target}")
        for part in options.parts or measures:
            measures[part](target)

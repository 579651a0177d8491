"""The main job, as a user's script that has only the required dependencies."""

import dataclasses
import importlib.metadata
import pathlib
import pickle
import subprocess
import sys

import numpy as np

import adcompiler as ad
import adcompiler_rules


@dataclasses.dataclass
class Rod:
    k: float
    u: np.ndarray


def heat(rod, steps):
    u = rod.u.copy()
    for _ in range(steps):
        u[1:-1] += rod.k * (u[2:] - 2 * u[1:-1] + u[:-2])
    return np.sum(u**2)


def dynamic(rod, steps):
    try:
        match steps:
            case int(count):
                return sum(heat(Rod(rod.k, u), count) for u in [rod.u])
    finally:
        print(f"took {steps} steps")


def cube(x):
    return x**3


if __name__ == "__main__":
    rod = Rod(0.25, np.array([0.0, 1.0, 0.0]))
    for f in heat, dynamic:
        assert pickle.loads(pickle.dumps(ad.grad(f)))(rod, 1).k == -2.0
        ad.check_grads(f, (rod, 2))
    command = [pathlib.Path(sys.executable).with_name("adcompiler"), "show", f"{__file__}:cube"]
    assert "def cube_" in subprocess.check_output(command, text=True)
    for package in ad, adcompiler_rules:
        folder = pathlib.Path(package.__file__).parent
        assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").exists(), folder
    assert not {"scipy", "numba"} & {x.name.lower() for x in importlib.metadata.distributions()}
    print(f"adcompiler works on Python {sys.version.split()[0]} with NumPy {np.__version__}")

"""Compile a gradient into a file, and use it in a program that never imports adcompiler.

A project would run the command once, keep the file in version control, and run it again with
`--check` in CI. Here the file finds the shape of a hanging chain, which should be a catenary.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize

STIFFNESS = 1e4


def energy(joints, length):
    """Of a heavy chain of stiff links between (-1, 0) and (1, 0). `joints` holds x, y, x, y, ..."""
    points = np.zeros((len(joints) // 2 + 2, 2))
    points[0, 0], points[-1, 0] = -1.0, 1.0
    points[1:-1] = joints.reshape(-1, 2)
    links = np.linalg.norm(np.diff(points, axis=0), axis=1)
    strain = links * len(links) / length - 1.0
    return points[:, 1].sum() + 0.5 * STIFFNESS * np.sum(strain**2)


def main():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "chain_grad.py")
        options = ["--function", "energy", "--signature", "energy(f64[:], float)"]
        command = [sys.executable, "-m", "adcompiler", "compile", __file__, "-o", output, *options]
        subprocess.run(command, check=True)
        subprocess.run([*command, "--check"], check=True)
        derivative = runpy.run_path(output)["energy_value_and_grad"]  # Or import it by name.

    length, x = 3.0, np.linspace(-1.0, 1.0, 21)[1:-1]
    start = np.column_stack([x, x**2 - 1.0]).ravel()
    x, y = optimize.minimize(derivative, start, (length,), jac=True).x.reshape(-1, 2).T

    a = optimize.brentq(lambda a: 2 * a * np.sinh(1 / a) - length, 0.1, 10.0)
    catenary = a * (np.cosh(x / a) - np.cosh(1 / a))
    print(f"The chain sags by {-y.min():.3f}, and the catenary by {-catenary.min():.3f}.")
    np.testing.assert_allclose(y, catenary, atol=0.01)
    assert "adcompiler" not in sys.modules


if __name__ == "__main__":
    main()

"""Find a hidden lens from the waves that cross it, with checkpoints to save memory.

A gradient needs the wave field of every time step. `ad.checkpointed` keeps only a few of them, and
computes the rest again. Pass a file name to draw the true and the recovered wave speed.
"""

import sys
import tracemalloc

import numpy as np
from scipy import optimize

import adcompiler as ad

CELLS, STEPS, BACKGROUND = 36, 150, 0.5
SHOTS = [(4, 18), (31, 18), (18, 4), (18, 31)]
LINES = [4, 31]  # The rows and the columns that hold a receiver in every third cell.


def simulate(speed, pulse, loop):
    """What the receivers record of each shot. The walls reflect."""
    field = np.zeros((len(SHOTS), CELLS, CELLS))
    change = np.zeros_like(field)
    traces = np.zeros((STEPS, 2, len(SHOTS), len(LINES), CELLS // 3))
    stiffness = speed[1:-1, 1:-1] ** 2
    for t in loop(range(STEPS)):
        around = field[:, 2:, 1:-1] + field[:, :-2, 1:-1] + field[:, 1:-1, 2:] + field[:, 1:-1, :-2]
        change[:, 1:-1, 1:-1] += stiffness * (around - 4.0 * field[:, 1:-1, 1:-1])
        for shot, (row, column) in enumerate(SHOTS):
            change[shot, row, column] += pulse[t]
        field += change
        traces[t] = field[:, LINES, ::3], field.mT[:, LINES, ::3]
    return traces


def misfit(speed, pulse, recorded, loop=ad.checkpointed):
    return np.sum((simulate(speed.reshape(CELLS, CELLS), pulse, loop) - recorded) ** 2)


def with_peak_memory(function, *args):
    function(*args)  # The first call compiles.
    tracemalloc.start()
    result, (_, peak) = function(*args), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, peak / 1e6


def plot(path, speeds):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    for panel, (name, speed) in zip(panels, speeds.items(), strict=True):
        image = panel.imshow(speed.T, vmin=0.45, vmax=0.55, cmap="RdBu_r")
        panel.plot(*np.transpose(SHOTS), "k*")
        panel.set(title=name, xticks=[], yticks=[])
    figure.colorbar(image, label="Wave speed")
    figure.savefig(path)


def main():
    x, y = np.indices((CELLS, CELLS))
    truth = BACKGROUND + 0.05 * np.exp(-((x - 15) ** 2 + (y - 20) ** 2) / 20)
    phase = ((np.arange(STEPS) - 20) / 7) ** 2
    pulse = (1 - 2 * phase) * np.exp(-phase)
    guess, data = np.full(CELLS**2, BACKGROUND), (pulse, simulate(truth, pulse, iter))

    derivative = ad.value_and_grad(misfit)
    (_, gradient), small = with_peak_memory(derivative, guess, *data)
    (_, stored), large = with_peak_memory(derivative, guess, *data, iter)
    print(f"A gradient takes {small:.1f} MB with checkpoints, and {large:.1f} MB without.")
    np.testing.assert_allclose(gradient, stored)
    assert small < large / 2

    stable = optimize.Bounds(0.3, 0.7)
    fit = optimize.minimize(
        derivative, guess, data, jac=True, bounds=stable, options={"maxiter": 25}
    )
    found = fit.x.reshape(CELLS, CELLS)
    before, after = np.abs(BACKGROUND - truth).max(), np.abs(found - truth).max()
    print(f"{fit.nfev} gradients cut the largest error in speed from {before:.4f} to {after:.4f}.")
    assert after < before / 5

    if len(sys.argv) > 1:
        plot(sys.argv[1], {"True": truth, "Recovered": found})


if __name__ == "__main__":
    main()

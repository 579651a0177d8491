"""Design an antireflection coating through `tmm`, a thin-film optics package, as it is installed.

`tmm` was not written for differentiation, and adcompiler has no rule for it. For one layer and one
wavelength the best coating is known, which checks the optimizer's. Two layers then cover the
visible range. Pass a file name to draw the spectra.
"""

import sys

import numpy as np
import tmm
from scipy import optimize

import adcompiler as ad

SILICON = 3.9


def reflectance(coating, wavelength):
    """Each row of `coating` is a layer's refractive index and its thickness, in units of 100 nm."""
    indices = [1.0, *coating[:, 0], SILICON]
    thicknesses = [np.inf, *(100.0 * coating[:, 1]), np.inf]
    return tmm.coh_tmm("s", indices, thicknesses, 0.0, wavelength)["R"]


def percent_reflected(design, wavelengths):
    return 100.0 * np.mean([reflectance(design.reshape(-1, 2), nm) for nm in wavelengths])


def best_coating(start, wavelengths):
    derivative = ad.value_and_grad(percent_reflected)
    fit = optimize.minimize(derivative, np.ravel(start), (wavelengths,), "L-BFGS-B", jac=True)
    print(f"{fit.fun:.2f}% is reflected at {wavelengths} nm, after {fit.nfev} gradients:")
    for index, thickness in fit.x.reshape(-1, 2):
        print(f"  index {index:.3f}, {100 * thickness:.1f} nm thick")
    return fit.x.reshape(-1, 2)


def plot(path, coatings):
    import matplotlib.pyplot as plt

    spectrum = np.linspace(400.0, 750.0, 100)
    for name, coating in coatings.items():
        plt.plot(spectrum, [100 * reflectance(coating, nm) for nm in spectrum], label=name)
    plt.gca().set(xlabel="Wavelength (nm)", ylabel="Reflected (%)")
    plt.legend()
    plt.savefig(path)


def main():
    single = best_coating([[1.6, 0.9]], [550.0])
    index = np.sqrt(SILICON)
    print(f"Theory says a quarter of a wave: index {index:.3f}, {550 / 4 / index:.1f} nm thick.\n")
    np.testing.assert_allclose(single, [[index, 5.5 / 4 / index]], rtol=1e-4)

    visible = [420.0, 500.0, 600.0, 720.0]
    double = best_coating([[1.5, 0.9], [2.4, 0.6]], visible)
    assert percent_reflected(double, visible) < percent_reflected(single, visible) / 5

    if len(sys.argv) > 1:
        plot(sys.argv[1], {"bare": np.empty((0, 2)), "one layer": single, "two layers": double})


if __name__ == "__main__":
    main()

"""Reproduce the certified standard deviations of NIST's nonlinear regression problems.

    python benchmarks/nist.py FOLDER

FOLDER holds the .dat files of the Statistical Reference Datasets, which are not part of this
project. Each file's model becomes a Python function, whose Jacobian is taken in both modes.
"""

import argparse
import re
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

import adcompiler as ad

DIGITS = 8


def read(file, scratch):
    """The model, its certified parameters and deviations, the residual deviation and the data."""
    text = file.read_text()
    formula = re.search(r"^\s*(?:y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.M | re.S)[1]
    formula = " ".join(formula.replace("[", "(").replace("]", ")").split())
    table = re.findall(r"^\s*(b\d+)\s*=\s*\S+\s+\S+\s+(\S+)\s+(\S+)", text, re.M)
    names, values, deviations = zip(*table, strict=True)
    residual = float(re.search(r"Residual Standard Deviation:\s*(\S+)", text)[1])
    header, *rows = text.rpartition("Data:")[2].strip().splitlines()
    module = scratch / f"{file.stem}.py"
    module.write_text(
        "from numpy import arctan, cos, exp, pi, sin\n"
        f"def model(b, {', '.join(header.split()[1:])}):\n"
        f"    {', '.join(names)} = b\n"
        f"    return {formula}\n"
    )
    model, predictors = runpy.run_path(module)["model"], np.loadtxt(rows).T[1:]
    return model, np.array(values, float), np.array(deviations, float), residual, predictors


def digits_reproduced(file, scratch):
    model, parameters, certified, residual, predictors = read(file, scratch)
    for mode in "forward", "reverse":
        triangle = np.linalg.qr(ad.jacobian(model, mode=mode)(parameters, *predictors), mode="r")
        deviations = residual * np.linalg.norm(np.linalg.inv(triangle), axis=1)
        yield -np.log10(np.max(np.abs(deviations / certified - 1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    if not (files := sorted(parser.parse_args().folder.glob("*.dat"))):
        parser.error("the folder holds no .dat file")
    print(f"{'problem':12}{'forward':>9}{'reverse':>9}  digits")
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for path in files:
            found += digits_reproduced(path, Path(folder))
            print(f"{path.stem:12}{found[-2]:9.1f}{found[-1]:9.1f}")
    print(f"{len(files)} problems; the fewest digits are {min(found):.1f}")
    sys.exit(not all(digits >= DIGITS for digits in found))

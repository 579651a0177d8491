"""Generated source, as a reader sees it. Set UPDATE_SNAPSHOTS=1 to accept a change."""

import os
import re
import subprocess
import sys
from pathlib import Path

import models
import numpy as np
import pytest

import adcompiler as ad

X = np.array([0.5, 1.0, 2.0, 0.25])
TABLE, ROWS = X.reshape(2, 2), np.array([0, 1, 1, 0])
SOURCES = {
    "relax_value_and_grad": lambda: ad.value_and_grad(models.relax, (0, 1)).source(0.1, X, 3),
    "decay_grad": lambda: ad.grad(models.decay).source(0.1, X, 3),
    "decay_jvp": lambda: ad.source(models.decay, 0.1, X, 3, mode="jvp"),
    "decay_vjp": lambda: ad.source(models.decay, 0.1, X, 3),
    "first_passage_grad": lambda: ad.grad(models.first_passage).source(0.1, X, 3.0),
    "parking_cost_grad": lambda: ad.grad(models.parking_cost).source(TABLE, X[:3], X[1:], 0.2),
    "factorization_loss_grad": lambda: ad.grad(models.factorization_loss, (0, 1)).source(
        TABLE, TABLE + 1, ROWS, ROWS[::-1].copy(), X, 0.1
    ),
    "forecast_error_grad": lambda: ad.grad(models.forecast_error).source(X[:3], X, 2),
}


@pytest.mark.parametrize("name", SOURCES)
def test_snapshot(name):
    source, snapshot = SOURCES[name](), Path(__file__).with_name(f"{name}.txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(source)
    assert source == snapshot.read_text()
    assert len(source.splitlines()) < 100 and max(map(len, source.splitlines())) <= 100
    assert not re.search(r"\bt\d+\b", source)


def test_source_keeps_the_users_names_lines_and_loops():
    source = SOURCES["decay_grad"]()
    assert "d_energy" in source
    assert "# models.py:17  energy += np.sum(x * x)" in source
    assert "in range(steps):" in source and "in reversed(tape):" in source


def test_source_runs_without_the_compiler():
    script = "import sys\nsys.modules['adcompiler'] = sys.modules['adcompiler_rules'] = None\n"
    script += SOURCES["decay_grad"]() + f"\nprint(decay_grad(0.1, np.array({X.tolist()}), 3))"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert float(output.stdout) == ad.grad(models.decay)(0.1, X, 3)


def test_asking_for_source_does_not_run_the_function():
    u = X.copy()
    ad.grad(models.relax).source(0.1, u, 3)
    assert u.tolist() == X.tolist()

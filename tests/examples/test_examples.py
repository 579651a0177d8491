"""Each example runs as a user would run it. Its own assertions check its result."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

ROOT = Path(__file__).parents[2]
SCRIPTS = [file for file in sorted(ROOT.glob("examples/*.py")) if "__main__" in file.read_text()]


def python(*arguments, folder):
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_example(script, tmp_path):
    source = script.read_text()
    assert "assert" in source, "an example checks its result"
    plots = ["plot.png"] if "def plot(" in source else []
    assert python(script, *plots, folder=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == plots

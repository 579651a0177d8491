import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def python(tmp_path):
    """Run a fresh Python in an empty folder. It must succeed; gives what it printed."""

    def run(*arguments, script=None, typed=None):
        if script is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(script))
            arguments = ("script.py", *arguments)
        path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, *arguments],
            input=typed or "",
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
            timeout=600,
        )
        if done.returncode:
            pytest.fail((done.stdout + done.stderr)[-3000:], pytrace=False)
        return done.stdout + done.stderr

    return run

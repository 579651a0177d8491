"""Run the code blocks of some pages: ``python tests/doc_pages.py README.md docs/*/*.md``.

The blocks of a page run in order and share their variables, like the cells of a notebook. The
language of a block says how it is checked; docs/internals/testing.md has the table.
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
FENCE = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
PROGRAMS = {"python": [sys.executable], "adcompiler": [sys.executable, "-m", "adcompiler"]}


def compare(shown, printed):
    """``...`` stands for anything, and all white space is alike."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"it printed:\n{printed}"


class Notebook:
    def __init__(self, scratch):
        self.scratch = self.folder = scratch
        self.module = sys.modules["model"] = ModuleType("model")
        self.printed = ""

    def python(self, code):
        if quoted := re.match(r"# ([\w/]+\.py)\n", code):
            source, parts = (ROOT / quoted[1]).read_text(), code[quoted.end() :].split("\n\n")
            assert all(part.strip() in source for part in parts), f"{quoted[1]} has changed"
            return
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (file := self.folder / "model.py").write_text(code)
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, file, "exec"), vars(self.module))
        self.printed = output.getvalue().replace(f"{self.folder}{os.sep}", "")

    def text(self, shown):
        compare(shown, self.printed)

    def console(self, session):
        for entry in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
            command, _, shown = entry.partition("\n")
            program, *arguments = shlex.split(command)
            printed = subprocess.check_output(
                PROGRAMS[program] + arguments, cwd=self.folder, stderr=subprocess.STDOUT, text=True
            )
            compare(shown, printed)

    def sh(self, commands):
        """These install the project or run its suites, so only what they name is looked up."""
        makefiles = "".join(x.read_text() for x in (ROOT / "Makefile", *ROOT.glob("tests/*/*.mk")))
        for target in re.findall(r"^make ([\w-]+)", commands, re.MULTILINE):
            assert re.search(rf"^{target}:", makefiles, re.MULTILINE), f"no target {target}"
        for script in re.findall(r"^python (\S+\.py)", commands, re.MULTILINE):
            assert (ROOT / script).exists(), f"no script {script}"
        for extra in re.findall(r"pip install .*\[([\w-]+)\]", commands):
            assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text(), f"no extra {extra}"


def can_run(body):
    """A block that imports CuPy runs only among the tests of ``tests/device``, which bring it."""
    return "import cupy" not in body or "cupy" in sys.modules


def run(page):
    """Whether every block passes. The first that fails is reported, and ends the page."""
    text = page.read_text()
    with tempfile.TemporaryDirectory() as scratch:
        notebook = Notebook(Path(scratch))
        for block in FENCE.finditer(text):
            indent, language, body = block.groups()
            try:
                assert language in ("python", "text", "console", "sh"), "it cannot be checked"
                if language != "python" or can_run(body):
                    getattr(notebook, language)(re.sub(f"(?m)^{indent}", "", body))
            except Exception as error:
                line = text.count("\n", 0, block.start()) + 1
                print(f"{page}:{line}: the block fails", getattr(error, "output", ""))
                traceback.print_exc(limit=-3, file=sys.stdout)
                return False
    return True


if __name__ == "__main__":
    sys.exit(not all([run(Path(page)) for page in sys.argv[1:]]))

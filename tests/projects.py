"""Run the command line on a folder of files."""

import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pytest

from adcompiler.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str


class Project:
    """A folder of the user's files, in which commands run as if each were a new process."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def write(self, text, name="model.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import math\nimport numpy as np\n" + textwrap.dedent(text), "utf-8")
        return path

    def forget(self):
        for name, module in list(sys.modules.items()):
            if Path(vars(module).get("__file__") or "/").is_relative_to(self.folder):
                del sys.modules[name]

    def run(self, *words):
        self.forget()
        try:
            status = main(list(words))
        except SystemExit as stop:
            status = stop.code
        return Result(status, *self.capsys.readouterr())

    def compile(self, text, *options):
        """The compiled module, and the user's."""
        self.write(text)
        self.result = self.run("compile", "model.py", "-o", "out.py", *options)
        assert self.result.status == 0, self.result.err
        return self.load("out.py"), sys.modules["model"]

    def load(self, name):
        path, module = self.folder / name, ModuleType("compiled")
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
        return module


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    made = Project(tmp_path, capsys)
    yield made
    made.forget()

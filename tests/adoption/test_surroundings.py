"""Notebooks and prompts, logs and terminals."""

import importlib
import io
import sys
import threading
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest

import adcompiler as ad
from adcompiler import compiling

NOTEBOOK = r"""
    import pickle, subprocess, sys
    import cloudpickle
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))

    def cell(text):
        outcome = shell.run_cell(text, store_history=True)
        outcome.raise_error()
        return outcome.result

    cell("import numpy as np, adcompiler as ad")
    cell("%precision 3\ndef helper(x):\n    return np.square(x)")
    cell("def f(x):\n    return helper(x) + x\ng = ad.grad(f)")
    assert cell("g(2.0)") == 5.0
    cell("def helper(x):\n    return x * x * x")
    assert cell("g(2.0)") == 13.0
    cell("def f(x):\n    return 7 * x")
    assert cell("g(2.0), ad.grad(f)(2.0), ad.grad(lambda x: x / 4)(1.0)") == (13.0, 7.0, 0.25)
    cell("%%time\ndef timed(x):\n    return x**3")
    cell("%%time\ndef other(x):\n    return x**4")
    assert cell("%time ad.grad(lambda x: timed(x) + other(x))(2.0)") == 44.0

    for source in cell("g.source(2.0)"), cell("g.source()"):
        shown, _ = shell.display_formatter.format(source)
        assert "<span style=" in shown["text/html"] and "\x1b[" in shown["text/plain"]
    cell("import struct\ndef h(x):\n    return struct.pack('<d', x)[0] * x")
    shown, _ = shell.display_formatter.format(cell("ad.grad(h).explain(1.0)"))
    assert "<table>" in shown["text/html"] and "&lt;d" in shown["text/html"]

    worker = "import pickle, sys; assert pickle.load(sys.stdin.buffer)(2.0) == 13.0"
    subprocess.run([sys.executable, "-c", worker], input=cloudpickle.dumps(cell("g")), check=True)
    print("all cells ran")
"""


def test_a_notebook(python, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    assert "all cells ran" in python(script=NOTEBOOK)


def test_the_prompt_works_where_python_keeps_its_source(python):
    typed = (
        "import adcompiler as ad\ndef f(x):\n    return x * x\n\nprint('slope', ad.grad(f)(2.0))\n"
    )
    printed = python("-i", typed=typed)
    if sys.version_info >= (3, 13):
        assert "slope 4.0" in printed
    else:
        assert "f has no source code" in printed and "before 3.13" in printed


def test_a_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("zipped_loss.py", "def f(x):\n    return x * x * 5\n")
    monkeypatch.syspath_prepend(tmp_path / "models.zip")
    assert ad.grad(importlib.import_module("zipped_loss").f)(1.0) == 10.0


def test_a_function_whose_asserts_pytest_has_rewritten():
    def checked(x):
        assert x > 0 and (lambda y: y < 9)(x), "out of range"
        return x * x

    assert ad.grad(checked)(3.0) == 6.0
    with pytest.raises(AssertionError, match="out of range"):
        ad.grad(checked)(-1.0)


ORIGINAL = """\
import math
def f(x, y):
    assert x > 0
    x = x - y
    try:
        x = math.sin(g(a=x))
    except ValueError:
        pass
    return x
def g(a=0.0, b=0.0):
    return a
"""


@pytest.mark.parametrize("prefix", ["module", "test"])  # pytest rewrites the second.
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x - y", "y - x"),
        ("g(a=x)", "g(b=x)"),
        ("x > 0", "x > 1"),
        ("    x = x - y\n    try:\n", "    try:\n        x = x - y\n"),
    ],
)
def test_an_edit_after_the_import_is_noticed(tmp_path, monkeypatch, prefix, old, new):
    name = f"{prefix}_edited_after_import"
    (path := tmp_path / f"{name}.py").write_text(ORIGINAL)
    monkeypatch.syspath_prepend(tmp_path)
    f = importlib.import_module(name).f
    del sys.modules[name]
    assert ("@pytest_ar" in f.__code__.co_names) == (prefix == "test")
    path.write_text(ORIGINAL.replace(old, new))
    with pytest.raises(ad.CompileError, match="f is not the code that its source file now holds"):
        ad.grad(f)(2.0, 1.0)


@dataclass
class Settings:
    kind: str = "plain"


def test_the_log_tells_why_something_was_compiled(caplog):
    caplog.set_level("INFO", "adcompiler")
    helper = np.sin

    def loss(x, settings):
        return np.sum(helper(x)) * len(settings.kind)

    gradient, x = ad.grad(loss), np.ones(3)
    gradient(x, Settings())
    gradient(np.zeros(5), Settings())
    gradient(x := x.astype("f"), Settings())
    gradient(x, Settings("fancy!"))
    helper = np.cos
    gradient(x, Settings("fancy!"))
    ad.non_differentiable(helper := (lambda x: x + 0 * id(None)))
    gradient(x, Settings("fancy!"))
    reasons = [line.partition(": ")[2] for line in caplog.messages]
    assert caplog.messages[0].startswith("compiling") and "loss" in caplog.messages[0]
    assert reasons[1:5] == [
        "argument 0 is now a float32 array of rank 1, and was a float64 array of rank 1",
        "argument 1.kind is now 'fancy!', and was 'plain'",
        "helper changed",
        "a rule or marker changed",
    ]
    assert "takes the dynamic route at" in caplog.messages[5]


class Terminal(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.written = lambda: is_terminal, threading.Event()

    def flush(self):
        self.written.set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_compile_shows_on_a_terminal_only(monkeypatch, is_terminal):
    monkeypatch.setattr(compiling, "PATIENCE", 0.0)
    monkeypatch.setattr(sys, "stderr", stream := Terminal(is_terminal))
    # The log is written while it compiles, so this makes that last until there is a sign of it.
    wait = 600 if is_terminal else 0.05
    monkeypatch.setattr(compiling.logger, "info", lambda *_: stream.written.wait(wait))

    def slow(x):
        return x * x

    slow.__code__ = slow.__code__.replace()
    assert ad.grad(slow)(2.0) == 4.0
    *shown, erased, left = stream.getvalue().split("\r") if is_terminal else ("", stream.getvalue())
    assert any("adcompiler: compiling" in line for line in shown) == is_terminal
    assert erased.isspace() == is_terminal and left == ""


def test_a_guard_on_a_library_constant_gives_no_warning(recwarn):
    assert ad.grad(lambda x: x * np.lib.format.MAGIC_LEN)(1.0) == 8
    assert not recwarn


FIRST_USE = """
    import sys
    from unittest import mock
    import numpy as np
    import adcompiler as ad

    assert "grad" in dir(ad) and "adcompiler.specialize" not in sys.modules
    with mock.patch("numpy.sum", np.prod):
        gradient = ad.grad(lambda x: np.sum(np.ones(2) + ad.stop_gradient(x) * x))
        assert np.sum is np.prod
    assert gradient(2.0) == 4.0 and "ledger" not in gradient.source(2.0)
    print("loaded")
"""


def test_the_compiler_is_loaded_on_first_use_whatever_is_patched_then(python):
    assert python(script=FIRST_USE) == "loaded\n"

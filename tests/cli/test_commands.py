"""``show``, ``explain``, ``rules``, and what every command does with bad input."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

MODEL = """
    from scipy import special; print("loading")
    def loss(x, y):
        return np.sum(np.sin(x) * y)
    def vector(x: "f64[:]"):
        return x * x
    def guarded(x):
        try:
            return x * x
        finally:
            id(None)  # This has no typed form.
    def refused(x):
        y = x * 2.0
        return special.struve(0.0, y)
"""


@pytest.mark.parametrize("mode", ["grad", "vjp", "jvp"])
def test_show_prints_only_source_that_runs(project, mode):
    project.write(MODEL)
    result, namespace = project.run("show", "model:loss", "--mode", mode), {}
    assert result.status == 0 and "# model.py:6  return np.sum(np.sin(x) * y)" in result.out
    exec(result.out, namespace)
    args = [(0.0, 2.0), (1.0, None)] if mode == "jvp" else [0.0, 2.0]
    found = namespace[f"loss_{mode}"](*args)
    assert {"grad": lambda: found, "vjp": lambda: found[1](1.0)[0], "jvp": lambda: found[1]}[
        mode
    ]() == 2.0


def test_show_is_coloured_on_a_terminal(project, monkeypatch):
    project.write(MODEL)
    assert "\x1b[" not in project.run("show", "model.py:loss").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[" in project.run("show", "model.py:loss").out


def test_show_of_an_array_and_of_dynamic_code(project):
    project.write(MODEL)
    assert "def vector_vjp" in project.run("show", "model.py:vector").out
    assert project.run("show", "model.py:vector", "--mode", "grad").status == 1
    assert "Dynamic code" in project.run("show", "model.py:guarded").out


def test_explain_names_lines_and_fails_only_for_a_refusal(project):
    project.write(MODEL)
    assert project.run("explain", "model.py:loss").out == "loss on numpy: 0 refused, 0 dynamic\n"
    guarded = project.run("explain", "model.py:guarded")
    assert guarded.status == 0 and "model.py:10" in guarded.out
    whole = project.run("explain", "model.py")
    assert whole.status == 1 and "model.py:16" in whole.out and "vector on numpy" in whole.out
    native = project.run(
        "explain", "model.py:loss", "--target", "numba", "--signature", "loss(f64[:], float)"
    )
    assert native.status == 0 and "interpreted" in native.out


def test_rules_lists_and_filters(project):
    rows = {line.split()[0]: line.split()[1:] for line in project.run("rules").out.splitlines()}
    assert rows["numpy.linalg.solve"][0] == rows["scipy.special.erf"][0] == "differentiable"
    assert rows["numpy.argsort"][0] == "constant" and "scipy.special.struve" not in rows
    chosen = project.run("rules", "Cholesky").out
    assert "numpy.linalg.cholesky" in chosen and "solve" not in chosen
    assert "no function" in project.run("rules", "[nothing]").err


def test_help_and_version(project):
    for command in [], ["show"], ["compile"], ["explain"], ["rules"]:
        result = project.run(*command, "--help")
        assert result.status == 0 and result.out.startswith("usage: adcompiler")
    shown = subprocess.check_output([sys.executable, "-m", "adcompiler", "--version"], text=True)
    assert shown == f"adcompiler {metadata.version('adcompiler')}\n"


@pytest.mark.parametrize(
    "command, status, message",
    [
        ("", 2, "COMMAND"),
        ("compile missing.py", 2, "missing.py: there is no such file"),
        ("compile no.such.module", 2, "no.such.module: there is no such file or module"),
        ("compile broken.py", 2, "broken.py:3: SyntaxError"),
        ("compile failing.py", 2, "failing.py:3: ZeroDivisionError"),
        ("compile exiting.py", 2, "SystemExit"),
        ("compile binary.py", 2, "cannot load binary.py"),
        ("compile empty.py", 2, "no public function"),
        ("show model.py", 2, "name a function"),
        ("show model.py:los", 2, "no function los; did you mean loss?"),
        ("compile model.py --function vectr", 2, "did you mean vector?"),
        ("show model.py:loss --signature loss(f64[:]", 2, "cannot read the signature"),
        ("show model.py:loss --signature loss(float64[:],float)", 2, "did you mean f64?"),
        ("show model.py:loss --signature loss(f64[3],float)", 2, "one ':' for each axis"),
        ("show model.py:loss --signature loss(float)", 2, "does not fit loss(x, y)"),
        ("show model.py:loss --signature loss(int,float)", 2, "holds no float"),
        ("show model.py:loss --signature vector(float)", 2, "signature for vector"),
        ("show model.py:loss --signature lost(float)", 2, "did you mean loss?"),
        ("show model.py:loss --argnums 2", 2, "argument 2"),
        ("show model.py:loss --argnums x", 2, "expected 0 or 0,1"),
        ("show model.py:loss --target gpu", 2, "invalid choice"),
        ("show model.py:loss --target numba", 1, "--signature"),
        ("show model.py:refused", 1, "model.py:16"),
        ("compile model.py", 1, "vjp_rule"),
        ("compile model.py:loss -o ./model.py", 2, "is the input"),
        ("compile model.py:loss -o .", 2, "not a regular file"),
        ("compile model.py:loss -o nowhere/out.py", 2, "cannot write"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(project, command, status, message):
    project.write(MODEL)
    for name, text in {
        "broken": "def f(:",
        "failing": "1 / 0",
        "exiting": "raise SystemExit(0)",
        "empty": "",
    }.items():
        project.write(text, f"{name}.py")
    (project.folder / "binary.py").write_bytes(b"\xff\x00\xfe")
    project.write("earlier = True", "out.py")
    before = {path: path.read_bytes() for path in project.folder.iterdir()}
    words = command.split()
    result = project.run(*words, *["-o", "out.py"] * ("compile" in words and "-o" not in words))
    assert (result.status, result.out) == (status, "")
    assert message in result.err and result.err.count("error:") == 1
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == before


CLEAN = '''import numpy as np
def größe(é):
    """Its docstring has \\"\\"\\" and a backslash: \\\\"""
    if np.sum(é) > 100.0:
        raise ValueError("""ß ' \\" \\n import os""")
    return np.sum(é * é)  # ± """ \\
'''


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        ("# -*- coding: latin-1 -*-\n" + CLEAN).encode("latin-1"),
        CLEAN.replace("    ", "\t").encode(),
        CLEAN.replace("def ", "\f\ndef ").replace("# ±", "# \f\u2028±").encode(),
        CLEAN.rstrip("\n").encode(),
    ],
    ids=["crlf", "mark", "latin-1", "tabs", "form-feeds", "no-final-newline"],
)
def test_untidy_files_compile_like_clean_ones(project, data):
    name = 'modèle """ \\N.py' if sys.platform != "win32" else "modèle.py"
    (project.folder / name).write_bytes(data)
    assert project.run("compile", name, "-o", "out.py").err == ""
    assert "return np.sum(é * é)" in (project.folder / "out.py").read_text("utf-8")
    compiled = project.load("out.py")
    assert compiled.größe_grad(np.array([1.0, 2.0])).tolist() == [2.0, 4.0]
    with pytest.raises(ValueError, match="ß ' \" \n import os"):
        compiled.größe_grad(200.0)

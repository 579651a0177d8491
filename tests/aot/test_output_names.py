"""The output can be imported, or the command fails with a message and writes nothing."""

import pytest

from adcompiler import aot

READS_DATA = "GRID = np.array([1.0, 2.0])\ndef f(x): return np.sum(x * x * GRID)\n"


def assert_refused(project, source, output, message):
    before = {path: path.read_bytes() for path in project.folder.rglob("*.*")}
    result = project.run("compile", source, "-o", output)
    assert result.status == 2 and message in result.err
    assert {path: path.read_bytes() for path in project.folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    "file", ["my-model.py", "class.py", "np.py", "x.py", "modèle.py", "it's.py", "pack/model.py"]
)
def test_an_odd_name_that_can_be_imported(project, file):
    project.write("from .model import f as model", "pack/__init__.py")
    project.write(READS_DATA, file)
    assert project.run("compile", file, "-o", "out.py").status == 0
    project.forget()
    assert project.load("out.py").f_grad(2.0) == 12.0


@pytest.mark.parametrize(
    "file", ["model.v2.py", "statistics.py", "numba.py", "model.txt", "json/model.py"]
)
def test_a_name_that_cannot_be_imported_matters_only_if_it_has_to_be(project, file):
    if file.startswith("json/"):
        project.write("", "json/__init__.py")
    project.write(READS_DATA, file)
    assert_refused(project, file, "out.py", "rename it")
    project.write("def f(x): return 3 * x * x", file)
    assert project.run("compile", file, "-o", "out.py").status == 0
    assert project.load("out.py").f_grad(2.0) == 12.0


@pytest.mark.parametrize(
    "output", ["numpy.py", "math.py", "build/model.py", "model/__init__.py", "lib.py", "pack/b.py"]
)
def test_the_output_hides_and_replaces_no_module(project, output):
    for file in "lib.py", "build/a.py", "model/a.py", "pack/__init__.py", "pack/b.py":
        project.write("", file)
    project.write("import lib, pack.b\n" + READS_DATA)
    assert_refused(project, "model.py", output, "would take the place of the module")


def test_a_module_may_import_its_own_earlier_output(project):
    project.compile("def f(x): return x * x")
    assert project.compile("import out\ndef f(x): return x**3")[0].f_grad(2.0) == 12.0


@pytest.mark.parametrize("name", ["np", "tuple", "member", "model", "_f_inputs", "μ"])
def test_names_that_the_output_uses_too(project, name):
    text = f"import numpy\nGRID = numpy.ones(3)\ndef f({name}): return numpy.sum({name}**2 * GRID)"
    assert project.compile(text)[0].f_grad(2.0) == 12.0


def test_odd_text(project):
    text = r'''
        TABLE = {"a'b\"\n{}": 3.0, (1, "{0}"): 1.0}
        def f(x, mode='"""\\'):
            """ \""" \\N \x00 é """
            if x > 9:
                raise ValueError("\x00\ud800\r")  # é \
            return x * x * TABLE["a'b\"\n{}"] * TABLE[1, "{0}"]
    '''
    assert project.compile(text)[0].f_grad(2.0) == 12.0


def test_a_module_that_changes_the_folder_does_not_move_the_output(project):
    project.write("", "elsewhere/a.py")
    compiled, _ = project.compile("import os\nos.chdir('elsewhere')\ndef f(x): return 3 * x * x")
    assert compiled.f_grad(2.0) == 12.0


def test_no_failure_prints_a_traceback(project, monkeypatch):
    project.write("class Stop(BaseException): pass\nraise Stop('now')")
    assert_refused(project, "model.py", "out.py", "model.py:4: Stop: now")
    project.write(READS_DATA)
    monkeypatch.setattr(aot, "compile_module", lambda *args: {}["oops"])
    result = project.run("compile", "model.py", "-o", "out.py")
    assert result.status == 1 and "KeyError('oops')" in result.err

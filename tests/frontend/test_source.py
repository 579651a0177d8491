"""Finding the source of the code that is running, and of no other."""

import gc
import importlib
import linecache
import sys
import weakref
import zipfile

import pytest

from adcompiler import frontend
from adcompiler.errors import CompileError
from adcompiler.ir import surface


def constants(function):
    body = frontend.lower_function(function).body
    return [node.value for node in surface.walk(body) if isinstance(node, surface.Constant)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_and_import(name, text):
        (tmp_path / f"{name}.py").write_text(text, encoding="utf-8")
        importlib.invalidate_caches()
        monkeypatch.delitem(sys.modules, name, raising=False)
        return importlib.import_module(name)

    return write_and_import


def test_lambdas_on_one_line_are_told_apart():
    first, second, third = (lambda x: x + 1), (lambda x: x + 2), (lambda x: lambda y: y + 3)
    assert [constants(f) for f in (first, second, third(0))] == [[1], [2], [3]]


def test_a_closure_node_holds_the_running_code():
    def outer():
        return [lambda: k for k in range(2)], lambda: 2  # noqa: B023

    body = frontend.lower_function(outer).body
    codes = [node.code for node in surface.walk(body) if isinstance(node, surface.Closure)]
    (in_list, _), last = outer()
    assert codes[0] is in_list.__code__ and codes[1] is last.__code__


def test_asserts_that_pytest_rewrote_are_tolerated():
    def checked(x):
        assert x > 7, "small"
        return x * 3

    assert "@pytest_ar" in checked.__code__.co_names
    assert constants(checked) == [7, AssertionError, "small", 3]


@pytest.mark.parametrize(
    "edited",
    [
        "def f(x):\n    for i in x:\n        x = x * 3\n    return x\n",
        "def f(x):\n    for i in x:\n        x = x * 2.0\n    return x\n",
        "def f(x):\n    for i in x:\n        x = x * 2\n        return x\n",
        "def f(x:\n",
    ],
)
def test_a_file_edited_since_import_is_refused(load, tmp_path, edited):
    module = load("edited", "def f(x):\n    for i in x:\n        x = x * 2\n    return x\n")
    (tmp_path / "edited.py").write_text(edited)
    with pytest.raises(CompileError, match=r"edited\.py:1: f is not the code.*\n(.*\n)*.*reload"):
        frontend.lower_function(module.f)


def test_a_reloaded_module_gives_its_new_source(load):
    assert constants(load("reloaded", "def f(x):\n    return x * 2\n").f) == [2]
    assert constants(load("reloaded", "def f(x):\n    return x * 30\n").f) == [30]


def test_equal_code_in_two_files_keeps_its_own_positions(load):
    first, second = (load(name, "def f(x):\n    return x\n").f for name in ("twin_a", "twin_b"))
    assert first.__code__ == second.__code__
    assert frontend.lower_function(first).position.file.endswith("twin_a.py")
    assert frontend.lower_function(second).position.file.endswith("twin_b.py")


def test_a_cell_compiled_statement_by_statement(monkeypatch):
    text = "import math\ndef f(x):\n    return math.sin(x) if x else 4\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(text), None, text.splitlines(True), ""))
    namespace = {}
    exec(compile(text.replace("import math", ""), "<cell 1>", "exec"), namespace)
    assert constants(namespace["f"]) == [4]


def test_a_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("zipped_model.py", "def f(x):\n    return x * 5\n")
    monkeypatch.syspath_prepend(tmp_path / "models.zip")
    assert constants(importlib.import_module("zipped_model").f) == [5]


def test_a_function_with_no_source_names_the_remedy():
    with pytest.raises(CompileError, match="(?s)has no source.*vjp_rule.*non_differentiable"):
        frontend.lower_function(eval("lambda x: x"))


def test_columns_count_characters(load):
    module = load("greek", "def f(α, β):\n    return α + β[0]\n")
    body = frontend.lower_function(module.f).body
    (at,) = [node.position for node in surface.walk(body) if isinstance(node, surface.Item)]
    assert at.text[at.column : at.end_column] == "β[0]"


def test_the_cache_does_not_keep_code_alive():
    code = (lambda x: x).__code__.replace()
    assert frontend.lower(code).body is frontend.lower(code).body
    watched = weakref.ref(code)
    del code
    gc.collect()
    assert watched() is None

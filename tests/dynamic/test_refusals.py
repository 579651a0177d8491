"""What the ledger cannot follow is refused at the user's line, and never becomes a zero."""

import array
import inspect
import json
import pickle
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest
from ledger_checks import X, check, gradient, slope, untyped
from scipy import integrate, linalg

from adcompiler import dynamic, grad
from adcompiler.errors import CompileError

SETTINGS = {}
ESCAPES = []
without_source = eval("lambda v: v * v")


def escape(cause):
    def register(function):
        ESCAPES.append(pytest.param(function, cause, id=function.__name__))
        return function

    return register


@escape("no derivative rule")
def compiled_function(x):
    return pickle.loads(pickle.dumps(x))[0]  # refused


@escape("no derivative rule")
def swallowed(x):
    try:
        return array.array("d", [x[0]])[0]  # refused
    except Exception:
        return x[1]


@escape("quad")
def callback_reads_a_global(x):
    SETTINGS["rate"] = x[0]
    options = {"weight": "cauchy", "wvar": 0.5}
    return integrate.quad(lambda t: t * SETTINGS["rate"], 0, 1, **options)[0]  # refused


@escape("threading.py")
def another_thread(x):
    threading.Thread(target=lambda: x[0]).start()  # refused


@escape("no source")
def function_without_source(x):
    return without_source(x[0])  # refused


@escape("stored in json")
def attribute_of_a_library(x):
    json.scale = x[0]  # refused


@escape("eval")
def evaluated_text(x):
    return eval("x[0] * 2")  # refused


@escape("eval")
def evaluated_with_a_private_name(x):
    return eval("__a * 2", {"__a": x[0]})  # refused


@escape("eval")
def evaluated_with_built_ins_of_its_own(x):
    return eval("a * 2", {"__builtins__": {"a": x[0]}})  # refused


@escape("dict key")
def float_in_a_key(x):
    return next(iter({(x[0], 1): "a"}))[0]  # refused


@escape("attribute data")
def raw_memory(x):
    return x.data[0]  # refused


@escape("bits")
def integer_view_taken_earlier(x):
    buffer = np.zeros(5)
    bits = untyped(buffer.view(np.int64))
    buffer[:] = x
    return np.sum(bits * x)  # refused


@escape("read from text")
def text_and_back(x):
    text = untyped(repr(float(x[0])))
    return json.loads(text)  # refused


@escape("process")
def text_then_a_process(x):
    command = [sys.executable, "-c", f"print({x[0]})"]
    return subprocess.run(command, check=True).returncode * x[0]  # refused


class Sized:
    def __init__(self, v):
        self.v = v

    def __repr__(self):
        self.size = self.v * self.v
        return "Sized"


@escape("stored a float")
def stored_while_printing(x):
    print(shapes := [Sized(x[0]), Sized(x[1])])  # refused
    return shapes[1].size


@escape("half done")
def stored_and_then_raised(x):
    a = x.copy()
    try:
        with np.errstate(divide="raise"):
            a /= np.arange(5.0)  # refused
    except FloatingPointError:
        pass
    return a[2]


@pytest.mark.parametrize(("f", "cause"), ESCAPES)
def test_an_escape_is_refused_at_its_line(f, cause):
    lines, first = inspect.getsourcelines(f)
    line = first + next(k for k, text in enumerate(lines) if "# refused" in text)
    for differentiate in lambda: gradient(f, X), lambda: slope(f, X, X):
        with pytest.raises(CompileError) as caught:
            differentiate()
        assert str(caught.value).startswith(f"{__file__}:{line}: ")
        assert cause in caught.value.cause and not dynamic.is_running()


def test_a_refusal_gives_the_chain_of_calls_and_a_caret():
    def outer(x):
        return 2 * compiled_function(x)

    with pytest.raises(CompileError) as caught:
        gradient(outer, X)
    inner, caller = caught.value.origin
    assert inner.text[inner.column : inner.end_column] == "pickle.dumps(x)"
    assert caller.function == "outer"


def test_the_same_code_runs_on_constants():
    def f(x):
        area = integrate.quad(without_source, 0, 1)[0] + eval("2.0", {})
        return pickle.loads(pickle.dumps(area)) * untyped(x[0])

    check(f)


def test_printing_happens_once_and_changes_nothing(capsys):
    def f(x):
        print(f"{untyped(x[0]):.1f}", x[1])
        return x[0] * float(untyped("2.5"))

    assert gradient(f, X)[0] == 2.5
    assert capsys.readouterr().out == "0.7 -1.3\n"


def test_the_users_exception_keeps_its_type_and_line():
    def f(x):
        return untyped(x)[7]

    with pytest.raises(IndexError) as caught:
        gradient(f, X)
    assert "return untyped(x)[7]" in [entry.line for entry in traceback.extract_tb(caught.tb)]


def test_a_lapack_wrapper_is_refused_by_name():
    with pytest.raises(CompileError, match="gges"):
        grad(lambda a: linalg.qz(a, np.eye(2))[0].sum())(np.eye(2) + 1)

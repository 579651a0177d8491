"""Generated source shows in tracebacks and in ``pdb``."""

import io
import pdb
import traceback

import numpy as np
import pytest

import adcompiler as ad


def typed(x, place):
    wave = np.sin(x)
    return wave[place] * x[0]


def dynamic(x, place):
    try:
        wave = np.sin(x)
        return wave[place] * x[0]
    finally:
        id(None)  # This has no typed form.


@pytest.mark.parametrize("f", [typed, dynamic])
def test_a_traceback_has_the_generated_line_and_then_the_users(f):
    gradient = ad.grad(f)
    with pytest.raises(IndexError) as caught:
        gradient(np.ones(2), 5)
    frames = traceback.extract_tb(caught.value.__traceback__)
    place = next(k for k, x in enumerate(frames) if x.filename.startswith("<adcompiler "))
    generated, own = frames[place : place + 2]
    assert "place" in generated.line and generated.line in gradient.source(np.ones(2), 5)
    assert (own.filename, own.line) == (__file__, "return wave[place] * x[0]")


class Stepper(pdb.Pdb):
    """Stops only in generated code."""

    def stop_here(self, frame):
        return frame.f_code.co_filename.startswith("<adcompiler typed_") and super().stop_here(
            frame
        )

    def dispatch_call(self, frame, arg):
        return self.trace_dispatch


def test_pdb_lists_generated_code_and_reads_its_variables():
    gradient, x = ad.grad(typed), np.zeros(2)
    source = gradient.source(x, 1)
    commands, shown = io.StringIO("step\nlonglist\np wave + 7\ncontinue\n"), io.StringIO()
    Stepper(stdin=commands, stdout=shown, nosigint=True, readrc=False).runcall(gradient, x, 1)
    body = source[source.index("def typed_grad") :].partition("\n\n\n")[0]
    assert all(line.strip() in shown.getvalue() for line in body.splitlines())
    assert "array([7., 7.])" in shown.getvalue()

"""Checkpoints in modules compiled ahead of time."""

import numpy as np
import pytest

import adcompiler as ad

MODEL = """
    import adcompiler as ad

    @ad.checkpoint
    def _force(k, u):
        return np.sin(k * u)

    def loss(k, u, steps: int):
        for _ in ad.checkpointed(range(steps)):
            u = u + 0.1 * _force(k, u)
        {extra}
        return np.sum(u * u)
"""


def assert_right(compiled, model):
    args = 0.3, np.linspace(0.2, 1.0, 4), 11
    tangent = ad.jvp(model.loss, args, (1.0, None, None))[1]
    assert compiled.loss_grad(*args) == pytest.approx(tangent)
    assert compiled.loss_vjp(*args)[1](1.0)[0] == pytest.approx(tangent)
    assert compiled.loss_jvp(args, (1.0, None, None))[1] == pytest.approx(tangent)


@pytest.mark.parametrize("options", [[], ["--signature", "loss(float, f64[:], int)"]])
def test_a_compiled_module_recomputes_and_stands_alone(project, options):
    assert_right(*project.compile(MODEL.format(extra=""), *options))
    text = (project.folder / "out.py").read_text()
    assert "segment" in text
    assert "import adcompiler" not in text
    assert "import model" not in text


def test_a_dynamic_function_keeps_its_markers(project):
    dynamic = "try: pass\n        finally: id(None)"
    assert_right(*project.compile(MODEL.format(extra=dynamic)))
    assert "adcompiler.specialize" not in (project.folder / "out.py").read_text()

"""Whole programs compile from an example, and run in a process that cannot import the compiler."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import run

CONFORMANCE = Path(run.__file__).parent
CASES = [
    (path.stem, name)
    for path in sorted((CONFORMANCE / "programs").glob("*.py"))
    for name in re.findall(r"^def case_(\w+)", path.read_text("utf-8"), re.MULTILINE)
]

# The second call has other numbers than the example, so none of them may have been written in.
CHECK = """
import sys

sys.modules["adcompiler"] = sys.modules["adcompiler_rules"] = None
import out, run
from {module} import case_{name} as build

for stage, args in zip(run.stages(build), (build()["args"], run.later_arguments(build))):
    value, gradients = out.{function}_value_and_grad(*args)
    gradients = gradients if len(run.active(build())) > 1 else (gradients,)
    run.check_like_plain_call(stage, value, args)
    run.check_gradients(stage, run.reference(stage), run.check_structure(stage(), gradients))
"""


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize(("module", "name"), CASES)
def test_program(project, request, module, name):
    if name == "membrane_on_elastic_bed":
        request.applymarker(pytest.mark.xfail(reason="sparse matrices take the dynamic route"))
    source = (CONFORMANCE / "programs" / f"{module}.py").read_text("utf-8")
    project.write(source, f"{module}.py")
    case = getattr(project.load(f"{module}.py"), f"case_{name}")()
    function, argnums = case["f"].__name__, ",".join(map(str, run.active(case)))
    example = f"{function}(*case_{name}()['args'])"
    options = "--example", example, "--argnums", argnums, "--emit", "value_and_grad"
    result = project.run("compile", f"{module}.py:{function}", "-o", "out.py", *options)
    assert result.status == 0 and "imports adcompiler" not in result.err, result.err
    program = CHECK.format(module=module, name=name, function=function)
    environment = os.environ | {"PYTHONPATH": str(CONFORMANCE)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

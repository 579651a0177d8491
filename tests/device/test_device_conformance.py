"""Each conformance case that CuPy can run gives the NumPy target's results on the device."""

import contextlib
import io
from pathlib import Path

import pytest
import run as runner
from moving import assert_same, to_device, to_host

import adcompiler as ad

HERE = Path(__file__).parent
CASES = dict(runner.collect([HERE.parent / "conformance" / x for x in ("semantics", "programs")]))
EXCLUDED = {
    label: reason
    for line in (HERE / "excluded_cases.txt").read_text().splitlines()
    if line and not line.startswith("#")
    for label, reason in [map(str.strip, line.split("#", 1))]
}
pytestmark = pytest.mark.filterwarnings("ignore")


def outcome(build, mode, place):
    """What a call returns, and what it leaves in its arguments."""
    case, tangents = build(), runner.tangents(build)
    variables, args = runner.active(case), place(tuple(case["args"]))
    with contextlib.redirect_stdout(io.StringIO()):
        if mode == "forward":
            return ad.jvp(case["f"], args, place(tangents)), args
        return ad.value_and_grad(case["f"], argnums=variables)(*args), args


def has_arrays(build):
    case = build()
    return any(type(x).__name__ == "ndarray" for _, x in runner.walk(case["args"], (), {}))


def cases():
    """One in three of the language cases runs by default."""
    labels = [x for x, build in CASES.items() if x not in EXCLUDED and has_arrays(build)]
    for place, label in enumerate(labels):
        is_quick = label.startswith("semantics/") and place % 3 == 0
        yield pytest.param(label, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize("label", list(cases()))
def test_case(cp, label):
    build = CASES[label]
    for mode in "reverse", "forward":
        try:
            expected, left = outcome(build, mode, lambda tree: tree)
        except ad.CompileError:
            pytest.skip("the NumPy target refuses it")
        try:
            found, state = outcome(build, mode, to_device)
        except ad.CompileError as refusal:
            if not runner.excused(build, refusal):
                raise
            continue
        tolerance = build().get("rtol", 1e-7)
        assert_same(found, expected, tolerance)
        runner.check_state("argument", to_host(state), left, tolerance)


def test_every_excluded_case_exists():
    assert EXCLUDED.keys() <= CASES.keys()
